"""Weighing the parts of a class's score: the module, the counted couplings and the prior."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

MODULES_ALONE = np.array([1.0, 0.0, 0.0])
_PRIOR_SPREAD = 0.2


def usual_blend(mean_length: float) -> np.ndarray:
    """Give the weights to use without evidence. Counts overstate theirs on long strings."""
    return np.array([0.5, 0.4 / math.sqrt(max(mean_length / 10, 1)), 0.2])


def fit_blend(
    parts: np.ndarray, labels: np.ndarray, weights: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Minimise the log loss of ``blend @ parts`` on held-out rows, with a prior about ``usual``.

    ``parts`` is 3 by rows by classes.
    """
    parts = parts - parts.mean(axis=2, keepdims=True)
    own = np.arange(len(labels)), labels

    def loss_and_gradient(blend: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = log_softmax(np.tensordot(blend, parts, 1), axis=1)
        deltas = np.exp(log_proba)
        deltas[own] -= 1
        pull = (blend - usual) / _PRIOR_SPREAD**2
        gradient = np.tensordot(parts, deltas * weights[:, None], 2) + pull
        return pull @ (blend - usual) / 2 - weights @ log_proba[own], gradient

    bounds = [(0, None), (0, None), (None, None)]
    return minimize(loss_and_gradient, usual, jac=True, bounds=bounds, method="L-BFGS-B").x
