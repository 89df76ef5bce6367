"""Weighing the terms of the classes' scores, on rows that the terms have not learnt.

The weights are first fitted with a prior about their usual values. The whole score is then drawn
toward the class prior, as far as the rows allow: few rows, or labels that say nothing, give
cautious probabilities.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import log_softmax

from .._parts import part
from .classes import Classes

MIN_TRIAL_ROWS = 20
_USUAL_PRIOR_WEIGHT = 0.2
_PRIOR_WEIGHT_SPREAD = 0.3
_CAUTION = 2.0  # In nats of total loss: about two standard errors.
_MAX_SCALE = 20.0
# In logits. The terms keep enough say to rank classes that are equally common.
_LEAST_SPREAD = 0.1


@part
class Trial(NamedTuple):
    """The terms' scores on some labelled rows. It holds nothing of the sequences themselves."""

    scores: np.ndarray
    """Shape (n_terms, n_rows, n_classes)."""
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def empty(cls, n_terms: int, n_classes: int) -> Self:
        return cls(np.zeros((n_terms, 0, n_classes)), np.zeros(0, np.int32), np.zeros(0))

    @classmethod
    def concatenate(cls, trials: list[Self]) -> Self:
        return cls(
            np.concatenate([trial.scores for trial in trials], axis=1),
            np.concatenate([trial.labels for trial in trials]),
            np.concatenate([trial.weights for trial in trials]),
        )

    def among(self, is_kept: np.ndarray) -> Self:
        """Give the trial with only these classes, and their rows."""
        rows = is_kept[self.labels]
        labels = (np.cumsum(is_kept) - 1)[self.labels[rows]]
        return type(self)(self.scores[:, rows][:, :, is_kept], labels, self.weights[rows])

    def latest(self, n_rows: int) -> Self:
        return type(self)(self.scores[:, -n_rows:], self.labels[-n_rows:], self.weights[-n_rows:])


@part
@dataclass(frozen=True)
class Blend:
    """The weight of each term, by name and in the terms' order, and of the log prior."""

    weights: dict[str, float]
    prior_weight: float
    usual_weights: dict[str, float]
    """The weights to use without evidence."""

    @classmethod
    def usual(cls, weights: dict[str, float]) -> Self:
        # A lone term is the modules, whose intercepts learn the prior.
        return cls(weights, _USUAL_PRIOR_WEIGHT if len(weights) > 1 else 0.0, weights)


def fit_blend(
    blend: Blend, new: Trial, repeats: Trial, classes: Classes, trust: float = 1.0
) -> Blend:
    """Give the blend that suits ``new``, whose sequences the terms had not learnt.

    ``repeats`` stands for the sequences that will come again. The terms know those by heart, so
    they bear only on how sure the classifier may be. ``trust`` below 1 keeps the terms nearer their
    usual proportions. With too few rows to judge by, the blend stays.
    """
    is_known = classes.masses > 0
    new = new.among(is_known)
    both = Trial.concatenate([new, repeats.among(is_known)])
    if round(both.weights.sum()) < MIN_TRIAL_ROWS:
        return blend
    log_prior = classes.log_prior[is_known]
    usual = np.array(list(blend.usual_weights.values()))
    trusted = new._replace(weights=trust * new.weights)
    weights, prior_weight = _fit_weights(usual, trusted, log_prior)

    # The prior is itself an estimate, and is drawn toward equal shares in the same way.
    labels = np.arange(len(log_prior))
    priors = np.broadcast_to(log_prior, (len(labels), len(labels)))
    base_weight = _cautious_scale(np.zeros(1), priors, labels, classes.masses[is_known])
    base = base_weight * log_prior

    departures = np.tensordot(weights, both.scores, 1) + prior_weight * log_prior - base
    scale = _cautious_scale(base, departures, both.labels, both.weights)
    scale = max(scale, _LEAST_SPREAD / max(departures.std(axis=1).mean(), 1))
    return replace(
        blend,
        weights=dict(zip(blend.weights, (scale * weights).tolist(), strict=True)),
        prior_weight=float(scale * prior_weight + (1 - scale) * base_weight),
    )


def _fit_weights(
    usual: np.ndarray, trial: Trial, log_prior: np.ndarray
) -> tuple[np.ndarray, float]:
    """Minimise the log loss, with each weight within about a factor of e of its usual value."""
    terms = trial.scores - trial.scores.mean(axis=2, keepdims=True)
    own = np.arange(len(trial.labels)), trial.labels

    def weights_at(departures: np.ndarray) -> tuple[np.ndarray, float]:
        prior_weight = _USUAL_PRIOR_WEIGHT + _PRIOR_WEIGHT_SPREAD * departures[-1]
        return usual * np.exp(departures[:-1]), float(prior_weight)

    def loss_and_gradient(departures: np.ndarray) -> tuple[float, np.ndarray]:
        weights, prior_weight = weights_at(departures)
        log_proba = log_softmax(np.tensordot(weights, terms, 1) + prior_weight * log_prior, axis=1)
        deltas = np.exp(log_proba)
        deltas[own] -= 1
        deltas *= trial.weights[:, None]
        by_term = weights * np.tensordot(terms, deltas, 2)
        by_prior = _PRIOR_WEIGHT_SPREAD * deltas.sum(axis=0) @ log_prior
        loss = departures @ departures / 2 - trial.weights @ log_proba[own]
        return loss, np.append(by_term, by_prior) + departures

    start = np.zeros(len(usual) + 1)
    if not len(trial.labels):
        return weights_at(start)
    bounds = [(-12, 12)] * len(start)
    return weights_at(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)


def _cautious_scale(
    base: np.ndarray, departures: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """Give the least ``s`` at which ``base + s * departures`` is nearly as good as at any."""

    def loss(scale: float) -> float:
        log_proba = log_softmax(base + scale * departures, axis=1)
        return -weights @ log_proba[np.arange(len(labels)), labels]

    best = minimize_scalar(loss, bounds=(0, _MAX_SCALE), method="bounded", options={"xatol": 1e-4})
    allowed = best.fun + _CAUTION
    if loss(0) <= allowed:
        return 0.0
    return brentq(lambda scale: loss(scale) - allowed, 0, best.x)
