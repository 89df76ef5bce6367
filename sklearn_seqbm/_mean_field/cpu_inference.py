"""Inference in the modules on the CPU, a vector of chains at a time. ``modules`` gives the shapes.

Each kernel copies a vector's couplings, and a row's fields, to small flat buffers of vectors.
"""

from typing import Any

import numpy as np

from .._compute.jit import inlined, kernel
from .._compute.simd import (
    LANES,
    absolute,
    add_to,
    exp,
    largest,
    load,
    log,
    maximum,
    quotient,
    sigmoid,
    splat,
    store,
)

BIAS, AT_START, AT_END, BY_POSITION = range(4)


@inlined
def position_bin(t: int, length: int, n_positions: int) -> int:
    return (2 * t + 1) * n_positions // (2 * length)


@inlined
def code_in_view(codes: np.ndarray, start: int, length: int, place: int, beyond: int) -> int:
    return codes[np.uint64(start + place)] if 0 <= place < length else beyond


@inlined
def _get(buffer: np.ndarray, index: int) -> Any:
    return load(buffer, (index * LANES,))


@inlined
def _set(buffer: np.ndarray, index: int, value: Any) -> None:
    store(buffer, (index * LANES,), value)


@inlined
def _add(buffer: np.ndarray, index: int, value: Any) -> None:
    add_to(buffer, (index * LANES,), value)


