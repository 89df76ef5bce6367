"""Couplings between pairs of symbols at a distance, set to tell the classes apart.

A *feature* is two symbols and the gap between them, with or without the place of the first. The
ends of a string count as a symbol, and a gap of 0 is a symbol on its own. Features are hashed, so
the size of the alphabet does not matter. A row's value for one is the square root of its count
times its inverse document frequency, and each row is scaled to unit length. The weights are those
of a linear support vector machine for each class against the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._compute.device import Device
from .._compute.jit import kernel
from .._compute.simd import LANES, add_to, load, maximum, splat, store
from .._input.corpus import Corpus, mix
from .._training.rows import Rows
from .cpu_inference import code_in_view, position_bin

_N_BUCKETS = 2**19
_MAX_SYMBOLS = 250_000
_MAX_WEIGHTS = 2**22
_CHUNK_SYMBOLS = 2**14
_PLACED_SPAN = 8
_COST = 2.0
_N_PASSES = 6
_LOGITS_PER_MARGIN = 4.0

_Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The arrays of a CSR matrix: its values, their columns, and where each row starts."""


class Form(NamedTuple):
    """Which pairs are features. Unless ``is_aligned``, gaps of 3-4, 5-8, 9-16... are as one."""

    span: int
    n_positions: int
    is_aligned: bool


class Pairs(NamedTuple):
    """The features that training saw, and their weights: features by classes."""

    buckets: np.ndarray
    rarities: np.ndarray
    weights: np.ndarray


@kernel
def _count(
    codes: np.ndarray,
    offsets: np.ndarray,
    bands: np.ndarray,
    n_positions: int,
    columns: np.ndarray,
    places: np.ndarray,
) -> _Sparse:
    """Count each row's features. ``columns`` maps buckets to them, from 1; 0 skips.

    ``places`` has a zero for each column, and is scratch. Saved models depend on these hashes.
    """
    starts, size = np.zeros(len(offsets), np.int32), 0
    for row in range(len(offsets) - 1):
        n_symbols = offsets[row + 1] - offsets[row] + 2
        size += min(2 * n_symbols * min(len(bands), n_symbols), len(places))
    counts, found, n = np.empty(size, np.float32), np.empty(size, np.int32), 0
    for row in range(len(offsets) - 1):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        for t in range(-1, length + 1):
            first = mix(np.uint64(0), np.int64(code_in_view(codes, start, length, t, -1)))
            for gap in range(min(len(bands), length + 1 - t)):
                second = np.int64(code_in_view(codes, start, length, t + gap, -1))
                key = mix(first + np.uint64(bands[gap] << 32), second)
                is_placed = n_positions > 0 and gap <= _PLACED_SPAN and 0 <= t < length - gap
                for version in range(1 + is_placed):
                    if version:
                        key = mix(key, position_bin(t, length, n_positions))
                    column = np.uint64(columns[key & np.uint64(_N_BUCKETS - 1)])
                    if not column:
                        continue
                    if places[column] <= starts[row]:
                        counts[n], found[n] = 0, column - np.uint64(1)
                        places[column] = n = n + 1
                    counts[places[column] - 1] += 1
        starts[row + 1] = n
    return counts[:n], found[:n], starts


