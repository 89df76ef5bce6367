"""What a fitted sequence model must be able to compute."""

from typing import Any, Protocol

import numpy as np

from .._input.corpus import Corpus


class Predictor(Protocol):
    """A fitted model over codes. A batch of states is whatever array suits the model."""

    def states_after(self, prefixes: Corpus) -> Any:
        """Give the state that each prefix leads to."""

    def advance(self, states: Any, rows: np.ndarray, symbols: np.ndarray) -> Any:
        """Give the state that follows each of ``states[rows]`` after its symbol."""

    def next_log_proba(self, states: Any) -> np.ndarray:
        """Give float64 log-probabilities, states by symbols, with END and UNKNOWN last."""

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        """Give the log-probability of every code, given those before it in its sequence."""


def log_proba_of_prefix(predictor: Predictor, prefix: Corpus) -> float:
    """Give the log-probability that a sequence starts with the one sequence of ``prefix``."""
    states = predictor.states_after(Corpus.from_lengths(np.zeros(0), np.array([0])))
    total = 0.0
    for code in prefix.codes:
        total += predictor.next_log_proba(states)[0, code]
        states = predictor.advance(states, np.array([0]), np.array([code]))
    return total


def unknown_probability(symbol_counts: np.ndarray) -> float:
    """Give the chance that the next symbol is UNKNOWN, as if it had been seen half a time more."""
    return float((symbol_counts[-1] + 0.5) / (symbol_counts.sum() + 1))
