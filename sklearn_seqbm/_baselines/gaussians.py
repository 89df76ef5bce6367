"""The Gaussian that each state of an HMM emits frames from."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

_CONSTANT_VARIANCE = 1e-6
"""That of a feature which never varied, as a share of its square."""
_FARTHEST = 1e100
"""Deviations are clipped here, in standard deviations, so that their squares stay finite."""


class Gaussians(NamedTuple):
    means: np.ndarray
    """(n_states, n_features)."""
    covariances: np.ndarray
    """(n_states, n_features, n_features), or just the diagonals: (n_states, n_features)."""

    def with_constants(self, varies: np.ndarray) -> Self:
        """Put back the constant features, at 0. These Gaussians are of the ones that vary."""
        places = np.flatnonzero(varies)
        n = len(places)
        means = np.zeros((len(self.means), len(varies)))
        means[:, places] = self.means[:, :n]
        if self.covariances.ndim == 2:
            covariances = np.full(means.shape, _CONSTANT_VARIANCE)
            covariances[:, places] = self.covariances[:, :n]
        else:
            covariances = np.tile(_CONSTANT_VARIANCE * np.eye(len(varies)), (len(means), 1, 1))
            covariances[:, places[:, None], places] = self.covariances[:, :n, :n]
        return type(self)(means, covariances)

    @property
    def deviations(self) -> np.ndarray:
        """Each feature's standard deviation in each state: (n_states, n_features)."""
        if self.covariances.ndim == 2:
            return np.sqrt(self.covariances)
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    def rescaled(self, origin: np.ndarray, units: np.ndarray) -> Self:
        """Give the Gaussians of ``origin + units * frame``."""
        factors = units**2 if self.covariances.ndim == 2 else np.outer(units, units)
        return type(self)(origin + units * self.means, factors * self.covariances)

    def log_densities(self, table: np.ndarray) -> np.ndarray:
        """Give each frame's log-density in each state: (n_frames, n_states)."""
        # Working about the centre, in units of the widest state, keeps the squares accurate.
        centre = self.means.mean(axis=0)
        units = self.deviations.max(axis=0)
        with np.errstate(over="ignore"):
            frames = np.clip((table - centre) / units, -_FARTHEST, _FARTHEST)
        means, covariances = self.rescaled(-centre / units, 1 / units)

        if covariances.ndim == 2:
            # Expanding the square makes two matrix products.
            precisions = 1 / covariances
            distances = frames**2 @ precisions.T
            distances -= frames @ (2 * means * precisions).T
            distances += np.sum(means**2 * precisions, axis=1)
            log_determinants = np.log(covariances).sum(axis=1)
        else:
            roots = np.linalg.cholesky(covariances)
            distances = np.empty((len(table), len(roots)))
            for state, root in enumerate(roots):
                whitened = solve_triangular(root, (frames - means[state]).T, lower=True)
                distances[:, state] = np.sum(whitened**2, axis=0)
            log_determinants = 2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        log_normaliser = np.log(math.sqrt(2 * math.pi) * units).sum()
        return -0.5 * (distances + log_determinants) - log_normaliser

    def draw(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a frame from each of these states."""
        noise = rng.standard_normal((len(states), self.means.shape[1]))
        if self.covariances.ndim == 2:
            noise *= np.sqrt(self.covariances)[states]
        else:
            for state, root in enumerate(np.linalg.cholesky(self.covariances)):
                noise[states == state] = noise[states == state] @ root.T
        return self.means[states] + noise
