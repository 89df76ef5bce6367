"""How far apart two strings are, over every way of warping one onto the other.

An alignment is a path from the strings' first symbols to their last, which advances in one string
or in both. Its weight is the product of the likenesses of the symbols that it pairs, times
``_STALL`` for each step that advances in only one. ``Z`` is the sum of those weights: the global
alignment kernel of Cuturi et al. (2007). With both strings' lengths adding up to ``n``::

    distance(x, z) = (log Z(x, x) + log Z(z, z) - 2 log Z(x, z)) / n

Saved models depend on these constants.
"""

import numpy as np

from .._compute.jit import kernel
from .._compute.simd import LANES, load, log, maximum, padded, splat, store
from .._input.corpus import Corpus

MAX_LENGTH = 64
"""Up to this length, ``Z`` fits in a float32."""
_STALL = 0.5
# Subnormal numbers are slow. Only strings far too unlike to count come near this floor.
_FLOOR = 1e-30


def thinned(corpus: Corpus) -> Corpus:
    """Keep at most ``MAX_LENGTH`` evenly spaced symbols of each string."""
    lengths = np.minimum(corpus.lengths, MAX_LENGTH)
    kept = Corpus.from_lengths(np.empty(lengths.sum(), np.int32), lengths)
    starts, before, after = map(kept.per_symbol, (corpus.offsets[:-1], corpus.lengths, lengths))
    kept.codes[:] = corpus.codes[starts + (2 * kept.positions() + 1) * before // (2 * after)]
    return kept


@kernel
def _own_log_sums(codes: np.ndarray, offsets: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """Give ``log Z(x, x)`` for each string, padded to whole vectors."""
    out = np.zeros(len(offsets) + LANES, np.float32)
    sums = np.empty(MAX_LENGTH + 1)
    for row in range(len(offsets) - 1):
        string = codes[offsets[row] : offsets[row + 1]]
        sums[0], sums[1:] = 1, 0
        for symbol in string:
            diagonal, sums[0] = sums[0], 0
            for j, other in enumerate(string):
                reached = diagonal + _STALL * (sums[j] + sums[j + 1])
                diagonal, sums[j + 1] = sums[j + 1], likeness[symbol, other] * reached
        out[row] = np.log(sums[len(string)])
    return out


@kernel
def _align(
    codes: np.ndarray,
    offsets: np.ndarray,
    own: np.ndarray,
    other_codes: np.ndarray,
    other_offsets: np.ndarray,
    other_own: np.ndarray,
    likeness: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill in the distances, with one of the other strings in each lane."""
    profile = np.empty((len(likeness), MAX_LENGTH, LANES), np.float32)
    sums = np.empty((MAX_LENGTH + 1, LANES), np.float32)
    for first in range(0, len(other_offsets) - 1, LANES):
        lengths = np.diff(other_offsets[first : first + LANES + 1])
        width, sizes = lengths.max(), np.zeros(LANES, np.float32)
        is_last = np.zeros((width + 1, LANES), np.float32)
        profile[:, :width] = 0
        for lane, length in enumerate(lengths):
            sizes[lane], is_last[length, lane] = length, 1
            for j in range(length):
                other = other_codes[other_offsets[first + lane] + j]
                for symbol in range(len(likeness)):
                    profile[symbol, j, lane] = _STALL * likeness[symbol, other]
        for row in range(len(offsets) - 1):
            for j in range(width + 1):
                store(sums, (j, 0), splat(j == 0))
            for t in range(offsets[row], offsets[row + 1]):
                symbol, diagonal, left = codes[t], load(sums, (0, 0)), splat(0.0)
                store(sums, (0, 0), left)
                for j in range(width):
                    above, weight = load(sums, (j + 1, 0)), load(profile, (symbol, j, 0))
                    left = weight * left + (weight * (diagonal * (1 / _STALL) + above) + _FLOOR)
                    store(sums, (j + 1, 0), left)
                    diagonal = above
            total = splat(_FLOOR)
            for j in range(width + 1):
                total += load(sums, (j, 0)) * load(is_last, (j, 0))
            gap = load(other_own, (first,)) + own[row] - log(total) * 2.0
            n = maximum(load(sizes, (0,)) + (offsets[row + 1] - offsets[row]), 1.0)
            store(out, (row, first), maximum(gap, 0.0) / n)


class Aligner:
    """Measures distances to a fixed set of thinned strings, most quickly if sorted by length."""

    def __init__(self, others: Corpus, likeness: np.ndarray) -> None:
        self._n_others, self._likeness = len(others), likeness
        own = _own_log_sums(others.codes, others.offsets, likeness)
        self._others = (others.codes, others.offsets, own)

    def distances(self, corpus: Corpus) -> np.ndarray:
        """Give an array of thinned strings by the others. Distances below 0 count as 0."""
        own = _own_log_sums(corpus.codes, corpus.offsets, self._likeness)
        present, codes = np.unique(corpus.codes, return_inverse=True)
        out = np.empty((len(corpus), padded(self._n_others)), np.float32)
        _align(codes, corpus.offsets, own, *self._others, self._likeness[present], out)
        return out[:, : self._n_others]
