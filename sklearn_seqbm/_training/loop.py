"""The training loop.

With early stopping, the rate is held until the loss of the held-out rows stalls and is then cut; a
second stall ends the search. A schedule may end it at the first. Passes over all rows follow, from
the best weights, so that the held-out rows are learnt too. Without early stopping, the rate falls
in a straight line to zero at ``max_iter``.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .._compute.threads import Threads
from .conjugate import descend_by_line_searches
from .layout import Weights
from .objective import Objective
from .optimizer import Optimizer, fresh_state
from .rows import Rows
from .schedule import Epoch, Schedule

_CUT = 0.3


def descend(
    objective: Objective,
    schedule: Schedule,
    start: Weights,
    fitting: Rows,
    held: Rows | None,
    rows: Rows,
    run: Threads,
    rng: np.random.Generator,
) -> Iterator[Epoch]:
    """Train on ``fitting`` against ``held``, then on all ``rows``, and yield after each epoch."""
    if schedule.solver == "cg":
        return descend_by_line_searches(objective, schedule, start, fitting, held, rows, run)
    optimizer = Optimizer(objective, run, fresh_state(objective.layout.pack(start)), schedule)
    descent = _Descent(optimizer, schedule, rng)
    if held is not None and schedule.early_stopping:
        return descent.stop_early(fitting, held, rows)
    return descent.anneal(fitting, held, rows)


class _Descent:
    """Epochs of minibatch updates. Rates are shares of the schedule's learning rate."""

    def __init__(self, optimizer: Optimizer, schedule: Schedule, rng: np.random.Generator) -> None:
        self._optimizer = optimizer
        self._objective = optimizer.objective
        self._schedule = schedule
        self._rng = rng
        self._min_updates: float = schedule.min_updates
        self._n_epochs = 0

    def anneal(self, fitting: Rows, held: Rows | None, rows: Rows) -> Iterator[Epoch]:
        """Lower the rate to zero at ``max_iter``. Any held-out rows join for the last passes."""
        schedule = self._schedule
        self._min_updates = min(self._min_updates, schedule.min_total_updates / schedule.max_iter)
        held_shards = self._objective.shards(held, None, 0) if held else []
        unexposed = None
        for rates in pairwise(np.linspace(1, 0, schedule.max_iter + 1)):
            if held and self._n_epochs < schedule.max_held_out_epochs:
                loss = self._epoch(fitting, rates, schedule.averaging)
                held_loss = self._optimizer.validate(self._optimizer.average, held_shards, held)
                weights = unexposed = self._optimizer.averaged_weights()
            else:
                loss = self._epoch(rows, rates, schedule.averaging)
                held_loss = math.nan
                weights = self._optimizer.averaged_weights()
            yield Epoch(loss, held_loss, weights, weights, unexposed)

    def stop_early(self, fitting: Rows, held: Rows, rows: Rows) -> Iterator[Epoch]:
        """Search for the best weights, and go on from them with the last passes."""
        schedule = self._schedule
        n_useful = 0
        for found in self._search(fitting, held):
            if found.best is found.weights:
                n_useful = self._n_epochs
            yield found

        self._optimizer.restart_from(found.best)
        n_final = schedule.n_final_epochs(self._n_epochs, n_useful)
        for done, rates in enumerate(pairwise(np.linspace(1, schedule.final_rate, n_final + 1)), 1):
            # Where the rate does not reach zero, the average spans the later half of these epochs.
            # That removes the noise of descent too, and leaves less of the model to the seed.
            loss = self._epoch(rows, rates, done / 2 if schedule.final_rate else schedule.averaging)
            weights = self._optimizer.averaged_weights()
            yield Epoch(loss, math.nan, weights, weights, found.best, found.is_cut_short)

    def _search(self, fitting: Rows, held: Rows) -> Iterator[Epoch]:
        """Descend until the validation loss has stalled at the last rate."""
        schedule = self._schedule
        held_shards = self._objective.shards(held, None, 0)
        lowest = to_beat = math.inf
        n_stalled = 0
        rate = 1.0
        best: Weights = {}
        while self._n_epochs < schedule.max_held_out_epochs:
            loss = self._epoch(fitting, (rate, rate), schedule.averaging)
            held_loss = self._optimizer.validate(self._optimizer.average, held_shards, held)
            weights = self._optimizer.averaged_weights()
            if held_loss < lowest or not best:
                lowest = held_loss
                best = weights
            n_stalled += 1
            if held_loss < to_beat:
                to_beat = held_loss - max(schedule.tol, schedule.relative_tol * held_loss)
                n_stalled = 0

            has_stalled = n_stalled >= schedule.patience
            is_last = self._n_epochs == schedule.max_held_out_epochs
            is_cut_short = is_last and rate == 1 and not has_stalled
            yield Epoch(loss, held_loss, weights, best, best, is_cut_short)
            if has_stalled and (rate == _CUT or not schedule.cuts_rate):
                return
            if has_stalled:
                rate = _CUT
                n_stalled = 0

    def _epoch(self, rows: Rows, rates: tuple[float, float], span: float) -> float:
        """Make an epoch's updates, at rates on a straight line, and give its mean loss.

        The running average of the weights spans ``span`` epochs.
        """
        optimizer = self._optimizer
        mass = self._objective.mass(rows)
        progress = self._n_epochs / self._schedule.max_iter
        n_passes = max(round(self._min_updates / self._objective.n_batches(rows)), 1)
        for whitener in optimizer.whiteners.values():
            whitener.refresh()
        for first, last in pairwise(np.linspace(*rates, n_passes + 1)):
            batches = optimizer.batches(self._objective.shards(rows, self._rng, progress))
            horizon = max(span * n_passes * len(batches), 1)
            for index, batch in enumerate(batches):
                rate = first + (last - first) * index / len(batches)
                rate *= min((optimizer.n_updates + 1) / (self._schedule.warm_up_updates + 1), 1)
                # The second term lets the average forget the random start quickly.
                blend = max(1 / horizon, 5 / (5 + optimizer.n_updates))
                optimizer.step(batch, mass / len(batches), rate, blend)
        self._n_epochs += 1
        return optimizer.take_checked_loss(mass * n_passes)
