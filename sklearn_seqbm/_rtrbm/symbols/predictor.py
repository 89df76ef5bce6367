"""A fitted RTRBM's probabilities of symbols, and its hidden activities."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ..._compute.device import Device
from ..._input.corpus import Corpus
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..objective import RecurrentObjective
from ..recurrence import States, Window
from ..weights import RTRBMSettings
from .classes import SymbolClasses
from .objective import SymbolObjective

_STATES_AT_ONCE = 512


class SymbolPredictor:
    """A fitted RTRBM. ``weights`` are on the host, without padding or a row for UNKNOWN."""

    objective_type: ClassVar[Callable[..., RecurrentObjective]] = SymbolObjective

    def __init__(
        self,
        weights: Weights,
        unknown: float,
        device: Device,
        classes: SymbolClasses | None = None,
    ) -> None:
        n_symbols, n_hidden = weights["drive"].shape
        settings = RTRBMSettings(n_hidden, gated="gate" in weights)
        model = type(self).objective_type(settings, n_symbols, device, classes)
        self._weights = model.load(weights)
        self._recurrence = model.recurrence
        self._output = self._weights["output"]
        self._device = device
        self._n_symbols = n_symbols
        self._log_known = math.log1p(-unknown)
        self._log_unknown = math.log(unknown)

    def pooled_activities(self, corpus: Corpus, pooling: str) -> np.ndarray:
        return self._recurrence.pooled_activities(self._weights, corpus, pooling)

    def activities_along(self, corpus: Corpus) -> list[np.ndarray]:
        return self._recurrence.activities_along(self._weights, corpus)

    def states_after(self, prefixes: Corpus) -> States:
        return self._recurrence.pool(self._weights, prefixes.ended(0), "last")

    def advance(self, states: States, rows: np.ndarray, symbols: np.ndarray) -> States:
        rows = self._device.put(rows.astype(np.int32))
        symbols = self._device.put(symbols.astype(np.int32))
        with self._device.working():
            return self._recurrence.advance(self._weights, states, rows, symbols)

    def _states_at_once(self) -> int:
        return _STATES_AT_ONCE

    def next_log_proba(self, states: States) -> np.ndarray:
        out = np.full((len(states), self._n_symbols + 1), self._log_unknown)
        scratch = Scratch(self._device)
        step = self._states_at_once()
        with self._device.working():
            for start in range(0, len(states), step):
                rows = slice(start, start + step)
                known = self._output.log_proba(states.biases[rows], scratch)
                out[rows, :-1] = self._device.get(known)
        # Normalising again in float64 makes the probabilities sum to 1 to that precision.
        out[:, :-1] += self._log_known - np.log(np.exp(out[:, :-1]).sum(axis=1, keepdims=True))
        return out

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        out = np.empty(len(ended.codes))

        def visit(window: Window) -> None:
            log_probas = self._output.log_proba_of(
                window.biases, window.nodes, window.targets, window.scratch
            )
            out[window.positions] = self._device.get(log_probas)

        self._recurrence.sweep(self._weights, ended, visit, self._output.window_size)
        return np.where(ended.codes < self._n_symbols, out + self._log_known, self._log_unknown)
