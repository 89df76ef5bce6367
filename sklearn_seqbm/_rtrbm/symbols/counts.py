"""The Kneser-Ney model that is mixed with the machine, and the evidence for its share."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._counts.predictor import NGramPredictor
from ..._counts.table import Table
from ..._counts.tally import Tally
from ..._parts import part
from ..._sequence_model.predictor import Predictor
from ..._training.rows import Rows

DEFAULT_SHARE = 0.2
"""For when no rows are held out."""
# At most a half: a machine that is poor because it stopped early may yet be trained further.
_SHARES = np.linspace(0, 0.5, 26)
_SMALL_SHARE = 0.05
_DEFAULT_GAIN = 0.02
# In nats a symbol. Less is not worth the counts' time and memory, and may be noise.
_LEAST_GAIN = 0.002
_ENOUGH_SYMBOLS = 2**16  # To fit one number on.
_STALE_SHARE = 0.05  # Building the table takes a good part of the time of an epoch.


@part
@dataclass(frozen=True)
class Counts:
    """A tally of n-grams, and its smoothed table. Rows end with END."""

    tally: Tally
    table: Table
    pending: float = 0.0
    """The total count of the n-grams that have come since the table was built."""

    @classmethod
    def of(cls, tally: Tally, rows: Rows, n_codes: int, n_copies: float = 1.0) -> Self:
        """Add rows to a tally, and smooth it."""
        tally = tally.add(rows.corpus, rows.counts, rows.labels)
        return cls(tally, tally.table(n_codes, n_copies=n_copies))

    def add(self, rows: Rows, n_codes: int, n_copies: float) -> Self:
        """Count a chunk of a stream. The table follows once enough of the counts are new."""
        pending = self.pending + float(rows.counts @ rows.corpus.lengths)
        if pending > _STALE_SHARE * self.tally.grams.counts.sum():
            return self.of(self.tally, rows, n_codes, n_copies)
        tally = self.tally.add(rows.corpus, rows.counts, rows.labels)
        return type(self)(tally, self.table, pending)

    def with_symbols(self, n_old: int, n_added: int, n_copies: float) -> Self:
        """Give the counts for an alphabet that has grown."""
        tally = self.tally.with_symbols(n_old, n_added)
        return type(self)(tally, tally.table(n_old + n_added + 2, n_copies=n_copies))

    def predictor(self, n_codes: int) -> NGramPredictor:
        return NGramPredictor(self.table, self.tally.order - 1, n_codes, is_smoothed=True)


class CountedRows(NamedTuple):
    """What a fit needs in order to weigh its counts."""

    counts: Counts
    """Those of all the rows."""
    unexposed: Counts | None
    """Those of ``fitting`` alone, where ``held`` is to judge them."""
    fitting: Rows
    held: Rows | None
    has_long_last_passes: bool
    """Whether the machine learns most of what it knows after ``held`` has judged it."""


def gains_by_share(machine: Predictor, counts: Predictor, rows: Rows) -> np.ndarray:
    """Give what each candidate share gains over the machine alone, in nats a symbol.

    The rows are in random order, and only the first are used where they are many.
    """
    corpus = rows.corpus.slice(*rows.corpus.chunks(_ENOUGH_SYMBOLS)[0])
    weights = corpus.per_symbol(rows.counts[: len(corpus)])
    log_ratios = counts.log_proba_along(corpus) - machine.log_proba_along(corpus)
    excess = np.expm1(log_ratios.clip(max=700))
    return np.array([np.log1p(share * excess) @ weights for share in _SHARES]) / weights.sum()


def only_small_shares(gains: np.ndarray) -> np.ndarray:
    """Keep the gains of shares that cost little, however good the machine becomes."""
    return np.where(_SHARES <= _SMALL_SHARE, gains, 0)


@part
@dataclass(frozen=True)
class ShareEvidence:
    """Two results of ``gains_by_share``, from which the counts' share follows.

    Rows that neither part has learnt give a fair verdict, but are not all that will come where rows
    repeat. Learnt rows flatter the counts, so they may only lower the share.
    """

    on_new_rows: np.ndarray
    on_all_rows: np.ndarray

    @classmethod
    def favouring(cls, share: float = DEFAULT_SHARE) -> Self:
        """Stand in for evidence, with a parabola that peaks at this share."""
        gains = _DEFAULT_GAIN * _SHARES * (2 * share - _SHARES) / max(share, _SHARES[1]) ** 2
        return cls(gains, gains)

    def share(self, n_passes: float) -> float:
        """Give the best share, for a model that has been given its rows this many times.

        Further passes bring no new rows to judge on. They improve the machine and not the counts,
        so a high share from the first pass falls towards the default.
        """
        best = min(self.on_new_rows.argmax(), self.on_all_rows.argmax())
        if self.on_all_rows[best] < _LEAST_GAIN:
            return 0.0
        most = DEFAULT_SHARE + (_SHARES[-1] - DEFAULT_SHARE) / n_passes
        return round(float(min(_SHARES[best], most)), 2)

    def with_new_rows(self, gains: np.ndarray, weight: float) -> Self:
        """Move the verdict on new rows this part of the way to ``gains``."""
        return type(self)(self.on_new_rows + weight * (gains - self.on_new_rows), self.on_all_rows)

    def with_any_rows(self, gains: np.ndarray, weight: float) -> Self:
        """Move the verdict on all rows this part of the way to ``gains``."""
        return type(self)(self.on_new_rows, self.on_all_rows + weight * (gains - self.on_all_rows))
