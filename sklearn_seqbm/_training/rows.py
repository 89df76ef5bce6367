"""Training rows: merging duplicates, holding some out, sampling, and dealing batches."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._input.corpus import Corpus

MIN_HELD_OUT = 20
_MAX_HELD_OUT = 20_000
_LEAST_OF_A_CLASS = 8


@dataclass(frozen=True)
class Rows:
    """Sequences, each with a weight and a class (0 where there are no classes)."""

    corpus: Corpus
    weights: np.ndarray
    labels: np.ndarray

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        weights, labels = zip(*((part.weights, part.labels) for part in parts), strict=True)
        corpus = Corpus.concatenate([part.corpus for part in parts])
        return cls(corpus, np.concatenate(weights), np.concatenate(labels))

    @classmethod
    def from_arrays(cls, arrays: list[np.ndarray]) -> Self:
        codes, offsets, weights, labels = arrays
        return cls(Corpus(codes, offsets), weights, labels)

    def arrays(self) -> list[np.ndarray]:
        """Give the form in which a saved model holds rows."""
        return [self.corpus.codes, self.corpus.offsets, self.weights, self.labels]

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.corpus.take(rows), self.weights[rows], self.labels[rows])

    def where(self, mask: np.ndarray) -> Self:
        return self.take(np.flatnonzero(mask))


def balanced_rows(corpus: Corpus, weights: np.ndarray, labels: np.ndarray | None = None) -> Rows:
    """Rewrite weighted rows as rows of similar weight, with mean 1, in a canonical order.

    Duplicates are merged, so a weight of 3 and three repeats give the same model. Rows far heavier
    than the mean are then dealt out as several copies, so that none can swamp a batch. Only those
    can fall on both sides of a validation split.
    """
    labels = np.zeros(len(corpus)) if labels is None else labels
    rows = Rows(corpus, weights / weights.max(), labels.astype(np.int32))
    if not rows.weights.all():
        rows = rows.where(rows.weights > 0)
    prints = rows.corpus.fingerprints(rows.labels)
    _, first, group = np.unique(prints, return_index=True, return_inverse=True)
    totals = np.bincount(group, rows.weights)
    unit = 2 * totals.mean()
    copies = np.maximum(np.rint((totals / unit).round(6)), 1).astype(np.int64)
    shares = np.repeat(totals / copies, copies)
    shares = np.maximum(shares / shares.mean(), 1e-12).astype(np.float32)
    return replace(rows.take(np.repeat(first, copies)), weights=shares)


def ranks_among_equals(ordered: np.ndarray) -> np.ndarray:
    """Give how many equal values come before each one of a sorted array."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _shuffled_by_class(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(len(rows))
    return order[np.argsort(rows.labels[order], kind="stable")]


def hold_out(rows: Rows, fraction: float, rng: np.random.Generator) -> tuple[Rows, Rows | None]:
    """Split off validation rows, class by class; None where they would be too few to judge by."""
    order = _shuffled_by_class(rows, rng)
    labels, sizes = rows.labels[order], np.bincount(rows.labels)
    quotas = np.minimum(np.rint(sizes * min(fraction, _MAX_HELD_OUT / len(rows))), sizes - 1)
    held = ranks_among_equals(labels) < quotas[labels]
    if held.sum() < MIN_HELD_OUT:
        return rows, None
    return rows.take(np.sort(order[~held])), rows.take(np.sort(order[held]))


def sample_by_class(rows: Rows, size: float, rng: np.random.Generator) -> Rows:
    """Draw about ``size`` rows, with a few of every class, weighted to stand for all the rows."""
    order = _shuffled_by_class(rows, rng)
    labels, sizes = rows.labels[order], np.bincount(rows.labels)
    quotas = np.minimum(np.maximum(np.rint(sizes * size / len(rows)), _LEAST_OF_A_CLASS), sizes)
    drawn = rows.take(np.sort(order[ranks_among_equals(labels) < quotas[labels]]))
    weights = drawn.weights * sizes[drawn.labels] / quotas[drawn.labels]
    return replace(drawn, weights=weights.astype(np.float32))


def deal(n_rows: int, batch_size: int, n_shards: int) -> np.ndarray:
    """Give the bounds of the shards of near-equal batches, ``n_shards`` to a batch."""
    n_parts = -(-n_rows // batch_size) * n_shards
    return np.arange(n_parts + 1) * n_rows // n_parts
