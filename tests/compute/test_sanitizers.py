"""The kernels under the address and thread sanitizers."""

import numpy as np
import pytest
from support.sanitizers import Recorder

from sklearn_seqbm._compute.cuda import Program

PLANTED = """
#define KERNEL extern "C" __global__ void
KERNEL in_a_block(int is_wrong, float* out) {
    __shared__ float row[64];
    row[threadIdx.x] = 1.0f;
    if (!is_wrong) __syncthreads();
    atomicAdd(out, row[63 - threadIdx.x]);
}
KERNEL past_a_shuffle(int is_wrong, float* out) {
    float* row = out + blockIdx.x * 64;
    row[threadIdx.x] = 1.0f;
    if (is_wrong) __shfl_xor_sync(~0u, 1, 1); else __syncwarp();
    atomicAdd(out + 128, row[threadIdx.x ^ 1]);
}
KERNEL between_blocks(int is_wrong, float* out) {
    __syncthreads();
    if (is_wrong) out[threadIdx.x] += 1.0f; else atomicAdd(out + threadIdx.x, 1.0f);
    __syncthreads();
}
KERNEL past_a_view(int is_wrong, float* out) { atomicAdd(out + 128 + is_wrong, 1.0f); }
KERNEL past_shared(int is_wrong, float* out) {
    extern __shared__ float row[];
    row[threadIdx.x + is_wrong] = 1.0f;
}
KERNEL past_a_local(int is_wrong, float* out) {
    float own[4] = {};
    atomicAdd(out, own[3 + is_wrong]);
}
"""
FAULTS = [
    ("thread", "in_a_block", "data race"),
    ("thread", "past_a_shuffle", "data race"),
    ("thread", "between_blocks", "data race"),
    ("address", "past_a_view", "heap-buffer-overflow"),
    ("address", "past_shared", "heap-buffer-overflow"),
    ("address", "past_a_local", "stack-buffer-overflow"),
]


@pytest.fixture
def recorder(host_cupy, monkeypatch):
    monkeypatch.setattr(host_cupy, "observers", [Recorder()])
    return host_cupy.observers[0]


@pytest.mark.parametrize(("sanitizer", "name", "finding"), FAULTS)
def test_a_planted_fault_is_caught(host_cupy, recorder, monkeypatch, sanitizer, name, finding):
    monkeypatch.setitem(host_cupy.card, "idle", True)
    kernel = getattr(Program(host_cupy, PLANTED), name)
    view = host_cupy.zeros(200, np.float32)[:129]
    kernel.in_blocks(2, 64, False, view, shared_bytes=256)
    assert recorder.replay(sanitizer) == ""
    recorder.renew()
    kernel.in_blocks(2, 64, True, view, shared_bytes=256)
    report = recorder.replay(sanitizer)
    assert finding in report
    assert name in report
