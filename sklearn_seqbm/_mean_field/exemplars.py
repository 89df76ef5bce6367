"""Class scores from a string's nearness to some training strings, the *exemplars*.

Nearness falls exponentially with the distance of ``alignment``. The weights are a ridge regression
of the classes on it, which stays well posed although nearness is not a positive definite kernel.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from .._compute.device import Device
from .._compute.threads import serial_blas
from .._input.corpus import Corpus
from .._training.rows import Rows, ranks_among_equals
from .alignment import Aligner, thinned
from .kinds import neighbour_counts, sample_in_kinds
from .ridge import ridge_logits

_CHUNK_ROWS = 256
_SHARPNESS = 3.0


class Exemplars(NamedTuple):
    """``kinds`` maps the alphabet's codes to those of ``likeness`` and of the exemplars."""

    kinds: np.ndarray
    likeness: np.ndarray
    codes: np.ndarray
    offsets: np.ndarray
    falloff: np.ndarray
    """One number: how fast the logarithm of nearness falls with distance."""
    weights: np.ndarray
    """Exemplars by classes."""


def likeness_of(corpus: Corpus, n_kinds: int) -> np.ndarray:
    """Give how alike each two symbols are, from 1 down to exp(-2).

    In a signal, neighbours are alike. So a symbol is described by where two random steps to a
    neighbour lead from it, and descriptions are compared by their Hellinger distance.
    """
    counts = neighbour_counts(corpus, n_kinds)
    walk, shares = counts / counts.sum(axis=1, keepdims=True), counts.sum(axis=1) / counts.sum()
    roots = np.sqrt(walk @ walk)
    distances = 1 - roots @ roots.T
    relative = distances / max(shares @ distances @ shares, 1e-6)
    return np.exp(-0.5 * relative.clip(0, 4)).astype(np.float32)


def _chosen(rows: Rows, n_exemplars: int) -> Corpus:
    """Take the first rows of each class in turn, and sort them by length."""
    order = np.argsort(rows.labels, kind="stable")
    ranks = ranks_among_equals(rows.labels[order])
    chosen = order[np.argsort(ranks, kind="stable")[:n_exemplars]]
    return rows.corpus.take(chosen[np.argsort(rows.corpus.lengths[chosen], kind="stable")])


def _nearness(distances: np.ndarray, falloff: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(distances * -falloff, -40)).astype(np.float64)


def _chunks(n_rows: int) -> list[tuple[int, int]]:
    return [(start, min(start + _CHUNK_ROWS, n_rows)) for start in range(0, n_rows, _CHUNK_ROWS)]


def fit_exemplars(rows: Rows, n_exemplars: int, n_codes: int, n_classes: int) -> Exemplars:
    """Learn from rows whose weights are counts."""
    rows, kinds = sample_in_kinds(rows, n_codes)
    with serial_blas:
        likeness, chosen = likeness_of(rows.corpus, kinds.max() + 1), _chosen(rows, n_exemplars)
        aligner, chunks = Aligner(chosen, likeness), _chunks(len(rows))
        first = aligner.distances(rows.corpus.slice(*chunks[0]))
        falloff = np.array([_SHARPNESS / max(first.mean(), 1e-3)], np.float32)
        others = (aligner.distances(rows.corpus.slice(*chunk)) for chunk in chunks[1:])
        features = (_nearness(distances, falloff) for distances in chain([first], others))
        weights = ridge_logits(features, rows.labels, rows.weights, n_classes)
    return Exemplars(kinds, likeness, chosen.codes, chosen.offsets, falloff, weights)


def exemplar_scores(exemplars: Exemplars, corpus: Corpus, device: Device) -> np.ndarray:
    """Give each row's score for each class, on about the scale of a log-probability."""
    aligner = Aligner(Corpus(exemplars.codes, exemplars.offsets), exemplars.likeness)
    out = np.empty((len(corpus), exemplars.weights.shape[1]))

    def work(chunk: tuple[int, int]) -> None:
        part = thinned(corpus.slice(*chunk))
        distances = aligner.distances(Corpus(exemplars.kinds[part.codes], part.offsets))
        out[slice(*chunk)] = _nearness(distances, exemplars.falloff) @ exemplars.weights

    with device.working() as run:
        run(work, _chunks(len(corpus)))
    return out
