"""The modules' CUDA program. It has no sizes built in, so one compilation serves every model."""

from ...._compute.cuda import Program, program

SLAB = 8
"""The positions that one thread sums before an atomic addition."""
RUN = 4
"""The positions that one thread takes together, on the way up."""
FILES = ("layers.cu", "settling.cu", "exact.cu")
CONSTANTS = {"SLAB": SLAB, "RUN": RUN}


def kernels() -> Program:
    return program(__package__, *FILES, **CONSTANTS)
