"""A table of one class, as a sequence model."""

import math

import numpy as np

from .._input.corpus import Corpus
from .estimate import LOG_ZERO
from .table import Table, add_log_gains, contexts_of, next_log_gains

MAX_ORDER = 32


class NGramPredictor:
    """States are contexts: the latest codes, newest first."""

    def __init__(self, table: Table, width: int, n_codes: int, is_smoothed: bool) -> None:
        self._table, self._width, self._n_codes = table, width, n_codes
        self._floor = -np.inf if is_smoothed else LOG_ZERO / 2

    def _finish(self, gains: np.ndarray) -> np.ndarray:
        return np.where(
            gains < self._floor, -np.inf, np.minimum(gains - math.log(self._n_codes), 0)
        )

    def states_after(self, prefixes: Corpus) -> np.ndarray:
        ended = prefixes.ended(0)
        return contexts_of(ended, self._width)[ended.offsets[1:] - 1]

    def advance(self, states: np.ndarray, rows: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        return np.column_stack([symbols, states[rows]])[:, : self._width].astype(np.int32)

    def next_log_proba(self, states: np.ndarray) -> np.ndarray:
        return self._finish(next_log_gains(*self._table, states, self._n_codes))

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        gains, contexts = np.zeros((len(ended.codes), 1)), contexts_of(ended, self._width)
        add_log_gains(*self._table, contexts, ended.codes, np.arange(len(gains)), gains)
        return self._finish(gains[:, 0])
