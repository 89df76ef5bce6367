"""The binary layers' innermost loops on the CPU. ``machines`` gives the maths."""

import numpy as np

from ..._compute.jit import kernel
from ..._compute.simd import (
    LANES,
    is_less,
    load,
    sigmoid,
    softplus,
    splat,
    store,
    total,
    uniform_lanes,
)


@kernel
def logistic(
    fields: np.ndarray, biases: np.ndarray, live: np.ndarray, keys: np.ndarray, seed: int
) -> None:
    """Replace each field by its unit's mean or, given a key for each row, by a draw of the unit."""
    n_rows, width = fields.shape
    for row in range(n_rows):
        for j in range(0, width, LANES):
            mean = sigmoid(load(fields, (row, j)) + load(biases, (row, j))) * load(live, (j,))
            if len(keys):
                mean = is_less(uniform_lanes(keys[row], seed + j), mean)
            store(fields, (row, j), mean)


@kernel
def anneal(
    fields: np.ndarray,
    biases: np.ndarray,
    live: np.ndarray,
    before: float,
    after: float,
    keys: np.ndarray,
    seed: int,
    log_weights: np.ndarray,
) -> None:
    """Do the hidden half of a step of annealed importance sampling.

    Add the log-ratio of each row's marginal at the two gains; then replace the fields by a draw of
    the units at the second gain, times that gain.
    """
    n_rows, width = fields.shape
    for row in range(n_rows):
        gain = splat(0.0)
        for j in range(0, width, LANES):
            field = load(fields, (row, j))
            bias = load(biases, (row, j))
            real = load(live, (j,))
            now = bias + field * after
            gain += (softplus(now) - softplus(bias + field * before)) * real
            on = is_less(uniform_lanes(keys[row], seed + j), sigmoid(now) * real)
            store(fields, (row, j), on * after)
        log_weights[row] += total(gain)


@kernel
def follow(
    fields: np.ndarray,
    frames: np.ndarray,
    base: np.ndarray,
    excess: np.ndarray,
    live: np.ndarray,
    before: float,
    after: float,
    keys: np.ndarray,
    seed: int,
    log_weights: np.ndarray,
) -> None:
    """Do the visible half of that step, where the biases are ``base + gain * excess``."""
    n_rows, width = fields.shape
    for row in range(n_rows):
        gain = splat(0.0)
        for i in range(0, width, LANES):
            extra = load(excess, (row, i))
            gain += load(frames, (row, i)) * extra
            mean = sigmoid(load(fields, (row, i)) + load(base, (i,)) + extra * after)
            store(
                fields,
                (row, i),
                is_less(uniform_lanes(keys[row], seed + i), mean * load(live, (i,))),
            )
        log_weights[row] += total(gain) * (after - before)
