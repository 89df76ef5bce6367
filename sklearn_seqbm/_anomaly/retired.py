"""The scores of a detector that was saved in format 7. No fit makes these now."""

from typing import NamedTuple

import numpy as np

from .._parts import part
from .calibration import Tail, Trend, combined
from .measures import NEXT_SHARE, Measures


@part
class RetiredAlarm(NamedTuple):
    """Stands in for an ``Alarm`` of finished sequences."""

    trend: Trend
    peak_slope: float
    tails: list[Tail]
    threshold: float
    finished: bool = True

    def levels(self, measures: Measures) -> dict[str, np.ndarray]:
        values = measures.surprisals
        discounted = measures._replace(rarities=0.75 * measures.rarities)
        overall, _, gaps, imbalances, _ = self.trend.statistics(discounted, finished=True)
        peaks = measures.largest(values + NEXT_SHARE * np.roll(values, -1))
        peaks -= self.peak_slope * np.log1p(measures.lengths)
        ends = values[measures.starts + measures.lengths]
        levels = map(Tail.level, self.tails, (overall, peaks, ends, gaps, imbalances))
        return dict(zip(("overall", "step", "end", "length", "counts"), levels, strict=True))

    def oddness(self, measures: Measures) -> np.ndarray:
        return combined(self.levels(measures))
