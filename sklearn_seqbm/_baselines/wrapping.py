"""What estimators share that fit several clones of a sequence model."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from sklearn.utils.parallel import Parallel


def run_fits(jobs: Iterable[Any], estimator: Any, n_jobs: int | None) -> list[Any]:
    """Run joblib's delayed calls, which fit clones of ``estimator``.

    CuPy's current GPU is chosen for each thread, so fits that may use one stay on the caller's.
    """
    is_on_cpu = getattr(estimator, "device", "cpu") == "cpu"
    return Parallel(n_jobs if is_on_cpu else 1, prefer="threads")(jobs)


def on_current_device(fitted: Any, estimator: Any) -> Any:
    """Give a fitted clone of ``estimator``, on the device that ``estimator`` names now."""
    if not (hasattr(estimator, "device") and hasattr(fitted, "device")):
        return fitted
    return copy(fitted).set_params(device=estimator.device)
