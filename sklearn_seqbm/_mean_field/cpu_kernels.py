"""The classifier's innermost loops on the CPU. ``modules`` gives the shapes."""

import math

import numpy as np

from .._compute.jit import kernel
from .._compute.simd import LANES, absolute, add_to, largest, load, store, uniform
from .cpu_inference import (
    AT_END,
    AT_START,
    BIAS,
    BY_POSITION,
    code_in_view,
    position_bin,
    settle,
    sum_exactly,
)

__all__ = [
    "class_scores",
    "gibbs",
    "hidden_gradient",
    "settle",
    "softmax_deltas",
    "sum_exactly",
    "visible_gradient",
]

_NEGLIGIBLE_DELTA = 1e-6


@kernel
def class_scores(
    codes: np.ndarray,
    offsets: np.ndarray,
    chain_scores: np.ndarray,
    n_classes: int,
    n_groups: int,
    visible: np.ndarray,
    intercept: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add up each module's groups, its symbols' biases and its intercept."""
    n_positions = len(visible) - 1
    for row in range(len(out)):
        start, length = offsets[row] - offsets[0], offsets[row + 1] - offsets[row]
        for c in range(0, len(intercept), LANES):
            score = load(intercept, (c,))
            for t in range(length):
                score += load(visible, (0, codes[start + t], c))
                if n_positions:
                    place = 1 + position_bin(t, length, n_positions)
                    score += load(visible, (place, codes[start + t], c))
            store(out, (row, c), score)
        for c in range(n_classes):
            for group in range(n_groups):
                out[row, c] += chain_scores[row, c * n_groups + group]


@kernel
def softmax_deltas(
    scores: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    generative: float,
    deltas: np.ndarray,
    loss: np.ndarray,
) -> None:
    """Add the cross-entropy to ``loss[0]``; fill its gradient, less ``generative`` at the label."""
    deltas.fill(0)
    for row in range(len(labels)):
        top, mass = scores[row, 0], 0.0
        for c in range(n_classes):
            top = max(top, scores[row, c])
        for c in range(n_classes):
            deltas[row, c] = math.exp(max(scores[row, c] - top, np.float32(-40)))
            mass += deltas[row, c]
        for c in range(n_classes):
            deltas[row, c] *= weights[row] / mass
        deltas[row, labels[row]] -= weights[row] * (1 + generative)
        loss[0] += weights[row] * (math.log(mass) + (top - scores[row, labels[row]]))


@kernel
def visible_gradient(
    codes: np.ndarray,
    offsets: np.ndarray,
    deltas: np.ndarray,
    d_visible: np.ndarray,
    d_intercept: np.ndarray,
) -> None:
    """Add the gradient by the weights that involve no hidden unit."""
    n_positions = len(d_visible) - 1
    for row in range(len(deltas)):
        start, length = offsets[row] - offsets[0], offsets[row + 1] - offsets[row]
        for c in range(0, len(d_intercept), LANES):
            delta = load(deltas, (row, c))
            add_to(d_intercept, (c,), delta)
            for t in range(length):
                add_to(d_visible, (0, codes[start + t], c), delta)
                if n_positions:
                    place = 1 + position_bin(t, length, n_positions)
                    add_to(d_visible, (place, codes[start + t], c), delta)


@kernel
def hidden_gradient(
    codes: np.ndarray,
    offsets: np.ndarray,
    deltas: np.ndarray,
    n_classes: int,
    n_groups: int,
    units: tuple[int, ...],
    means: np.ndarray,
    pairs: np.ndarray,
    d_symbols: np.ndarray,
    d_fields: np.ndarray,
    d_within: np.ndarray,
    d_between: np.ndarray,
) -> None:
    """Add the gradient by the hidden units' weights. Chains whose delta is zero are not read."""
    n, window, n_positions = len(units), len(d_symbols), len(d_fields) - BY_POSITION
    spread, owners = np.zeros(LANES, np.float32), np.zeros(LANES, np.uint64)
    for chain in range(0, means.shape[2], LANES):
        n_lanes = min(LANES, n_classes * n_groups - chain)
        spread.fill(0)
        for lane in range(n_lanes):
            owners[lane] = (chain + lane) // n_groups
        for row in range(len(deltas)):
            for lane in range(n_lanes):
                spread[lane] = deltas[row, owners[lane]]
            delta = load(spread, (0,))
            start, length = offsets[row] - offsets[0], offsets[row + 1] - offsets[row]
            if not length or largest(absolute(delta)) < _NEGLIGIBLE_DELTA:
                continue
            for i in range(n):
                add_to(d_fields, (AT_START, i, chain), delta * load(means, (start, i, chain)))
                last = load(means, (start + length - 1, i, chain))
                add_to(d_fields, (AT_END, i, chain), delta * last)
                for j in range(n):
                    add_to(d_within, (i, j, chain), delta * load(pairs, (row, 0, i, j, chain)))
                    add_to(d_between, (i, j, chain), delta * load(pairs, (row, 1, i, j, chain)))
            for t in range(length):
                for j in range(n):
                    add_to(d_fields, (BIAS, j, chain), delta * load(means, (start + t, j, chain)))
                if n_positions:
                    place = BY_POSITION + position_bin(t, length, n_positions)
                    for j in range(n):
                        add_to(
                            d_fields, (place, j, chain), delta * load(means, (start + t, j, chain))
                        )
                for w in range(window):
                    code = code_in_view(
                        codes, start, length, t + w - window // 2, d_symbols.shape[1] - 2
                    )
                    for j in range(n):
                        add_to(
                            d_symbols,
                            (w, code, j, chain),
                            delta * load(means, (start + t, j, chain)),
                        )


@kernel
def gibbs(
    codes: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    n_groups: int,
    symbols: np.ndarray,
    fields: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    visible: np.ndarray,
    n_sweeps: int,
    seed: int,
) -> None:
    """Draw the hidden units, which start off, then the symbols, ``n_sweeps`` times; in place."""
    window, n_codes, n = symbols.shape[:3]
    n_symbols, n_positions, half = n_codes - 2, len(visible) - 1, window // 2
    logits = np.empty(n_symbols, np.float32)
    for row in range(len(labels)):
        start, length = offsets[row] - offsets[0], offsets[row + 1] - offsets[row]
        label, counter = labels[row], start * n_sweeps * (n * n_groups + 1)
        on = np.zeros((length + 2, n_groups, n), np.float32)
        for _ in range(n_sweeps):
            for t in range(length):
                for group in range(n_groups):
                    chain = label * n_groups + group
                    for j in range(n):
                        field = fields[BIAS, j, chain]
                        field += fields[AT_START, j, chain] * (t == 0)
                        field += fields[AT_END, j, chain] * (t == length - 1)
                        if n_positions:
                            field += fields[
                                BY_POSITION + position_bin(t, length, n_positions), j, chain
                            ]
                        for w in range(window):
                            code = code_in_view(codes, start, length, t + w - half, n_symbols)
                            field += symbols[w, code, j, chain]
                        for i in range(n):
                            field += on[t, group, i] * between[i, j, chain]
                            field += on[t + 2, group, i] * between[j, i, chain]
                            if i != j:
                                field += on[t + 1, group, i] * within[min(i, j), max(i, j), chain]
                        on[t + 1, group, j] = (
                            uniform(seed, counter) * (1 + math.exp(np.float32(-field))) < 1
                        )
                        counter += 1
            for t in range(length):
                for k in range(n_symbols):
                    logits[k] = visible[0, k, label]
                    if n_positions:
                        logits[k] += visible[1 + position_bin(t, length, n_positions), k, label]
                for viewer in range(max(t + half - window + 1, 0), min(t + half + 1, length)):
                    for group in range(n_groups):
                        for j in range(n):
                            if on[viewer + 1, group, j]:
                                for k in range(n_symbols):
                                    logits[k] += symbols[
                                        t - viewer + half, k, j, label * n_groups + group
                                    ]
                top, mass = logits.max(), np.float32(0)
                for k in range(n_symbols):
                    mass += math.exp(logits[k] - top)
                    logits[k] = mass
                code, target = 0, uniform(seed, counter) * mass
                while code < n_symbols - 1 and logits[code] <= target:
                    code += 1
                codes[start + t] = code
                counter += 1
