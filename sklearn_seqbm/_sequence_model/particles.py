"""A weighted pool of sequences that meet constraints too rare for rejection.

This is a particle filter over distinct prefixes. At each step every prefix is extended by every
symbol, and the children are thinned at random to a fixed number. A child that had the chance ``q``
of staying has its weight divided by ``q``, so the weights stay unbiased. Each state of the
automaton gets an equal share of the particles, which carries the filter through the unlikely
parts of a pattern. Where there is room for every child, the pool is an exact enumeration.

References
----------
Fearnhead, P. and Clifford, P. (2003). On-line inference for hidden Markov models via particle
filters. Journal of the Royal Statistical Society B, 65(4).

Deville, J.-C. and Tillé, Y. (1998). Unequal probability sampling without replacement through a
splitting method. Biometrika, 85(1).
"""

import math
from typing import NamedTuple

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus
from .automaton import DEAD
from .constraints import Constraints
from .predictor import Predictor
from .tree import PrefixTree

EXACT = -1
_N_THRESHOLD_PASSES = 4
_NARROWEST = 20.0
_YIELD = 0.25


class Pool(NamedTuple):
    """Sequences whose weights, summed over any set of them, estimate that set's probability."""

    corpus: Corpus
    log_weights: np.ndarray
    families: np.ndarray
    """A number for each sequence's first ancestor that stayed by chance, and so stands for others
    too. It is ``EXACT`` where there was none, and the weight is the sequence's own probability."""


@kernel
def _chances(
    log_weights: np.ndarray, strata: np.ndarray, n_strata: int, width: float, log_found: float
) -> np.ndarray:
    """Give each child's chance of staying, ``min(1, weight / threshold of its stratum)``.

    A stratum's chances sum to an equal share of ``width``, or to its share by weight if that is
    more: heavy strata then have one threshold, and particles pass among them without loss. They sum
    to less once the stratum weighs less than what has been found, which is what ends a run.
    """
    peaks = np.full(n_strata, -np.inf)
    for i in range(len(strata)):
        if strata[i] != DEAD:
            peaks[strata[i]] = max(peaks[strata[i]], log_weights[i])
    share = width / max(np.isfinite(peaks).sum(), 1)

    weights = np.zeros(len(strata))
    masses = np.zeros(n_strata)
    for i in range(len(strata)):
        if strata[i] != DEAD:
            weights[i] = math.exp(log_weights[i] - peaks[strata[i]])
            masses[strata[i]] += weights[i]
    # Children above the threshold take one place each, and the others share the places left.
    thresholds = np.full(n_strata, np.inf)
    for _ in range(_N_THRESHOLD_PASSES):
        places = np.full(n_strata, share)
        below = np.zeros(n_strata)
        for i in range(len(strata)):
            if weights[i] > thresholds[strata[i]]:
                places[strata[i]] -= 1
            else:
                below[strata[i]] += weights[i]
        for stratum in range(n_strata):
            if places[stratum] > 0:
                thresholds[stratum] = max(below[stratum] / places[stratum], 1e-300)
    top = peaks.max()
    total = 0.0
    for stratum in range(n_strata):
        total += masses[stratum] * math.exp(peaks[stratum] - top)
    log_common = top + math.log(total / width)
    for stratum in range(n_strata):
        if np.isfinite(peaks[stratum]):
            common = math.exp(log_common - peaks[stratum])
            floor = math.exp(log_found - peaks[stratum]) / share
            thresholds[stratum] = max(min(thresholds[stratum], common), floor)

    for i in range(len(strata)):
        if weights[i] > 0:
            weights[i] = min(weights[i] / thresholds[strata[i]], 1.0)
    return weights


@kernel
def _pivotal_sample(
    chances: np.ndarray, strata: np.ndarray, n_strata: int, uniforms: np.ndarray
) -> np.ndarray:
    """Keep each item with its chance, and about the expected number from every run of items.

    Independent draws would let families die out by luck, until all shared one ancestor. Here each
    item duels with its stratum's undecided one, and one of the two is decided.
    """
    is_kept = np.zeros(len(chances), np.bool_)
    undecided = np.zeros(n_strata, np.int64)
    carried = np.zeros(n_strata)
    for i in range(len(chances)):
        if chances[i] == 1:
            is_kept[i] = True
        elif chances[i] > 0:
            stratum = strata[i]
            total = carried[stratum] + chances[i]
            if total < 1:
                if uniforms[i] * total < chances[i]:
                    undecided[stratum] = i
                carried[stratum] = total
            else:
                if uniforms[i] * (2 - total) < 1 - chances[i]:
                    is_kept[undecided[stratum]] = True
                    undecided[stratum] = i
                else:
                    is_kept[i] = True
                carried[stratum] = total - 1
    for stratum in range(n_strata):
        if uniforms[len(chances) + stratum] < carried[stratum]:
            is_kept[undecided[stratum]] = True
    return is_kept


