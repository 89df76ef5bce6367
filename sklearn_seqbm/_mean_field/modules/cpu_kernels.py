"""The loops around inference, on the CPU. ``shape`` describes the weights.

Sequence ``i`` of a batch has the positions ``offsets[i]`` to ``offsets[i + 1]``.
"""

import numpy as np

from ..._compute.jit import inlined, kernel
from ..._compute.simd import LANES, add_to, is_less, load, maximum, splat, store, uniform
from .shape import AT_END, AT_START, BIAS, BY_POSITION


@inlined
def position_bin(t: int, length: int, n_positions: int) -> int:
    return (2 * t + 1) * n_positions // (2 * length)


@kernel
def read_windows(
    codes: np.ndarray,
    offsets: np.ndarray,
    vectors: np.ndarray,
    noise: float,
    seed: int,
    windows: np.ndarray,
) -> None:
    """Fill ``windows``, of shape (n_positions, window, width), with the vectors in view.

    ``vectors`` with no columns stands for one-hot vectors. The last but one is END's. The noise is
    uniform: half of its variance is drawn for each position, and half once for each sequence.
    """
    _, window, width = windows.shape
    centre = window // 2
    end = len(vectors) - 2
    is_one_hot = vectors.shape[1] == 0
    spread = np.float32(noise * 6**0.5)
    for row in range(len(offsets) - 1):
        start = offsets[row]
        stop = offsets[row + 1]
        for t in range(start, stop):
            code = codes[t]
            for k in range(width):
                windows[t, centre, k] = np.float32(k == code) if is_one_hot else vectors[code, k]
            for k in range(width if noise else 0):
                own = uniform(seed, t * width + k)
                common = uniform(seed + 1, row * width + k)
                windows[t, centre, k] += spread * (own + common - np.float32(1))
        for t in range(start, stop):
            for tap in range(window):
                seen = t + tap - centre
                if not start <= seen < stop:
                    for k in range(width):
                        windows[t, tap, k] = np.float32(k == end) if is_one_hot else vectors[end, k]
                elif tap != centre:
                    for k in range(width):
                        windows[t, tap, k] = windows[seen, centre, k]


@kernel
def add_vector_gradient(
    codes: np.ndarray, offsets: np.ndarray, d_windows: np.ndarray, d_vectors: np.ndarray
) -> None:
    """Carry the gradient by the windows back to the vectors that they held."""
    _, window, width = d_windows.shape
    for row in range(len(offsets) - 1):
        for t in range(offsets[row], offsets[row + 1]):
            for tap in range(window):
                seen = t + tap - window // 2
                is_inside = offsets[row] <= seen < offsets[row + 1]
                code = codes[seen] if is_inside else len(d_vectors) - 2
                for k in range(width):
                    d_vectors[code, k] += d_windows[t, tap, k]


@kernel
def add_fields(offsets: np.ndarray, fields: np.ndarray, floor: float, inputs: np.ndarray) -> None:
    """Add the biases to ``inputs``, positions by units, and raise what lies below ``floor``."""
    n_positions = len(fields) - BY_POSITION
    for row in range(len(offsets) - 1):
        start = offsets[row]
        length = offsets[row + 1] - start
        for t in range(length):
            place = BY_POSITION + position_bin(t, length, n_positions)
            for unit in range(0, inputs.shape[1], LANES):
                total = load(inputs, (start + t, unit)) + load(fields, (BIAS, unit))
                if n_positions:
                    total += load(fields, (place, unit))
                if t == 0:
                    total += load(fields, (AT_START, unit))
                if t == length - 1:
                    total += load(fields, (AT_END, unit))
                store(inputs, (start + t, unit), maximum(total, floor))


@kernel
def add_field_gradient(
    offsets: np.ndarray,
    outputs: np.ndarray,
    floor: float,
    d_inputs: np.ndarray,
    d_fields: np.ndarray,
) -> None:
    """Differentiate ``add_fields``, which gave ``outputs``: clear ``d_inputs`` at the floor."""
    n_positions = len(d_fields) - BY_POSITION
    for row in range(len(offsets) - 1):
        start = offsets[row]
        length = offsets[row + 1] - start
        for t in range(length):
            place = BY_POSITION + position_bin(t, length, n_positions)
            for unit in range(0, outputs.shape[1], LANES):
                is_active = is_less(splat(floor), load(outputs, (start + t, unit)))
                slope = load(d_inputs, (start + t, unit)) * is_active
                store(d_inputs, (start + t, unit), slope)
                add_to(d_fields, (BIAS, unit), slope)
                if n_positions:
                    add_to(d_fields, (place, unit), slope)
                if t == 0:
                    add_to(d_fields, (AT_START, unit), slope)
                if t == length - 1:
                    add_to(d_fields, (AT_END, unit), slope)


@kernel
def add_hidden_gradient(
    offsets: np.ndarray,
    deltas: np.ndarray,
    correlations: np.ndarray,
    means: np.ndarray,
    d_within: np.ndarray,
    d_between: np.ndarray,
) -> None:
    """Differentiate the chains' scores, weighted by ``deltas`` of shape (n_sequences, n_chains).

    ``means`` becomes the gradient by the hidden units' inputs.
    """
    _, n_units, n_chains = means.shape
    for row in range(len(deltas)):
        for chain in range(0, n_chains, LANES):
            delta = load(deltas, (row, chain))
            for j in range(n_units):
                for i in range(n_units):
                    within = load(correlations, (row, 0, i, j, chain))
                    between = load(correlations, (row, 1, i, j, chain))
                    add_to(d_within, (i, j, chain), delta * within)
                    add_to(d_between, (i, j, chain), delta * between)
                for t in range(offsets[row], offsets[row + 1]):
                    store(means, (t, j, chain), delta * load(means, (t, j, chain)))
