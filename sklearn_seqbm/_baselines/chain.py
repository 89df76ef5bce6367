"""The hidden chain of a fitted HMM, whatever its states emit.

hmmlearn fits the chain, and finds its posteriors and best paths. This file adds what hmmlearn
lacks: the prediction of each step from those before it, and paths that end by themselves.

Ending is one more state, the last, which alone emits the end of a sequence. So a method takes
``ended``, the sequences with a code for the end after each, and ``likelihoods[code, state]``, the
probability of each code in each state, up to a factor for each code.

References
----------
L. R. Rabiner (1989). A tutorial on hidden Markov models and selected applications in speech
recognition. Proceedings of the IEEE 77, 257-286.
"""

import importlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus

MAX_STATES = 2000
_CHUNK_CELLS = 2**20


def load_hmmlearn() -> Any:
    """Import ``hmmlearn_models``, and with it hmmlearn, or say how to install that."""
    try:
        return importlib.import_module(f"{__package__}.hmmlearn_models")
    except ImportError as error:
        raise ModuleNotFoundError(
            "Fitting or decoding an HMM needs hmmlearn: pip install hmmlearn. On Python 3.14 or "
            "later, where it has no wheel, that needs a C++ compiler.",
            name="hmmlearn",
        ) from error


class Filtered(NamedTuple):
    """What the forward filter finds. Only ``log_steps`` has rows unless summaries are asked for."""

    log_steps: np.ndarray
    """The log-probability of each code, given those before it: (n_steps,)."""
    next_states: np.ndarray
    """The probability of each state, or the end, after each sequence's last observation."""
    mean_states: np.ndarray
    """The probability of each state given the steps so far, averaged along each sequence."""


class HiddenChain(NamedTuple):
    """The probabilities of the first state, (n_states + 1,), and of the next from each state."""

    startprob: np.ndarray
    transmat: np.ndarray

    def filter(self, ended: Corpus, likelihoods: np.ndarray, summarise: bool = False) -> Filtered:
        """Run the forward filter, in memory that does not grow with steps times states."""
        return Filtered(*_filter(ended.codes, ended.offsets, *self, likelihoods, summarise))

    def posteriors(self, ended: Corpus, likelihoods: np.ndarray) -> list[np.ndarray]:
        """Give the probability of each state at each step, given its whole sequence."""
        return [steps[:-1, :-1] for steps in self._ask("predict_proba", ended, likelihoods)]

    def best_paths(self, ended: Corpus, likelihoods: np.ndarray) -> list[np.ndarray]:
        """Give each sequence's likeliest path of states, by the Viterbi algorithm."""
        return [path[:-1] for path in self._ask("predict", ended, likelihoods)]

    def _ask(self, method: str, ended: Corpus, likelihoods: np.ndarray) -> Iterator[np.ndarray]:
        """Yield what a method of hmmlearn gives for each sequence, its end included."""
        model = load_hmmlearn().PrecomputedHMM.of(self)
        for start, stop in ended.chunks(_CHUNK_CELLS // len(self.startprob)):
            # After an end the chain starts afresh, so many sequences can go as one.
            chunk = ended.slice(start, stop)
            yield from chunk.split(getattr(model, method)(likelihoods[chunk.codes]))

    def without_end(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the probabilities of the first and next states, given that the sequence goes on."""
        proba = np.vstack([self.transmat, self.startprob])[:, :-1]
        proba /= proba.sum(axis=1, keepdims=True)
        return proba[-1], proba[:-1]

    def random_paths(self, n_paths: int, n_steps: int | None, rng: np.random.Generator) -> Corpus:
        """Draw paths until they end, or for ``n_steps`` with the end ruled out."""
        end = len(self.transmat)
        proba = np.vstack([self.transmat, self.startprob])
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


@kernel
def _filter(
    codes: np.ndarray,
    offsets: np.ndarray,
    startprob: np.ndarray,
    transmat: np.ndarray,
    likelihoods: np.ndarray,
    summarise: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_states = len(transmat)
    n_summaries = len(offsets) - 1 if summarise else 0
    log_steps = np.empty(len(codes))
    next_states = np.empty((n_summaries, n_states + 1))
    mean_states = np.zeros((n_summaries, n_states))
    predicted = np.empty(n_states + 1)
    joint = np.empty(n_states + 1)
    for row in range(len(offsets) - 1):
        end = offsets[row + 1] - 1
        for i in range(n_states + 1):
            predicted[i] = startprob[i]
        for step in range(offsets[row], end + 1):
            mass = 0.0
            for i in range(n_states + 1):
                joint[i] = predicted[i] * likelihoods[codes[step], i]
                mass += joint[i]
            log_steps[step] = math.log(mass)
            if step == end:
                break
            predicted.fill(0)
            for i in range(n_states):
                belief = joint[i] / mass
                for j in range(n_states + 1):
                    predicted[j] += belief * transmat[i, j]
                if summarise:
                    mean_states[row, i] += belief / (end - offsets[row])
        if summarise:
            for i in range(n_states + 1):
                next_states[row, i] = predicted[i]
    return log_steps, next_states, mean_states
