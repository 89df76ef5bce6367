"""Weighing the terms of the classes' scores, on rows that the terms have not learnt.

The weights minimise the log loss of those rows, under a log-normal prior about their usual values.
The whole score is then shrunk toward the log prior, by a factor that is near 1 only if it predicts
those rows better than chance could. So few rows, or labels that say nothing, give cautious
probabilities. The manual's page on the classifier has the equations.

References
----------
Platt (1999). Probabilistic outputs for support vector machines.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from .._parts import part
from .classes import Classes

_USUAL_PRIOR_WEIGHT = 0.2
_PRIOR_WEIGHT_SPREAD = 0.3
_CHANCE_GAIN = 3.0  # In nats of total loss. Chance alone gains more about once in a hundred times.
_MAX_SCALE = 20.0
# In logits. The terms keep enough weight to rank classes that are equally common.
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

    ``repeats`` stands for the sequences that will come again, which the terms know. ``trust`` below
    1 keeps the terms nearer their usual proportions. No rows leave the blend as it is.
    """
    is_known = classes.masses > 0
    new = new.among(is_known)
    both = Trial.concatenate([new, repeats.among(is_known)])
    if not both.weights.any():
        return blend
    log_prior = classes.log_prior[is_known]
    usual = np.array(list(blend.usual_weights.values()))
    trusted = both._replace(weights=trust * both.weights)
    weights, prior_weight = _fit_weights(usual, trusted, log_prior)

    # The prior is itself an estimate, and is drawn toward equal shares in the same way.
    labels = np.arange(len(log_prior))
    priors = np.broadcast_to(log_prior, (len(labels), len(labels)))
    base_weight = _shrunk_scale(np.zeros(1), priors, labels, classes.masses[is_known], _CHANCE_GAIN)
    base = base_weight * log_prior

    departures = np.tensordot(weights, both.scores, 1) + prior_weight * log_prior - base
    # Only the new sequences can be predicted by chance, so that fades as repeats take over.
    chance_gain = _CHANCE_GAIN * (new.weights.sum() / both.weights.sum()) ** 2
    scale = _shrunk_scale(base, departures, both.labels, both.weights, chance_gain)
    scale -= (1 - trust) * max(scale - 1, 0)  # Stale scores cannot vouch for more than usual.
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
    bounds = [(-12, 12)] * len(start)
    return weights_at(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)


def _shrunk_scale(
    base: np.ndarray,
    departures: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    chance_gain: float,
) -> float:
    """Give the best ``s`` in ``base + s * departures``, shrunk unless it gains more than chance."""
    # As if one more row had any label, so that rows without an error do not ask for certainty.
    doubt = 1 / (weights.sum() + 1)

    def loss(scale: float) -> float:
        log_proba = log_softmax(base + scale * departures, axis=1)
        own = log_proba[np.arange(len(labels)), labels]
        return -weights @ ((1 - doubt) * own + doubt * log_proba.mean(axis=1))

    best = minimize_scalar(loss, bounds=(0, _MAX_SCALE), method="bounded", options={"xatol": 1e-3})
    gain = loss(0) - best.fun
    return best.x * gain**2 / (gain**2 + chance_gain**2) if gain > 0 else 0.0
