"""Ridge regression of classes on features that come a chunk at a time."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.blas import dsyrk
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

_PENALTY = 0.03
_MAX_SCALE = 10.0


def _best_scale(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    def loss(scale: float) -> float:
        return -weights @ log_softmax(scale * scores, axis=1)[np.arange(len(labels)), labels]

    return minimize_scalar(loss, bounds=(0, _MAX_SCALE), method="bounded").x


def ridge_logits(
    chunks: Iterator[np.ndarray], labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    """Give a matrix, features by classes, that turns a row's features into logits.

    Its scale is the one with the least leave-one-out log loss on the first chunk. So features that
    say nothing add no noise to a blend, even where no rows are held out to weigh them.
    """
    shares = np.bincount(labels, weights, n_classes) / weights.sum()

    def targets(rows: slice) -> np.ndarray:
        return (labels[rows, None] == np.arange(n_classes)) - shares

    first, roots, start = next(chunks), np.sqrt(weights)[:, None], 0
    gram = _PENALTY * np.eye(first.shape[1], order="F")
    moments = np.zeros((first.shape[1], n_classes))
    for chunk in chain([first], chunks):
        rows = slice(start, start := start + len(chunk))
        weighted = chunk * roots[rows]
        gram = dsyrk(1, weighted.T, 1, gram, overwrite_c=True)  # Adds to the upper half alone.
        moments += weighted.T @ (targets(rows) * roots[rows])
    factor, rows = cholesky(gram, overwrite_a=True), slice(len(first))
    solution = cho_solve((factor, False), moments)
    whitened = solve_triangular(factor, (first * roots[rows]).T, trans="T")
    leverages = np.square(whitened).sum(axis=0)[:, None]
    left_out = (first @ solution - leverages * targets(rows)) / (1 - leverages)
    return solution * _best_scale(left_out, labels[rows], weights[rows])
