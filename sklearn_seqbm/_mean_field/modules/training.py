"""Descent for the modules, from rows to epochs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._compute.device import Device
from ..._compute.threads import Threads
from ..._training.layout import Weights
from ..._training.loop import descend
from ..._training.rows import Rows
from ..._training.schedule import Epoch, Schedule
from ..._training.stream import Stream
from ..classes import Classes
from .devices import objective_for
from .fitted import Modules
from .objective import LossSettings, ModuleObjective
from .search import N_STARTS, search_start
from .start import initial_weights


@dataclass(frozen=True)
class Trainer:
    """How to train modules. Those that have no weights yet start from random ones."""

    settings: LossSettings
    schedule: Schedule
    init_scale: float
    classes: Classes
    device: Device

    def epochs(
        self,
        modules: Modules,
        fitting: Rows,
        held: Rows | None,
        rows: Rows,
        run: Threads,
        rng: np.random.Generator,
    ) -> Iterator[Epoch]:
        """Train on ``fitting`` against ``held``, then on all ``rows``."""
        fitting = self._prepared(modules, fitting)
        held = self._prepared(modules, held) if held else None
        rows = self._prepared(modules, rows) if held else fitting
        objective = self._objective(modules, rows)

        start = self.started(modules, fitting, rng).weights
        if self.settings.generative_weight and not modules.weights:
            starts = [self.started(modules, fitting, rng).weights for _ in range(N_STARTS - 1)]
            objective, start = search_start(
                objective, [start, *starts], self.schedule.max_iter, fitting, held, run, rng
            )
        return descend(objective, self.schedule, start, fitting, held, rows, run, rng)

    def for_epochs(self, n_epochs: int) -> Self:
        return replace(self, schedule=replace(self.schedule, max_iter=n_epochs))

    def last_weights(self, modules: Modules, rows: Rows, rng: np.random.Generator) -> Weights:
        """Train on all the rows, to the end."""
        with self.device.working() as run:
            for epoch in self.epochs(modules, rows, None, rows, run, rng):
                best = epoch.best
        return best

    def one_pass(
        self, modules: Modules, stream: Stream, rows: Rows, rng: np.random.Generator
    ) -> tuple[Epoch, Stream]:
        """Learn a chunk of a stream."""
        rows = self._prepared(modules, rows)
        objective = self._objective(modules, rows)
        with self.device.working() as run:
            return stream.learn(objective, self.schedule, modules.weights, rows, run, rng)

    def started(self, modules: Modules, rows: Rows, rng: np.random.Generator) -> Modules:
        """Give the modules with weights: their own, or else random ones."""
        if modules.weights:
            return modules
        weights = initial_weights(modules.shape, rows.corpus, self.init_scale, rng)
        return replace(modules, weights=weights)

    def _prepared(self, modules: Modules, rows: Rows) -> Rows:
        """Give the rows as the loss weighs them, with a position for each slice."""
        if not modules.shape.is_one_hot:
            # A sequence counts for the root of its frequency. The couplings know the common ones,
            # and new sequences are more like the rare ones.
            weights = rows.weights / np.sqrt(np.maximum(rows.sequence_totals(), 1))
            rows = replace(rows, weights=weights * (rows.weights.sum() / weights.sum()))
        return replace(self.classes.weigh(rows), corpus=modules.read(rows.corpus))

    def _objective(self, modules: Modules, rows: Rows) -> ModuleObjective:
        settling = modules.settling
        if self.schedule.solver == "cg":  # A line search needs a smooth loss, so settle fully.
            settling = replace(settling, tol=1e-4, max_sweeps=200)
        return objective_for(modules.shape, settling, self.settings, rows, self.device)
