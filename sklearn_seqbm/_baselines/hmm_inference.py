"""Filtering in a fitted hidden Markov model.

A state here is the distribution over the next step: a probability for each hidden state, and then
that of ending. UNKNOWN has a fixed probability, and says nothing about the hidden state.
"""

import math

import numpy as np

from .._compute.jit import allocating_kernel
from .._input.corpus import Corpus


@allocating_kernel
def _filter(
    codes: np.ndarray,
    offsets: np.ndarray,
    start: np.ndarray,
    moves: np.ndarray,
    likelihoods: np.ndarray,
    log_proba: np.ndarray,
    last: np.ndarray,
    occupancy: np.ndarray,
) -> None:
    """Fill each code's log-probability and, if they have rows, each sequence's summaries."""
    n_states = len(moves)
    state, belief = np.empty(n_states + 1), np.empty(n_states + 1)
    for row in range(len(offsets) - 1):
        for i in range(n_states + 1):
            state[i] = start[i]
        for index in range(offsets[row], offsets[row + 1]):
            mass = 0.0
            for i in range(n_states + 1):
                belief[i] = state[i] * likelihoods[codes[index], i]
                mass += belief[i]
            log_proba[index] = math.log(mass)
            if index == offsets[row + 1] - 1:
                break
            state.fill(0)
            for i in range(n_states):
                share = belief[i] / mass
                for j in range(n_states + 1):
                    state[j] += share * moves[i, j]
                if len(occupancy):
                    occupancy[row, i] += share / (offsets[row + 1] - offsets[row] - 1)
        for i in range(n_states + 1 if len(last) else 0):
            last[row, i] = state[i]


class HMMPredictor:
    """``start`` and the rows of ``moves`` end with the probability of ending."""

    def __init__(
        self, start: np.ndarray, moves: np.ndarray, emissions: np.ndarray, unknown: float
    ) -> None:
        n_states, n_symbols = emissions.shape
        self._start, self._moves, self._unknown = start, moves, unknown
        self._likelihoods = np.zeros((n_symbols + 2, n_states + 1))
        self._likelihoods[:n_symbols, :-1] = emissions.T
        self._likelihoods[-2, -1] = self._likelihoods[-1, :-1] = 1

    def _run(self, ended: Corpus, n_summaries: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n_states = len(self._moves)
        outputs = (
            np.empty(len(ended.codes)),
            np.empty((n_summaries, n_states + 1)),
            np.zeros((n_summaries, n_states)),
        )
        _filter(ended.codes, ended.offsets, self._start, self._moves, self._likelihoods, *outputs)
        return outputs

    def states_after(self, prefixes: Corpus) -> np.ndarray:
        return self._run(prefixes.ended(len(self._likelihoods) - 2), len(prefixes))[1]

    def occupancy(self, corpus: Corpus) -> np.ndarray:
        return self._run(corpus.ended(len(self._likelihoods) - 2), len(corpus))[2]

    def advance(self, states: np.ndarray, rows: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        beliefs = (states[rows] * self._likelihoods[symbols])[:, :-1]
        return (beliefs / beliefs.sum(axis=1, keepdims=True)) @ self._moves

    def next_log_proba(self, states: np.ndarray) -> np.ndarray:
        proba = states @ self._likelihoods.T * (1 - self._unknown)
        proba[:, -1] = self._unknown
        return np.log(proba)

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        known = self._run(ended, 0)[0] + math.log1p(-self._unknown)
        return np.where(ended.codes < len(self._likelihoods) - 1, known, math.log(self._unknown))
