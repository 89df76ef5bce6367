"""The parameters and attributes of every estimator whose weights come from descent."""

from typing import Any, ClassVar

import numpy as np

from .._compute.device import Device, open_device
from .._estimator import Estimator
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
from .rows import Rows, hold_out
from .seen import Seen
from .stream import Stream


class DescentEstimator(Estimator):
    """An estimator that calls ``descend`` in ``fit``, and ``Stream.learn`` in ``partial_fit``."""

    solver: str
    max_iter: int
    early_stopping: bool
    validation_fraction: float
    warm_start: bool
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: int

    n_iter_: int
    loss_curve_: np.ndarray
    validation_loss_curve_: np.ndarray
    monitor_curves_: dict[str, np.ndarray]
    resolved_params_: dict[str, Any]
    _seed_: int
    _seen_: Seen
    _stream_: Stream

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

    def _device(self, work: float = 0.0) -> Device:
        """Choose the device for a call of about ``work`` multiply-adds."""
        return open_device(self.device, self.n_jobs, work)

    def _resumes(self, streaming: bool) -> bool:
        return self.__sklearn_is_fitted__() and (streaming or bool(self.warm_start))

    def _training_rng(self) -> np.random.Generator:
        """Give this call's random numbers. Only the first call reads ``random_state``."""
        if not hasattr(self, "_seed_"):
            self._seed_ = int(generator(self.random_state).integers(2**63))
        return np.random.default_rng([self._seed_, getattr(self, "n_iter_", 0)])

    def _hold_out(self, rows: Rows) -> tuple[Rows, Rows | None]:
        """Split the rows, in the same way on a warm start as before it. Needs ``_seed_``."""
        return hold_out(rows, self.validation_fraction, np.random.default_rng(self._seed_))
