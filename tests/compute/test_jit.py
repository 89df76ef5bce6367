"""Kernels are compiled once, and again when any source of the package changes."""

import gc
import os
import shutil
import subprocess
import sys

import numba
import pytest

from sklearn_seqbm._compute import jit

KERNEL = """
from ._compute.jit import kernel
from .helper import constant

@kernel
def answer():
    return constant()
"""
HELPER = """
from ._compute.jit import inlined

@inlined
def constant():
    return {}
"""
SCRIPT = """
import gc, logging, sys
logging.basicConfig(level="INFO", stream=sys.stdout, format="%(levelname)s")
from package.kernel import answer
print(answer(), len(answer.stats.cache_hits), gc.isenabled())
"""


def python(code, folder, **variables):
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True)


@pytest.fixture
def run(tmp_path):
    """Give a function that runs a kernel in a new process, with this constant in its helper."""
    package = tmp_path / "package"
    (package / "_compute").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "_compute")
    (package / "kernel.py").write_text(KERNEL)

    def run(constant, before=""):
        (package / "helper.py").write_text(HELPER.format(constant))
        return python(before + SCRIPT, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")).split()

    return run


def test_the_cache_is_used_in_silence_until_a_helper_in_another_file_changes(run):
    assert run(1) == ["INFO", "1", "0", "True"]
    assert run(1) == ["1", "1", "True"]
    assert run(2) == ["INFO", "2", "0", "True"]


def test_a_numba_whose_cache_has_changed_costs_only_the_cache(run):
    moved = "import numba; numba.core.caching.FunctionCache.__init__ = lambda *_: None"
    assert run(1, before=moved) == ["INFO", "1", "0", "True"]


def test_a_kernel_that_does_not_compile_leaves_the_garbage_collector_on():
    def broken():
        return object()

    broken.__module__ = jit.__name__
    with pytest.raises(numba.TypingError):
        numba.njit(broken)()
    assert gc.isenabled()


def test_without_compilation_the_package_imports_and_says_what_cannot_run():
    code = """
import sklearn_seqbm
try:
    sklearn_seqbm.RTRBMSequenceModel(ngram_order=0).fit(["ab", "ba"])
except RuntimeError as error:
    print(error)
"""
    assert "NUMBA_DISABLE_JIT" in python(code, None, NUMBA_DISABLE_JIT="1")
