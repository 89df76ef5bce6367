"""How long each class's sequences are."""

from typing import NamedTuple, Self

import numpy as np

from ..._parts import part
from ..._training.rows import Rows


@part
class Lengths(NamedTuple):
    """The distinct lengths in rising order, and their counts: (n_lengths, n_classes)."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def empty(cls, n_classes: int) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros((0, n_classes)))

    def add(self, rows: Rows) -> Self:
        values = np.union1d(self.values, rows.corpus.lengths)
        counts = np.zeros((len(values), self.counts.shape[1]))
        counts[np.searchsorted(values, self.values)] = self.counts
        np.add.at(counts, (np.searchsorted(values, rows.corpus.lengths), rows.labels), rows.counts)
        return type(self)(values, counts)

    def hazards(self, label: int) -> np.ndarray:
        """Give, for each length up to the longest, the share of those that reach it and end."""
        ending = np.bincount(self.values, self.counts[:, label])
        reaching = np.cumsum(ending[::-1])[::-1]
        return np.divide(ending, reaching, out=np.ones_like(ending), where=reaching > 0)
