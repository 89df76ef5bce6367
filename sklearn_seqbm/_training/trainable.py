"""A fit that calls back into the estimator, with its state in ``_state``."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._compute.threads import Job
from .._parameters import generator
from .._parts import from_plain, to_plain
from .estimator import DescentEstimator
from .layout import Weights
from .loop import descend
from .objective import Objective
from .progress import Monitor, Progress, extend_curves
from .rows import Rows, hold_out
from .schedule import Schedule
from .stream import Stream

_SKETCH_SIZE = 512

StartSearch = Callable[[Rows, Rows | None, np.random.Generator], tuple[Objective, np.ndarray]]
"""Sees the fitting and the held-out rows; gives the objective and flat weights to begin with."""


class Trainable(DescentEstimator, ABC):
    """An estimator whose weights come from gradient descent."""

    @abstractmethod
    def _initial_weights(self, rows: Rows, rng: np.random.Generator) -> Weights:
        """Draw the weights to start from."""

    @abstractmethod
    def _weights(self) -> Weights:
        """Give the fitted weights as the kernels order them."""

    @abstractmethod
    def _set_weights(self, weights: Weights) -> None:
        """Store host weights as fitted attributes, without their padding."""

    def _side_jobs(self, fitting: Rows, held: Rows | None) -> list[Job]:
        """Give the parts of a whole fit that need no weights, and so may run beside the descent."""
        return []

    def _calibrate(self, weights: Weights, held: Rows, results: list[Any]) -> None:
        """Use the validation rows once more, with padded host weights that never saw them.

        ``results`` are those of the side jobs.
        """

    def _count_distinct(self, rows: Rows) -> float:
        """Estimate how many distinct rows all calls have brought, from their smallest hashes.

        Regularisation follows this, so a stream of chunks ends up as regularised as one fit.
        """
        earlier = self._state.get("sketch")
        # Asked for counts, NumPy sorts. That is far quicker here than its hash table.
        prints, _ = np.unique(rows.corpus.fingerprints(rows.labels), return_counts=True)
        if earlier is None:
            self._state["sketch"] = prints[:_SKETCH_SIZE].copy()
            return len(prints)
        prints = np.union1d(earlier, prints)
        self._state["sketch"] = prints[:_SKETCH_SIZE].copy()
        if len(prints) < _SKETCH_SIZE:
            return len(prints)
        return max((_SKETCH_SIZE - 1) * 2.0**64 / float(prints[_SKETCH_SIZE - 1]), len(prints))

    def _train(
        self,
        objective: Objective,
        schedule: Schedule,
        rows: Rows,
        monitor: Monitor | None,
        streaming: bool,
        search: StartSearch | None = None,
    ) -> None:
        """Make one pass if ``streaming``, and otherwise a whole fit. A new one may ``search``."""
        state, device = self._state, objective.device
        is_new = "seed" not in state
        if is_new:
            state["seed"] = int(generator(self.random_state).integers(2**63))
        rng = np.random.default_rng([state["seed"], getattr(self, "n_iter_", 0)])
        fitting, held = rows, None
        if self.early_stopping and not streaming:
            # The same rows are held out on a warm start as were before it.
            split_rng = np.random.default_rng(state["seed"])
            fitting, held = hold_out(rows, self.validation_fraction, split_rng)
        if search and is_new and not streaming:
            objective, found = search(fitting, held, rng)
            start = objective.layout.views(found.astype(np.float32))
        else:
            start = self._initial_weights(rows, rng) if is_new else self._weights()

        if streaming:
            stream = from_plain(state["stream"]) if "stream" in state else Stream()
            with device.working() as run:
                epoch, stream = stream.learn(objective, schedule, start, rows, run, rng)
            state["stream"] = to_plain(stream)
            self._set_weights(epoch.weights)
            extend_curves(self, epoch)
            return

        schedule = replace(schedule, early_stopping=self.early_stopping)
        progress = Progress(self, monitor)
        with device.working() as run:
            finish_side_jobs = run.begin(self._side_jobs(fitting, held))
            if monitor is not None:
                finish_side_jobs()
            with progress:
                for epoch in descend(objective, schedule, start, fitting, held, rows, run, rng):
                    self._set_weights(epoch.weights)
                    progress.report(epoch)
                    if progress.is_stopped:
                        break
            results = finish_side_jobs()
        self._set_weights(progress.last.best)
        state["stream"] = to_plain(Stream.after_fit(rows))
        if held and progress.last.unexposed:
            self._calibrate(progress.last.unexposed, held, results)
        progress.conclude()
