"""N-gram counts of bounded size, which can be added to."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._input.corpus import Corpus
from .._parts import part
from .estimate import Grams, Smoothing, build_table, kneser_ney
from .table import ABSENT, Table

MAX_GRAMS = 2**18
_CHUNK_SYMBOLS = 2**20
_LEAST_PRUNED_SHARE = 0.05


def max_size_for(n_classes: int) -> int:
    """Give the size of a tally that many classes share."""
    return max(2 * MAX_GRAMS, n_classes * MAX_GRAMS // 8)


@part
@dataclass(frozen=True)
class Tally:
    """The count of each distinct n-gram in each class, sorted, so that no row is kept.

    Past ``max_size`` n-grams, the rarest contexts lose their oldest symbol and so merge with
    others. No count is lost, and single symbols stay however many there are.
    """

    grams: Grams
    max_size: int

    @classmethod
    def empty(cls, order: int, max_size: int = MAX_GRAMS) -> Self:
        codes = np.zeros(0, np.int32)
        return cls(Grams(np.zeros((0, order - 1), np.int32), codes, codes, np.zeros(0)), max_size)

    @property
    def order(self) -> int:
        return self.grams.contexts.shape[1] + 1

    def add(self, ended: Corpus, counts: np.ndarray, labels: np.ndarray) -> Self:
        """Give the tally with these rows too. Each has a positive count and a class."""
        tally = self
        for start, stop in ended.chunks(_CHUNK_SYMBOLS):
            chunk = ended.slice(start, stop)
            new = Grams.of(chunk, self.order, counts[start:stop], labels[start:stop])
            tally = tally.add_grams(new)
        return tally

    def add_grams(self, grams: Grams) -> Self:
        return replace(self, grams=_pruned(self.grams.joined(grams).merged(), self.max_size))

    def table(
        self,
        n_symbols: int,
        smoothing: Smoothing = kneser_ney,
        hedge: float = math.inf,
        n_passes: float = 1.0,
    ) -> Table:
        """Smooth the counts, as ``build_table`` does. Rows added ``n_passes`` times count once."""
        grams = self.grams._replace(counts=self.grams.counts / n_passes)
        return build_table(grams, n_symbols, smoothing, hedge)


def _pruned(grams: Grams, max_size: int) -> Grams:
    """Shorten the rarest contexts of merged n-grams, until at most ``max_size`` are left.

    All that follow a context are shortened together. Taking only the rarest of them would leave
    the context too sure of the others.
    """
    while (excess := len(grams.counts) - max_size) > 0:
        is_first = np.append(True, (grams.contexts[1:] != grams.contexts[:-1]).any(axis=1))
        context_of = np.cumsum(is_first) - 1
        totals = np.bincount(context_of, grams.counts)[context_of]
        depths = np.count_nonzero(grams.contexts != ABSENT, axis=1)
        candidates = np.flatnonzero(depths)
        if not len(candidates):
            break

        n_wanted = max(excess, math.ceil(_LEAST_PRUNED_SHARE * max_size))
        rarest = candidates[np.argsort(totals[candidates], kind="stable")[:n_wanted]]
        is_rare = np.zeros(context_of[-1] + 1, bool)
        is_rare[context_of[rarest]] = True
        shortened = np.flatnonzero(is_rare[context_of])
        contexts = grams.contexts.copy()
        contexts[shortened, depths[shortened] - 1] = ABSENT
        grams = grams._replace(contexts=contexts).merged()
    return grams
