"""What estimators share that fit several clones of a sequence model."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel

from .._input.frames import RealFrames
from .._parameters import Rule
from .._rtrbm.frames.bernoulli import BernoulliRTRBM
from .._sequence_model.base import SequenceModel
from .gaussian_hmm import GaussianHMMSequenceModel

SEQUENCE_MODEL = Rule(
    lambda value: isinstance(value, SequenceModel | GaussianHMMSequenceModel | BernoulliRTRBM),
    "one of this package's sequence models",
)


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


def surprisals_with_ends(model: Any, frames: RealFrames) -> np.ndarray:
    """Give the surprisal of each frame and each end, in one flat array.

    A model of sequences of given lengths has no end, whose surprisal is then 0.
    """
    pairs = zip(model.surprisal(frames), frames.corpus.lengths, strict=True)
    padded = [np.append(steps, 0)[: length + 1] for steps, length in pairs]
    return np.concatenate([np.zeros(0), *padded])
