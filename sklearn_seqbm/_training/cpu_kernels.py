"""The optimiser's update on the CPU."""

import numpy as np

from .._compute import products
from .._compute.jit import kernel
from .._compute.simd import (
    LANES,
    absolute,
    load,
    maximum,
    minimum,
    quotient,
    splat,
    sqrt,
    store,
    total,
)


@kernel
def update(
    state: np.ndarray,
    gradients: np.ndarray,
    bounds: np.ndarray,
    settings: np.ndarray,
    part: int,
    n_parts: int,
    adam: bool,
    rate: float,
    scale: float,
    correction: float,
    blend: float,
    forgetting: float,
) -> None:
    """Sum and clear the shards' gradients, take a step, and move the running average.

    ``state`` has four rows: weights, their average, and Adam's two moments. ``bounds`` and
    ``settings`` describe the blocks. This call does one of ``n_parts`` of each block.
    """
    for block in range(len(settings)):
        step, penalty = rate * settings[block, 0], settings[block, 1]
        keep, bound = 1 - min(step * settings[block, 2], 1), settings[block, 3]
        is_sparse = settings[block, 4] > 0
        n_vectors = (bounds[block + 1] - bounds[block]) // LANES
        for vector in range(n_vectors * part // n_parts, n_vectors * (part + 1) // n_parts):
            i = bounds[block] + vector * LANES
            g = splat(0.0)
            for shard in range(len(gradients)):
                g += load(gradients, (shard, i))
                store(gradients, (shard, i), splat(0.0))
            w = load(state, (0, i))
            average = load(state, (1, i))
            if is_sparse and total(absolute(g)) == 0:
                store(state, (1, i), average + (w - average) * blend)
                continue
            g = g * scale + w * penalty
            # The tiny terms keep idle moments from decaying to subnormal numbers, which are slow.
            direction = load(state, (2, i)) * 0.9 + (g * 0.1 + 1e-30)
            store(state, (2, i), direction)
            if adam:
                square = load(state, (3, i)) * (1 - forgetting) + (g * g * forgetting + 1e-30)
                store(state, (3, i), square)
                direction = quotient(direction, sqrt(square) + 1e-8)
            w = minimum(maximum(w * keep - direction * (step * correction), -bound), bound)
            store(state, (0, i), w)
            store(state, (1, i), average + (w - average) * blend)


def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, *, add: bool = False) -> None:
    """Write or add a matrix product to ``out``."""
    product = np.empty_like(out) if add else out
    _multiply(left, np.ascontiguousarray(right), product)
    if add:
        out += product


@kernel
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    products.multiply(left, right, out)
