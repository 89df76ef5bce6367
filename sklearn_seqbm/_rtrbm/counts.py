"""The Kneser-Ney model that is mixed with the machine, and the rows that it is counted from."""

from typing import Any

import numpy as np

from .._counts.estimate import Grams, build_table, kneser_ney
from .._counts.predictor import NGramPredictor
from .._counts.table import Table
from .._training.memory import (
    add_to_memory,
    are_reserved,
    lower_key_limit,
    release_reserved,
    row_keys,
    split_reserved,
)
from .._training.rows import Rows

_STREAM_HELD_OUT = 300  # Enough to fit one number on.
_STALE_SHARE = 0.1  # Counting a row takes a good part of the time of training on it.


class Counts:
    """Reads and replaces entries of ``state``, a copy of what was saved. Rows end with END.

    ``memory`` and ``keys`` are the remembered rows, and ``pending`` how many of them ``table``
    lacks. ``reserved`` holds a stream's held-out rows, with their ``log_proba_without``.
    """

    def __init__(self, saved: dict[str, Any], order: int, n_codes: int) -> None:
        self.state, self._order, self._n_codes = dict(saved), order, n_codes

    def _table_of(self, rows: Rows) -> Table:
        grams = Grams.of(rows.corpus, self._order, rows.weights, rows.labels)
        return build_table(grams.merged(), self._n_codes, kneser_ney)

    def _predictor_of(self, table: Table) -> NGramPredictor:
        return NGramPredictor(table, self._order - 1, self._n_codes, is_smoothed=True)

    def predictor(self) -> NGramPredictor:
        return self._predictor_of(Table(*self.state["table"]))

    def log_proba_without(self, held: Rows, others: Rows) -> np.ndarray:
        """Give the log-probability of each held-out symbol, as counted from the other rows."""
        return self._predictor_of(self._table_of(others)).log_proba_along(held.corpus)

    def _memorise(self, rows: Rows) -> Rows:
        memory, is_new = add_to_memory(self.state, rows, 1)
        self.state["pending"] = self.state.get("pending", 0) + int(is_new.sum())
        return memory

    def _count(self, memory: Rows) -> None:
        self.state.update(table=list(self._table_of(memory)), pending=0)

    def add_whole(self, rows: Rows) -> None:
        """Count the rows of a whole fit, after which no row can be reserved."""
        self._count(self._memorise(rows))
        release_reserved(self.state)

    def add_chunk(self, rows: Rows, fraction: float, is_used: bool) -> Rows:
        """Take in a stream's rows, and give those that are not reserved from the machine.

        Counts that are not used yet are put off until there are rows to judge them on.
        """
        state, memory = self.state, self._memorise(rows)
        is_stale = state["pending"] > _STALE_SHARE * len(memory)
        # No row may be freed for training while ``reserved`` still holds it.
        lower_key_limit(state, min(fraction, 0.5), _STREAM_HELD_OUT if is_stale else len(memory))
        if is_stale and (split := split_reserved(state)):
            held, others = split
            state["reserved"] = [held.arrays(), self.log_proba_without(held, others)]
        if is_stale and (is_used or "reserved" in state):
            self._count(memory)
        return rows.where(~are_reserved(state, row_keys(rows)))
