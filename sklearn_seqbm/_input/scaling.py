"""Standardising frames, so that no model depends on the features' units."""

from typing import NamedTuple, Self

import numpy as np

from .._parts import part
from .frames import RealFrames

# A feature that varies by less than this share of its size varies only by rounding.
_ROUNDING = 1e-13


@part
class Scaling(NamedTuple):
    """Each feature's mean and standard deviation, which is 0 for a constant feature."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, frames: RealFrames, weights: np.ndarray) -> Self:
        """Measure the frames. ``weights`` has an entry for each sequence."""
        shares = frames.corpus.per_symbol(weights)
        shares = shares / shares.sum()
        # Taking a frame off first leaves exact zeros of a constant feature.
        origin = frames.table[shares.argmax()]
        deviations = frames.table - origin
        shift = shares @ deviations
        deviations -= shift
        scale = np.sqrt(shares @ np.square(deviations, out=deviations))
        mean = origin + shift
        return cls(mean, np.where(scale > _ROUNDING * np.abs(mean), scale, 0.0))

    def apply(self, table: np.ndarray) -> np.ndarray:
        """Standardise. A feature that was constant gives 0, as nothing says what a change means."""
        standard = table - self.mean
        standard /= np.where(self.scale > 0, self.scale, np.inf)
        return standard

    def undo(self, standard: np.ndarray) -> np.ndarray:
        return standard * self.scale + self.mean
