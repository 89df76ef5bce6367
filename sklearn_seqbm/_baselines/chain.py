"""The hidden chain of an HMM, whatever its states emit: posteriors, best paths and random paths.

The HMMs are fitted here and not by hmmlearn, which takes no weights and knows no ends.

``likelihoods[code, state]`` is the probability of each observation in each state, up to a factor
for each observation. Every sequence is whole, so its end is evidence too.

References
----------
L. R. Rabiner (1989). A tutorial on hidden Markov models and selected applications in speech
recognition. Proceedings of the IEEE 77, 257-286.
"""

from typing import NamedTuple, Self

import numpy as np

from .._compute.jit import allocating_kernel
from .._input.corpus import Corpus

MAX_STATES = 2000
PSEUDO_COUNT = 0.01
"""Added to each count of transitions or symbols, so that no sequence is impossible."""


class Posteriors(NamedTuple):
    states: np.ndarray
    """The probability of each state at each step, given its sequence: (n_steps, n_states)."""
    transitions: np.ndarray
    """Expected counts, (n_states + 1, n_states + 1). The last row starts, the last column ends."""
    log_steps: np.ndarray
    """As ``Chain.log_steps`` gives."""


class Chain(NamedTuple):
    """``start`` and the rows of ``moves`` have an entry for each state, and then one for ending."""

    start: np.ndarray
    moves: np.ndarray

    @classmethod
    def from_counts(cls, transitions: np.ndarray) -> Self:
        counts = transitions + PSEUDO_COUNT
        proba = counts / counts.sum(axis=1, keepdims=True)
        return cls(proba[-1].copy(), proba[:-1].copy())

    def log_steps(self, corpus: Corpus, likelihoods: np.ndarray) -> np.ndarray:
        """Give the log-probability of each observation and each end, given the steps before it."""
        _, masses = _forward(corpus.codes, corpus.offsets, self.start, self.moves, likelihoods)
        return np.log(masses)

    def posteriors(
        self, corpus: Corpus, likelihoods: np.ndarray, weights: np.ndarray | None = None
    ) -> Posteriors:
        """Run the forward-backward algorithm. ``weights`` count the sequences' transitions."""
        weights = np.ones(len(corpus)) if weights is None else weights
        states, masses = _forward(corpus.codes, corpus.offsets, self.start, self.moves, likelihoods)
        transitions = _backward(states, corpus.offsets, self.moves, weights)
        return Posteriors(states, transitions, np.log(masses))

    def best_paths(self, corpus: Corpus, likelihoods: np.ndarray) -> list[np.ndarray]:
        """Give each sequence's likeliest path of states, by the Viterbi algorithm."""
        with np.errstate(divide="ignore"):
            log_start = np.log(self.start)
            log_moves = np.log(self.moves)
            log_likelihoods = np.log(likelihoods)
        states = _viterbi(corpus.codes, corpus.offsets, log_start, log_moves, log_likelihoods)
        return corpus.split(states)

    def random_paths(self, n_paths: int, n_steps: int | None, rng: np.random.Generator) -> Corpus:
        """Draw paths until they end, or for ``n_steps`` with the end ruled out."""
        end = len(self.moves)
        proba = np.vstack([self.moves, self.start])
        if n_steps is not None:
            proba[:, end] = 0
        bounds = np.cumsum(proba, axis=1)
        bounds /= bounds[:, -1:]

        rows = np.arange(n_paths)
        states = np.full(n_paths, end)
        visited_rows = [rows[:0]]
        visited_states = [states[:0]]
        while len(rows) and (n_steps is None or len(visited_rows) <= n_steps):
            states = np.sum(bounds[states] <= rng.random((len(rows), 1)), axis=1)
            rows = rows[states < end]
            states = states[states < end]
            visited_rows.append(rows)
            visited_states.append(states)

        owners = np.concatenate(visited_rows)
        codes = np.concatenate(visited_states)[np.argsort(owners, kind="stable")]
        return Corpus.from_lengths(codes, np.bincount(owners, minlength=n_paths))


