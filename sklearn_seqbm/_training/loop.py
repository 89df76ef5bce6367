"""The training loop.

With validation rows, the rate is held until their loss stalls and is then cut; the last stall
ends the search. A few passes over all rows follow, from the best weights, so that the validation
rows are learnt too. Without them, the rate falls in a straight line to zero at ``max_iter``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._compute.device import Array
from .optimizer import Optimizer
from .rows import Rows


@dataclass(frozen=True)
class Schedule:
    """How to descend. Spans are in epochs."""

    solver: str
    learning_rate: float
    max_iter: int
    patience: int
    tol: float
    averaging: float
    n_cuts: int = 1
    cut: float = 0.3
    final_share: float = 0.35
    """The length of the last passes, as a share of the epochs before them."""
    final_rate: float = 1.0
    min_updates: int = 50
    """An epoch of small data repeats its pass until it has about this many updates."""
    stream_updates: int = 1000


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

    def one_pass(self, rows: Rows, rate_at: Callable[[float], float], span: float) -> None:
        """Step through the rows. ``rate_at`` maps [0, 1); the average spans ``span`` passes."""
        progress = len(self.record.losses) / self.schedule.max_iter
        batches = self.optimizer.batches(self.objective.shards(rows, self.rng, progress))
        mass = self.objective.mass(rows) / len(batches)
        for index, batch in enumerate(batches):
            rate = self.schedule.learning_rate * rate_at(index / len(batches))
            self.optimizer.step(batch, mass, rate, span * len(batches))

    def epoch(self, rows: Rows, first_rate: float, last_rate: float) -> float:
        """Queue an epoch's updates, with rates relative to the learning rate; give its mass."""
        mass = self.objective.mass(rows)
        n = max(round(self.schedule.min_updates / self.objective.n_batches(rows)), 1)
        slope = (last_rate - first_rate) / n
        for i in range(n):
            self.one_pass(
                rows, lambda t, i=i: first_rate + slope * (i + t), self.schedule.averaging * n
            )
        return mass * n

    def log(self, loss: float) -> None:
        check_loss(loss, self.objective.chance_loss(), self.schedule.learning_rate)
        self.record.losses.append(float(loss))

    def report(self) -> bool:
        self.record.stopped = self.observe(self.record, self.optimizer.average)
        return self.record.stopped

    def anneal(self, rows: Rows, n_epochs: int, rate: float) -> None:
        """Lower the rate to zero over these epochs, keeping the latest weights."""
        for left in range(n_epochs, 0, -1):
            mass = self.epoch(rows, rate * left / n_epochs, rate * (left - 1) / n_epochs)
            self.log(self.optimizer.take_losses()[0] / mass)
            self.record.best = self.optimizer.average.copy()
            if self.report():
                return

    def search(self, rows: Rows, held: Rows, n_epochs: int) -> None:
        """Descend until the validation loss has stalled at every rate, keeping the best weights."""
        schedule, record, optimizer = self.schedule, self.record, self.optimizer
        held_shards, held_mass = self.objective.shards(held, None, 0), self.objective.mass(held)
        best, mark, stalled, n_cuts = math.inf, math.inf, 0, 0
        for _ in range(n_epochs):
            rate = schedule.cut**n_cuts
            mass = self.epoch(rows, rate, rate)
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
                if n_cuts == schedule.n_cuts:
                    return
                stalled, n_cuts = 0, n_cuts + 1
        record.converged = n_cuts > 0

    def fit(self, rows: Rows, fitting: Rows, held: Rows | None) -> None:
        """Train on ``fitting`` against ``held``, then on all of ``rows``."""
        schedule, record = self.schedule, self.record
        if held is None:
            self.anneal(rows, schedule.max_iter, 1.0)
            return
        self.search(fitting, held, math.ceil(schedule.max_iter / (1 + schedule.final_share)))
        record.unexposed = record.best
        if not record.stopped:
            n_final = math.ceil(schedule.final_share * (np.argmin(record.validation_losses) + 1))
            self.optimizer.state[:2] = record.best
            self.anneal(
                rows, min(n_final, schedule.max_iter - len(record.losses)), schedule.final_rate
            )

    def stream(self, rows: Rows) -> None:
        """Make one pass of an open-ended fit, where the rate and average follow the update count."""
        optimizer, n_batches = self.optimizer, self.objective.n_batches(rows)
        horizon = optimizer.n_updates / 8 if self.schedule.averaging else 0
        self.one_pass(
            rows,
            lambda _: (1 + optimizer.n_updates / self.schedule.stream_updates) ** -0.5,
            horizon / n_batches,
        )
        self.log(optimizer.take_losses()[0] / self.objective.mass(rows))
        self.record.best = optimizer.average


def check_loss(loss: float, chance: float, learning_rate: float) -> None:
    """Raise if an epoch's loss is not a number, or is far worse than guessing."""
    if not loss < 5 * chance + 5:
        raise ValueError(
            f"Training diverged: the loss reached {loss:.3g}, where guessing gives {chance:.3g}. "
            f"Lower learning_rate, which is {learning_rate:g}."
        )
