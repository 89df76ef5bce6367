"""Full-batch conjugate gradient, through SciPy."""

import math

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from .loop import Observer, Record, Schedule
from .optimizer import Evaluator
from .rows import Rows


class ConjugateDescent:
    """Line searches along conjugate directions, restarted from the gradient when one fails."""

    def __init__(
        self, evaluator: Evaluator, schedule: Schedule, record: Record, observe: Observer
    ) -> None:
        self.evaluator, self.objective = evaluator, evaluator.objective
        self.schedule, self.record, self.observe = schedule, record, observe

    def fit(self, start: np.ndarray, rows: Rows, held: Rows | None) -> None:
        """Stop at a minimum, at ``max_iter``, or once the validation loss has stalled."""
        objective, record, schedule = self.objective, self.record, self.schedule
        held_shards = objective.shards(held, None, 0) if held else []
        best, stalled, record.unexposed = math.inf, 0, record.best

        def after_line_search(intermediate_result: OptimizeResult) -> None:
            nonlocal best, stalled
            flat, loss = objective.device.floats(intermediate_result.x), intermediate_result.fun
            record.losses.append(float(loss))
            if held:
                self.evaluator.add_validation(flat, held_shards)
                loss = self.evaluator.take_losses()[1] / objective.mass(held)
                record.validation_losses.append(float(loss))
            stalled = 0 if loss < best else stalled + 1
            if loss < best:
                best, record.best, record.unexposed = loss, flat, flat
            record.stopped = self.observe(record, flat)
            if record.stopped or stalled >= schedule.patience:
                raise StopIteration

        arguments = (objective.shards(rows, None, 0), objective.mass(rows))
        while left := schedule.max_iter - len(record.losses):
            result = minimize(
                self.evaluator.loss_and_gradient,
                start.astype(np.float64),
                arguments,
                method="CG",
                jac=True,
                callback=after_line_search,
                options={"maxiter": left},
            )
            if result.success or not result.nit or record.stopped or stalled >= schedule.patience:
                return
            start = result.x
        record.converged = held is None
