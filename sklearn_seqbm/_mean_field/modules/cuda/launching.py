"""The modules' CUDA program. It has no sizes built in, so one compilation serves every model."""

from ...._compute.cuda import Program, program

SLAB = 16
"""The positions that one thread sums before an atomic addition."""
FILES = ("layers.cu", "settling.cu", "exact.cu", "gibbs.cu")
CONSTANTS = {"SLAB": SLAB}


def kernels() -> Program:
    return program(__package__, *FILES, **CONSTANTS)