@kernel
def _vectors(count: int) -> np.ndarray:
    raw = np.zeros((count + 1) * LANES, np.float32)
    return raw[-np.int64(raw.ctypes.data) % (4 * LANES) // 4 :]


@inlined
def _is_wanted(only: np.ndarray, row: int, n_groups: int, chain: int) -> bool:
    return not len(only) or chain - n_groups < only[row] * n_groups < chain + LANES


@kernel
def _longest(offsets: np.ndarray) -> int:
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest


@kernel
def _gather_inputs(
    codes: np.ndarray,
    start: int,
    length: int,
    symbols: np.ndarray,
    fields: np.ndarray,
    units: tuple[int, ...],
    chain: int,
    inputs: np.ndarray,
) -> None:
    """Fill each unit's input from the string and the biases, at ``inputs[t * units + j]``."""
    n, window, n_positions = len(units), len(symbols), len(fields) - BY_POSITION
    for t in range(length):
        for j in range(n):
            _set(inputs, t * n + j, load(fields, (BIAS, j, chain)))
        if n_positions:
            place = BY_POSITION + position_bin(t, length, n_positions)
            for j in range(n):
                _add(inputs, t * n + j, load(fields, (place, j, chain)))
        for w in range(window):
            code = code_in_view(codes, start, length, t + w - window // 2, symbols.shape[1] - 2)
            for j in range(n):
                _add(inputs, t * n + j, load(symbols, (w, code, j, chain)))
    for j in range(n if length else 0):
        _add(inputs, j, load(fields, (AT_START, j, chain)))
        _add(inputs, (length - 1) * n + j, load(fields, (AT_END, j, chain)))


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
                field, before, after = _get(inputs, t * n + j), splat(0.0), splat(0.0)
                for i in range(n):
                    before += _get(links, 3 * j * n + i) * _get(state, t * n + i)
                    field += _get(links, (3 * j + 1) * n + i) * _get(state, (t + 1) * n + i)
                    after += _get(links, (3 * j + 2) * n + i) * _get(state, (t + 2) * n + i)
                mean = sigmoid((field + (before + after)) * gain)
                change = maximum(change, absolute(mean - _get(state, (t + 1) * n + j)))
                _set(state, (t + 1) * n + j, mean)
    return largest(change)


@kernel
def settle(
    codes: np.ndarray,
    offsets: np.ndarray,
    only: np.ndarray,
    n_groups: int,
    symbols: np.ndarray,
    fields: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    units: tuple[int, ...],
    means: np.ndarray,
    pairs: np.ndarray,
    scores: np.ndarray,
    temperatures: np.ndarray,
    tol: float,
    max_sweeps: int,
) -> None:
    """Anneal from all units off, then settle at the last temperature. Fill a ``Settled``."""
    n, longest = len(units), _longest(offsets)
    inputs, links = _vectors(longest * n), _vectors(3 * n * n)
    state = _vectors((longest + 2) * n)  # With a slice of zeros at each end.
    for chain in range(0, scores.shape[1], LANES):
        for j in range(n):
            for i in range(n):
                inside = load(within, (min(i, j), max(i, j), chain)) * (i != j)
                _set(links, 3 * j * n + i, load(between, (i, j, chain)))
                _set(links, (3 * j + 1) * n + i, inside)
                _set(links, (3 * j + 2) * n + i, load(between, (j, i, chain)))
        for row in range(len(scores)):
            if not _is_wanted(only, row, n_groups, chain):
                continue
            start, length = offsets[row] - offsets[0], offsets[row + 1] - offsets[row]
            _gather_inputs(codes, start, length, symbols, fields, units, chain, inputs)
            for index in range((length + 2) * n):
                _set(state, index, splat(0.0))
            last = len(temperatures) - 1
            for sweep in range(last + max_sweeps):
                gain = 1 / temperatures[min(sweep, last)]
                if _sweep(state, inputs, links, n, length, gain) < tol and sweep >= last:
                    break

            score = splat(0.0)
            for j in range(n):
                for t in range(length):
                    on = _get(state, (t + 1) * n + j)
                    off = 1.0 - on
                    score += on * (_get(inputs, t * n + j) - log(on)) - off * log(off + 1e-20)
                    store(means, (start + t, j, chain), on)
                for i in range(n):
                    inside, across = splat(0.0), splat(0.0)
                    for t in range(length):
                        inside += _get(state, (t + 1) * n + i) * _get(state, (t + 1) * n + j)
                        across += _get(state, t * n + i) * _get(state, (t + 1) * n + j)
                    inside *= i < j
                    store(pairs, (row, 0, i, j, chain), inside)
                    store(pairs, (row, 1, i, j, chain), across)
                    score += inside * load(within, (i, j, chain))
                    score += across * load(between, (i, j, chain))
            store(scores, (row, chain), score)


@kernel
def _tabulate_states(
    within: np.ndarray, between: np.ndarray, chain: int, inner: np.ndarray, moves: np.ndarray
) -> Any:
    """Fill each state's own weight, and each move's factor; give the log-scale of the factors."""
    n, top = len(within), splat(0.0)
    for a in range(1 << n):
        weight = splat(0.0)
        for i in range(n):
            for j in range(i + 1, n):
                weight += load(within, (i, j, chain)) * (a >> i & a >> j & 1)
        _set(inner, a, weight)
        for b in range(1 << n):
            weight = splat(0.0)
            for i in range(n):
                for j in range(n):
                    weight += load(between, (i, j, chain)) * (a >> i & b >> j & 1)
            _set(moves, (a << n) + b, weight)
            top = maximum(top, weight)
    for move in range(1 << 2 * n):
        _set(moves, move, exp(_get(moves, move) - top))
    return top


@inlined
def _emit(inputs: np.ndarray, inner: np.ndarray, n: int, t: int, out: np.ndarray) -> Any:
    """Fill the factor of each state of slice ``t``; give their log-scale."""
    _set(out, 0, splat(0.0))
    for j in range(n):
        for a in range(1 << j):
            _set(out, a + (1 << j), _get(out, a) + _get(inputs, t * n + j))
    top = splat(0.0)
    for a in range(1 << n):
        _add(out, a, _get(inner, a))
        top = maximum(top, _get(out, a))
    for a in range(1 << n):
        _set(out, a, exp(_get(out, a) - top))
    return top


@kernel
def sum_exactly(
    codes: np.ndarray,
    offsets: np.ndarray,
    only: np.ndarray,
    n_groups: int,
    symbols: np.ndarray,
    fields: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    units: tuple[int, ...],
    means: np.ndarray,
    pairs: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Run forward-backward over each slice's ``2 ** units`` states. Fill a ``Settled``."""
    n, longest = len(units), _longest(offsets)
    size = 1 << n
    inputs, ahead = _vectors(longest * n), _vectors((longest + 1) * size)
    inner, factors, posterior, visits = (
        _vectors(size),
        _vectors(size),
        _vectors(size),
        _vectors(size),
    )
    moves, flows, arriving = _vectors(size * size), _vectors(size * size), _vectors(longest * size)
    for chain in range(0, scores.shape[1], LANES):
        move_scale = _tabulate_states(within, between, chain, inner, moves)
        for row in range(len(scores)):
            if not _is_wanted(only, row, n_groups, chain):
                continue
            start, length = offsets[row] - offsets[0], offsets[row + 1] - offsets[row]
            _gather_inputs(codes, start, length, symbols, fields, units, chain, inputs)
            # ``ahead[t + 1]`` is the filtered distribution of slice t; before slice 0, all is off.
            score = splat(0.0)
            _set(ahead, 0, splat(1.0))
            for t in range(length):
                score += _emit(inputs, inner, n, t, factors) + move_scale
                mass = splat(0.0)
                for b in range(size):
                    flow = splat(0.0)
                    for a in range(size):
                        flow += _get(ahead, t * size + a) * _get(moves, a * size + b)
                    _set(arriving, t * size + b, flow)
                    _set(factors, b, flow * _get(factors, b))
                    mass += _get(factors, b)
                score += log(mass)
                for b in range(size):
                    _set(ahead, (t + 1) * size + b, _get(factors, b) / mass)
            store(scores, (row, chain), score)

            flows.fill(0)
            visits.fill(0)
            for b in range(size):
                _set(posterior, b, _get(ahead, length * size + b))
            for t in range(length - 1, -1, -1):
                for j in range(n):
                    mean = splat(0.0)
                    for b in range(size):
                        mean += _get(posterior, b) * (b >> j & 1)
                    store(means, (start + t, j, chain), mean)
                for b in range(size):
                    _add(visits, b, _get(posterior, b))
                    _set(factors, b, quotient(_get(posterior, b), _get(arriving, t * size + b)))
                for a in range(size):
                    before, back = _get(ahead, t * size + a), splat(0.0)
                    for b in range(size):
                        flow = before * _get(moves, a * size + b) * _get(factors, b)
                        _add(flows, a * size + b, flow)
                        back += flow
                    _set(posterior, a, back)
            for i in range(n):
                for b in range(size):
                    leaving = splat(0.0)
                    for a in range(size):
                        leaving += _get(flows, a * size + b) * (a >> i & 1)
                    _set(factors, b, leaving)
                for j in range(n):
                    inside, across = splat(0.0), splat(0.0)
                    for b in range(size):
                        inside += _get(visits, b) * (b >> i & b >> j & (i < j))
                        across += _get(factors, b) * (b >> j & 1)
                    store(pairs, (row, 0, i, j, chain), inside)
                    store(pairs, (row, 1, i, j, chain), across)
