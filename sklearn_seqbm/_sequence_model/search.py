"""The likeliest sequences that meet the constraints, by branch and bound.

A prefix's probability bounds that of everything that follows it. So once ``n`` sequences are known,
only prefixes likelier than the worst of them matter. A narrow beam finds such sequences, and wider
ones follow until one has had room for every prefix that matters, which proves the result.
"""

from typing import NamedTuple

import numpy as np

from .._input.corpus import Corpus
from .automaton import DEAD
from .constraints import Constraints
from .predictor import Predictor
from .tree import MAX_CELLS, PrefixTree

_MOST_WORK = 1_000_000
_FIRST_WIDTH = 256
_WIDENING = 16
# A score's last digits depend on the batch that it was computed in.
_ROUNDING = 1e-4


class Ranking(NamedTuple):
    """Sequences, best first."""

    corpus: Corpus
    scores: np.ndarray
    """Log-probabilities, given the prefix."""
    is_proven: bool


def search(predictor: Predictor, constraints: Constraints, n_wanted: int, longest: int) -> Ranking:
    """Give the best sequences found within the allowed work, and whether none is better."""
    widest = max(MAX_CELLS // (len(constraints.automaton.classes) + 2), 2 * n_wanted)
    width = min(max(_FIRST_WIDTH, 2 * n_wanted), widest)
    work_left = max(_MOST_WORK, 100 * longest, 100 * n_wanted)
    best = Ranking(constraints.prefix.slice(0, 0), np.zeros(0), is_proven=not n_wanted)
    while not best.is_proven and work_left > 0:
        tree = PrefixTree(predictor, constraints)
        bound = _worst(best.scores, n_wanted) - _ROUNDING
        found = _beam(tree, n_wanted, width, bound, work_left)
        best = _merged(best, found, n_wanted)
        work_left -= tree.work
        if width == widest:
            break
        width = min(_WIDENING * width, widest)
    return best


def _worst(scores: np.ndarray, n_wanted: int) -> float:
    """Give the score that a sequence must beat to be among the best."""
    return np.partition(scores, -n_wanted)[-n_wanted] if len(scores) >= n_wanted else -np.inf


def _beam(tree: PrefixTree, n_wanted: int, width: int, bound: float, most_work: int) -> Ranking:
    """Grow the tree above the bound, with at most about ``width`` leaves. Give what ended."""
    scores = np.zeros(1)
    found = np.zeros(0)
    best_dropped = -np.inf
    while tree.n_leaves and tree.work <= most_work:
        candidates, strata = tree.children(scores)
        is_end = strata == tree.end_stratum
        bound = max(bound, _worst(np.append(found, candidates[is_end]), n_wanted))
        matters = (strata != DEAD) & (candidates >= bound)
        going = np.flatnonzero(matters & ~is_end)
        if len(going) > width:
            going = going[_by_rank_in_stratum(candidates[going], strata[going])]
            best_dropped = max(best_dropped, candidates[going[width:]].max())
            going = going[:width]
        ending = np.flatnonzero(matters & is_end)
        tree.grow(np.concatenate([going, ending]))
        scores = candidates[going]
        found = np.append(found, candidates[ending])
    return Ranking(tree.finished(), found, bool(scores.max(initial=best_dropped) <= bound))


def _by_rank_in_stratum(scores: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Order the best of every stratum first, then the second best, and so on.

    By score alone, the beam would fill with prefixes that put off the pattern's unlikely parts.
    """
    order = np.lexsort((-scores, strata))
    ranks = np.arange(len(order)) - strata[order].searchsorted(strata[order])
    return order[np.argsort(ranks, kind="stable")]


def _merged(earlier: Ranking, later: Ranking, n_wanted: int) -> Ranking:
    corpus = Corpus.concatenate([earlier.corpus, later.corpus])
    scores = np.concatenate([earlier.scores, later.scores])
    rows = np.sort(np.unique(corpus.fingerprints(), return_index=True)[1])
    rows = rows[np.argsort(-scores[rows], kind="stable")[:n_wanted]]
    return Ranking(corpus.take(rows), scores[rows], later.is_proven)
