"""The symbol layer's innermost loops on the CPU. ``symbols`` gives the maths."""

import math

import numpy as np

from .._compute.jit import kernel
from .._compute.simd import (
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
    quotient,
    sigmoid,
    splat,
    store,
    total,
    uniform,
    uniform_lanes,
)

_TILE = 2 * LANES


@kernel
def tabulate(drive: np.ndarray, gains: np.ndarray, tiles: np.ndarray) -> None:
    """Fill ``gains = exp(drive) - 1``, and the same as tiles of units by ``LANES`` symbols."""
    for symbol in range(len(gains)):
        for j in range(0, drive.shape[1], LANES):
            store(gains, (symbol, j), exp(load(drive, (symbol, j))) - 1.0)
        for j in range(drive.shape[1]):
            tiles[symbol // LANES, j, symbol % LANES] = gains[symbol, j]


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
        for node in range(n_nodes):
            product, power = splat(1.0), splat(0.0)
            for j in range(0, width, LANES):
                even, odd = splat(1.0), splat(1.0)
                for i in range(0, LANES, 2):
                    unit = np.uint64(j + i)
                    other = np.uint64(j + i + 1)
                    even *= load(tiles, (tile, unit, 0)) * priors[node, unit] + 1.0
                    odd *= load(tiles, (tile, other, 0)) * priors[node, other] + 1.0
                product *= mantissa(even) * odd
                power += exponent(even) + exponent(product)
                product = mantissa(product)
            logit = log(product) + power * math.log(2) + load(visible, (tile * LANES,))
            store(out, (node, tile * LANES), logit)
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
    d_biases: np.ndarray,
    d_drive: np.ndarray,
    d_visible: np.ndarray,
) -> None:
    """Fill the three gradients from that by the logits. The last two must start at zero.

    A unit's mean given symbol ``k`` is ``prior * (1 + gain) / factor``, which is also
    ``1 - (1 - prior) / factor``. A node's deltas sum to zero, so both gradients need only
    ``delta / factor`` in the inner loop.
    """
    n_nodes, width = priors.shape
    tile = np.empty((4, _TILE), np.float32)
    d_biases.fill(0)
    for first in range(0, len(gains), _TILE):  # A tile's gains and gradient stay in the cache.
        n_symbols = min(_TILE, len(gains) - first)
        for top in range(0, n_nodes, 4):
            # Four nodes share a division. Any past the last repeat it, with deltas of zero.
            last = n_nodes - 1
            a, b, c, d = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
            for i in range(4):
                for k in range(0, n_symbols, LANES):
                    delta = load(deltas, (min(top + i, last), first + k)) * (top + i <= last)
                    store(tile, (i, k), delta)
                    add_to(d_visible, (first + k,), delta)
            for j in range(0, width, LANES):
                pa, pb = load(priors, (a, j)), load(priors, (b, j))
                pc, pd = load(priors, (c, j)), load(priors, (d, j))
                sum_a = sum_b = sum_c = sum_d = splat(0.0)
                for k in range(np.uint64(n_symbols)):
                    at = (first + np.int64(k), j)
                    gain = load(gains, at)
                    fa, fb = gain * pa + 1.0, gain * pb + 1.0
                    fc, fd = gain * pc + 1.0, gain * pd + 1.0
                    inverse = quotient(1.0, (fa * fb) * (fc * fd))
                    ab, cd = inverse * (fc * fd), inverse * (fa * fb)
                    sa, sb = fb * tile[0, k] * ab, fa * tile[1, k] * ab
                    sc, sd = fd * tile[2, k] * cd, fc * tile[3, k] * cd
                    sum_a, sum_b, sum_c, sum_d = sum_a + sa, sum_b + sb, sum_c + sc, sum_d + sd
                    store(d_drive, at, load(d_drive, at) + sa * pa + sb * pb + sc * pc + sd * pd)
                add_to(d_biases, (a, j), sum_a * (pa - 1.0) * is_less(0.0, pa))
                add_to(d_biases, (b, j), sum_b * (pb - 1.0) * is_less(0.0, pb))
                add_to(d_biases, (c, j), sum_c * (pc - 1.0) * is_less(0.0, pc))
                add_to(d_biases, (d, j), sum_d * (pd - 1.0) * is_less(0.0, pd))
    for k in range(len(gains)):
        for j in range(0, width, LANES):
            store(d_drive, (k, j), load(d_drive, (k, j)) * (load(gains, (k, j)) + 1.0))
