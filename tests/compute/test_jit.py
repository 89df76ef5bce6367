"""Kernels are compiled once, and again when any source of the package changes."""

import gc
import os
import shutil
import subprocess
import sys

import numba
import numpy as np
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
SCRIPT = "from package.kernel import answer; print(answer(), len(answer.stats.cache_hits))"


def test_the_cache_is_used_until_a_helper_in_another_file_changes(tmp_path):
    package = tmp_path / "package"
    (package / "_compute").mkdir(parents=True)
    shutil.copy(jit.__file__, package / "_compute")
    (package / "kernel.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def answer_and_hits(constant):
        (package / "helper.py").write_text(HELPER.format(constant))
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert answer_and_hits(1) == ["1", "0"]
    assert answer_and_hits(1) == ["1", "1"]
    assert answer_and_hits(2) == ["2", "0"]


def test_a_callee_is_compiled_only_as_a_part_of_its_caller():
    @jit.inlined
    def twice(x):
        return 2 * x

    @jit.inlined
    def outer(x):
        return twice(x) + twice(0.25)

    assert outer(3) == 6.5
    assert not twice.signatures
    assert gc.isenabled()


def test_a_kernel_that_allocates_is_refused():
    with pytest.raises(numba.core.errors.NumbaError, match="NRT"):
        jit.inlined(lambda n: np.empty(n).size)(3)
    assert gc.isenabled()
