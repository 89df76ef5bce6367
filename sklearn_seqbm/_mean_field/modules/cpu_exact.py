"""Exact inference on the CPU: forward-backward over the ``2 ** n_units`` states of a slice."""

from typing import Any

import numpy as np

from ..._compute.jit import inlined, kernel
from ..._compute.simd import LANES, exp, load, log, maximum, quotient, splat, store
from .cpu_buffers import add, buffer_of, get, put


def sum_exactly(
    offsets: np.ndarray,
    inputs: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    means: np.ndarray,
    correlations: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill the arrays that ``settle`` fills, with the exact marginals and log-sums."""
    n_states = 2 ** len(within)
    longest = int(np.diff(offsets).max(initial=0))
    _sum_exactly(
        offsets,
        inputs,
        within,
        between,
        (0,) * len(within),
        tuple(buffer_of(n_states) for _ in range(4)),
        tuple(buffer_of(n_states**2) for _ in range(2)),
        tuple(buffer_of((longest + 1) * n_states) for _ in range(2)),
        means,
        correlations,
        scores,
    )


@kernel
def _tabulate_states(
    within: np.ndarray, between: np.ndarray, chain: int, inner: np.ndarray, moves: np.ndarray
) -> Any:
    """Fill each state's own weight, and each move's factor; give the log-scale of the factors."""
    n = len(within)
    top = splat(0.0)
    for a in range(1 << n):
        weight = splat(0.0)
        for i in range(n):
            for j in range(i + 1, n):
                weight += load(within, (i, j, chain)) * (a >> i & a >> j & 1)
        put(inner, a, weight)
        for b in range(1 << n):
            weight = splat(0.0)
            for i in range(n):
                for j in range(n):
                    weight += load(between, (i, j, chain)) * (a >> i & b >> j & 1)
            put(moves, (a << n) + b, weight)
            top = maximum(top, weight)
    for move in range(1 << 2 * n):
        put(moves, move, exp(get(moves, move) - top))
    return top


@inlined
def _emit(
    inputs: np.ndarray, inner: np.ndarray, n: int, t: int, chain: int, out: np.ndarray
) -> Any:
    """Fill the factor of each state of slice ``t``; give their log-scale."""
    put(out, 0, splat(0.0))
    for j in range(n):
        for a in range(1 << j):
            put(out, a + (1 << j), get(out, a) + load(inputs, (t, j, chain)))
    top = splat(0.0)
    for a in range(1 << n):
        add(out, a, get(inner, a))
        top = maximum(top, get(out, a))
    for a in range(1 << n):
        put(out, a, exp(get(out, a) - top))
    return top


@kernel
def _sum_exactly(
    offsets: np.ndarray,
    inputs: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    units: tuple[int, ...],
    by_state: tuple[np.ndarray, ...],
    by_move: tuple[np.ndarray, ...],
    by_slice: tuple[np.ndarray, ...],
    means: np.ndarray,
    correlations: np.ndarray,
    scores: np.ndarray,
) -> None:
    n = len(units)
    size = 1 << n
    inner, factors, posterior, visits = by_state
    moves, flows = by_move
    ahead, arriving = by_slice
    for chain in range(0, scores.shape[1], LANES):
        move_scale = _tabulate_states(within, between, chain, inner, moves)
        for row in range(len(scores)):
            start = offsets[row]
            length = offsets[row + 1] - start
            # ``ahead[t + 1]`` is the filtered distribution of slice t; before slice 0, all is off.
            score = splat(0.0)
            put(ahead, 0, splat(1.0))
            for t in range(length):
                score += _emit(inputs, inner, n, start + t, chain, factors) + move_scale
                mass = splat(0.0)
                for b in range(size):
                    flow = splat(0.0)
                    for a in range(size):
                        flow += get(ahead, t * size + a) * get(moves, a * size + b)
                    put(arriving, t * size + b, flow)
                    put(factors, b, flow * get(factors, b))
                    mass += get(factors, b)
                score += log(mass)
                for b in range(size):
                    put(ahead, (t + 1) * size + b, get(factors, b) / mass)
            store(scores, (row, chain), score)

            # Backward: each slice's posterior, and the expected visits to states and moves.
            flows.fill(0)
            visits.fill(0)
            for b in range(size):
                put(posterior, b, get(ahead, length * size + b))
            for t in range(length - 1, -1, -1):
                for j in range(n):
                    mean = splat(0.0)
                    for b in range(size):
                        mean += get(posterior, b) * (b >> j & 1)
                    store(means, (start + t, j, chain), mean)
                for b in range(size):
                    add(visits, b, get(posterior, b))
                    put(factors, b, quotient(get(posterior, b), get(arriving, t * size + b)))
                for a in range(size):
                    before = get(ahead, t * size + a)
                    back = splat(0.0)
                    for b in range(size):
                        flow = before * get(moves, a * size + b) * get(factors, b)
                        add(flows, a * size + b, flow)
                        back += flow
                    put(posterior, a, back)
            for i in range(n):
                for b in range(size):
                    leaving = splat(0.0)
                    for a in range(size):
                        leaving += get(flows, a * size + b) * (a >> i & 1)
                    put(factors, b, leaving)
                for j in range(n):
                    inside = splat(0.0)
                    across = splat(0.0)
                    for b in range(size):
                        inside += get(visits, b) * (b >> i & b >> j & (i < j))
                        across += get(factors, b) * (b >> j & 1)
                    store(correlations, (row, 0, i, j, chain), inside)
                    store(correlations, (row, 1, i, j, chain), across)
