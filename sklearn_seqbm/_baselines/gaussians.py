"""The Gaussian that each state of an HMM emits frames from."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

# Of standardised features. Only a constant feature comes near it.
_LEAST_VARIANCE = 1e-6


class Gaussians(NamedTuple):
    means: np.ndarray
    """(n_states, n_features)."""
    covariances: np.ndarray
    """(n_states, n_features, n_features), or just the diagonals: (n_states, n_features)."""

    @classmethod
    def estimate(
        cls, table: np.ndarray, shares: np.ndarray, covariance_type: str, varies: np.ndarray
    ) -> Self:
        """Estimate from standardised frames, and each frame's weight in each state.

        ``varies`` is False for constant features. Each state's variances count one more frame, as
        far off as frames are on average, so that a state of few frames cannot collapse on them.
        """
        totals = shares.sum(axis=0)[:, None]
        sums = shares.T @ table
        means = sums / np.maximum(totals, np.finfo(float).tiny)

        if covariance_type in ("diag", "spherical"):
            scatter = np.maximum(shares.T @ table**2 - sums * means, 0)
            variances = (scatter + varies) / (totals + 1)
            if covariance_type == "spherical":
                variances = varies * variances.sum(axis=1, keepdims=True) / max(varies.sum(), 1)
            return cls(means, variances + _LEAST_VARIANCE)

        scatter = np.empty((len(means), len(varies), len(varies)))
        for state, mean in enumerate(means):
            deviations = table - mean
            scatter[state] = (shares[:, state] * deviations.T) @ deviations
        if covariance_type == "tied":
            scatter[:] = scatter.sum(axis=0)
            totals[:] = totals.sum()
        covariances = (scatter + np.diag(varies)) / (totals[:, :, None] + 1)
        return cls(means, covariances + _LEAST_VARIANCE * np.eye(len(varies)))

    def rescaled(self, origin: np.ndarray, units: np.ndarray) -> Self:
        """Give the Gaussians of ``origin + units * frame``."""
        factors = units**2 if self.covariances.ndim == 2 else np.outer(units, units)
        return type(self)(origin + units * self.means, factors * self.covariances)

    def log_densities(self, table: np.ndarray) -> np.ndarray:
        """Give each frame's log-density in each state: (n_frames, n_states)."""
        if self.covariances.ndim == 2:
            # Expanding the square makes two matrix products. Centring first keeps them accurate.
            centre = self.means.mean(axis=0)
            frames = table - centre
            means = self.means - centre
            precisions = 1 / self.covariances
            distances = frames**2 @ precisions.T
            distances -= frames @ (2 * means * precisions).T
            distances += np.sum(means**2 * precisions, axis=1)
            log_determinants = np.log(self.covariances).sum(axis=1)
        else:
            roots = np.linalg.cholesky(self.covariances)
            distances = np.empty((len(table), len(roots)))
            for state, root in enumerate(roots):
                whitened = solve_triangular(root, (table - self.means[state]).T, lower=True)
                distances[:, state] = np.sum(whitened**2, axis=0)
            log_determinants = 2 * np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return -0.5 * (distances + log_determinants + table.shape[1] * math.log(2 * math.pi))

    def likelihoods(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the densities divided by each frame's largest, and the logarithm of that largest."""
        log_densities = self.log_densities(table)
        largest = log_densities.max(axis=1)
        return np.exp(log_densities - largest[:, None]), largest

    def draw(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a frame from each of these states."""
        noise = rng.standard_normal((len(states), self.means.shape[1]))
        if self.covariances.ndim == 2:
            noise *= np.sqrt(self.covariances)[states]
        else:
            for state, root in enumerate(np.linalg.cholesky(self.covariances)):
                noise[states == state] = noise[states == state] @ root.T
        return self.means[states] + noise
