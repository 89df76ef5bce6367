"""The recurrence's innermost loops on the CPU. ``recurrence`` gives the maths."""

import numpy as np

from .._compute.jit import kernel
from .._compute.products import multiply
from .._compute.simd import (
    LANES,
    add_to,
    is_less,
    load,
    sigmoid,
    store,
    transpose_tile,
    uniform_lanes,
)


@kernel
def step(
    previous: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    drive: np.ndarray,
    recurrent: np.ndarray,
    hidden: np.ndarray,
    live: np.ndarray,
    dropout: float,
    seed: int,
    biases: np.ndarray,
    activities: np.ndarray,
) -> None:
    """Fill the ``activities`` and ``biases`` that follow ``previous[rows]`` and ``inputs``."""
    width, boost = len(live), 1 / (1 - dropout)
    for i in range(len(rows)):
        row, symbol = rows[i], inputs[i]
        for j in range(0, width, LANES):
            mean = sigmoid(load(previous, (row, j)) + load(drive, (symbol, j))) * load(live, (j,))
            if dropout:
                mean *= is_less(uniform_lanes(seed, i * width + j), 1 - dropout) * boost
            store(activities, (i, j), mean)
    multiply(activities, recurrent, biases)
    for i in range(len(rows)):
        for j in range(0, width, LANES):
            add_to(biases, (i, j), load(hidden, (j,)))


@kernel
def forward(
    biases: np.ndarray,
    activities: np.ndarray,
    levels: np.ndarray,
    parents: np.ndarray,
    inputs: np.ndarray,
    drive: np.ndarray,
    recurrent: np.ndarray,
    hidden: np.ndarray,
    live: np.ndarray,
    dropout: float,
    seed: int,
) -> None:
    """Apply ``step`` to each level after the first. Row 0 of the outputs is node ``levels[0]``."""
    base = levels[0]
    for level in range(1, len(levels) - 1):
        start, stop = levels[level], levels[level + 1]
        rows = parents[start:stop].copy()
        for i in range(len(rows)):
            rows[i] -= base
        step(
            biases,
            rows,
            inputs[start:stop],
            drive,
            recurrent,
            hidden,
            live,
            dropout,
            seed + level,
            biases[start - base : stop - base],
            activities[start - base : stop - base],
        )


@kernel
def backward(
    d_biases: np.ndarray,
    activities: np.ndarray,
    d_activities: np.ndarray,
    levels: np.ndarray,
    parents: np.ndarray,
    inputs: np.ndarray,
    transposed: np.ndarray,
    dropout: float,
    carried: np.ndarray,
    d_drive: np.ndarray,
    d_hidden: np.ndarray,
    d_recurrent: np.ndarray,
) -> None:
    """Add each level's gradient to its parents' ``d_biases``. ``d_activities`` may be empty.

    The last three arrays get the weights' gradients.
    """
    keep = 1 - dropout
    for level in range(len(levels) - 2, 0, -1):
        start, stop = levels[level], levels[level + 1]
        multiply(d_biases[start:stop], transposed, carried[: stop - start])
        for node in range(start, stop):
            parent, symbol = parents[node], inputs[node]
            for j in range(0, len(d_hidden), LANES):
                above, mean = load(carried, (node - start, j)), load(activities, (node, j))
                if len(d_activities):
                    above += load(d_activities, (node, j))
                # A dropped unit has a mean of zero, so no mask is needed.
                below = above * mean * (1.0 - mean * keep)
                add_to(d_hidden, (j,), load(d_biases, (node, j)))
                add_to(d_biases, (parent, j), below)
                add_to(d_drive, (symbol, j), below)
    multiply(activities.T, d_biases, d_recurrent)


@kernel
def pool(
    states: np.ndarray, nodes: np.ndarray, rows: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None:
    """Add ``shares * states[nodes]`` to ``out[rows]``."""
    for event in range(len(nodes)):
        if shares[event]:
            for j in range(0, out.shape[1], LANES):
                add_to(out, (rows[event], j), load(states, (nodes[event], j)) * shares[event])


@kernel
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """Transpose a square matrix whose side is whole vectors, a tile at a time."""
    for top in range(0, len(matrix), LANES):
        for left in range(0, len(matrix), LANES):
            transpose_tile(matrix, top, left, out)
