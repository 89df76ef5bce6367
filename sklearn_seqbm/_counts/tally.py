"""N-gram counts that can be added to, are of bounded size, and keep no rare run of symbols."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._input.corpus import Corpus
from .._parts import part
from .estimate import Grams, Smoothing, build_table, kneser_ney
from .table import ABSENT, Table

MAX_GRAMS = 2**18
MAX_RARE_RUN = 3
"""The longest run of symbols that is kept however few rows have it. A row's ends count too."""
MIN_SHARING_ROWS = 5
"""How many distinct rows must share a longer run."""
_MANY_SYMBOLS = 500
_CHUNK_SYMBOLS = 2**20
_LEAST_PRUNED_SHARE = 0.05


def max_size_for(n_classes: int) -> int:
    """Give the size of a tally that many classes share."""
    return max(2 * MAX_GRAMS, n_classes * MAX_GRAMS // 8)


def max_rare_run_for(n_symbols: int) -> int:
    """Give the longest rare run for a classifier's tally.

    In a large alphabet most trigrams occur once, and can be chained into the rows they came from.
    Classes are told apart as well without them, but the next symbol is predicted less well.
    """
    return MAX_RARE_RUN if n_symbols <= _MANY_SYMBOLS else 2


@part
@dataclass(frozen=True)
class Tally:
    """The count of each distinct n-gram in each class, sorted, so that no row is kept.

    An n-gram is stored at its longest suffix that has at most ``MAX_RARE_RUN`` symbols, or that
    ``MIN_SHARING_ROWS`` distinct rows of one call share, or that the tally already holds. Rows of
    different calls are not added up, since they may be the same rows again.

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

    def add(
        self,
        ended: Corpus,
        counts: np.ndarray,
        labels: np.ndarray,
        max_rare_run: int = MAX_RARE_RUN,
    ) -> Self:
        """Give the tally with these rows too. Each has a positive count and a class."""
        _, sequences = np.unique(ended.fingerprints(), return_inverse=True)
        # However long the rows are, a chunk needs enough of them to share a run.
        chunk_size = max(_CHUNK_SYMBOLS, 4 * MIN_SHARING_ROWS * int(ended.typical_length))
        tally = self
        for start, stop in ended.chunks(chunk_size):
            chunk = ended.slice(start, stop)
            new = Grams.of(chunk, self.order, counts[start:stop], labels[start:stop])
            rows = chunk.per_symbol(sequences[start:stop])
            tally = tally.add_grams(_without_rare_runs(new, rows, tally.grams, max_rare_run))
        return tally

    def add_grams(self, grams: Grams) -> Self:
        """Give the tally with these n-grams as they are, rare ones too."""
        return replace(self, grams=_pruned(self.grams.joined(grams).merged(), self.max_size))

    def with_symbols(self, n_old: int, n_added: int) -> Self:
        """Make room for symbols that are appended to an alphabet of ``n_old``."""
        return replace(self, grams=self.grams.with_symbols(n_old, n_added))

    def of_class(self, label: int) -> Self:
        """Give the counts of one class, as class 0."""
        grams = Grams(*(column[self.grams.labels == label] for column in self.grams))
        return replace(self, grams=grams._replace(labels=np.zeros_like(grams.labels)))

    def table(
        self,
        n_symbols: int,
        smoothing: Smoothing = kneser_ney,
        hedge: float = math.inf,
        n_copies: float = 1.0,
    ) -> Table:
        """Smooth the counts, as ``build_table`` does. They are first divided by ``n_copies``."""
        grams = self.grams._replace(counts=self.grams.counts / n_copies)
        return build_table(grams, n_symbols, smoothing, hedge, is_pruned=True)


def _without_rare_runs(new: Grams, rows: np.ndarray, stored: Grams, max_rare_run: int) -> Grams:
    """Shorten the contexts of new n-grams, until each is a run that a tally may hold.

    ``rows`` numbers the distinct row that each of ``new`` comes from.
    """
    both = new.joined(stored)
    contexts = both.contexts
    n_rows = int(rows.max(initial=0)) + 1
    base = int(contexts.max(initial=0)) - ABSENT + 1
    live = np.arange(len(contexts))
    runs = both.targets.astype(np.int64)
    for lag in range(contexts.shape[1]):
        # Extend each run one symbol back. Equal runs have equal numbers.
        goes_on = contexts[live, lag] != ABSENT
        live = live[goes_on]
        runs = runs[goes_on] * base + contexts[live, lag] - ABSENT
        if lag + 2 <= max_rare_run:
            continue
        distinct, runs = np.unique(runs, return_inverse=True)

        n_new = np.searchsorted(live, len(rows))
        pairs = np.sort(runs[:n_new] * n_rows + rows[live[:n_new]])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        is_kept = np.bincount(pairs // n_rows, minlength=len(distinct)) >= MIN_SHARING_ROWS
        is_kept[runs[n_new:]] = True
        contexts[live[~is_kept[runs]], lag:] = ABSENT
    return new._replace(contexts=contexts[: len(rows)])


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
