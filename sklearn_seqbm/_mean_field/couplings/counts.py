"""Couplings among neighbouring symbols, set by counting.

Each class's couplings are the terms of a Kneser-Ney model of its strings.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from ..._compute.device import Device
from ..._counts.estimate import kneser_ney
from ..._counts.table import Table, add_log_gains, contexts_of
from ..._counts.tally import Tally, max_rare_run_for, max_size_for
from ..._input.corpus import Corpus
from ..._parts import part
from ..terms import Chunk, Coupling

_CHUNK_SYMBOLS = 2**16
# Long n-grams overrate the styles that training saw, so their model is averaged with trigrams.
_HEDGE = 3
# Heavier than a language model's best: they told classes apart better on validation data.
_smoothing = partial(kneser_ney, discounts=np.array([0.8, 1.2, 1.5]))
# Smoothing costs far more than counting, so a stream waits until a class has grown by this share.
_STALE_SHARE = 0.02


@part
@dataclass(frozen=True)
class NeighbourCounts(Coupling):
    """The n-grams of each class, and the table that smoothing made of them."""

    name: ClassVar[str] = "counts"

    n_codes: int
    tally: Tally
    table: Table | None
    tabled: np.ndarray
    """How many n-grams of each class the table was made from."""

    @classmethod
    def empty(cls, order: int, n_codes: int, n_classes: int) -> Self:
        return cls(n_codes, Tally.empty(order, max_size_for(n_classes)), None, np.zeros(n_classes))

    def learn(self, chunk: Chunk) -> Self:
        rows = chunk.rows
        ended = rows.corpus.ended(self.n_codes - 2)
        tally = self.tally.add(ended, rows.counts, rows.labels, max_rare_run_for(self.n_codes))
        counted = np.bincount(tally.grams.labels, tally.grams.counts, len(self.tabled))
        if (
            self.table is not None
            and chunk.is_streamed
            and (counted <= (1 + _STALE_SHARE) * self.tabled).all()
        ):
            return replace(self, tally=tally)
        table = tally.table(self.n_codes, _smoothing, _HEDGE, chunk.n_copies)
        return replace(self, tally=tally, table=table, tabled=counted)

    def with_more_symbols(self, n_old: int, n_added: int) -> Self:
        tally = self.tally.with_symbols(n_old, n_added)
        # The chunk that brings the symbols is scored before it is learnt, with the table as it is.
        table = self.table and self.table.with_symbols(n_old, n_added)
        return type(self)(self.n_codes + n_added, tally, table, np.zeros_like(self.tabled))

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each string's log-probability under each class, up to a constant for the string."""
        out = np.zeros((len(corpus), len(self.tabled)))

        def work(bounds: tuple[int, int]) -> None:
            ended = corpus.slice(*bounds).ended(self.n_codes - 2)
            self._add_log_gains(ended, ended.per_symbol(np.arange(*bounds)), out)

        with device.host.working() as run:
            run(work, corpus.chunks(_CHUNK_SYMBOLS))
        return out

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each symbol's log-probability after those before it, up to a constant."""
        out = np.zeros((len(corpus.codes), len(self.tabled)))
        self._add_log_gains(corpus, np.arange(len(out)), out)
        return out

    def _add_log_gains(self, corpus: Corpus, rows: np.ndarray, out: np.ndarray) -> None:
        if self.table is not None:
            contexts = contexts_of(corpus, self.tally.order - 1)
            add_log_gains(*self.table, contexts, corpus.codes, rows, out)
