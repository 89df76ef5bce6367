"""Shuffled batches that a GPU deals for itself, all of one shape.

Rows are sorted by length and cut into strata of ``n_batches`` rows. A batch has a *slot* for each
stratum, and takes one row of it: ``dealt`` in ``common.cu`` says which. A slot is as long as its
stratum's longest row, so the host knows every size without knowing the shuffle, and the padding of
a whole batch is at most one longest row.
"""

from typing import NamedTuple

import numpy as np

from .._input.corpus import offsets_of


class Slots(NamedTuple):
    """The shape that all batches of some rows share."""

    order: np.ndarray
    """The rows, longest first. Upload them in this order."""
    n_batches: int
    offsets: np.ndarray
    """Where each slot starts among a batch's positions, and then their number."""


def slots_for(lengths: np.ndarray, batch_size: int) -> Slots:
    """Plan batches of at most ``batch_size`` rows with these lengths."""
    order = np.argsort(-lengths, kind="stable")
    n_batches = -(-len(lengths) // batch_size)
    return Slots(order, n_batches, offsets_of(lengths[order[::n_batches]]))