def count_transitions(paths: Corpus, n_states: int, weights: np.ndarray) -> np.ndarray:
    """Count the transitions along known paths, laid out as in ``Posteriors``."""
    ended = paths.ended(n_states)
    # What comes before a path's first state is the end of another path.
    pairs = np.roll(ended.codes, 1) * (n_states + 1) + ended.codes
    counts = np.bincount(pairs, ended.per_symbol(weights), minlength=(n_states + 1) ** 2)
    return counts.reshape(n_states + 1, n_states + 1)


@allocating_kernel
def _forward(
    codes: np.ndarray,
    offsets: np.ndarray,
    start: np.ndarray,
    moves: np.ndarray,
    likelihoods: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the beliefs in each state after each step, and each step's and end's probability."""
    n_states = len(moves)
    beliefs = np.empty((len(codes), n_states))
    masses = np.empty(len(codes) + len(offsets) - 1)
    predicted = np.empty(n_states + 1)
    for row in range(len(offsets) - 1):
        for i in range(n_states + 1):
            predicted[i] = start[i]
        for step in range(offsets[row], offsets[row + 1]):
            mass = 0.0
            for i in range(n_states):
                beliefs[step, i] = predicted[i] * likelihoods[codes[step], i]
                mass += beliefs[step, i]
            masses[step + row] = mass
            predicted.fill(0)
            for i in range(n_states):
                beliefs[step, i] /= mass
                for j in range(n_states + 1):
                    predicted[j] += beliefs[step, i] * moves[i, j]
        masses[offsets[row + 1] + row] = predicted[n_states]
    return beliefs, masses


@allocating_kernel
def _backward(
    beliefs: np.ndarray, offsets: np.ndarray, moves: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Turn the beliefs into posteriors, in place, and give the expected transitions."""
    n_states = len(moves)
    transitions = np.zeros((n_states + 1, n_states + 1))
    later = np.empty(n_states + 1)
    predicted = np.empty(n_states + 1)
    for row in range(len(offsets) - 1):
        later.fill(0)
        later[n_states] = 1
        for step in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            predicted.fill(0)
            for i in range(n_states):
                for j in range(n_states + 1):
                    predicted[j] += beliefs[step, i] * moves[i, j]
            for j in range(n_states + 1):
                later[j] = later[j] / predicted[j] if later[j] else 0.0
            for i in range(n_states):
                posterior = 0.0
                for j in range(n_states + 1):
                    # P(i now, j next) = P(i now | j next, the steps so far) P(j next).
                    joint = beliefs[step, i] * moves[i, j] * later[j]
                    transitions[i, j] += weights[row] * joint
                    posterior += joint
                beliefs[step, i] = posterior
            for i in range(n_states):
                later[i] = beliefs[step, i]
            later[n_states] = 0
        for j in range(n_states + 1):
            transitions[n_states, j] += weights[row] * later[j]
    return transitions


@allocating_kernel
def _viterbi(
    codes: np.ndarray,
    offsets: np.ndarray,
    log_start: np.ndarray,
    log_moves: np.ndarray,
    log_likelihoods: np.ndarray,
) -> np.ndarray:
    n_states = len(log_moves)
    path = np.empty(len(codes), np.int64)
    # The best state at each step, for each state or end that may follow it.
    sources = np.zeros((len(codes), n_states + 1), np.int16)
    arriving = np.empty(n_states + 1)
    scores = np.empty(n_states)
    for row in range(len(offsets) - 1):
        for i in range(n_states):
            arriving[i] = log_start[i]
        for step in range(offsets[row], offsets[row + 1]):
            for i in range(n_states):
                scores[i] = arriving[i] + log_likelihoods[codes[step], i]
            arriving.fill(-np.inf)
            for i in range(n_states):
                for j in range(n_states + 1):
                    if scores[i] + log_moves[i, j] > arriving[j]:
                        arriving[j] = scores[i] + log_moves[i, j]
                        sources[step, j] = i
        state = n_states
        for step in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            state = sources[step, state]
            path[step] = state
    return path
