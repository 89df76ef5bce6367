"""Runs: three to eight neighbouring symbols, hashed to a bucket.

Only the runs that several rows share become features. That bounds their number, and keeps rare
rows out of a saved model.
"""

from typing import Any

import numpy as np

from .._compute.jit import inlined
from .._counts.tally import MIN_SHARING_ROWS
from .._input.corpus import Corpus

SHORTEST_RUN = 3
LONGEST_RUN = 8
N_RUN_BUCKETS = 2**20

# Saved models depend on these hashes. A run's bucket is the top 20 bits of its key.
# Kernels hash one run at a time, and NumPy hashes arrays of them, with the same two functions.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BUCKET_SHIFT = np.uint64(44)
_ROW_BITS = np.uint64(24)


@inlined
def extended_key(key: Any, code: Any) -> Any:
    """Give the key of a run with one more symbol at its end. The empty run's key is 0."""
    return (key + np.uint64(code + 1)) * _MULTIPLIER


@inlined
def bucket_of(key: Any) -> Any:
    return key >> _BUCKET_SHIFT


def shared_runs(corpus: Corpus, longest: int) -> np.ndarray:
    """Give the buckets of the runs that five distinct sequences or more contain."""
    corpus = corpus.take(np.unique(corpus.fingerprints(), return_index=True)[1])
    is_shared = np.zeros(N_RUN_BUCKETS, bool)
    starts = np.arange(len(corpus.codes))
    rows = corpus.per_symbol(np.arange(len(corpus)))
    keys = np.zeros(len(starts), np.uint64)
    for length in range(1, longest + 1):
        is_kept = starts + length <= corpus.offsets[rows + 1]
        if length > SHORTEST_RUN:  # A run can be shared only if its beginning is.
            is_kept &= is_shared[bucket_of(keys)]
        starts = starts[is_kept]
        rows = rows[is_kept]
        keys = extended_key(keys[is_kept], corpus.codes[starts + length - 1])
        if length >= SHORTEST_RUN:
            is_shared[bucket_of(_shared_keys(keys, rows))] = True
    return np.flatnonzero(is_shared)


def _shared_keys(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give the keys that occur in enough rows, with their low bits cleared."""
    # The row takes the key's low bits, so that one sort brings a run's rows together.
    pairs = np.sort(keys >> _ROW_BITS << _ROW_BITS | rows.astype(np.uint64))
    is_first = np.diff(pairs, prepend=~pairs[:1]) != 0
    distinct, n_rows = np.unique(pairs[is_first] >> _ROW_BITS, return_counts=True)
    return distinct[n_rows >= MIN_SHARING_ROWS] << _ROW_BITS
