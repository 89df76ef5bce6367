"""Standardising frames, so that no model depends on the features' units."""

from typing import NamedTuple, Self

import numpy as np

from .._parts import part
from .frames import RealFrames

# A feature that varies by less than this share of its size varies only by rounding.
_ROUNDING = 1e-13
# The fences lie this many times as far from the median as this quantile of the deviations does.
# For normal data that is 6.6 standard deviations, so only wild values are clipped.
_FENCE_FACTOR = 4
_FENCE_QUANTILE = 0.9


def _weighted_quantile(values: np.ndarray, weights: np.ndarray, level: float) -> float:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    # The slack keeps rounding from deciding between two neighbours.
    return float(values[order[np.searchsorted(cumulative, (level - 1e-9) * cumulative[-1])]])


def winsorised_moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Give the mean and standard deviation of one feature, with wild values clipped first."""
    median = _weighted_quantile(values, weights, 0.5)
    deviations = values - median
    # Leaving out the median's own value keeps the scale of a feature that is nearly always 0.
    differs = (deviations != 0) & (weights > 0)
    if not differs.any():
        return median, 0.0
    typical = _weighted_quantile(np.abs(deviations[differs]), weights[differs], _FENCE_QUANTILE)
    fence = _FENCE_FACTOR * typical

    clipped = deviations.clip(-fence, fence) / fence  # Within 1, so that no square overflows.
    shift = np.average(clipped, weights=weights)
    variance = np.average(np.square(clipped - shift), weights=weights)
    return median + fence * shift, fence * np.sqrt(variance)


@part
class Scaling(NamedTuple):
    """Each feature's winsorised mean and standard deviation, which is 0 for a constant feature."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, frames: RealFrames, weights: np.ndarray) -> Self:
        """Measure the frames. ``weights`` has an entry for each sequence."""
        shares = frames.corpus.per_symbol(weights / weights.max())
        mean, scale = np.transpose([winsorised_moments(x, shares) for x in frames.table.T]).copy()
        return cls(mean, np.where(scale > _ROUNDING * np.abs(mean), scale, 0.0))

    @property
    def units(self) -> np.ndarray:
        """The scale; for a constant feature, the size of its value, or else 1."""
        return np.where(self.scale > 0, self.scale, np.where(self.mean != 0, np.abs(self.mean), 1))

    def apply(self, table: np.ndarray) -> np.ndarray:
        """Standardise. A feature that was constant gives 0, as nothing says what a change means."""
        standard = table - self.mean
        standard /= np.where(self.scale > 0, self.scale, np.inf)
        return standard

    def undo(self, standard: np.ndarray) -> np.ndarray:
        return standard * self.scale + self.mean
