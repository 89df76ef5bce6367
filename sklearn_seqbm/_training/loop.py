"""The training loop.

With validation rows, the rate is held until their loss stalls and is then cut; a second stall
ends the search. A few passes over all rows follow, from the best weights, so that the validation
rows are learnt too. Without them, the rate falls in a straight line to zero at ``max_iter``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from .._compute.device import Array
from .optimizer import Optimizer
from .rows import Rows

_CUT = 0.3


@dataclass(frozen=True)
class Schedule:
    """How to descend. Spans are in epochs."""

    solver: str
    learning_rate: float
    max_iter: int
    patience: int
    tol: float
    averaging: float
    final_share: float = 0.35
    """The length of the last passes, as a share of the epochs before them."""
    min_final_epochs: int = 0
    """Their least length, for data whose best validation loss may come early by chance."""
    final_rate: float = 0.0
    """The share of the rate at which those passes end. Above 0, their weights are averaged."""
    min_updates: int = 50
    """An epoch of small data repeats its pass until it has about this many updates."""
    min_total_updates: int = 600
    """Without validation rows, passes repeat only until the whole fit has about this many."""
    stream_updates: int = 1000
    """In a stream, the rate falls as one over the square root of updates in units of this."""


@dataclass
class Record:
    """What training has produced so far."""

    best: Array
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    unexposed: Array | None = None
    """The best weights that have not been trained on the validation rows."""
    converged: bool = True
    stopped: bool = False
    """Whether the observer asked to stop."""


Observer = Callable[[Record, Array], bool]
"""Sees the record and the current weights after each epoch; True stops training."""


class Descent:
    """Epochs of an optimiser, with their bookkeeping."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedule: Schedule,
        rng: np.random.Generator,
        record: Record,
        observe: Observer,
    ) -> None:
        self.optimizer, self.objective = optimizer, optimizer.objective
        self.schedule, self.rng, self.record, self.observe = schedule, rng, record, observe
        self._min_updates: float = schedule.min_updates

    def one_pass(self, rows: Rows, first_rate: float, last_rate: float, span: float) -> None:
        """Step through the rows, at rates on a straight line. The average spans ``span`` passes."""
        progress = len(self.record.losses) / self.schedule.max_iter
        batches = self.optimizer.batches(self.objective.shards(rows, self.rng, progress))
        mass = self.objective.mass(rows) / len(batches)
        for index, batch in enumerate(batches):
            rate = first_rate + (last_rate - first_rate) * index / len(batches)
            self.optimizer.step(
                batch, mass, rate * self.schedule.learning_rate, span * len(batches)
            )

    def epoch(self, rows: Rows, first_rate: float, last_rate: float, span: float) -> float:
        """Queue an epoch's updates, with rates relative to the learning rate; give its mass."""
        mass = self.objective.mass(rows)
        n = max(round(self._min_updates / self.objective.n_batches(rows)), 1)
        for start, stop in pairwise(np.linspace(first_rate, last_rate, n + 1)):
            self.one_pass(rows, start, stop, span * n)
        return mass * n

    def log(self, loss: float) -> None:
        check_loss(loss, self.objective.chance_loss(), self.schedule.learning_rate)
        self.record.losses.append(float(loss))

    def report(self) -> bool:
        self.record.stopped = self.observe(self.record, self.optimizer.average)
        return self.record.stopped

    def anneal(self, rows: Rows, n_epochs: int, last_rate: float = 0.0) -> None:
        """Lower the rate over these epochs, keeping the latest average.

        Where the rate does not reach zero, the average spans the later half of them instead. That
        removes the noise of descent too, and leaves less of the model to the seed.
        """
        for done, rates in enumerate(pairwise(np.linspace(1, last_rate, n_epochs + 1)), 1):
            mass = self.epoch(rows, *rates, done / 2 if last_rate else self.schedule.averaging)
            self.log(self.optimizer.take_losses()[0] / mass)
            self.record.best = self.optimizer.average.copy()
            if self.report():
                return

    def search(self, rows: Rows, held: Rows, n_epochs: int) -> None:
        """Descend until the validation loss has stalled at both rates, keeping the best weights."""
        schedule, record, optimizer = self.schedule, self.record, self.optimizer
        held_shards, held_mass = self.objective.shards(held, None, 0), self.objective.mass(held)
        best, mark, stalled, rate = math.inf, math.inf, 0, 1.0
        for _ in range(n_epochs):
            mass = self.epoch(rows, rate, rate, schedule.averaging)
            optimizer.add_validation(optimizer.average, held_shards)
            loss, held_loss = optimizer.take_losses() / (mass, held_mass)
            self.log(loss)
            record.validation_losses.append(float(held_loss))
            if held_loss < best:
                best, record.best = held_loss, optimizer.average.copy()
            mark, stalled = (
                (held_loss, 0) if held_loss < mark - schedule.tol else (mark, stalled + 1)
            )
            if self.report():
                return
            if stalled >= schedule.patience:
                if rate == _CUT:
                    return
                stalled, rate = 0, _CUT
        record.converged = rate == _CUT

    def fit(self, rows: Rows, fitting: Rows, held: Rows | None) -> None:
        """Train on ``fitting`` against ``held``, then on all of ``rows``."""
        schedule, record = self.schedule, self.record
        if held is None:
            share = schedule.min_total_updates / schedule.max_iter
            self._min_updates = min(self._min_updates, share)
            self.anneal(rows, schedule.max_iter)
            return
        self.search(fitting, held, math.ceil(schedule.max_iter / (1 + schedule.final_share)))
        record.unexposed = record.best
        if not record.stopped:
            n_final = math.ceil(schedule.final_share * (np.argmin(record.validation_losses) + 1))
            self.optimizer.state[:2] = record.best
            n_final = max(n_final, schedule.min_final_epochs)
            n_left = schedule.max_iter - len(record.losses)
            self.anneal(rows, min(n_final, n_left), schedule.final_rate)

    def stream(self, rows: Rows) -> None:
        """Make one pass of an open-ended fit. The rate and the average follow the update count."""
        optimizer, n_batches = self.optimizer, self.objective.n_batches(rows)
        horizon = optimizer.n_updates / 8 if self.schedule.averaging else 0
        updates = optimizer.n_updates + np.array([0, n_batches])
        first_rate, last_rate = (1 + updates / self.schedule.stream_updates) ** -0.5
        self.one_pass(rows, first_rate, last_rate, horizon / n_batches)
        self.log(optimizer.take_losses()[0] / self.objective.mass(rows))
        self.record.best = optimizer.average


def check_loss(loss: float, chance: float, learning_rate: float) -> None:
    """Raise if an epoch's loss is not a number, or is far worse than guessing."""
    if not loss < 5 * chance + 5:
        raise ValueError(
            f"Training diverged: the loss reached {loss:.3g}, where guessing gives {chance:.3g}. "
            f"Lower learning_rate, which is {learning_rate:g}."
        )
