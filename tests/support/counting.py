"""What one update of a fit asks of the device, counted on an idle stand-in."""

import sys
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

from sklearn_seqbm._training.optimizer import Optimizer

from . import cupy_double


class Update(NamedTuple):
    """The most that an update asks for, from the second of an epoch on."""

    calls: int
    """Launches, other operations and transfers."""
    launches: int
    transfers: int
    synchronisations: int
    threads: dict[str, int]
    """By kernel."""


@contextmanager
def _as_cupy():
    # patch.dict would also unload every module that the fit imports.
    stand_ins = {"cupy": cupy_double, "cupy.cublas": cupy_double.cublas}
    earlier = {name: sys.modules[name] for name in stand_ins if name in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del sys.modules[name]
        sys.modules.update(earlier)


def count_updates(model, X, y=None):
    """Fit one epoch with ``device="cuda"``, and count from one optimiser's step to the next."""
    epochs = [[]]
    threads = Counter()

    def observe(source, name, n_blocks, block_size, shared_bytes, values):
        if epochs[-1]:
            threads[name] = max(threads[name], n_blocks * block_size)
        if name == "update":
            epochs[-1].append(cupy_double.counts.copy())

    def end_epoch(optimizer, mass):
        epochs.append([])
        return 1.0

    model.set_params(device="cuda", max_iter=1, early_stopping=False)
    with (
        patch.dict(cupy_double.card, idle=True),
        patch.object(cupy_double, "observers", [observe]),
        patch("sklearn_seqbm._compute.probe._probe"),  # An idle card would fail it.
        patch.object(Optimizer, "take_checked_loss", end_epoch),
        _as_cupy(),
    ):
        model.fit(X, y)
    updates = [after - before for marks in epochs for before, after in pairwise(marks)]

    def most(*kinds):
        return max(sum(update[kind] for kind in kinds) for update in updates)

    return Update(
        calls=most("launches", "operations", "uploads", "downloads"),
        launches=most("launches"),
        transfers=most("uploads", "downloads"),
        synchronisations=most("synchronisations"),
        threads=dict(threads),
    )
