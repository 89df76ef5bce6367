"""Turning sample weights into counts.

Smoothing and regularisation relax as counts grow, so the scale of the weights matters. A few
sequences with large counts are well measured, and are all that there is to learn. Among many
distinct sequences, new ones are to be expected, however often each was copied. So the median
distinct row counts at least once and, among n distinct rows, at most

    max(1, ((200 - 50) / (n - 50)) ** 2)

times: without limit up to 50 rows, 9 times among 100, and once from 200 on.
"""

import numpy as np

_FEW_ROWS = 50
_MANY_ROWS = 200


def median_total(weights: np.ndarray, fingerprints: np.ndarray) -> tuple[float, int]:
    """Give the median total weight of the distinct rows of positive weight, and their number."""
    _, distinct = np.unique(fingerprints, return_inverse=True)
    totals = np.bincount(distinct, weights)
    totals = totals[totals > 0]
    return float(np.median(totals)), len(totals)


def weight_unit(median: float, n_distinct: float) -> float:
    """Give the weight that counts as one occurrence, where the median distinct row has this one."""
    most = np.inf
    if n_distinct > _FEW_ROWS:
        most = max(((_MANY_ROWS - _FEW_ROWS) / (n_distinct - _FEW_ROWS)) ** 2, 1.0)
    return median / min(max(median, 1.0), most)
