"""hmmlearn's models, extended to sequences that have weights and ends.

Only ``chain.load_hmmlearn`` imports this file. Its classes override only the methods that
hmmlearn's tutorial lists under "Implementing HMMs with custom emission probabilities", so the
Baum-Welch loop, the forward-backward passes and the updates are hmmlearn's.

The sequences are joined into one, ``# s1 # s2 #``. One more hidden state, the last, alone emits
the boundary ``#``. The transitions into it are the probabilities of ending, and those out of it
are the probabilities of starting.
"""

from typing import Any, Self

import numpy as np
from hmmlearn.base import BaseHMM, ConvergenceMonitor
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from scipy.sparse import csc_array
from tqdm.auto import tqdm

from .._input.corpus import Corpus
from .chain import HiddenChain
from .gaussians import Gaussians

PSEUDO_COUNT = 0.01
"""Added to each count of transitions or symbols, so that no sequence is impossible."""
_CHUNK_CELLS = 2**17
# The last two columns of the X that hmmlearn is given. The others describe the observation.
_WEIGHT = -2
_IS_BOUNDARY = -1

_Stats = dict[str, Any]


class PrecomputedHMM(BaseHMM):
    """A fitted chain, whose X holds each step's likelihood in each state."""

    @classmethod
    def of(cls, chain: HiddenChain) -> Self:
        model = cls(len(chain.startprob), implementation="scaling")
        model.startprob_ = chain.startprob
        model.transmat_ = np.vstack([chain.transmat, chain.startprob])
        return model

    def _compute_likelihood(self, X: np.ndarray) -> np.ndarray:
        return X


class _WeightedMonitor(ConvergenceMonitor):
    """Judges convergence by the weighted log-likelihood of a step, and moves a progress bar."""

    def __init__(self, model: "_Joined", bar: tqdm) -> None:
        super().__init__(model.tol, model.n_iter, verbose=False)
        self.model = model
        self.bar = bar

    def report(self, log_prob: float) -> None:
        self.history.append(self.model.log_likelihood)
        self.iter += 1
        self.bar.update()

    @property
    def converged(self) -> bool:
        return self.iter >= self.model.min_iter and super().converged


