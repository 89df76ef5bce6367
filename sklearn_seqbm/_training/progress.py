"""Following a fit: its progress bar, its curves, its monitor, and an interrupt."""

from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from .._estimator import Interrupted
from .._warnings import warn
from .schedule import Epoch

Monitor = Callable[[Any], Mapping[str, float]]


def extend_curves(estimator: Any, epoch: Epoch) -> None:
    """Add an epoch to the estimator's ``n_iter_`` and its curves."""
    estimator.n_iter_ = getattr(estimator, "n_iter_", 0) + 1
    estimator.loss_curve_ = np.append(getattr(estimator, "loss_curve_", []), epoch.loss)
    estimator.validation_loss_curve_ = np.append(
        getattr(estimator, "validation_loss_curve_", []), epoch.validation_loss
    )
    estimator.monitor_curves_ = {
        name: np.append(curve, np.nan)
        for name, curve in getattr(estimator, "monitor_curves_", {}).items()
    }


class Progress:
    """A context for the loop over a fit's epochs.

    An interrupt after the first epoch only ends the loop, so that the fit can finish with the best
    weights so far. ``conclude`` then raises it again.
    """

    last: Epoch

    def __init__(self, estimator: Any, monitor: Monitor | None) -> None:
        if monitor is not None and not callable(monitor):
            raise TypeError(f"monitor must be a function of the estimator; got {monitor!r}.")
        self._estimator = estimator
        self._monitor = monitor
        self._is_interrupted = False
        self.is_stopped = False
        """Whether the monitor or an interrupt has ended training."""

    def __enter__(self) -> Self:
        name = type(self._estimator).__name__
        self._bar = tqdm(desc=name, unit=" epochs", disable=not self._estimator.verbose)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        self._bar.close()
        self._is_interrupted = isinstance(error, KeyboardInterrupt) and hasattr(self, "last")
        self.is_stopped |= self._is_interrupted
        return self._is_interrupted

    def report(self, epoch: Epoch) -> None:
        """Record and show an epoch. The monitor sees the estimator, so set its weights first."""
        extend_curves(self._estimator, epoch)
        self.last = epoch
        shown = {"loss": epoch.loss}
        if not np.isnan(epoch.validation_loss):
            shown["validation"] = epoch.validation_loss
        self._bar.set_postfix(shown, refresh=False)
        self._bar.update()
        if self._monitor is None:
            return
        try:
            measures = self._monitor(self._estimator) or {}
        except StopIteration:
            self.is_stopped = True
        else:
            self._record(measures if isinstance(measures, Mapping) else {"monitor": measures})

    def conclude(self) -> None:
        """End a fit whose model is complete: pass an interrupt on, or warn of ``max_iter``."""
        if self._is_interrupted:
            raise Interrupted(self._estimator)
        if self.last.is_cut_short and not self.is_stopped:
            warn(
                f"The validation loss was still falling at max_iter={self._estimator.max_iter}. "
                "Raise max_iter for a better model.",
                ConvergenceWarning,
            )

    def _record(self, measures: Mapping[str, float]) -> None:
        curves = dict(self._estimator.monitor_curves_)
        unmeasured = np.full(self._estimator.n_iter_, np.nan)
        for name, value in measures.items():
            curves[name] = np.append(curves.get(name, unmeasured)[:-1], float(value))
        self._estimator.monitor_curves_ = curves
