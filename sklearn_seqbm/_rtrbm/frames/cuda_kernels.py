"""The binary layers' innermost loops on a GPU. Their CPU twins document each function."""

from ..._compute.cuda import Program, program
from ..._compute.device import Array
from ..._compute.simd import LANES


def _kernels() -> Program:
    return program(__package__)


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
    fields: Array,
    frames: Array,
    base: Array,
    excess: Array,
    live: Array,
    before: float,
    after: float,
    keys: Array,
    seed: int,
    log_weights: Array,
) -> None:
    _kernels().follow(
        len(fields) * LANES,
        fields,
        frames,
        base,
        excess,
        live,
        len(live),
        before,
        after,
        keys,
        seed,
        log_weights,
    )
