"""Counting n-grams, and smoothing the counts into a table.

References
----------
Chen and Goodman (1999). An empirical study of smoothing techniques for language modeling.
Siivola, Hirsimäki and Virpioja (2007). On growing and pruning Kneser-Ney smoothed n-gram models.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._input.corpus import Corpus
from .._parts import part
from .table import ABSENT, BACK_OFF, Table, contexts_of, renumbered

LOG_ZERO = -1e4
"""Stands for log 0 in a table, where infinities would not cancel."""


@part
class Grams(NamedTuple):
    """Weighted n-grams: a context, the symbol that follows it, a class and a count.

    ``contexts`` has shape (n_grams, order - 1), with the latest symbol first. The other fields
    have shape (n_grams,).
    """

    contexts: np.ndarray
    targets: np.ndarray
    labels: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, ended: Corpus, order: int, weights: np.ndarray, labels: np.ndarray) -> "Grams":
        """Give the n-gram that ends at each code, with its row's weight and class."""
        by_symbol = ended.per_symbol(labels), ended.per_symbol(weights.astype(float))
        return cls(contexts_of(ended, order - 1), ended.codes, *by_symbol)

    def joined(self, other: "Grams") -> "Grams":
        return Grams(*map(np.concatenate, zip(self, other, strict=True)))

    def with_symbols(self, n_old: int, n_added: int) -> "Grams":
        """Make room for symbols that are appended to an alphabet of ``n_old``."""
        return self._replace(
            contexts=renumbered(self.contexts, n_old, n_added),
            targets=renumbered(self.targets, n_old, n_added),
        )

    def merged(self) -> "Grams":
        """Sort the n-grams by context, and merge equal ones, adding their counts."""
        keys, n_keys = np.zeros(len(self.targets), np.int64), 1
        for column in (*self.contexts.T, self.targets, self.labels):
            base = int(column.max(initial=0)) - ABSENT + 1
            if n_keys * base >= 2**63:
                keys, n_keys = np.unique(keys, return_inverse=True)[1], len(keys)
            keys, n_keys = keys * base + (column - ABSENT), n_keys * base
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        first, counts = order[starts], np.add.reduceat(self.counts[order], starts)
        return Grams(self.contexts[first], self.targets[first], self.labels[first], counts)


class _Level(NamedTuple):
    """The distinct n-grams of one order."""

    nodes: np.ndarray
    targets: np.ndarray
    labels: np.ndarray
    shorter: np.ndarray
    """Each n-gram's index in the level below."""
    counts: np.ndarray
    complete: np.ndarray
    """The part of the count whose context goes back no further."""


class OrderCounts(NamedTuple):
    """The n-grams of one order, as a smoothing method takes them."""

    counts: np.ndarray
    complete: np.ndarray
    """The part of the count whose context goes back no further."""
    extensions: np.ndarray
    """How many different longer n-grams end in each one."""
    groups: np.ndarray
    """The same number for the n-grams that have the same context and class."""
    pruned: np.ndarray
    """For each group, the count of the n-grams that were moved to a shorter context."""
    n_symbols: int


Smoothing = Callable[[OrderCounts], tuple[np.ndarray, np.ndarray]]
"""Gives each n-gram's own share of probability, and each group's log back-off weight."""


def _discounts(counts: np.ndarray) -> np.ndarray:
    """Estimate the discounts of counts of 1, 2, and 3 or more, as Chen and Goodman do."""
    n = np.bincount(np.rint(counts).clip(1, 5).astype(np.int64), minlength=6)[1:5]
    if n.all():
        k = np.arange(1, 4)
        discounts = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:3]
        if (discounts > 0).all():
            return discounts
    return np.array([0.5, 1.0, 1.5])


