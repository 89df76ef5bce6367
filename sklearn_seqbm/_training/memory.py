"""A model's *memory*: a bounded, uniform sample of the distinct training rows, chosen by hash.

A row that is seen again changes nothing, so several passes of ``partial_fit`` count as one.
"""

import numpy as np

from .rows import Rows, ranks_among_equals

STALE_SHARE = 0.02
"""A stream's counts wait for this much of the memory to be new, which keeps its cost linear."""
_SYMBOLS_IN_ALL = 600_000
_SYMBOLS_A_CLASS = 100_000


def row_keys(rows: Rows) -> np.ndarray:
    """Give each of ``balanced_rows`` a number in [0, 1) that depends only on what it holds."""
    prints = rows.corpus.fingerprints(rows.labels)
    copies = ranks_among_equals(prints)
    return rows.corpus.fingerprints(rows.labels + (copies << 32)) / 2.0**64


def remember(
    rows: Rows, n_classes: int, earlier: tuple[Rows, np.ndarray] | None = None
) -> tuple[Rows, np.ndarray]:
    """Give the rows with the lowest keys of each class, and those keys. Weights become counts."""
    keys = row_keys(rows)
    rows = Rows(rows.corpus, rows.weights / np.median(rows.weights), rows.labels)
    if earlier:
        rows, keys = Rows.concatenate([earlier[0], rows]), np.concatenate([earlier[1], keys])
    order = np.unique(keys, return_index=True)[1]
    order = order[np.argsort(rows.labels[order], kind="stable")]
    labels, sizes = rows.labels[order], rows.corpus.lengths[order] + 1
    before = np.cumsum(sizes) - sizes
    before -= before[np.searchsorted(labels, labels)]
    kept = order[before < max(_SYMBOLS_IN_ALL // n_classes, _SYMBOLS_A_CLASS)]
    return rows.take(kept), keys[kept]
