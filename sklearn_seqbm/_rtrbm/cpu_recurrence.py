"""The recurrence's innermost loops on the CPU. ``recurrence`` gives the maths."""

from typing import NamedTuple

import numpy as np

from .._compute.jit import kernel
from .._compute.products import multiply
from .._compute.simd import (
    LANES,
    absolute,
    add_to,
    is_less,
    load,
    sigmoid,
    splat,
    store,
    transpose_tile,
    uniform_lanes,
)


class Cell(NamedTuple):
    """What a step of the recurrence reads, or the gradient of that."""

    drive: np.ndarray
    """Shape ``(n_inputs, width)``."""
    gate: np.ndarray
    """The same shape; without gates, no rows."""
    gate_bias: np.ndarray
    """Shape ``(width,)``; without gates, empty."""
    recurrent: np.ndarray
    """Shape ``(width, width)``."""
    hidden: np.ndarray
    """Shape ``(width,)``."""


class Trace(NamedTuple):
    """What the steps write, each of shape ``(n_nodes, width)``.

    ``means`` and ``kept`` may be the very array ``activities``, where they are not wanted apart.
    """

    biases: np.ndarray
    activities: np.ndarray
    means: np.ndarray
    kept: np.ndarray
    """The activities after dropout."""


@kernel
def step(
    cell: Cell,
    live: np.ndarray,
    floor: np.ndarray,
    biases_before: np.ndarray,
    activities_before: np.ndarray,
    parents: np.ndarray,
    inputs: np.ndarray,
    dropout: float,
    seed: int,
    trace: Trace,
    first: int,
) -> None:
    """Fill the rows of ``trace`` from ``first``, each the result of a parent and an input."""
    drive, gate, gate_bias, recurrent, hidden = cell
    biases, activities, means, kept = trace
    width = len(live)
    boost = 1 / (1 - dropout)
    stop = first + len(parents)
    for node in range(first, stop):
        parent = parents[node - first]
        symbol = inputs[node - first]
        for j in range(0, width, LANES):
            field = load(biases_before, (parent, j)) + load(drive, (symbol, j))
            activity = sigmoid(field) * load(live, (j,))
            if len(gate):
                store(means, (node, j), activity)
                proposal = activity + load(floor, (j,)) * (1.0 - activity)
                before = load(activities_before, (parent, j))
                opening = sigmoid(load(gate_bias, (j,)) + load(gate, (symbol, j)))
                activity = before + opening * (proposal - before)
            store(activities, (node, j), activity)
            if dropout:
                is_kept = is_less(uniform_lanes(seed, node * width + j), 1 - dropout)
                store(kept, (node, j), activity * is_kept * boost)
    multiply(kept[first:stop], recurrent, biases[first:stop])
    for node in range(first, stop):
        for j in range(0, width, LANES):
            add_to(biases, (node, j), load(hidden, (j,)))


@kernel
def forward(
    cell: Cell,
    live: np.ndarray,
    floor: np.ndarray,
    levels: np.ndarray,
    parents: np.ndarray,
    inputs: np.ndarray,
    dropout: float,
    seed: int,
    trace: Trace,
) -> None:
    """Apply ``step`` to each level after the first. Nodes count from the trace's first row."""
    for level in range(1, len(levels) - 1):
        start = levels[level]
        stop = levels[level + 1]
        step(
            cell,
            live,
            floor,
            trace.biases,
            trace.activities,
            parents[start:stop],
            inputs[start:stop],
            dropout,
            seed,
            trace,
            start,
        )


@kernel
def backward(
    cell: Cell,
    transposed: np.ndarray,
    floor: np.ndarray,
    levels: np.ndarray,
    parents: np.ndarray,
    inputs: np.ndarray,
    dropout: float,
    trace: Trace,
    d_biases: np.ndarray,
    d_kept: np.ndarray,
    d_activities: np.ndarray,
    carried: np.ndarray,
    d_cell: Cell,
    d_initial: np.ndarray,
) -> None:
    """Add each level's gradient to its parents' ``d_biases``, and the weights' to ``d_cell``.

    ``d_kept`` is the gradient that reaches ``trace.kept`` from the visible layer, and may have no
    rows. ``d_activities``, which starts at zero, and ``carried`` are working space.
    """
    _, gate, gate_bias, _, _ = cell
    _, activities, means, kept = trace
    d_drive, d_gate, d_gate_bias, d_recurrent, d_hidden = d_cell
    boost = 1 / (1 - dropout)
    for level in range(len(levels) - 2, 0, -1):
        start = levels[level]
        stop = levels[level + 1]
        multiply(d_biases[start:stop], transposed, carried[: stop - start])
        for node in range(start, stop):
            parent = parents[node]
            symbol = inputs[node]
            for j in range(0, len(d_hidden), LANES):
                d_activity = load(carried, (node - start, j))
                if len(d_kept):
                    d_activity += load(d_kept, (node, j))
                if dropout:
                    d_activity *= is_less(0.0, absolute(load(kept, (node, j)))) * boost
                d_mean = d_activity
                if len(gate):
                    d_activity += load(d_activities, (node, j))
                    opening = sigmoid(load(gate_bias, (j,)) + load(gate, (symbol, j)))
                    d_proposal = d_activity * opening
                    d_before = d_activity - d_proposal
                    change = load(activities, (node, j)) - load(activities, (parent, j))
                    add_to(d_activities, (parent, j), d_before)
                    add_to(d_gate, (symbol, j), d_before * change)
                    add_to(d_gate_bias, (j,), d_before * change)
                    d_mean = d_proposal * (1.0 - load(floor, (j,)))
                mean = load(means, (node, j))
                d_field = d_mean * mean * (1.0 - mean)
                add_to(d_hidden, (j,), load(d_biases, (node, j)))
                add_to(d_biases, (parent, j), d_field)
                add_to(d_drive, (symbol, j), d_field)
    for root in range(levels[1]):  # A root's biases do not come from the recurrent weights.
        for j in range(0, len(d_hidden), LANES):
            add_to(d_initial, (0, j), load(d_biases, (root, j)))
            store(d_biases, (root, j), splat(0.0))
    multiply(kept.T, d_biases, d_recurrent)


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
