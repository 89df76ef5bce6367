import os
import shutil
import sys
from importlib.util import find_spec

import pytest
from hypothesis import settings
from support import cupy_double

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm.datasets import load_monosyllables, load_place_names

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Where hmmlearn is left out of the install, skip the tests that turn out to need it."""
    report = yield
    if report.failed and not find_spec("hmmlearn") and "needs hmmlearn" in _all_output(report):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], "needs hmmlearn")
    return report


def _all_output(report):
    """Give the traceback and what was printed, which is where a doctest reports its errors."""
    return report.longreprtext + report.capstdout


@pytest.fixture
def host_cupy(monkeypatch):
    """Make ``device="cuda"`` run the CUDA sources on the host."""
    if not shutil.which("g++"):
        pytest.skip("running the CUDA kernels on the host needs g++")
    monkeypatch.setitem(sys.modules, "cupy", cupy_double)
    monkeypatch.setitem(sys.modules, "cupy.cublas", cupy_double.cublas)
    open_device("cuda", None)  # So that no test counts the probe.
    cupy_double.forget()
    return cupy_double


def _device_name(request):
    if request.param == "cuda-on-host":
        request.getfixturevalue("host_cupy")
    elif request.param == "cuda":
        try:
            open_device("cuda", None)
        except RuntimeError:
            pytest.skip("needs CuPy and a GPU")
    return request.param.partition("-")[0]


_GPUS = ["cuda-on-host", pytest.param("cuda", marks=pytest.mark.gpu)]
device = pytest.fixture(_device_name, params=["cpu", *_GPUS], name="device")
gpu = pytest.fixture(_device_name, params=_GPUS, name="gpu")


@pytest.fixture(scope="session")
def words():
    return load_monosyllables().data


@pytest.fixture(scope="session")
def places():
    return load_place_names(return_X_y=True)
