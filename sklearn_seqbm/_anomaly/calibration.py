"""From a sequence's measures to how rare they are among normal sequences, and to a threshold.

Each test turns one measure into a *level*: minus the logarithm of the share of normal sequences
whose measure is as large. Levels compare across tests, whatever the measures' own units.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import logsumexp
from scipy.stats import false_discovery_control, rankdata

from .._parts import part
from .measures import ABSENT, Measures

TESTS = ("overall", "step", "length", "counts", "flat")
"""The tests that are ranked among normal sequences. One more, ``"unseen"``, is all or nothing."""
_NOISE = 0.1
"""A statistic that never varied is still allowed this much noise, in its own units."""
_LEAST_DEVIATION = 0.01
"""Of a step's surprisal, in nats."""
_N_EXTREME = 10
"""The largest normal values, to which the law of the tail is fitted."""
_PRIOR_COUNT = 2
_MAX_KNOTS = 200
_RARE = math.log(200)
"""The level below which a test counts for less."""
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
        if len(excess):
            # One wild value must not stretch the scale, or all lesser ones would look alike.
            excess = excess.clip(max=5 * np.median(excess))
        levels = np.log((n + 1) / (counts + 1))
        return cls(values, levels, len(excess) + _PRIOR_COUNT, float(excess.sum()) + noise)

    def level(self, measured: np.ndarray) -> np.ndarray:
        beyond = np.maximum(measured - self.values[-1], 0) / self.scale
        return np.interp(measured, self.values, self.levels) + self.shape * np.log1p(beyond)


@part
class Trend(NamedTuple):
    """How the total surprisal of a normal sequence depends on its number of steps, ``n``.

    The total is taken less what the symbols' frequencies explain, so it judges their order.
    """

    mean: np.ndarray
    """The coefficients of 1 and ``n``."""
    variance: np.ndarray
    """The coefficients of ``n``, for steps that vary, and ``n ** 2``, for whole sequences."""

    @classmethod
    def of(cls, normal: Measures) -> Self:
        n = normal.lengths + 1.0
        totals = np.add.reduceat(normal.surprisals - normal.rarities, normal.starts)
        powers = np.column_stack([1 / n, np.ones(len(n))])
        root = np.sqrt(n)
        mean = np.linalg.lstsq(powers * root[:, None], totals / root, rcond=None)[0]
        squares = (totals / n - powers @ mean) ** 2
        variance = nnls(powers * n[:, None], squares * n)[0]
        return cls(mean, np.maximum(variance, [_LEAST_DEVIATION**2, 0]))

    def z_scores(self, totals: np.ndarray, n: np.ndarray) -> np.ndarray:
        excess = totals - self.mean[0] - self.mean[1] * n
        return excess / np.sqrt(self.variance[0] * n + self.variance[1] * n**2)

    def statistics(self, measures: Measures, finished: bool) -> list[np.ndarray]:
        """Give what each of ``TESTS`` looks at. Unless finished, none falls as a sequence grows."""
        starts, lengths = measures.starts, measures.lengths
        excess = measures.surprisals - measures.rarities
        if finished:
            overall = self.z_scores(np.add.reduceat(excess, starts), lengths + 1.0)
            peaks = np.maximum(measures.peaks(), measures.ends)
            gaps, counts = measures.length_gaps, measures.imbalances
        else:
            overall = measures.largest(self.z_scores(*_running_totals(excess, starts, lengths + 1)))
            peaks = measures.largest(measures.surprisals)
            gaps, counts = measures.overruns, measures.surpluses
        return [overall, peaks, gaps, counts, measures.stillness]


