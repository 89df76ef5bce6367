"""The RTRBM's innermost loops on a GPU. Their CPU twins document each function.

A level of the recurrence is one fused kernel and one cuBLAS call, in each direction.
"""

import importlib
from itertools import pairwise

import numpy as np

from .._compute.cuda import Program, cupy_module, program
from .._compute.device import Array
from .._compute.simd import LANES

_SLAB = 32


def _kernels() -> Program:
    return program(__package__)


def _slabs(n_rows: int, size: int) -> int:
    return -(-n_rows // size)


def _step(
    previous: Array,
    rows: Array,
    base: int,
    inputs: Array,
    drive: Array,
    recurrent: Array,
    hidden: Array,
    live: Array,
    dropout: float,
    seed: int,
    biases: Array,
    activities: Array,
) -> None:
    sources = (previous, rows, base, inputs, drive, hidden, live)
    _kernels().activate(biases.size, *sources, len(live), dropout, seed, biases, activities)
    gemm = importlib.import_module("cupy.cublas").gemm
    gemm("N", "N", activities, recurrent, out=biases, alpha=1.0, beta=1.0)


def step(previous: Array, rows: Array, *rest: Array) -> None:
    _step(previous, rows, 0, *rest)


def forward(
    biases: Array,
    activities: Array,
    levels: np.ndarray,
    parents: Array,
    inputs: Array,
    drive: Array,
    recurrent: Array,
    hidden: Array,
    live: Array,
    dropout: float,
    seed: int,
) -> None:
    base, *bounds = levels.tolist()
    for level, (start, stop) in enumerate(pairwise(bounds), 1):
        rows = slice(start - base, stop - base)
        sources = (biases, parents[start:stop], base, inputs[start:stop], drive)
        _step(
            *sources, recurrent, hidden, live, dropout, seed + level, biases[rows], activities[rows]
        )


def backward(
    d_biases: Array,
    activities: Array,
    d_activities: Array,
    levels: np.ndarray,
    parents: Array,
    inputs: Array,
    transposed: Array,
    dropout: float,
    carried: Array,
    d_drive: Array,
    d_hidden: Array,
    d_recurrent: Array,
) -> None:
    width, matmul, pass_back = len(d_hidden), cupy_module().matmul, _kernels().pass_back
    sources = (carried, activities, d_activities, len(d_activities) > 0, parents, inputs)
    for stop, start in pairwise(levels[:0:-1].tolist()):
        matmul(d_biases[start:stop], transposed, out=carried[: stop - start])
        n_items = _slabs(stop - start, _SLAB // 4) * width
        pass_back(n_items, start, stop, width, *sources, 1 - dropout, d_biases, d_drive, d_hidden)
    matmul(activities.T, d_biases, out=d_recurrent)


def pool(states: Array, nodes: Array, rows: Array, shares: Array, out: Array) -> None:
    _kernels().pool(len(nodes) * out.shape[1], states, nodes, rows, shares, out.shape[1], out)


def tabulate(drive: Array, gains: Array, tiles: Array) -> None:
    _kernels().tabulate(gains.size, drive, drive.shape[1], gains, tiles)


def transpose(matrix: Array, out: Array) -> None:
    out[...] = matrix.T


def log_proba(
    biases: Array, live: Array, tiles: Array, visible: Array, priors: Array, out: Array
) -> None:
    kernels = _kernels()
    kernels.priors_of(biases.size, biases, live, len(live), priors)
    kernels.logits_of(out.size, priors, tiles, visible, len(live), len(visible), out)
    kernels.log_softmax(*out.shape, out)


def exact_deltas(
    log_probas: Array, nodes: Array, targets: Array, weights: Array, n_symbols: int, deltas: Array
) -> None:
    events = (nodes, targets, weights, n_symbols)
    _kernels().exact_deltas(len(nodes) * n_symbols, log_probas, *events, deltas.shape[1], deltas)


def contrastive_deltas(
    biases: Array,
    live: Array,
    drive: Array,
    visible: Array,
    nodes: Array,
    targets: Array,
    weights: Array,
    n_symbols: int,
    n_steps: int,
    seed: int,
    deltas: Array,
) -> None:
    kernels, symbols, width = _kernels(), targets.copy(), len(live)
    on = cupy_module().empty((len(nodes), width), dtype=np.float32)
    for sweep in range(n_steps):
        draws = (width, sweep, n_steps, seed)
        kernels.draw_hidden(on.size, biases, live, drive, nodes, symbols, *draws, on)
        kernels.draw_symbol(len(on), on @ drive[:n_symbols].T, visible, n_symbols, *draws, symbols)
    kernels.contrast(len(on), nodes, targets, symbols, weights, n_symbols, deltas.shape[1], deltas)


def add_loss(
    log_probas: Array, nodes: Array, targets: Array, weights: Array, n_symbols: int, loss: Array
) -> None:
    events = (nodes, targets, weights, n_symbols)
    n_items = _slabs(len(nodes), _SLAB)
    _kernels().add_loss(n_items, len(nodes), log_probas, *events, log_probas.shape[1], loss)


def output_gradient(
    deltas: Array, priors: Array, gains: Array, d_biases: Array, d_drive: Array, d_visible: Array
) -> None:
    kernels, (n_nodes, width) = _kernels(), priors.shape
    sources = (deltas, priors, gains, width, len(gains), deltas.shape[1])
    kernels.bias_gradient(priors.size, *sources, d_biases)
    n_items = _slabs(n_nodes, 4 * _SLAB) * gains.size
    kernels.drive_gradient(n_items, n_nodes, *sources, d_drive, d_visible)


def logistic(fields: Array, biases: Array, live: Array, keys: Array, seed: int) -> None:
    _kernels().logistic(fields.size, fields, biases, live, len(live), keys, len(keys) > 0, seed)


def anneal(
    fields: Array,
    biases: Array,
    live: Array,
    before: float,
    after: float,
    keys: Array,
    seed: int,
    log_weights: Array,
) -> None:
    n_items = len(fields) * LANES
    _kernels().anneal(
        n_items, fields, biases, live, len(live), before, after, keys, seed, log_weights
    )


def follow(
    fields: Array, frames: Array, base: Array, excess: Array, live: Array, *rest: Array
) -> None:
    _kernels().follow(len(fields) * LANES, fields, frames, base, excess, live, len(live), *rest)
