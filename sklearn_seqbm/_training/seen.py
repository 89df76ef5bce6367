"""A sketch of the rows that a model has seen, of fixed size, from which none can be recovered.

References
----------
Flajolet, Fusy, Gandouet and Meunier (2007). HyperLogLog: the analysis of a near-optimal cardinality
estimation algorithm.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._input.weights import median_total, weight_unit
from .._parts import part

_N_REGISTERS = 4096  # Counts are right to about 1.6%.
_MAX_RANK = 24  # Enough for 10**10 rows. Rarer ranks would single out the row that set them.


def _places_and_ranks(fingerprints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's register, and 1 plus the leading zeros among some other bits of its hash."""
    rest, places = np.divmod(fingerprints, np.uint64(_N_REGISTERS))
    _, n_bits = np.frexp(rest % np.uint64(2 ** (_MAX_RANK - 1)))
    return places.astype(np.intp), (_MAX_RANK - n_bits).astype(np.uint8)


def _estimate(registers: np.ndarray) -> float:
    size = len(registers)
    estimate = 0.7213 * size**2 / float(np.exp2(-registers.astype(float)).sum())
    n_empty = size - np.count_nonzero(registers)
    if n_empty and estimate < 2.5 * size:  # For few rows, the empty registers tell more.
        return size * math.log(size / n_empty)
    return estimate


@part
@dataclass(frozen=True)
class Seen:
    """How much data all calls have brought. ``Seen()`` has seen nothing.

    Regularisation follows ``n_distinct``, so that a stream ends up as regularised as one fit.
    """

    registers: np.ndarray = field(default_factory=lambda: np.zeros(_N_REGISTERS, np.uint8))
    n_distinct: float = 0.0
    """The number of different rows: exact after one call, and then an estimate."""
    n_brought: float = 0.0
    """The sum over the calls of the different rows in each."""
    weight: float = 0.0
    """The total count of the rows."""
    median_count: float = 1.0
    """The count of a call's median distinct row: a geometric mean over the calls, by their size."""

    @property
    def n_passes(self) -> float:
        """In how many calls the usual row has come. Repeats within a call do not count."""
        return max(self.n_brought / max(self.n_distinct, 1), 1.0)

    @property
    def count_unit(self) -> float:
        """The count that stands for one occurrence, now that all these rows have come.

        It is 1 after one call. A stream of small chunks only shows later that its rows are many.
        """
        return weight_unit(self.median_count, self.n_distinct)

    @property
    def n_copies(self) -> float:
        """What to divide counts that were summed over the calls by, to get those of one fit."""
        return self.n_passes * self.count_unit

    def add(self, fingerprints: np.ndarray, counts: np.ndarray) -> Self:
        """Give the sketch after a call with these rows (uint64), which have these counts."""
        registers = self.registers.copy()
        np.maximum.at(registers, *_places_and_ranks(fingerprints))
        median, n_rows = median_total(counts, fingerprints)
        n_new = max(_estimate(registers) - _estimate(self.registers), 0)
        n_distinct = self.n_distinct + (n_new if self.n_distinct else n_rows)
        n_brought = self.n_brought + n_rows
        median = self.median_count * (median / self.median_count) ** (n_rows / n_brought)
        weight = self.weight + float(counts.sum())
        return type(self)(registers, n_distinct, n_brought, weight, median)

    def are_surely_new(self, fingerprints: np.ndarray) -> np.ndarray:
        """Mark a random sample of the rows that were never seen, and none that were.

        It holds nearly all of the first thousand rows, and about 3,000 / n of those after n. Such
        rows can be scored before they are learnt, as if they had been held out.
        """
        places, ranks = _places_and_ranks(fingerprints)
        return ranks > self.registers[places]