@kernel
def _frequencies(found: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the total weight of the rows that have a feature in each bucket."""
    totals = np.zeros(_N_BUCKETS, np.float32)
    for row in range(len(weights)):
        for i in range(starts[row], starts[row + 1]):
            totals[found[i]] += weights[row]
    return totals


@kernel
def _renumber(
    counts: np.ndarray, found: np.ndarray, starts: np.ndarray, columns: np.ndarray
) -> None:
    """Turn buckets into columns in place, and close up over those that have none."""
    before, n = starts.copy(), 0
    for row in range(len(starts) - 1):
        for i in range(before[row], before[row + 1]):
            column = columns[found[i]]
            if column:
                counts[n], found[n] = counts[i], column - 1
                n += 1
        starts[row + 1] = n


@kernel
def _weigh(counts: np.ndarray, found: np.ndarray, starts: np.ndarray, rarities: np.ndarray) -> None:
    """Turn counts into the rows' values, in place."""
    for row in range(len(starts) - 1):
        square = 0.0
        for i in range(starts[row], starts[row + 1]):
            counts[i] = np.sqrt(counts[i]) * rarities[found[i]]
            square += counts[i] ** 2
        for i in range(starts[row], starts[row + 1]):
            counts[i] /= np.sqrt(square)


@kernel
def _ascend(
    values: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fit a vector of machines with the squared hinge loss, by coordinate ascent in the dual.

    The method is that of Hsieh et al. (2008). Serving 16 classes with each pass over a row makes
    it quick, and unlike liblinear it has no global random state for threads to disturb.
    """
    duals = np.zeros_like(signs)
    for row in order:
        margin, sign, slack = splat(0.0), load(signs, (row, 0)), 0.5 / costs[row]
        for i in range(starts[row], starts[row + 1]):
            margin += load(weights, (found[i], 0)) * values[i]
        before = load(duals, (row, 0))
        after = maximum(before + (1.0 - sign * margin - before * slack) / (1 + slack), 0.0)
        store(duals, (row, 0), after)
        change = (after - before) * sign
        for i in range(starts[row], starts[row + 1]):
            add_to(weights, (found[i], 0), change * values[i])


def _columns_of(buckets: np.ndarray) -> np.ndarray:
    columns = np.zeros(_N_BUCKETS, np.int32)
    columns[buckets] = np.arange(1, len(buckets) + 1)
    return columns


def _counts(corpus: Corpus, form: Form, columns: np.ndarray, n_columns: int) -> _Sparse:
    gaps = range(form.span + 1)
    bands = [gap if form.is_aligned or not gap else (gap - 1).bit_length() + 1 for gap in gaps]
    arguments = (np.array(bands), form.n_positions, columns, np.zeros(n_columns + 1, np.int32))
    return _count(corpus.codes, corpus.offsets, *arguments)


def fit_pairs(rows: Rows, form: Form, n_classes: int, n_passes: int = _N_PASSES) -> Pairs:
    """Learn from rows whose weights are counts.

    Past the limits, a sample of the rows is used, and the rarest features are left out.
    """
    rng = np.random.default_rng(0)
    sample = rng.permutation(len(rows))
    sizes = rows.corpus.lengths[sample] + 2
    rows = rows.take(sample[np.cumsum(sizes) - sizes < _MAX_SYMBOLS])
    X = _counts(rows.corpus, form, np.arange(1, _N_BUCKETS + 1, dtype=np.int32), _N_BUCKETS)
    frequencies = _frequencies(*X[1:], rows.weights.astype(np.float32))
    buckets = np.flatnonzero(frequencies).astype(np.int32)
    buckets = buckets[np.argsort(-frequencies[buckets], kind="stable")[: _MAX_WEIGHTS // n_classes]]
    shares = (1 + frequencies[buckets]) / (1 + rows.weights.sum())
    rarities = (1 - np.log(shares)).astype(np.float32)
    _renumber(*X, _columns_of(buckets))
    _weigh(*X, rarities)
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(n_passes)])
    costs = _COST * np.maximum(rows.weights, 1e-9, dtype=np.float64)
    weights = np.empty((len(buckets), n_classes), np.float32)
    for first in range(0, n_classes, LANES):
        signs = np.where(rows.labels[:, None] == first + np.arange(LANES), 1, -1).astype(np.float32)
        vectors = np.zeros((len(buckets), LANES), np.float32)
        _ascend(*X, signs, costs, order, vectors)
        weights[:, first : first + LANES] = vectors[:, : n_classes - first] * _LOGITS_PER_MARGIN
    return Pairs(buckets, rarities, weights)


def pair_scores(pairs: Pairs, form: Form, corpus: Corpus, device: Device) -> np.ndarray:
    """Give each row's score for each class, on about the scale of a log-probability."""
    out, columns = np.empty((len(corpus), pairs.weights.shape[1])), _columns_of(pairs.buckets)

    def work(chunk: tuple[int, int]) -> None:
        part, n_columns = corpus.slice(*chunk), len(pairs.buckets)
        X = _counts(part, form, columns, n_columns)
        _weigh(*X, pairs.rarities)
        out[slice(*chunk)] = csr_array(X, (len(part), n_columns)) @ pairs.weights

    with device.working() as run:
        run(work, corpus.chunks(_CHUNK_SYMBOLS))
    return out
