"""Where the exact model's descent begins, and whether its classes share their symbol weights.

A small generative module has poor local optima, so several starts compete. They use L-BFGS, which
needs the costly partition function once for all the rows, and not once for each small batch.
"""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from .._compute.threads import Threads
from .._training.layout import Weights
from .._training.optimizer import Evaluator
from .._training.rows import Rows, sample_by_class
from .objective import ModuleObjective

_N_STARTS = 4
_TRIAL_STEPS = 30
_FURTHER_STEPS = 80
_TIE = 300.0
_MAX_SYMBOLS = 20_000
_MAX_FLOATS = 2**25


class _Form:
    """The loss on a sample of rows, with the classes tied or free."""

    def __init__(self, objective: ModuleObjective, rows: Rows, run: Threads, limit: int) -> None:
        objective.n_shards = 1  # Each shard would work out the partition function again.
        self._evaluator, self._limit = Evaluator(objective, run), limit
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
    draw: Callable[[Rows, np.random.Generator], Weights],
    max_steps: int,
    fitting: Rows,
    held: Rows | None,
    rng: np.random.Generator,
) -> tuple[ModuleObjective, np.ndarray]:
    """Give the best flat weights found, and an objective that keeps them tied if they are.

    Only held-out rows can show that the tie does no harm, so without them it is not kept.
    """
    modules, settings = objective.modules, objective.settings
    starts = [objective.layout.pack(draw(fitting, rng)) for _ in range(_N_STARTS)]
    mean_length = fitting.corpus.lengths.mean()
    rows = sample_by_class(fitting, _MAX_SYMBOLS / (mean_length + 1), rng)
    batch_size = modules.rows_within(_MAX_FLOATS, mean_length)

    def with_tie(strength: float, rows: Rows, batch_size: int) -> ModuleObjective:
        changed = replace(settings, batch_size=batch_size, tie=strength / len(rows))
        return ModuleObjective(modules, changed, rows)

    with modules.device.working() as run:
        free, tied = (_Form(with_tie(t, rows, batch_size), rows, run, max_steps) for t in (0, _TIE))
        alike = tied.best_of(starts).x
        # The tie also steers round poor optima, so letting it go gives the free form a rival.
        rivals = free.best_of(starts), free.descend(alike, _TRIAL_STEPS)
        apart = min(rivals, key=attrgetter("fun")).x
        if held is None:
            return objective, apart
        judge, shards = Evaluator(objective, run), objective.shards(held, None, 0)

        def held_loss(flat: np.ndarray) -> float:
            judge.add_validation(modules.device.floats(flat), shards)
            return judge.take_losses()[1]

        if held_loss(alike) < held_loss(apart):
            return with_tie(_TIE, fitting, settings.batch_size), alike
        return objective, apart
