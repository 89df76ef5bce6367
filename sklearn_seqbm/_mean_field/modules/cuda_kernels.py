"""The classifier's innermost loops on a GPU. ``cpu_kernels`` documents each function."""

import numpy as np

from .._compute.cuda import Program, cupy_module, program
from .._compute.device import Array
from .cpu_inference import BY_POSITION

_SLAB = 4


def _kernels(n_units: int = 0) -> Program:
    return program(__package__, UNITS=n_units)


def _floats(*shape: int) -> Array:
    return cupy_module().empty(shape, dtype=np.float32)


def _sizes(symbols: Array, fields: Array) -> tuple[int, int, int, int]:
    """Give the window, and the numbers of codes, positions and chains."""
    return len(symbols), symbols.shape[1], len(fields) - BY_POSITION, symbols.shape[3]


def settle(
    codes: Array,
    offsets: Array,
    only: Array,
    n_groups: int,
    symbols: Array,
    fields: Array,
    within: Array,
    between: Array,
    units: tuple[int, ...],
    means: Array,
    pairs: Array,
    scores: Array,
    temperatures: Array,
    tol: float,
    max_sweeps: int,
) -> None:
    rows = (codes, offsets, only, len(only) > 0, n_groups)
    weights = (symbols, fields, within, between, *_sizes(symbols, fields))
    outputs = (means, pairs, scores, _floats(*means.shape))
    schedule = (temperatures, len(temperatures) - 1, tol, max_sweeps)
    _kernels(len(units)).settle(scores.size, *rows, *weights, *outputs, *schedule)


def sum_exactly(
    codes: Array,
    offsets: Array,
    only: Array,
    n_groups: int,
    symbols: Array,
    fields: Array,
    within: Array,
    between: Array,
    units: tuple[int, ...],
    means: Array,
    pairs: Array,
    scores: Array,
) -> None:
    kernels, n_states, n_chains = _kernels(len(units)), 2 ** len(units), scores.shape[1]
    inner, moves = _floats(n_states, n_chains), _floats(n_states**2, n_chains)
    scales, filtered = _floats(n_chains), _floats(len(codes), n_states, n_chains)
    kernels.tabulate_states(n_chains, within, between, inner, moves, scales)
    rows = (codes, offsets, only, len(only) > 0, n_groups)
    weights = (symbols, fields, inner, moves, *_sizes(symbols, fields))
    kernels.sum_exactly(scores.size, *rows, *weights, means, pairs, scores, filtered, scales)


def class_scores(
    codes: Array,
    offsets: Array,
    chain_scores: Array,
    n_classes: int,
    n_groups: int,
    visible: Array,
    intercept: Array,
    out: Array,
) -> None:
    chains = (chain_scores, chain_scores.shape[1], n_classes, n_groups)
    biases = (visible, len(visible) - 1, *visible.shape[1:], intercept)
    _kernels().class_scores(out.size, codes, offsets, *chains, *biases, out)


def softmax_deltas(
    scores: Array,
    labels: Array,
    weights: Array,
    n_classes: int,
    generative: float,
    deltas: Array,
    loss: Array,
) -> None:
    sizes = (n_classes, scores.shape[1])
    _kernels().softmax_deltas(
        len(labels), scores, labels, weights, *sizes, generative, deltas, loss
    )


def visible_gradient(
    codes: Array, offsets: Array, deltas: Array, d_visible: Array, d_intercept: Array
) -> None:
    sizes = (len(d_visible) - 1, *d_visible.shape[1:])
    _kernels().visible_gradient(deltas.size, codes, offsets, deltas, *sizes, d_visible, d_intercept)


def hidden_gradient(
    codes: Array,
    offsets: Array,
    deltas: Array,
    n_classes: int,
    n_groups: int,
    units: tuple[int, ...],
    means: Array,
    pairs: Array,
    *gradients: Array,
) -> None:
    n_rows, n_columns = deltas.shape
    n_items = -(-n_rows // _SLAB) * len(units) * means.shape[2]
    sources = (codes, offsets, deltas, n_columns, n_classes, n_groups, means, pairs)
    _kernels(len(units)).hidden_gradient(
        n_items, n_rows, *sources, *_sizes(*gradients[:2]), *gradients
    )


def gibbs(
    codes: Array,
    offsets: Array,
    labels: Array,
    n_groups: int,
    symbols: Array,
    fields: Array,
    within: Array,
    between: Array,
    visible: Array,
    n_sweeps: int,
    seed: int,
) -> None:
    on = cupy_module().zeros((len(codes), n_groups, len(within)), dtype=np.float32)
    weights = (
        symbols,
        fields,
        within,
        between,
        *_sizes(symbols, fields),
        visible,
        visible.shape[2],
    )
    _kernels(len(within)).gibbs(
        len(labels), codes, offsets, labels, n_groups, *weights, n_sweeps, seed, on
    )
