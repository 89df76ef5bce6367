"""Exact inference in a chain of tags.

A path of tags ``y`` has the probability

    p(y) = exp(sum_t scores[t, y[t]] + sum_t transitions[y[t - 1], y[t]]) / Z.

``scores`` has shape (n_steps, n_tags), and sequence ``i`` has the steps ``offsets[i]`` to
``offsets[i + 1]``. ``transitions`` has shape (n_tags, n_tags).

References
----------
Lafferty, McCallum and Pereira (2001). Conditional random fields: probabilistic models for
segmenting and labeling sequence data.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus

UNLABELLED = -1
_FAR_RARER = 10


class Posterior(NamedTuple):
    """The sums over all paths. The last two are the gradients of ``weights @ log_norms``."""

    log_norms: np.ndarray
    """Shape (n_steps,). A sequence's entries add up to its log Z."""
    marginals: np.ndarray
    """Shape (n_steps, n_tags): the probability of each tag at each step, times the weight."""
    pairs: np.ndarray
    """Shape (n_tags, n_tags): the weighted, expected number of each transition."""


def forward_backward(
    scores: np.ndarray,
    transitions: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    tags: np.ndarray,
) -> Posterior:
    """Sum over the paths that agree with ``tags``, in which ``UNLABELLED`` allows any tag.

    ``weights`` and ``tags`` have an entry for each step. A sequence's steps share one weight.
    """
    factors = np.exp(transitions, dtype=np.float64)
    potentials, forward, backward = np.zeros((3, *scores.shape))
    log_norms = np.empty(len(scores))
    _forward(scores, factors, offsets, tags, potentials, forward, log_norms)
    _backward(factors.T.copy(), offsets, weights, potentials, backward)
    pairs = factors * (forward[:-1].T @ potentials[1:])
    backward *= forward
    return Posterior(log_norms, backward, pairs)


def marginals(scores: np.ndarray, transitions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give the probability of each tag at each step: shape (n_steps, n_tags)."""
    tags = np.full(len(scores), UNLABELLED, np.int32)
    return forward_backward(scores, transitions, offsets, np.ones(len(scores)), tags).marginals


def initial_transitions(tags: Corpus, n_tags: int) -> np.ndarray:
    """Give transitions to start from: 0, except for pairs of tags that are far rarer than chance.

    Descent would take long to rule those out, since their gradient fades as they grow unlikely.
    """
    before = tags.codes[:-1]
    after = tags.codes[1:]
    is_pair = (tags.positions()[1:] > 0) & (before != UNLABELLED) & (after != UNLABELLED)
    counts = np.zeros((n_tags, n_tags))
    np.add.at(counts, (before[is_pair], after[is_pair]), 1)
    by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    rarity = (by_chance + 1) / (counts + 1) / _FAR_RARER
    return -2 * np.log(np.maximum(rarity, 1))


def best_paths(scores: np.ndarray, transitions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give each step's tag on its sequence's likeliest path, by Viterbi's algorithm."""
    path = np.empty(len(scores), np.int32)
    _viterbi(scores.astype(np.float64), transitions.astype(np.float64), offsets, path)
    return path


@kernel
def _forward(
    scores: np.ndarray,
    factors: np.ndarray,
    offsets: np.ndarray,
    tags: np.ndarray,
    potentials: np.ndarray,
    forward: np.ndarray,
    log_norms: np.ndarray,
) -> None:
    """Fill ``forward[t]``, the distribution of the tag at ``t`` given the scores up to there.

    ``potentials[t]`` becomes ``exp(scores[t])`` over the step's normaliser; 0 for a barred tag.
    """
    n_tags = len(factors)
    for row in range(len(offsets) - 1):
        for t in range(offsets[row], offsets[row + 1]):
            if t == offsets[row]:
                for j in range(n_tags):
                    forward[t, j] = 1.0
            else:
                _add_product(forward[t - 1], factors, forward[t])
            peak = _exponentiate(scores[t], tags[t], potentials[t])
            norm = 0.0
            for j in range(n_tags):
                norm += forward[t, j] * potentials[t, j]
            for j in range(n_tags):
                potentials[t, j] /= norm
                forward[t, j] *= potentials[t, j]
            log_norms[t] = peak + math.log(norm)


@kernel
def _backward(
    transposed_factors: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    potentials: np.ndarray,
    backward: np.ndarray,
) -> None:
    """Fill the messages from later steps, and multiply ``potentials`` by them.

    The potentials of a sequence's first step become 0, since no transition leads there.
    """
    n_tags = len(transposed_factors)
    for row in range(len(offsets) - 1):
        for t in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            if t == offsets[row + 1] - 1:
                for j in range(n_tags):
                    backward[t, j] = weights[t]
            else:
                _add_product(potentials[t + 1], transposed_factors, backward[t])
            for j in range(n_tags):
                potentials[t, j] *= backward[t, j] if t > offsets[row] else 0.0


@kernel
def _add_product(vector: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Add ``vector @ matrix`` to ``out``. At a labelled step all but one entry are 0."""
    for i in range(len(vector)):
        factor = vector[i]
        if factor != 0:
            for j in range(len(out)):
                out[j] += factor * matrix[i, j]


@kernel
def _exponentiate(scores: np.ndarray, tag: int, out: np.ndarray) -> float:
    """Set ``out = exp(scores - peak)`` for the allowed tags, and give their highest score."""
    if tag != UNLABELLED:
        out[tag] = 1.0
        return float(scores[tag])
    peak = -math.inf
    for j in range(len(scores)):
        peak = max(peak, scores[j])
    for j in range(len(scores)):
        out[j] = math.exp(scores[j] - peak)
    return peak


@kernel
def _viterbi(
    totals: np.ndarray, transitions: np.ndarray, offsets: np.ndarray, path: np.ndarray
) -> None:
    """Turn each of the scores ``totals[t, j]`` into that of the best path to it, and trace back."""
    n_tags = len(transitions)
    for row in range(len(offsets) - 1):
        start = offsets[row]
        stop = offsets[row + 1]
        for t in range(start + 1, stop):
            for j in range(n_tags):
                best = -math.inf
                for i in range(n_tags):
                    best = max(best, totals[t - 1, i] + transitions[i, j])
                totals[t, j] += best
        for t in range(stop - 1, start - 1, -1):
            path[t] = 0
            for i in range(n_tags):
                if t < stop - 1:
                    totals[t, i] += transitions[i, path[t + 1]]
                if totals[t, i] > totals[t, path[t]]:
                    path[t] = i
