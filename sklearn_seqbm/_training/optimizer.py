"""Adam or gradient descent with momentum, over an objective's shards."""

import math
from functools import partial
from typing import Any

import numpy as np

from .._compute.device import Array
from .._compute.threads import Threads
from .layout import Weights
from .objective import Objective, Scratch
from .rows import Rows
from .schedule import Schedule
from .whitening import Whitener

_WEIGHTS_WORTH_A_THREAD = 100_000


class Evaluator:
    """Runs an objective's shards on the device's threads, adding to losses and gradients."""

    def __init__(self, objective: Objective, run: Threads) -> None:
        self.objective, self.device, self._run = objective, objective.device, run
        n_shards, layout = objective.n_shards, objective.layout
        self.gradients = self.device.zeros(n_shards, layout.size)
        self.losses = self.device.xp.zeros((2, n_shards, 1))
        """Training and validation loss, by shard."""
        self._views = [layout.views(self.gradients[i]) for i in range(n_shards)]
        self._scratch = Scratch(self.device)

    def add_batch(self, weights: dict[str, Array], shards: list[Any], *, learn: bool) -> None:
        """Process up to ``n_shards`` shards with prepared weights."""

        def work(i: int) -> None:
            loss, gradient = self.losses[int(not learn), i], self._views[i] if learn else None
            with np.errstate(over="ignore", invalid="ignore"):  # Divergence has its own error.
                self.objective.accumulate(weights, shards[i], self._scratch, loss, gradient)

        self._run(work, range(len(shards)))

    def batches(self, shards: list[Any]) -> list[list[Any]]:
        size = self.objective.n_shards
        return [shards[start : start + size] for start in range(0, len(shards), size)]

    def add_validation(self, flat: Array, shards: list[Any]) -> None:
        weights = self.objective.prepare(self.objective.layout.views(flat))
        for batch in self.batches(shards):
            self.add_batch(weights, batch, learn=False)

    def validate(self, flat: Array, shards: list[Any], rows: Rows) -> float:
        """Give the mean loss of these flat weights on the shards of ``rows``."""
        self.add_validation(flat, shards)
        return float(self.take_losses()[1] / self.objective.mass(rows))

    def take_losses(self) -> np.ndarray:
        """Give and reset the training and validation totals. This synchronises with a GPU."""
        totals = self.device.get(self.losses).sum(axis=(1, 2))
        self.losses.fill(0)
        return totals

    def loss_and_gradient(
        self, flat: np.ndarray, shards: list[Any], mass: float
    ) -> tuple[float, np.ndarray]:
        """Give the penalised mean loss of all the shards, and its gradient, for SciPy."""
        device, layout = self.device, self.objective.layout
        weights = self.objective.prepare(layout.views(device.floats(flat)))
        gradient = device.xp.zeros(len(flat))
        for batch in self.batches(shards):
            self.add_batch(weights, batch, learn=True)
            gradient += self.gradients.sum(axis=0)
            self.gradients.fill(0)
        pull = layout.penalties * flat
        loss = self.take_losses()[0] / mass + pull @ flat / 2
        return loss, device.get(gradient) / mass + pull


class Optimizer(Evaluator):
    """Holds the weights, their running average and the moments, on the device.

    ``fill`` is the share of ``batch_size`` that the batches hold. Steps shrink with it, so that a
    row moves the weights about as far in a small batch as in a full one.
    """

    def __init__(
        self,
        objective: Objective,
        run: Threads,
        state: np.ndarray,
        schedule: Schedule,
        n_updates: int = 0,
        fill: float = 1.0,
    ) -> None:
        super().__init__(objective, run)
        layout = objective.layout
        self.state = self.device.floats(state)
        self.n_updates = n_updates
        self._adam = schedule.solver == "adam"
        self._learning_rate = schedule.learning_rate
        self._forgetting = schedule.forgetting
        self._weights = layout.views(self.state[0])
        self._n_parts = min(self.device.n_threads, -(-layout.size // _WEIGHTS_WORTH_A_THREAD))
        self.whiteners = {
            name: Whitener(block.shape[0], self.device)
            for name, block in layout.blocks.items()
            if block.whitened
        }

        # Adam already divides by the gradient's noise, which grows as one over the root of fill.
        step_share = math.sqrt(fill) if self._adam else fill
        settings = layout.settings()
        settings[:, 0] *= step_share
        settings[:, 2] *= fill / step_share
        self._update = partial(
            self.device.kernels(__package__).update,
            self.state,
            self.gradients,
            self.device.put(layout.bounds),
            self.device.put(settings),
        )

    @property
    def average(self) -> Array:
        return self.state[1]

    def averaged_weights(self) -> Weights:
        """Copy the running average to the host."""
        flat = np.array(self.device.get(self.average))
        if not np.isfinite(flat).all():
            raise ValueError("Training diverged: the weights are not finite. Lower learning_rate.")
        return self.objective.layout.views(flat)

    def restart_from(self, weights: Weights) -> None:
        """Go back to these host weights, keeping the moments."""
        self.state[:2] = self.device.put(self.objective.layout.pack(weights))

    def step(self, shards: list[Any], mass: float, rate: float, blend: float) -> None:
        """Take one step on a batch, at this share of the learning rate.

        The average then moves ``blend`` of the way to the new weights.
        """
        self.add_batch(self.objective.prepare(self._weights), shards, learn=True)
        self._whiten()
        self.n_updates = n = self.n_updates + 1
        correction = 10.0  # The first moment is a mean, and classical momentum is ten times that.
        if self._adam:
            correction = math.sqrt(1 - (1 - self._forgetting) ** n) / (1 - 0.9**n)
        rate = float(rate * self._learning_rate)
        step = (self._adam, rate, 1 / mass, correction, float(blend), self._forgetting)
        self._run(lambda part: self._update(part, self._n_parts, *step), range(self._n_parts))

    def _whiten(self) -> None:
        """Gather each whitened block's gradient in the first shard, and whiten it there."""
        for name, whitener in self.whiteners.items():
            first, *others = (views[name] for views in self._views)
            for other in others:
                first += other
                other.fill(0)
            with np.errstate(over="ignore", invalid="ignore"):  # Divergence has its own error.
                whitener.whiten(first)

    def take_checked_loss(self, mass: float, *, rows_are_to_blame: bool = False) -> float:
        """Give and reset the mean training loss. Raise if it is NaN, or far worse than guessing."""
        loss = float(self.take_losses()[0] / mass)
        chance = self.objective.chance_loss()
        if not loss < (math.inf if rows_are_to_blame else 5 * chance + 5):
            raise ValueError(
                f"Training diverged: the loss reached {loss:.3g}, where guessing gives "
                f"{chance:.3g}. Lower learning_rate, which is {self._learning_rate:g}."
            )
        return loss


def fresh_state(flat: np.ndarray) -> np.ndarray:
    """Give an optimiser's state for starting from these weights."""
    return np.stack([flat, flat, np.zeros_like(flat), np.zeros_like(flat)])
