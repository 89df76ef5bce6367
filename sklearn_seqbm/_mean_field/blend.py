"""Weighing the parts of a class's score: module, counts, prior, pairs, exemplars, shared units."""

import math

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import log_softmax

from .._input.corpus import Corpus
from .warping import repeat_share, run_share

_PRIOR_SPREAD = np.array([0.2, 0.2, 0.2, 0.3, 0.3, 0.2])
_FOR_SHARED = 0.35


def usual_blend(
    corpus: Corpus, has_counts: bool, has_pairs: bool, has_exemplars: bool, has_shared: bool
) -> np.ndarray:
    """Give the weights to use without evidence.

    Long strings favour pairs over counts. So do runs of a symbol, which fill a window or an n-gram.
    The more that symbols repeat, the more of the whole goes to the exemplars.
    """
    stretch = math.sqrt(max(corpus.lengths.mean() / 10, 1))
    for_counts, for_pairs = 0.4 / stretch, min(0.2 * stretch**2, 0.6)
    for_pairs = np.interp(run_share(corpus), [0, 0.4], [for_pairs, 0.8]) * has_pairs
    for_exemplars = (
        np.interp(repeat_share(corpus), [0.05, 0.1, 0.4], [0.1, 0.5, 0.6]) * has_exemplars
    )
    blend = np.array([0.5, for_counts, 0.2] if has_counts else [1, 0, 0])
    for share in (for_pairs, for_exemplars, _FOR_SHARED * has_shared):
        blend = np.append(blend * (1 - share), share)
    return blend


def _penalty(departure: np.ndarray) -> tuple[float, np.ndarray]:
    """Give minus the log prior, and its gradient.

    It is a cone with a round tip: a few errors by chance hardly move the weights, and clear
    evidence moves them far.
    """
    distance = math.hypot(0.3, *departure / _PRIOR_SPREAD)
    return 2 * distance, 2 * departure / _PRIOR_SPREAD**2 / distance


def fit_blend(
    parts: np.ndarray, labels: np.ndarray, weights: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Minimise the log loss of ``blend @ parts`` on held-out rows, with a prior about ``usual``.

    ``parts`` is 6 by rows by classes. Shared units tend to matter much or not at all, so a blend
    without them competes, with a prior about the weights that would then be usual.
    """
    parts = parts - parts.mean(axis=2, keepdims=True)
    own = np.arange(len(labels)), labels

    def loss_and_gradient(blend: np.ndarray, centre: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = log_softmax(np.tensordot(blend, parts, 1), axis=1)
        deltas = np.exp(log_proba)
        deltas[own] -= 1
        penalty, pull = _penalty(blend - centre)
        gradient = np.tensordot(parts, deltas * weights[:, None], 2) + pull
        return penalty - weights @ log_proba[own], gradient

    def fit(centre: np.ndarray) -> OptimizeResult:
        for_shared = (0, None if centre[-1] else 0)
        bounds = [(0, None), (0, None), (None, None), (0, None), (0, None), for_shared]
        return minimize(loss_and_gradient, centre, (centre,), "L-BFGS-B", jac=True, bounds=bounds)

    rivals = [np.append(usual[:-1] / (1 - usual[-1]), 0)] if usual[-1] else []
    return min(map(fit, [usual, *rivals]), key=lambda result: result.fun).x
