"""The RTRBMs' CUDA program, and the shape of its launches."""

from typing import Any

from ..._compute.cuda import WARP, Kernel, Program, program

ROWS = 8
"""The sequences, or nodes, that one block multiplies by a matrix together."""
SLAB = 64
"""The nodes that one thread sums before an atomic addition."""
FILES = ("recurrence.cu", "symbols.cu", "frames.cu")
CONSTANTS = {"ROWS": ROWS, "SLAB": SLAB}

_MAX_BLOCK = 1024


def kernels() -> Program:
    return program(__package__, *FILES, **CONSTANTS)


def n_tiles(n_rows: int) -> int:
    return -(-n_rows // ROWS)


def in_tiles(kernel: Kernel, n_rows: int, n_columns: int, *arguments: Any) -> None:
    """Launch a block for each ``ROWS`` rows, with a thread for each column or for a few."""
    n_turns = -(-n_columns // _MAX_BLOCK)
    block_size = -(-n_columns // (n_turns * WARP)) * WARP
    shared_bytes = 4 * ROWS * block_size
    kernel.in_blocks(n_tiles(n_rows), block_size, n_rows, *arguments, shared_bytes=shared_bytes)