class _Joined(BaseHMM):
    """What both kinds of emission share: the boundary state, and the sequences' weights.

    A subclass supplies ``_emit``, the likelihoods of the E-step, and ``_emitted``, the weighted
    observations of the M-step.
    """

    min_iter: int

    def fit_joined(
        self, corpus: Corpus, columns: np.ndarray, weights: np.ndarray, bar: tqdm
    ) -> Self:
        """Fit from the parameters that are set. ``columns`` has a row for each observation."""
        steps = np.column_stack([columns, corpus.per_symbol(weights), np.zeros(len(columns))])
        boundaries = np.zeros((len(corpus), steps.shape[1]))
        boundaries[:, _WEIGHT] = weights
        boundaries[:, _IS_BOUNDARY] = 1
        X = np.insert(steps, corpus.offsets[1:], boundaries, axis=0)
        self.total_weight = X[:, _WEIGHT].sum()

        # Chunks keep hmmlearn's lattices small. Each opens with a boundary of no weight.
        first_rows = [first for first, _ in corpus.chunks(_CHUNK_CELLS // self.n_components)]
        starts = corpus.offsets[first_rows] + first_rows
        lengths = np.diff(starts, append=len(X)) + 1
        X = np.insert(X, starts, np.eye(X.shape[1])[_IS_BOUNDARY], axis=0)

        self.startprob_ = np.eye(self.n_components)[-1]
        self.transmat_prior = 1 + PSEUDO_COUNT
        self.implementation = "scaling"
        self.monitor_ = _WeightedMonitor(self, bar)
        return self.fit(X, lengths)

    @property
    def chain(self) -> HiddenChain:
        return HiddenChain(self.transmat_[-1].copy(), self.transmat_[:-1].copy())

    def _init(self, X: np.ndarray, lengths: np.ndarray | None = None) -> None:
        """Keep the parameters that are set."""

    def _initialize_sufficient_statistics(self) -> _Stats:
        self.log_likelihood = 0.0
        return super()._initialize_sufficient_statistics()

    def _compute_likelihood(self, X: np.ndarray) -> np.ndarray:
        """Let the last state emit the boundaries, and nothing else."""
        likelihoods = self._emit(X)
        likelihoods[X[:, _IS_BOUNDARY] > 0] = 0
        likelihoods[:, -1] = X[:, _IS_BOUNDARY]
        return likelihoods

    def _accumulate_sufficient_statistics(
        self,
        stats: _Stats,
        X: np.ndarray,
        lattice: np.ndarray,
        posteriors: np.ndarray,
        fwdlattice: np.ndarray,
        bwdlattice: np.ndarray,
    ) -> None:
        """Have hmmlearn count each emission, and the transition into it, by the step's weight."""
        weights = X[:, _WEIGHT]
        step_proba = np.einsum("ts,ts->t", fwdlattice[:-1] @ self.transmat_, lattice[1:])
        self.log_likelihood += weights[1:] @ np.log(step_proba) / self.total_weight

        observations, counts = self._emitted(X, posteriors, weights * (1 - X[:, _IS_BOUNDARY]))
        # The expected transitions from step t to step t + 1 are linear in fwdlattice[t].
        fwdlattice[:-1] *= weights[1:, None]
        super()._accumulate_sufficient_statistics(
            stats, observations, lattice, counts, fwdlattice, bwdlattice
        )


class JoinedCategorical(_Joined, CategoricalHMM):
    """An observation is one column: a code. Codes past the alphabet's are missing values."""

    # From a random start there is a plateau, where a small gain does not mean convergence.
    min_iter = 20

    @classmethod
    def at_random(
        cls, n_states: int, n_symbols: int, rng: np.random.Generator, **options: Any
    ) -> Self:
        model = cls(n_states + 1, params="te", emissionprob_prior=1 + PSEUDO_COUNT, **options)
        emissions = rng.dirichlet(np.ones(n_symbols), n_states)
        model.emissionprob_ = np.vstack([emissions, np.full(n_symbols, 1 / n_symbols)])
        model.transmat_ = rng.dirichlet(np.ones(n_states + 1), n_states + 1)
        return model

    def _emit(self, X: np.ndarray) -> np.ndarray:
        by_code = np.vstack([self.emissionprob_.T, np.ones(self.n_components)])
        return by_code.take(X[:, 0].astype(int), axis=0, mode="clip")

    def _emitted(
        self, X: np.ndarray, posteriors: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give each symbol once, and its weight in each state, which hmmlearn adds up quickly."""
        codes = np.minimum(X[:, 0].astype(int), self.n_features)
        shape = self.n_features + 1, len(X)
        occurrences = csc_array((weights, codes, np.arange(len(X) + 1)), shape=shape)
        return np.arange(self.n_features)[:, None], (occurrences @ posteriors)[:-1]


class JoinedGaussian(_Joined, GaussianHMM):
    """An observation is a standardised frame, and then the state that the frame starts in.

    The first iteration holds each frame in that state, so it estimates the starting parameters.
    """

    min_iter = 3

    @classmethod
    def of_size(cls, n_states: int, n_features: int, covariance_type: str, **options: Any) -> Self:
        """Give a model whose variances count one more frame, at a distance of 1 from the mean.

        So a state of few frames cannot collapse on them.
        """
        is_matrix = covariance_type in ("full", "tied")
        model = cls(
            n_states + 1,
            covariance_type,
            params="tmc",
            means_weight=1e-12,  # A state that has no frames stays at the origin.
            covars_prior=np.eye(n_features) if is_matrix else 1.0,
            covars_weight=n_features + 1 if is_matrix else 2,
            **options,
        )
        model.means_ = np.zeros((n_states + 1, n_features))
        model.transmat_ = np.full((n_states + 1, n_states + 1), 1 / (n_states + 1))
        return model

    @property
    def gaussians(self) -> Gaussians:
        """The Gaussians of the states, with that of the boundary last."""
        if self.covariance_type in ("full", "tied"):
            return Gaussians(self.means_, self.covars_)
        # The public covars_ would expand the variances to matrices.
        return Gaussians(self.means_, self._covars_)

    def _emit(self, X: np.ndarray) -> np.ndarray:
        if not self.monitor_.iter:
            return np.eye(self.n_components)[X[:, self.n_features].astype(int)]
        log_densities = self.gaussians.log_densities(X[:, : self.n_features])
        log_densities[:, -1] = -np.inf
        # Densities may underflow, so each is divided by its frame's largest.
        largest = log_densities.max(axis=1)
        weights = X[:, _WEIGHT] * (1 - X[:, _IS_BOUNDARY])
        self.log_likelihood += weights @ largest / self.total_weight
        return np.exp(log_densities - largest[:, None])

    def _emitted(
        self, X: np.ndarray, posteriors: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the frames, and the weight of each in each state."""
        return X[:, : self.n_features], posteriors * weights[:, None]
