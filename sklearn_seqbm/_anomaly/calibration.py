"""From a sequence's measures to how rare they are among normal sequences, and to a threshold.

Each test turns one measure into a *level*: minus the logarithm of the share of normal sequences
whose measure is as large. Levels compare across tests, whatever the measures' own units.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.special import logsumexp
from scipy.stats import false_discovery_control

from .._parts import part
from .measures import Measures

TESTS = ("overall", "step", "end", "length", "counts")
# A statistic that never varied is still allowed this much noise, in its own units.
_NOISE = 0.1
_LENGTH_NOISE = 0.001
_LEAST_DEVIATION = 0.01
_N_EXTREME = 10
_PRIOR_COUNT = 2
_MAX_KNOTS = 200
_TRIMMED = 0.02
_UPPER_SHARE = 0.1
_RARE = math.log(200)
_YARDSTICK_SHARES = (0.15, 0.03)
_LEAST_YARDSTICK = 0.5
_FALSE_DISCOVERIES = 0.1
_STRIDE = 1.5
_ROUNDING = 1e-3


@part
class Tail(NamedTuple):
    """A statistic's level: by its rank among normal values, and by a law past the last few.

    The law orders the sequences that are beyond all the normal ones. It is an exponential tail,
    averaged over the scales that those few values leave plausible, which makes it Pareto's.
    """

    values: np.ndarray
    levels: np.ndarray
    shape: float
    scale: float

    @classmethod
    def of(cls, normal: np.ndarray, noise: float) -> Self:
        """Fit to normal values. Differences below ``noise`` count for little."""
        ordered = np.sort(normal)
        n = len(ordered)
        ranks = np.geomspace(min(_N_EXTREME + 1, n), n, _MAX_KNOTS).round().astype(int)
        values = np.unique(ordered[n - ranks])
        values = np.append(values, values[-1] + noise)
        counts = n - ordered.searchsorted(values)
        excess = ordered[n - counts[-1] :] - values[-1]
        levels = np.log((n + 1) / (counts + 1))
        return cls(values, levels, len(excess) + _PRIOR_COUNT, float(excess.sum()) + noise)

    def level(self, measured: np.ndarray) -> np.ndarray:
        beyond = np.maximum(measured - self.values[-1], 0) / self.scale
        return np.interp(measured, self.values, self.levels) + self.shape * np.log1p(beyond)


@part
class LengthEffects(NamedTuple):
    """How the measures of normal sequences grow with their number of steps, ``n``."""

    total_mean: np.ndarray
    """The coefficients of 1 and ``n``."""
    total_variance: np.ndarray
    """The coefficients of ``n``, for steps that vary, and ``n ** 2``, for whole sequences."""
    peak_slope: float
    """The coefficient of ``log(n)``, as for the largest of ``n`` exponential values."""

    @classmethod
    def of(cls, normal: Measures) -> Self:
        slope = _upper_slope(normal)
        first = cls._fit(normal.lengths + 1.0, normal.totals, slope)
        # Least squares would follow a few anomalies among the rows, so fit again without them.
        sizes = np.abs(first.overall(normal))
        is_usual = sizes <= np.quantile(sizes, 1 - _TRIMMED, method="higher")
        return cls._fit(normal.lengths[is_usual] + 1.0, normal.totals[is_usual], slope)

    @classmethod
    def _fit(cls, n: np.ndarray, totals: np.ndarray, peak_slope: float) -> Self:
        powers = np.column_stack([1 / n, np.ones(len(n))])
        root = np.sqrt(n)
        mean = np.linalg.lstsq(powers * root[:, None], totals / root, rcond=None)[0]
        squares = (totals / n - powers @ mean) ** 2
        variance = nnls(powers * n[:, None], squares * n)[0]
        return cls(mean, np.maximum(variance, [_LEAST_DEVIATION**2, 0]), peak_slope)

    def overall(self, measures: Measures) -> np.ndarray:
        """Give each total's z-score among normal sequences of its length."""
        n = measures.lengths + 1.0
        excess = measures.totals - self.total_mean[0] - self.total_mean[1] * n
        return excess / np.sqrt(self.total_variance[0] * n + self.total_variance[1] * n**2)

    def statistics(self, measures: Measures) -> list[np.ndarray]:
        """Give what each of ``TESTS`` looks at."""
        steps = measures.peaks - self.peak_slope * np.log1p(measures.lengths)
        # An empty sequence has no step.
        steps[measures.lengths == 0] = -1e9
        ends, gaps, imbalances = measures.ends, measures.length_gaps, measures.imbalances
        return [self.overall(measures), steps, ends, gaps, imbalances]


