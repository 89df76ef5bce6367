"""The symbol layer's innermost loops on the CPU. ``choice`` gives the maths."""

import math
from typing import Any

import numpy as np

from ..._compute.jit import inlined, kernel
from ..._compute.simd import (
    LANES,
    add_to,
    exp,
    exponent,
    is_less,
    largest,
    load,
    log,
    mantissa,
    maximum,
    minimum,
    sigmoid,
    splat,
    store,
    total,
    transpose_tile,
    uniform,
    uniform_lanes,
)

TILE = 2 * LANES
_LN2 = math.log(2)
_FAINTEST = 2.0**30  # The largest inverse of a prior. The product of four is within float32.


@inlined
def _four_nodes(top: int, n_nodes: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """Give the nodes from ``top``. Any past the last repeat it."""
    b, c, d = min(top + 1, n_nodes - 1), min(top + 2, n_nodes - 1), min(top + 3, n_nodes - 1)
    return np.uint64(top), np.uint64(b), np.uint64(c), np.uint64(d)


@kernel
def _clear(matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        for j in range(0, matrix.shape[1], LANES):
            store(matrix, (row, j), splat(0.0))


@inlined
def _inverse(prior: Any) -> Any:
    return minimum(splat(1.0) / prior, _FAINTEST)


@inlined
def _divisors(gain: Any, qa: Any, qb: Any, qc: Any, qd: Any) -> tuple[Any, ...]:
    """Give four nodes' ``gain + q``, their products in pairs, and one over the product of all."""
    fa, fb, fc, fd = gain + qa, gain + qb, gain + qc, gain + qd
    return fa, fb, fc, fd, fa * fb, fc * fd, splat(1.0) / ((fa * fb) * (fc * fd))


@kernel
def tabulate(drive: np.ndarray, rows: np.ndarray, gains: np.ndarray, tiles: np.ndarray) -> None:
    """Fill ``gains = exp(drive[rows]) - 1``, padded, and the same as tiles of units by symbols."""
    width = drive.shape[1]
    for tile in range(len(tiles)):
        for k in range(tile * LANES, (tile + 1) * LANES):
            row = rows[min(k, len(rows) - 1)]
            for j in range(0, width, LANES):
                store(gains, (k, j), exp(load(drive, (row, j))) - 1.0)
        for j in range(0, width, LANES):
            transpose_tile(gains[tile * LANES : (tile + 1) * LANES], 0, j, tiles[tile])


@kernel
def log_proba(
    biases: np.ndarray,
    live: np.ndarray,
    tiles: np.ndarray,
    visible: np.ndarray,
    priors: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``priors = sigmoid(biases)``, and each node's log-probability of each symbol.

    A symbol's factors are multiplied eight at a time, and the exponent is split off each product,
    so there is one logarithm a symbol. Weights of at most 10 keep the products within float32.
    """
    n_nodes, width = biases.shape
    for node in range(n_nodes):
        for j in range(0, width, LANES):
            store(priors, (node, j), sigmoid(load(biases, (node, j))) * load(live, (j,)))
    for tile in range(len(tiles)):
        offset = load(visible, (tile * LANES,))
        for top in range(0, n_nodes, 4):
            a, b, c, d = _four_nodes(top, n_nodes)
            product_a = product_b = product_c = product_d = splat(1.0)
            power_a = power_b = power_c = power_d = splat(0.0)
            for j in range(0, width, 8):
                for i in range(8):
                    unit = np.uint64(j + i)
                    gain = load(tiles, (tile, unit, 0))
                    product_a *= gain * priors[a, unit] + 1.0
                    product_b *= gain * priors[b, unit] + 1.0
                    product_c *= gain * priors[c, unit] + 1.0
                    product_d *= gain * priors[d, unit] + 1.0
                product_a, power_a = mantissa(product_a), power_a + exponent(product_a)
                product_b, power_b = mantissa(product_b), power_b + exponent(product_b)
                product_c, power_c = mantissa(product_c), power_c + exponent(product_c)
                product_d, power_d = mantissa(product_d), power_d + exponent(product_d)
            store(out, (a, tile * LANES), log(product_a) + power_a * _LN2 + offset)
            store(out, (b, tile * LANES), log(product_b) + power_b * _LN2 + offset)
            store(out, (c, tile * LANES), log(product_c) + power_c * _LN2 + offset)
            store(out, (d, tile * LANES), log(product_d) + power_d * _LN2 + offset)
    for node in range(n_nodes):
        peak, mass = load(out, (node, 0)), splat(0.0)
        for k in range(LANES, out.shape[1], LANES):
            peak = maximum(peak, load(out, (node, k)))
        top = largest(peak)
        for k in range(0, out.shape[1], LANES):
            mass += exp(load(out, (node, k)) - top)
        log_mass = log(splat(total(mass)))
        for k in range(0, out.shape[1], LANES):
            store(out, (node, k), (load(out, (node, k)) - top) - log_mass)


@kernel
def exact_deltas(
    log_probas: np.ndarray,
    nodes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    n_symbols: int,
    deltas: np.ndarray,
) -> None:
    """Add the gradient of the loss by the logits. Targets past ``n_symbols`` are skipped."""
    for event in range(len(nodes)):
        node, weight = nodes[event], weights[event]
        if targets[event] < n_symbols:
            for k in range(0, deltas.shape[1], LANES):
                add_to(deltas, (node, k), exp(load(log_probas, (node, k))) * weight)
            deltas[node, targets[event]] -= weight


@kernel
def contrastive_deltas(
    biases: np.ndarray,
    live: np.ndarray,
    drive: np.ndarray,
    visible: np.ndarray,
    nodes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    n_symbols: int,
    n_steps: int,
    seed: int,
    deltas: np.ndarray,
) -> None:
    """As ``exact_deltas``, with the end of a Gibbs chain from each target for the expectation."""
    width = len(live)
    on, logits = np.empty(width, np.float32), np.empty(n_symbols, np.float32)
    for event in range(len(nodes)):
        node, symbol = nodes[event], np.int64(targets[event])
        if symbol >= n_symbols:
            continue
        for sweep in range(n_steps):
            counter = (event * n_steps + sweep) * (width + 1)
            for j in range(0, width, LANES):
                mean = sigmoid(load(biases, (node, j)) + load(drive, (symbol, j)))
                store(on, (j,), is_less(uniform_lanes(seed, counter + j), mean * load(live, (j,))))
            top, mass = -np.inf, 0.0
            for k in range(n_symbols):
                field = splat(0.0)
                for j in range(0, width, LANES):
                    field += load(on, (j,)) * load(drive, (k, j))
                logits[k] = total(field) + visible[k]
                top = max(top, logits[k])
            for k in range(n_symbols):
                mass += math.exp(np.float32(logits[k] - top))
                logits[k] = mass
            symbol, target = np.int64(0), uniform(seed, counter + width) * mass
            while symbol < n_symbols - 1 and logits[symbol] <= target:
                symbol += 1
        deltas[node, symbol] += weights[event]
        deltas[node, targets[event]] -= weights[event]


@kernel
def add_loss(
    log_probas: np.ndarray,
    nodes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    n_symbols: int,
    loss: np.ndarray,
) -> None:
    """Add the events' weighted surprisal to ``loss[0]``."""
    surprisal = 0.0
    for event in range(len(nodes)):
        if targets[event] < n_symbols:
            surprisal -= weights[event] * log_probas[nodes[event], targets[event]]
    loss[0] += surprisal


@kernel
def output_gradient(
    deltas: np.ndarray,
    priors: np.ndarray,
    gains: np.ndarray,
    rows: np.ndarray,
    d_biases: np.ndarray,
    d_drive: np.ndarray,
    d_visible: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """From the gradient by the logits, fill ``d_biases``, and add to ``rows`` of the other two.

    With ``q = 1 / prior``, a unit's mean given a symbol is ``(gain + 1) / (gain + q)``, which is
    also ``1 + (1 - q) / (gain + q)``. A node's deltas sum to zero, so both gradients are multiples
    of a sum of ``delta / (gain + q)``.

    ``tile``, of shape ``(5, TILE)``, and ``sums``, of shape ``(TILE, width)``, are working space.
    The first holds four nodes' deltas, and then the total over all nodes.
    """
    n_nodes, width = priors.shape
    _clear(d_biases)
    for first in range(0, len(gains), TILE):  # A tile's gains and gradient stay in the cache.
        n_symbols = min(TILE, len(gains) - first)
        _clear(sums)
        _clear(tile)
        for top in range(0, n_nodes, 4):
            a, b, c, d = nodes = _four_nodes(top, n_nodes)
            for i in range(4):
                for k in range(0, n_symbols, LANES):
                    delta = load(deltas, (nodes[i], first + k)) * (top + i < n_nodes)
                    store(tile, (i, k), delta)
                    add_to(tile, (4, k), delta)
            for j in range(0, width, LANES):
                qa, qb = _inverse(load(priors, (a, j))), _inverse(load(priors, (b, j)))
                qc, qd = _inverse(load(priors, (c, j))), _inverse(load(priors, (d, j)))
                sum_a = sum_b = sum_c = sum_d = splat(0.0)
                # A division is slow to finish, so each starts one symbol ahead of its use.
                ahead = _divisors(load(gains, (first, j)), qa, qb, qc, qd)
                for k in range(np.uint64(n_symbols)):
                    fa, fb, fc, fd, fab, fcd, shared = ahead
                    symbol = first + np.int64(k)
                    gain = load(gains, (min(symbol + 1, len(gains) - 1), j))
                    ahead = _divisors(gain, qa, qb, qc, qd)
                    ab, cd = shared * fcd, shared * fab
                    ta, tb = fb * tile[0, k], fa * tile[1, k]
                    tc, td = fd * tile[2, k], fc * tile[3, k]
                    sum_a, sum_b = sum_a + ta * ab, sum_b + tb * ab
                    sum_c, sum_d = sum_c + tc * cd, sum_d + td * cd
                    store(sums, (k, j), load(sums, (k, j)) + (ta + tb) * ab + (tc + td) * cd)
                add_to(d_biases, (a, j), sum_a * (1.0 - qa) * is_less(qa, _FAINTEST))
                add_to(d_biases, (b, j), sum_b * (1.0 - qb) * is_less(qb, _FAINTEST))
                add_to(d_biases, (c, j), sum_c * (1.0 - qc) * is_less(qc, _FAINTEST))
                add_to(d_biases, (d, j), sum_d * (1.0 - qd) * is_less(qd, _FAINTEST))
        for k in range(n_symbols):
            row = rows[first + k]
            d_visible[row] += tile[4, k]
            for j in range(0, width, LANES):
                add_to(d_drive, (row, j), load(sums, (k, j)) * (load(gains, (first + k, j)) + 1.0))
