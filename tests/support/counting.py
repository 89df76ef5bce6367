"""What one update of a fit asks of the device, counted on an idle stand-in."""

import sys
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

from . import cupy_double


class Update(NamedTuple):
    """The most that any update but the first asks for."""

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
    marks = []
    threads = Counter()

    def observe(source, name, n_blocks, block_size, shared_bytes, values):
        if marks:
            threads[name] = max(threads[name], n_blocks * block_size)
        if name == "update":
            marks.append((cupy_double.counts.copy(), dict(threads)))

    model.set_params(device="cuda", max_iter=1, early_stopping=False)
    with (
        patch.dict(cupy_double.card, idle=True),
        patch.object(cupy_double, "observers", [observe]),
        patch("sklearn_seqbm._compute.probe._probe"),  # An idle card would fail it.
        _as_cupy(),
    ):
        model.fit(X, y)
    updates = [after - before for (before, _), (after, _) in pairwise(marks)]

    def most(*kinds):
        return max(sum(update[kind] for kind in kinds) for update in updates)

    return Update(
        calls=most("launches", "operations", "uploads", "downloads"),
        launches=most("launches"),
        transfers=most("uploads", "downloads"),
        synchronisations=most("synchronisations"),
        threads=marks[-1][1],
    )