def _upper_slope(normal: Measures) -> float:
    """Give the slope of the largest peaks on the log of the length, by quantile regression."""
    has_steps = normal.lengths > 0
    peaks = normal.peaks[has_steps]
    sizes = np.log1p(normal.lengths[has_steps])
    if len(np.unique(sizes)) < 2:
        return 0.0
    n_upper = math.ceil(_UPPER_SHARE * len(peaks))

    def loss(slope: float) -> float:
        residuals = peaks - slope * (sizes - sizes.mean())
        return np.partition(residuals, -n_upper)[-n_upper:].mean()

    return float(minimize_scalar(loss, bounds=(0, np.ptp(peaks) + 1), method="bounded").x)


@part
class Calibration(NamedTuple):
    """The distribution of each test's statistic among normal sequences."""

    length_effects: LengthEffects
    tails: list[Tail]

    @classmethod
    def of(cls, normal: Measures) -> Self:
        effects = LengthEffects.of(normal)
        # Where lengths vary at all, one step more or fewer is noise.
        gap = min(np.log1p(normal.lengths).std(), np.mean(1 / (normal.lengths + 1)))
        noises = [_LENGTH_NOISE + gap if test == "length" else _NOISE for test in TESTS]
        return cls(effects, list(map(Tail.of, effects.statistics(normal), noises)))

    def levels(self, measures: Measures) -> np.ndarray:
        """Give the level of each of ``TESTS``, of shape (n_tests, n_sequences)."""
        return np.array(list(map(Tail.level, self.tails, self.length_effects.statistics(measures))))

    def oddness(self, measures: Measures) -> np.ndarray:
        """Combine the levels: about the largest of them."""
        levels = self.levels(measures)
        # The other tests are for what is rare. Below that they are faded out, which leaves the
        # ranking of ordinary sequences to the overall test, the most informative there.
        levels[1:] -= 2 * np.maximum(_RARE - levels[1:], 0)
        return logsumexp(levels, axis=0)


def far_out(measures: Measures) -> np.ndarray:
    """Give the sequences that are too far from the others to be normal, the farthest first.

    Ranks cannot tell that, so the yardstick is an exponential tail through two upper quantiles.
    Lengths are left out: nearly all their gaps are zero, which gives no scale.

    Anomalies that recur teach the model, so none of them is very far out. But there are more of
    them than the tail allows, which is what a bound on the false discovery rate looks for.

    References
    ----------
    Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate. Journal of the
    Royal Statistical Society B, 57(1).
    """
    effects = LengthEffects.of(measures)
    statistics = np.delete(effects.statistics(measures), TESTS.index("length"), axis=0)
    wide, narrow = _YARDSTICK_SHARES
    lower, upper = np.quantile(statistics, [1 - wide, 1 - narrow], axis=1, keepdims=True)
    scales = np.maximum((upper - lower) / math.log(wide / narrow), _LEAST_YARDSTICK)
    excess = np.maximum(statistics - upper, 0) / scales
    p_values = np.where(excess > 0, narrow * np.exp(-excess), 1)
    is_far = (false_discovery_control(p_values, axis=1) < _FALSE_DISCOVERIES).any(axis=0)
    farthest = np.argsort(-excess.max(axis=0), kind="stable")
    return farthest[is_far[farthest]]


def threshold(held_out: np.ndarray, in_sample: np.ndarray, rate: float) -> float:
    """Give the oddness that about ``rate`` of new normal sequences exceed, or fewer.

    A new sequence is as likely to take any rank among the ``n`` held-out ones, so it passes the
    ``k``-th largest with probability ``k / (n + 1)``.
    """
    rank = rate * (len(held_out) + 1)
    # The levels were fitted to these same sequences, which flatters the oddest few.
    rank = max(rank - 1, rank / 3)
    limit = np.sort(held_out)[-max(int(rank), 1)]
    # The copies of a repeated row differ a little from fold to fold, but the final model flags all
    # or none of them. Its own scores keep the threshold from falling among them.
    limit = max(limit, np.sort(in_sample)[-1 - int(rate * len(in_sample))])
    # With too few rows to have a k-th largest, go on past the largest. The tail's scale is then
    # unsure, hence the wide stride.
    return float(limit + _STRIDE * max(-math.log(rank), 0) + _ROUNDING)
