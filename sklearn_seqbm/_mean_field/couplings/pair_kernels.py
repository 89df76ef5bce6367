"""The inner loops of the pairs and runs. Sparse rows are the three arrays of a CSR matrix."""

import numpy as np

from ..._compute.jit import kernel
from ..._compute.simd import add_to, load, maximum, splat, store
from ..._features.runs import N_RUN_BUCKETS, SHORTEST_RUN, bucket_of, extended_key
from ..._input.corpus import mix
from ..modules.cpu_kernels import position_bin

N_PAIR_BUCKETS = 2**19
N_BUCKETS = N_PAIR_BUCKETS + N_RUN_BUCKETS
PLACED_SPAN = 8
_BEYOND = -1


@kernel
def count_features(
    codes: np.ndarray,
    offsets: np.ndarray,
    bands: np.ndarray,
    n_positions: int,
    longest_run: int,
    columns: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
    trace: np.ndarray,
) -> int:
    """Fill the sparse rows ``counts``, ``found`` and ``starts``; give the number of occurrences.

    ``bands`` numbers each gap. ``columns`` maps buckets to features, from 1; 0 skips. ``places``
    has a zero for each column, and is scratch. Unless ``trace`` is empty, it gets a row for each
    occurrence: its entry in ``counts``, and the positions of its first and last symbols.

    Saved models depend on these hashes.
    """
    n_entries = 0
    n_occurrences = 0
    # The features that begin at one position, and the positions where they end.
    begun = np.empty(2 * len(bands) + longest_run, np.uint32)
    ends = np.empty(len(begun), np.int64)
    for row in range(len(offsets) - 1):
        start = offsets[row]
        length = offsets[row + 1] - start
        for t in range(-1, length + 1):
            n_begun = 0
            first = np.int64(codes[start + t]) if 0 <= t < length else _BEYOND
            first_key = mix(np.uint64(0), first)
            place = position_bin(t, max(length, 1), n_positions)
            for gap in range(min(len(bands), length + 1 - t)):
                second = np.int64(codes[start + t + gap]) if 0 <= t + gap < length else _BEYOND
                key = mix(first_key + np.uint64(bands[gap] << 32), second)
                is_placed = n_positions > 0 and gap <= PLACED_SPAN and 0 <= t < length - gap
                for version in range(1 + is_placed):
                    if version:
                        key = mix(key, place)
                    begun[n_begun] = columns[key & np.uint64(N_PAIR_BUCKETS - 1)]
                    ends[n_begun] = t + gap
                    n_begun += 1

            key = np.uint64(0)
            for size in range(1, min(longest_run, length - t) + 1 if t >= 0 else 0):
                key = extended_key(key, codes[start + t + size - 1])
                if size >= SHORTEST_RUN:
                    begun[n_begun] = columns[np.uint64(N_PAIR_BUCKETS) + bucket_of(key)]
                    if not begun[n_begun]:  # Then no longer run from here is a feature either.
                        break
                    ends[n_begun] = t + size - 1
                    n_begun += 1

            for i in range(n_begun):
                column = begun[i]
                if not column:
                    continue
                if places[column] <= starts[row]:  # It is new to this row.
                    counts[n_entries] = 0
                    found[n_entries] = column - 1
                    n_entries += 1
                    places[column] = n_entries
                counts[places[column] - 1] += 1
                if len(trace) and length:
                    trace[n_occurrences, 0] = places[column] - 1
                    trace[n_occurrences, 1] = start + min(max(t, 0), length - 1)
                    trace[n_occurrences, 2] = start + min(max(ends[i], 0), length - 1)
                    n_occurrences += 1
        starts[row + 1] = n_entries
    return n_occurrences


@kernel
def weigh(counts: np.ndarray, found: np.ndarray, starts: np.ndarray, scales: np.ndarray) -> None:
    """Turn counts into the rows' values, in place."""
    for row in range(len(starts) - 1):
        square = 0.0
        for i in range(starts[row], starts[row + 1]):
            counts[i] = counts[i] ** np.float32(0.5) * scales[found[i]]
            square += counts[i] * counts[i]
        scale = np.float32(1 / max(square, 1e-30) ** 0.5)
        for i in range(starts[row], starts[row + 1]):
            counts[i] *= scale


@kernel
def ascend(
    values: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Train a vector of machines on the squared hinge loss, by coordinate ascent in the dual.

    Serving 16 classes with each pass over a row makes it quick, and unlike liblinear it can go on
    from earlier weights.
    """
    for row in order:
        sign = load(signs, (row, 0))
        slack = 0.5 / costs[row]
        margin = splat(0.0)
        for i in range(starts[row], starts[row + 1]):
            margin += load(weights, (found[i], 0)) * values[i]
        before = load(duals, (row, 0))
        after = maximum(before + (1.0 - sign * margin - before * slack) / (1 + slack), 0.0)
        store(duals, (row, 0), after)
        change = (after - before) * sign
        for i in range(starts[row], starts[row + 1]):
            add_to(weights, (found[i], 0), change * values[i])
