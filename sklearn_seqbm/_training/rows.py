"""Training rows: merging duplicates, holding some out, sampling, and dealing batches."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._input.corpus import Corpus

MIN_HELD_OUT = 20
_MAX_HELD_OUT = 20_000
_HEAVY = 3  # Times the mean weight of a string in its class.
_LEAST_OF_A_CLASS = 8


@dataclass(frozen=True)
class Rows:
    """Sequences, each with a weight and a class (0 where there are no classes)."""

    corpus: Corpus
    weights: np.ndarray
    labels: np.ndarray
    unit: float = 1.0
    """How many occurrences a weight of 1 stands for."""

    @property
    def counts(self) -> np.ndarray:
        """How many times each row occurred."""
        return self.weights.astype(np.float64) * self.unit

    def sequence_totals(self) -> np.ndarray:
        """Give how many times each row's sequence occurred, in all its copies and classes."""
        _, sequences = np.unique(self.corpus.fingerprints(), return_inverse=True)
        return np.bincount(sequences, self.counts)[sequences]

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: np.ndarray) -> Self:
        corpus = self.corpus.take(rows)
        return type(self)(corpus, self.weights[rows], self.labels[rows], self.unit)

    def slice(self, start: int, stop: int) -> Self:
        corpus = self.corpus.slice(start, stop)
        return type(self)(corpus, self.weights[start:stop], self.labels[start:stop], self.unit)

    def where(self, mask: np.ndarray) -> Self:
        return self.take(np.flatnonzero(mask))


def balanced_rows(corpus: Corpus, weights: np.ndarray, labels: np.ndarray | None = None) -> Rows:
    """Rewrite weighted rows as rows of similar weight, with mean 1, in a canonical order.

    Duplicates are merged, so a weight of 3 and three repeats give the same model. Rows far heavier
    than the mean are then dealt out as several copies, so that none can swamp a batch.
    The weights that were given stay as ``Rows.counts``.
    """
    labels = np.zeros(len(corpus)) if labels is None else labels
    rows = Rows(corpus, weights / weights.max(), labels.astype(np.int32))
    if not rows.weights.all():
        rows = rows.where(rows.weights > 0)
    prints = rows.corpus.fingerprints(rows.labels)
    _, first, group = np.unique(prints, return_index=True, return_inverse=True)
    totals = np.bincount(group, rows.weights)
    copies = np.maximum(np.rint((totals / (2 * totals.mean())).round(6)), 1).astype(np.int64)
    shares = np.repeat(totals / copies, copies)
    unit = shares.mean() * weights.max()
    shares = np.maximum(shares / shares.mean(), 1e-12).astype(np.float32)
    return replace(rows.take(np.repeat(first, copies)), weights=shares, unit=float(unit))


def ranks_among_equals(ordered: np.ndarray) -> np.ndarray:
    """Give how many equal values come before each one of a sorted array."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _shuffled_by_class(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(len(labels))
    return order[np.argsort(labels[order], kind="stable")]


def hold_out(rows: Rows, fraction: float, rng: np.random.Generator) -> tuple[Rows, Rows | None]:
    """Split off validation rows, class by class; None where they would be too few to judge by.

    A string goes to one side with all its labels and copies, and counts under its rarest class.
    Heavy strings stay: one would decide the validation loss alone, and be missed in training.
    """
    rarest_first = np.argsort(np.bincount(rows.labels)[rows.labels], kind="stable")
    fingerprints = rows.corpus.fingerprints()[rarest_first]
    _, first, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    string_of = np.empty_like(inverse)
    string_of[rarest_first] = inverse
    fraction = min(fraction, _MAX_HELD_OUT / len(first))

    leaders = rarest_first[first]  # A row for each string.
    labels = rows.labels[leaders]
    totals = np.bincount(string_of, rows.weights)
    means = np.bincount(labels, totals)[labels] / np.bincount(labels)[labels]
    leaders = np.sort(leaders[totals <= _HEAVY * means])
    leaders = leaders[_shuffled_by_class(rows.labels[leaders], rng)]
    labels = rows.labels[leaders]
    sizes = np.bincount(labels)
    quotas = np.minimum(np.rint(sizes * fraction), sizes - 1)
    chosen = leaders[ranks_among_equals(labels) < quotas[labels]]
    if len(chosen) < MIN_HELD_OUT:
        return rows, None

    is_held = np.zeros(len(first), bool)
    is_held[string_of[chosen]] = True
    return rows.where(~is_held[string_of]), rows.where(is_held[string_of])


def sample_by_class(rows: Rows, size: float, rng: np.random.Generator) -> Rows:
    """Draw about ``size`` rows, with a few of every class, weighted to stand for all the rows."""
    order = _shuffled_by_class(rows.labels, rng)
    labels, sizes = rows.labels[order], np.bincount(rows.labels)
    quotas = np.minimum(np.maximum(np.rint(sizes * size / len(rows)), _LEAST_OF_A_CLASS), sizes)
    drawn = rows.take(np.sort(order[ranks_among_equals(labels) < quotas[labels]]))
    weights = drawn.weights * sizes[drawn.labels] / quotas[drawn.labels]
    return replace(drawn, weights=weights.astype(np.float32))


def deal(n_rows: int, batch_size: int, n_shards: int) -> np.ndarray:
    """Give the bounds of the shards of near-equal batches, ``n_shards`` to a batch."""
    n_parts = -(-n_rows // batch_size) * n_shards
    return np.arange(n_parts + 1) * n_rows // n_parts
