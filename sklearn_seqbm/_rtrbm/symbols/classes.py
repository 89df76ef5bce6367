"""Classes of symbols, which make a large alphabet two small choices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._input.corpus import offsets_of


@dataclass(frozen=True)
class SymbolClasses:
    """A partition of the symbols, END included, into classes that are numbered from 0."""

    class_of: np.ndarray
    """Shape ``(n_symbols,)``."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def members(self) -> np.ndarray:
        """The symbols, class by class."""
        return np.argsort(self.class_of, kind="stable").astype(np.int32)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each class starts in ``members``, and then the number of symbols."""
        return offsets_of(np.bincount(self.class_of))

    @cached_property
    def rank(self) -> np.ndarray:
        """Each symbol's place in its class."""
        return (np.argsort(self.members) - self.starts[self.class_of]).astype(np.int32)

    def members_of(self, number: int) -> np.ndarray:
        return self.members[self.starts[number] : self.starts[number + 1]]


def classes_by_frequency(counts: np.ndarray, n_classes: int) -> np.ndarray:
    """Give each symbol's class, for at most ``n_classes``, with the commonest symbols in class 0.

    The expected work within a class is its probability times its size. Classes with equal sums of
    the roots of their symbols' counts come close to the least total of that.
    """
    order = np.argsort(-counts, kind="stable")
    roots = np.sqrt(counts[order] + 0.5)
    shares_before = (np.cumsum(roots) - roots) / roots.sum()
    _, numbers = np.unique(np.floor(shares_before * float(n_classes)), return_inverse=True)
    return numbers[np.argsort(order)].astype(np.int32)
