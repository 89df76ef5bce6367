"""The part of an estimator that drives the training loop and keeps its results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from .._compute.device import Array, Device, open_device
from .._compute.threads import Job
from .._estimator import Estimator, Interrupted
from .._parameters import (
    AUTO,
    BOOLEAN,
    FRACTION,
    N_JOBS,
    NON_NEGATIVE,
    POSITIVE,
    VERBOSE,
    Rule,
    generator,
    integer,
    one_of,
)
from .._warnings import warn
from .conjugate import ConjugateDescent
from .layout import Weights
from .loop import Descent, Record, Schedule
from .objective import Objective
from .optimizer import Evaluator, Optimizer, fresh_state
from .rows import Rows, hold_out

_SKETCH_SIZE = 512

Monitor = Callable[[Any], Mapping[str, float]]
StartSearch = Callable[[Rows, Rows | None, np.random.Generator], tuple[Objective, np.ndarray]]
"""Sees the fitting and the held-out rows; gives the objective and flat weights to begin with."""


class Trainable(Estimator, ABC):
    """An estimator whose weights come from gradient descent."""

    solver: str
    early_stopping: bool
    validation_fraction: float
    warm_start: bool
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: int

    _training_rules: ClassVar[dict[str, Rule]] = {
        "learning_rate": AUTO | POSITIVE,
        "batch_size": AUTO | integer(1),
        "max_iter": integer(1),
        "early_stopping": BOOLEAN,
        "validation_fraction": FRACTION,
        "n_iter_no_change": AUTO | integer(1),
        "tol": NON_NEGATIVE,
        "averaging": NON_NEGATIVE,
        "warm_start": BOOLEAN,
        "device": one_of("cpu", "cuda", "auto"),
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
    }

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

    def _device(self) -> Device:
        return open_device(self.device, self.n_jobs)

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

    def _resumes(self, streaming: bool) -> bool:
        return self.__sklearn_is_fitted__() and (streaming or bool(self.warm_start))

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
            start = found.astype(np.float32)
        else:
            weights = self._initial_weights(rows, rng) if is_new else self._weights()
            start = objective.layout.pack(weights)
        moments = state.pop("optimizer", None)
        if moments is None or not streaming:
            moments, state["n_updates"] = fresh_state(start), 0

        record = Record(device.floats(start))
        reporter = _Reporter(self, objective, monitor)
        bar = tqdm(desc=type(self).__name__, unit=" epochs", disable=streaming or not self.verbose)
        try:
            with device.working() as run, bar:
                finish_side_jobs = run.begin([] if streaming else self._side_jobs(fitting, held))
                if monitor is not None:
                    finish_side_jobs()

                def observe(record: Record, flat: Array) -> bool:
                    return reporter.after_epoch(record, flat, bar)

                if self.solver == "cg":
                    descent = ConjugateDescent(Evaluator(objective, run), schedule, record, observe)
                    descent.fit(start, fitting, held)
                else:
                    optimizer = Optimizer(objective, run, moments, state["n_updates"], self.solver)
                    loop = Descent(optimizer, schedule, rng, record, observe)
                    if streaming:
                        loop.stream(rows)
                        state["optimizer"] = device.get(optimizer.state)
                        state["n_updates"] = optimizer.n_updates
                    else:
                        loop.fit(rows, fitting, held)
                results = finish_side_jobs()
        except KeyboardInterrupt:
            if streaming or not record.losses:
                raise
            finish_side_jobs()
            reporter.publish(record, record.best)
            raise Interrupted(self) from None
        reporter.publish(record, record.best)
        if held:
            self._calibrate(objective.layout.views(device.get(record.unexposed)), held, results)
        if not record.converged:
            warn(
                f"The validation loss was still falling at max_iter={schedule.max_iter}. "
                "Raise max_iter for a better model.",
                ConvergenceWarning,
            )


class _Reporter:
    """Shows a fit's progress, and writes its state to the estimator."""

    def __init__(self, estimator: Any, objective: Objective, monitor: Monitor | None) -> None:
        if monitor is not None and not callable(monitor):
            raise TypeError(f"monitor must be a function of the estimator; got {monitor!r}.")
        self._estimator, self._objective, self._monitor = estimator, objective, monitor
        self._losses = getattr(estimator, "loss_curve_", np.zeros(0))
        self._held_losses = getattr(estimator, "validation_loss_curve_", np.zeros(0))
        self._curves = getattr(estimator, "monitor_curves_", {})
        self._measures: list[Mapping[str, float]] = []

    def publish(self, record: Record, flat: Array) -> None:
        estimator, objective = self._estimator, self._objective
        flat = objective.device.get(flat)
        if not np.isfinite(flat).all():
            raise ValueError("Training diverged: the weights are not finite. Lower learning_rate.")
        estimator._set_weights(objective.layout.views(flat))
        n_before, n_epochs = len(self._losses), len(self._losses) + len(record.losses)

        def extend(old: Any, new: list[float]) -> np.ndarray:
            curve = np.full(n_epochs, np.nan)
            curve[: len(old)], curve[n_before : n_before + len(new)] = old, new
            return curve

        estimator.n_iter_ = n_epochs
        estimator.loss_curve_ = extend(self._losses, record.losses)
        estimator.validation_loss_curve_ = extend(self._held_losses, record.validation_losses)
        names = dict.fromkeys(name for row in [self._curves, *self._measures] for name in row)
        estimator.monitor_curves_ = {
            name: extend(self._curves.get(name, []), [m.get(name, np.nan) for m in self._measures])
            for name in names
        }

    def after_epoch(self, record: Record, flat: Array, bar: tqdm) -> bool:
        shown = {"loss": record.losses[-1]}
        if len(record.validation_losses) == len(record.losses):
            shown["validation"] = record.validation_losses[-1]
        bar.set_postfix(shown, refresh=False)
        bar.update()
        if self._monitor is None:
            return False
        self.publish(record, flat)
        try:
            measures = self._monitor(self._estimator) or {}
        except StopIteration:
            return True
        self._measures.append(measures if isinstance(measures, Mapping) else {"monitor": measures})
        return False
