"""Where the exact model's descent begins, and whether its classes share their symbol weights.

A small generative module has poor local optima, so several starts compete. They use L-BFGS, which
needs the costly partition function once for all the rows, and not once for each small batch.
"""

from dataclasses import replace
from operator import attrgetter

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ..._compute.threads import Threads
from ..._training.layout import Weights
from ..._training.optimizer import Evaluator
from ..._training.rows import Rows, sample_by_class
from .devices import objective_for
from .objective import ModuleObjective, floats_per_position

N_STARTS = 4
_TRIAL_STEPS = 30
_FURTHER_STEPS = 80
_TIE = 300.0
_TIE_ALLOWANCE = 1.001  # Where the forms are about as good, the simpler one is kept.
_MAX_SYMBOLS = 20_000
_MAX_FLOATS = 2**25


def _variant(
    objective: ModuleObjective, rows: Rows, tie: float, batch_size: int
) -> ModuleObjective:
    settings = replace(objective.settings, batch_size=batch_size, tie=tie / len(rows))
    return objective_for(objective.shape, objective.settling, settings, rows, objective.device)


class _Form:
    """The loss on a sample of rows, with the classes tied or free."""

    def __init__(self, objective: ModuleObjective, rows: Rows, run: Threads, limit: int) -> None:
        objective.n_shards = 1  # Each shard would work out the partition function again.
        self._evaluator = Evaluator(objective, run)
        self._limit = limit
        self._batch = objective.shards(rows, None, 0), objective.mass(rows)

    def descend(self, start: np.ndarray, n_steps: int) -> OptimizeResult:
        options = {"maxiter": min(n_steps, self._limit), "maxcor": 30}
        loss = self._evaluator.loss_and_gradient
        return minimize(loss, start.astype(float), self._batch, "L-BFGS-B", True, options=options)

    def best_of(self, starts: list[np.ndarray]) -> OptimizeResult:
        best = min((self.descend(start, _TRIAL_STEPS) for start in starts), key=attrgetter("fun"))
        return self.descend(best.x, _FURTHER_STEPS)


def search_start(
    objective: ModuleObjective,
    starts: list[Weights],
    max_steps: int,
    fitting: Rows,
    held: Rows | None,
    run: Threads,
    rng: np.random.Generator,
) -> tuple[ModuleObjective, Weights]:
    """Give the best weights found, and an objective that keeps them tied if they are.

    Only held-out rows can show that the tie does no harm, so without them it is not kept.
    """
    layout = objective.layout
    device = objective.device
    flat_starts = [layout.pack(start) for start in starts]
    positions_per_row = fitting.corpus.lengths.mean() + 1
    sample = sample_by_class(fitting, _MAX_SYMBOLS / positions_per_row, rng)
    row_size = positions_per_row * floats_per_position(objective.shape, objective.settling, device)
    batch_size = max(int(_MAX_FLOATS / row_size), 1)

    free = _Form(_variant(objective, sample, 0, batch_size), sample, run, max_steps)
    tied = _Form(_variant(objective, sample, _TIE, batch_size), sample, run, max_steps)
    alike = tied.best_of(flat_starts).x
    # The tie also steers round poor optima, so letting it go gives the free form a rival.
    rivals = free.best_of(flat_starts), free.descend(alike, _TRIAL_STEPS)
    apart = min(rivals, key=attrgetter("fun")).x

    if held is not None:
        judge = Evaluator(objective, run)
        shards = objective.shards(held, None, 0)
        tied_loss = judge.validate(device.floats(alike), shards, held)
        if tied_loss < _TIE_ALLOWANCE * judge.validate(device.floats(apart), shards, held):
            return _variant(objective, fitting, _TIE, objective.batch_size), layout.views(alike)
    return objective, layout.views(apart)