def kneser_ney(
    ngrams: OrderCounts, discounts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Interpolated, modified Kneser-Ney. Fractional counts get interpolated discounts.

    With discounts D and a pruned count L, a context h with total count N = sum_w c(hw) + L gives

        p(w | h) = (c(hw) - D(hw)) / N + (sum_w D(hw) + L) / N * p(w | h without its oldest symbol)
    """
    counts, groups = ngrams.complete + ngrams.extensions, ngrams.groups
    discounts = _discounts(counts) if discounts is None else discounts
    taken = np.interp(counts, [0, 1, 2, 3], [0, *discounts])
    totals = np.bincount(groups, counts) + ngrams.pruned
    back_off = np.bincount(groups, taken) + ngrams.pruned
    return (counts - taken) / totals[groups], np.log(back_off / totals)


def additive(ngrams: OrderCounts, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Add ``alpha`` to each count of the full context."""
    prior = alpha * ngrams.n_symbols
    totals = np.bincount(ngrams.groups, ngrams.complete) + prior
    return ngrams.complete / totals[ngrams.groups], np.log(prior / totals)


def unsmoothed(ngrams: OrderCounts) -> tuple[np.ndarray, np.ndarray]:
    """Give the relative frequencies after the longest context that was seen."""
    totals = np.bincount(ngrams.groups, ngrams.counts)
    return ngrams.counts / totals[ngrams.groups], np.full(len(totals), LOG_ZERO)


def _count_levels(grams: Grams, n_symbols: int) -> tuple[list[_Level], np.ndarray, np.ndarray]:
    """Give the levels, and each context node's parent and symbol."""
    contexts, n_classes = grams.contexts, int(grams.labels.max()) + 1
    base = int(contexts.max(initial=0)) - ABSENT + 1
    live = np.arange(len(contexts))
    nodes, shorter = np.zeros_like(live), np.zeros_like(live)
    levels, links = [], [np.array([-base])]
    for depth in range(contexts.shape[1] + 1):
        targets, labels, counts = grams.targets[live], grams.labels[live], grams.counts[live]
        keys, index = np.unique(
            (nodes * n_symbols + targets) * n_classes + labels, return_inverse=True
        )
        one = np.empty_like(keys)
        one[index] = np.arange(len(index))
        goes_on = (contexts[live, depth : depth + 1] != ABSENT).any(axis=1)
        sums = np.bincount(index, counts), np.bincount(index, counts * ~goes_on)
        levels.append(_Level(nodes[one], targets[one], labels[one], shorter[one], *sums))
        live, shorter = live[goes_on], index[goes_on]
        if not len(live):
            break
        keys = nodes[goes_on] * base + contexts[live, depth] - ABSENT
        keys, nodes = np.unique(keys, return_inverse=True)
        nodes += sum(map(len, links))
        links.append(keys)
    parents, symbols = np.divmod(np.concatenate(links), base)
    return levels, parents, symbols + ABSENT


def _nodes_spelt(
    levels: list[_Level], parents: np.ndarray, node_symbols: np.ndarray
) -> Iterator[np.ndarray]:
    """Give, level by level, the node whose context is each n-gram's own symbols; -1 for none."""
    base = max(node_symbols.max(), levels[0].targets.max()) - ABSENT + 1
    links = parents * base + node_symbols - ABSENT
    nodes = np.zeros(1, np.int64)
    for depth, level in enumerate(levels):
        # An n-gram's node is a child of the node of the n-gram without its oldest symbol.
        oldest = node_symbols[level.nodes] if depth else level.targets
        starts = nodes[level.shorter]
        wanted = starts * base + oldest - ABSENT
        found = np.searchsorted(links, wanted).clip(max=len(links) - 1)
        nodes = np.where((starts >= 0) & (links[found] == wanted), found, -1)
        yield nodes


def _terms(
    ngrams: OrderCounts, smoothing: Smoothing, below: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give an order's log back-off weights, gains and log-probabilities, from those ``below``."""
    own, back_off = smoothing(ngrams)
    backed_off = back_off[ngrams.groups] + below
    with np.errstate(divide="ignore"):
        log_proba = np.logaddexp(np.log(own), backed_off)
    return back_off, log_proba - backed_off, log_proba


def build_table(
    grams: Grams,
    n_symbols: int,
    smoothing: Smoothing,
    hedge: float = math.inf,
    is_pruned: bool = False,
) -> Table:
    """Smooth n-grams of positive count, whose targets are below ``n_symbols``.

    With a ``hedge``, the table gives the mean of two log-probabilities: the model's, and that of
    the model of order ``hedge``.

    With ``is_pruned``, some n-grams were moved to shorter contexts. A context is itself an n-gram
    of the order below, so it has lost that n-gram's count less the counts of what still follows it.
    """
    levels, parents, node_symbols = _count_levels(grams, n_symbols)
    n_classes = int(grams.labels.max()) + 1
    log_proba, entries = np.array([-np.log(n_symbols)]), []
    nodes_spelt = _nodes_spelt(levels, parents, node_symbols)
    for length, (level, above) in enumerate(zip(levels, [*levels[1:], None], strict=True), 1):
        longer = np.zeros(0, np.int64) if above is None else above.shorter
        extensions = np.bincount(longer, minlength=len(level.counts))
        owners, groups = np.unique(level.nodes * n_classes + level.labels, return_inverse=True)
        pruned = np.zeros(len(owners))
        if is_pruned and length > 1:
            contexts = levels[length - 2]
            keys = next(nodes_spelt) * n_classes + contexts.labels
            _, here, there = np.intersect1d(owners, keys, return_indices=True)
            pruned[here] = contexts.counts[there] - np.bincount(groups, level.counts)[here]
        ngrams = OrderCounts(
            level.counts, level.complete, extensions, groups, pruned.clip(0), n_symbols
        )
        below = log_proba[level.shorter]
        back_off, gains, log_proba = _terms(ngrams, smoothing, below)
        if length == hedge:
            as_longest = ngrams._replace(complete=level.counts, extensions=0 * extensions)
            other_back_off, other_gains, _ = _terms(as_longest, smoothing, below)
            back_off, gains = back_off + other_back_off, gains + other_gains
        if length >= hedge:
            back_off, gains = back_off / 2, gains / 2
        everything = np.full(len(owners), BACK_OFF)
        entries.append((owners // n_classes, everything, owners % n_classes, back_off))
        entries.append((level.nodes, level.targets, level.labels, gains))
    nodes, symbols, labels, values = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(nodes, kind="stable")
    every_node = np.arange(len(parents) + 1)
    return Table(
        np.searchsorted(parents, every_node).astype(np.int32),
        node_symbols.astype(np.int32),
        np.searchsorted(nodes[order], every_node).astype(np.int32),
        symbols[order].astype(np.int32),
        labels[order].astype(np.int32),
        values[order],
    )
