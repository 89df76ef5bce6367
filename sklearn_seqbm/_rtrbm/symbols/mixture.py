"""Mixing the machine's next-symbol probabilities with those of a Kneser-Ney model.

    p = (1 - share) * machine + share * counts

Counts recall the parts of words that few examples show. They also set a floor under the
transitions that training never saw, whose scores the machine leaves largely to its seed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._compute.device import Array, Device
from ..._counts.predictor import NGramPredictor
from ..._input.corpus import Corpus
from ..._sequence_model.predictor import Predictor

_CHUNK_SYMBOLS = 2**16


def _mixed(machine: np.ndarray, counted: np.ndarray, share: float) -> np.ndarray:
    return np.log((1 - share) * np.exp(machine) + share * np.exp(counted))


@dataclass(frozen=True)
class _States:
    """The states of both parts, row for row."""

    machine: Array
    contexts: np.ndarray

    def __len__(self) -> int:
        return len(self.contexts)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.machine[rows], self.contexts[rows])


@dataclass(frozen=True)
class MixedPredictor:
    """A fitted machine and its counts. The counts are looked up on the host."""

    machine: Predictor
    counts: NGramPredictor
    share: float
    device: Device

    def states_after(self, prefixes: Corpus) -> _States:
        return _States(self.machine.states_after(prefixes), self.counts.states_after(prefixes))

    def advance(self, states: _States, rows: np.ndarray, symbols: np.ndarray) -> _States:
        return _States(
            self.machine.advance(states.machine, rows, symbols),
            self.counts.advance(states.contexts, rows, symbols),
        )

    def next_log_proba(self, states: _States) -> np.ndarray:
        counted = self.counts.next_log_proba(states.contexts)
        return _mixed(self.machine.next_log_proba(states.machine), counted, self.share)

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        out = self.machine.log_proba_along(ended)

        def work(chunk: tuple[int, int]) -> None:
            part = out[slice(*ended.offsets[list(chunk)])]
            part[:] = _mixed(part, self.counts.log_proba_along(ended.slice(*chunk)), self.share)

        with self.device.working() as run:
            run(work, ended.chunks(_CHUNK_SYMBOLS))
        return out