def _running_totals(
    values: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give, at each step, the sum of its sequence's values so far, and how many they are."""
    # One cumulative sum over all the sequences would let a huge value blur the later ones.
    totals = np.concatenate([np.zeros(0), *map(np.cumsum, np.split(values, starts[1:]))])
    return totals, np.arange(1.0, len(values) + 1) - np.repeat(starts, sizes)


@part
class Alarm(NamedTuple):
    """Each test's distribution among normal sequences, and the oddness that raises an alarm."""

    finished: bool
    trend: Trend
    tails: list[Tail]
    unseen_level: float
    """The level of a symbol that training never saw. Zero where such symbols are common."""
    threshold: float

    @classmethod
    def of(
        cls,
        held_out: Measures,
        groups: np.ndarray,
        in_sample: Measures,
        rate: float,
        finished: bool,
    ) -> Self:
        """Calibrate for a false-alarm ``rate``, on the training rows.

        ``held_out`` measures them by models that did not learn from them, and ``groups`` numbers
        their groups in that order. ``in_sample`` measures them by the final model.
        """
        trend = Trend.of(held_out)
        # Where lengths vary at all, one step more or fewer is noise.
        gap = min(np.log1p(held_out.lengths).std(), np.mean(1 / (held_out.lengths + 1)))
        noises = [_ROUNDING + gap if test == "length" else _NOISE for test in TESTS]
        tails = list(map(Tail.of, trend.statistics(held_out, finished), noises))
        alarm = cls(finished, trend, tails, 0.0, 0.0)
        oddness = alarm.oddness(held_out)

        # An unseen symbol always raises an alarm, if that leaves about half of them for the rest.
        n_rows, n_unseen = len(oddness), held_out.has_unseen.sum()
        is_unseen_rare = n_unseen <= 1 + rate * n_rows / 2 and n_unseen < n_rows
        if is_unseen_rare:
            oddness = oddness[~held_out.has_unseen]
            rate = max(rate - n_unseen / n_rows, rate / 2)
        together = max(_design_effect(level, groups) for level in alarm.levels(held_out).values())
        limit = _threshold(oddness, alarm.oddness(in_sample), rate, together)
        unseen_level = max(limit, _RARE) + math.log(n_rows) if is_unseen_rare else 0.0
        return alarm._replace(unseen_level=unseen_level, threshold=limit)

    def levels(self, measures: Measures) -> dict[str, np.ndarray]:
        """Give each test's level for each sequence."""
        statistics = self.trend.statistics(measures, self.finished)
        levels = dict(zip(TESTS, map(Tail.level, self.tails, statistics), strict=True))
        ends = measures.ends if self.finished else np.full(len(measures.ends), ABSENT)
        return levels | {
            "unseen": self.unseen_level * measures.has_unseen,
            "end": self.tails[TESTS.index("step")].level(ends),
        }

    def oddness(self, measures: Measures) -> np.ndarray:
        levels = self.levels(measures)
        del levels["end"]  # The step test has counted it.
        return combined(levels)


def combined(levels: dict[str, np.ndarray]) -> np.ndarray:
    """Give about the largest of the levels.

    The tests other than ``overall`` are for what is rare. Below that they are faded out, which
    leaves the ranking of ordinary sequences to the one test that is informative there.
    """
    faded = [
        level if test == "overall" else level - 2 * np.maximum(_RARE - level, 0)
        for test, level in levels.items()
    ]
    return logsumexp(faded, axis=0)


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
    of_every_test = Trend.of(measures).statistics(measures, finished=True)
    statistics = np.delete(of_every_test, TESTS.index("length"), axis=0)
    wide, narrow = _YARDSTICK_SHARES
    lower, upper = np.quantile(statistics, [1 - wide, 1 - narrow], axis=1, keepdims=True)
    scales = np.maximum((upper - lower) / math.log(wide / narrow), _LEAST_YARDSTICK)
    excess = np.maximum(statistics - upper, 0) / scales
    p_values = np.where(excess > 0, narrow * np.exp(-excess), 1)
    is_far = (false_discovery_control(p_values, axis=1) < _FALSE_DISCOVERIES).any(axis=0)
    farthest = np.argsort(-excess.max(axis=0), kind="stable")
    return farthest[is_far[farthest]]


def _design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """Give how many rows are worth one independent row, where those of a group are alike.

    It is the variance of the groups' sums of ranks, over what independent rows would give.
    """
    ranks = rankdata(values) - (len(values) + 1) / 2
    return max(np.square(np.bincount(groups, ranks)).sum() / max(ranks @ ranks, 1), 1)


def _threshold(held_out: np.ndarray, in_sample: np.ndarray, rate: float, together: float) -> float:
    """Give the oddness that about ``rate`` of new normal sequences exceed, or fewer.

    A new sequence is as likely to take any rank among the ``n`` held-out ones, so it passes the
    ``k``-th largest with probability ``k / (n + 1)``. ``together`` rows are worth one.
    """
    rank = rate * (len(held_out) + 1)
    # The levels were fitted to these same sequences, which flatters the oddest few.
    rank = max(rank - together, rank / 3)
    limit = np.sort(held_out)[-max(int(rank), 1)]
    # The copies of a repeated row differ a little from fold to fold, but the final model flags all
    # or none of them. Its own scores keep the threshold from falling among them.
    limit = max(limit, np.sort(in_sample)[-1 - int(rate * len(in_sample))])
    # With too few rows to have a k-th largest, go on past the largest. The tail's scale is then
    # unsure, hence the wide stride.
    return float(limit + _STRIDE * max(math.log(together / rank), 0) + _ROUNDING)