def fill_pool(
    predictor: Predictor,
    constraints: Constraints,
    width: int,
    rng: np.random.Generator,
    most_work: float = np.inf,
) -> tuple[Pool, int]:
    """Run the filter with about ``width`` particles. Give the pool, and the work done.

    Past ``most_work`` every weight is zero, since the sequences found by then are the short ones.
    """
    tree = PrefixTree(predictor, constraints)
    n_strata = tree.end_stratum + 1
    log_weights = np.zeros(1)
    families = np.full(1, EXACT)
    ended_weights = []
    ended_families = []
    log_found = -np.inf
    while tree.n_leaves and tree.work <= most_work:
        candidates, strata = tree.children(log_weights)
        # The filter narrows as its work runs out, so that it ends before the work does.
        room = max(width * (1 - min(2 * tree.work / most_work, 1)), _NARROWEST)
        chances = _chances(candidates, strata, n_strata, room, log_found)
        uniforms = rng.random(len(chances) + n_strata)
        kept = np.flatnonzero(_pivotal_sample(chances, strata, n_strata, uniforms))
        parents = kept // (len(candidates) // tree.n_leaves)
        log_weights = candidates[kept] - np.log(chances[kept])
        families = families[parents]
        is_founder = (families == EXACT) & (chances[kept] < 1)
        families[is_founder] = rng.integers(2**62, size=is_founder.sum())

        is_end = tree.grow(kept)
        ended_weights.append(log_weights[is_end])
        ended_families.append(families[is_end])
        log_found = np.logaddexp.reduce(log_weights[is_end], initial=log_found)
        log_weights = log_weights[~is_end]
        families = families[~is_end]

    log_weights = np.concatenate(ended_weights) - (np.inf if tree.n_leaves else 0)
    return Pool(tree.finished(), log_weights, np.concatenate(ended_families)), tree.work


def draw_from_pool(pool: Pool, n_wanted: int, unique: bool, rng: np.random.Generator) -> np.ndarray:
    """Give up to ``n_wanted`` rows of the pool, drawn by weight: as many as it can stand for."""
    rows = np.flatnonzero(np.isfinite(pool.log_weights))
    if not len(rows):
        return rows
    log_weights = pool.log_weights[rows]
    is_inexact = pool.families[rows] != EXACT
    if unique:
        drawn = np.argsort(-log_weights - rng.gumbel(size=len(rows)))[:n_wanted]
    else:
        drawn = rng.choice(len(rows), n_wanted, p=_shares(log_weights))
    if not is_inexact.any():
        return rows[drawn]

    # The inexact rows are themselves a sample, whose effective size is about its number of
    # families. Drawing more than a part of that would give many sequences with one beginning.
    inexact = rng.permutation(np.flatnonzero(is_inexact))
    # A family's rows lie together, so that the evenly spaced draws below fall in different ones.
    inexact = inexact[np.argsort(pool.families[rows[inexact]], kind="stable")]
    shares = _shares(log_weights[inexact])
    _, families = np.unique(pool.families[rows[inexact]], return_inverse=True)
    size = 1 / np.square(np.bincount(families, shares)).sum()
    drawn = drawn[np.cumsum(is_inexact[drawn]) <= math.ceil(_YIELD * size)]
    places = np.flatnonzero(is_inexact[drawn])
    if len(places) and not unique:
        # Such a row drawn twice would be a repeat that the model seldom makes. Evenly spaced
        # draws give each row the same chance, without repeats.
        points = (rng.permutation(len(places)) + rng.random()) / len(places)
        drawn[places] = inexact[np.cumsum(shares)[:-1].searchsorted(points, "right")]
    return rows[drawn]


def _shares(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()
