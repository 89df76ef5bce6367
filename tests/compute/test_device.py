"""Choosing a device, and failing clearly on one."""

import gc
import sys

import numpy as np
import pytest
from support.models import WORDS, fit, mean_field, rtrbm

from sklearn_seqbm._compute import probe
from sklearn_seqbm._compute.device import WORK_WORTH_A_GPU, open_device

FAULTS = [
    ("devices", 0, "no working GPU.*Install an NVIDIA driver"),
    ("capability", "52", r"compute capability 6\.0 or more, and this one has 5\.2"),
    ("broken", "nvrtc", "NVRTC.*libnvrtc.*cuda12 or cuda13"),
    ("broken", "cublas", "cuBLAS.*libcublas.*cuda12 or cuda13"),
    ("bytes", 100, "memory full"),
    ("idle", True, "wrong sum"),
]


@pytest.mark.parametrize(("part", "fault", "message"), FAULTS)
def test_a_faulty_gpu_is_refused_before_any_work(host_cupy, monkeypatch, part, fault, message):
    probe._probe.cache_clear()
    monkeypatch.setitem(host_cupy.card, part, fault)
    for make in (rtrbm, mean_field):
        with pytest.raises(RuntimeError, match=message):
            fit(make(device="cuda"), WORDS)
    assert not open_device("auto", None, np.inf).is_gpu


def test_without_cupy_only_auto_falls_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match=r"needs CuPy.*cuda12 or cuda13"):
        open_device("cuda", None)
    assert not open_device("auto", None, np.inf).is_gpu


def test_a_gpu_is_probed_once(host_cupy):
    probe._probe.cache_clear()
    for _ in range(3):
        open_device("cuda", None)
    assert host_cupy.counts["launches"] == host_cupy.counts["synchronisations"] == 1


def test_auto_takes_a_gpu_for_work_that_its_threads_would_be_slow_at(host_cupy):
    assert not open_device("auto", 1, WORK_WORTH_A_GPU / 2).is_gpu
    assert open_device("auto", 1, WORK_WORTH_A_GPU * 2).is_gpu
    assert not open_device("auto", 4, WORK_WORTH_A_GPU * 2).is_gpu


def test_a_gpu_keeps_the_threads_for_the_host(host_cupy):
    device = open_device("cuda", 3)
    assert device.n_threads == 1
    assert device.host == open_device("cpu", 3)


def test_chunks_follow_the_free_memory(host_cupy, monkeypatch):
    gc.collect()
    monkeypatch.setitem(host_cupy.card, "bytes", host_cupy.used_bytes() + 80_000)
    device = open_device("cuda", None)
    assert device.chunk_floats(5) == 10_000
    held = device.empty(10_000)
    assert device.chunk_floats(5) == len(held) // 2
    assert device.host.chunk_floats(5) == 5


@pytest.mark.parametrize("make", [rtrbm, mean_field])
@pytest.mark.parametrize("n_bytes", [100, 50_000])
def test_running_out_of_memory_says_what_helps(host_cupy, monkeypatch, words, make, n_bytes):
    gc.collect()
    monkeypatch.setitem(host_cupy.card, "bytes", host_cupy.used_bytes() + n_bytes)
    with pytest.raises(MemoryError, match=r"GPU ran out of memory.*In training.*batch_size"):
        fit(make(device="cuda", batch_size=1000), words[:1000])


def test_the_hosts_lack_of_memory_is_not_blamed_on_the_gpu(host_cupy):
    with pytest.raises(MemoryError, match=r"^on the host$"), open_device("cuda", None).working():
        raise MemoryError("on the host")
