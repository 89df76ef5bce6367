"""Mean-field settling on the CPU, a vector of chains at a time."""

import numpy as np

from ..._compute.jit import inlined, kernel
from ..._compute.simd import LANES, absolute, largest, load, log, maximum, sigmoid, splat, store
from ..._training.objective import Scratch
from .cpu_buffers import get, put
from .shape import Settling


def settle(
    offsets: np.ndarray,
    inputs: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    settling: Settling,
    scratch: Scratch,
    means: np.ndarray,
    correlations: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Anneal from all units off, then settle at T = 1. Fill the last three arrays.

    ``inputs`` and ``means`` have shape (n_positions, n_units, n_chains). ``correlations`` are
    summed along each sequence, within slices and between them: (n_sequences, 2, n_units, n_units,
    n_chains). ``scores`` are minus the free energies: (n_sequences, n_chains).
    """
    n_units = len(within)
    longest = int((offsets[1:] - offsets[:-1]).max(initial=0))
    _settle(
        offsets,
        inputs,
        within,
        between,
        (0,) * n_units,  # A tuple's length is part of its type, so the loops over units unroll.
        1 / np.array(settling.temperatures, np.float32),
        float(settling.tol),
        settling.max_sweeps,
        scratch("row_inputs", longest * n_units * LANES),
        scratch("links", 3 * n_units**2 * LANES),
        scratch("state", (longest + 2) * n_units * LANES),
        means,
        correlations,
        scores,
    )


@inlined
def _sweep(
    state: np.ndarray, inputs: np.ndarray, links: np.ndarray, n: int, length: int, gain: float
) -> float:
    """Update the even slices and then the odd ones, a unit at a time; give the largest change.

    No two units that change together are joined, so the free energy cannot rise.
    """
    change = splat(0.0)
    for parity in range(2):
        for j in range(n):
            for t in range(parity, length, 2):
                # Three sums, so that their additions need not wait for each other.
                field = get(inputs, t * n + j)
                before = splat(0.0)
                after = splat(0.0)
                for i in range(n):
                    before += get(links, 3 * j * n + i) * get(state, t * n + i)
                    field += get(links, (3 * j + 1) * n + i) * get(state, (t + 1) * n + i)
                    after += get(links, (3 * j + 2) * n + i) * get(state, (t + 2) * n + i)
                mean = sigmoid((field + (before + after)) * gain)
                change = maximum(change, absolute(mean - get(state, (t + 1) * n + j)))
                put(state, (t + 1) * n + j, mean)
    return largest(change)


@kernel
def _settle(
    offsets: np.ndarray,
    all_inputs: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    units: tuple[int, ...],
    gains: np.ndarray,
    tol: float,
    max_sweeps: int,
    inputs: np.ndarray,
    links: np.ndarray,
    state: np.ndarray,
    means: np.ndarray,
    correlations: np.ndarray,
    scores: np.ndarray,
) -> None:
    """``state`` holds a sequence's activities, with a slice of zeros at each end.

    ``links`` holds each unit's weights from the slice before, its own slice and the slice after.
    """
    n = len(units)
    last = len(gains) - 1
    for chain in range(0, scores.shape[1], LANES):
        for j in range(n):
            for i in range(n):
                inside = load(within, (min(i, j), max(i, j), chain)) * (i != j)
                put(links, 3 * j * n + i, load(between, (i, j, chain)))
                put(links, (3 * j + 1) * n + i, inside)
                put(links, (3 * j + 2) * n + i, load(between, (j, i, chain)))
        for row in range(len(scores)):
            start = offsets[row]
            length = offsets[row + 1] - start
            for t in range(length):
                for j in range(n):
                    put(inputs, t * n + j, load(all_inputs, (start + t, j, chain)))
            for index in range((length + 2) * n):
                put(state, index, splat(0.0))
            for sweep in range(last + max_sweeps):
                change = _sweep(state, inputs, links, n, length, gains[min(sweep, last)])
                if change < tol and sweep >= last:
                    break

            # Minus the free energy: each unit's input and entropy, and each link's correlation.
            score = splat(0.0)
            for j in range(n):
                for t in range(length):
                    on = get(state, (t + 1) * n + j)
                    off = 1.0 - on
                    score += on * (get(inputs, t * n + j) - log(on)) - off * log(off + 1e-20)
                    store(means, (start + t, j, chain), on)
                for i in range(n):
                    inside = splat(0.0)
                    across = splat(0.0)
                    for t in range(length):
                        inside += get(state, (t + 1) * n + i) * get(state, (t + 1) * n + j)
                        across += get(state, t * n + i) * get(state, (t + 1) * n + j)
                    inside *= i < j
                    store(correlations, (row, 0, i, j, chain), inside)
                    store(correlations, (row, 1, i, j, chain), across)
                    score += inside * load(within, (i, j, chain))
                    score += across * load(between, (i, j, chain))
            store(scores, (row, chain), score)
