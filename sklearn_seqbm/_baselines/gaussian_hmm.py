"""The hidden Markov model of real-valued frames."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._compute.threads import serial_blas
from .._estimator import FrameEstimator
from .._input.corpus import Corpus
from .._input.frames import RealFrames
from .._input.mistakes import check_unlabelled_table
from .._input.scaling import Scaling
from .._input.targets import as_counts, read_weights, refuse_lengths
from .._parameters import (
    NON_NEGATIVE,
    NONE,
    VERBOSE,
    Rule,
    check_values,
    generator,
    integer,
    one_of,
)
from .._public import public
from .._quantizer import FrameQuantizer
from .chain import MAX_STATES, Chain, count_transitions
from .gaussians import Gaussians

MAX_COVARIANCE_CELLS = 200_000_000


class _Run(NamedTuple):
    """Where Baum-Welch led from one start."""

    log_likelihood: float
    n_iter: int
    chain: Chain
    gaussians: Gaussians


@public
class GaussianHMMSequenceModel(DensityMixin, FrameEstimator):
    """A hidden Markov model of real-valued frames, with a Gaussian in each state.

    It is the model of hmmlearn's ``GaussianHMM``, with a probability of ending in each state, and
    so a density over sequences of every length. It is fitted on standardised features, so their
    units do not matter.

    Parameters
    ----------
    n_states : int, default=5
        The number of hidden states. At most 2,000.
    covariance_type : {"diag", "full", "spherical", "tied"}, default="diag"
        Whether each state has a variance for each feature, a whole covariance matrix, or one
        variance for all the standardised features; or all states share one matrix.
    n_init : int, default=2
        The number of starts; the likeliest result is kept. The first cuts each sequence into equal
        parts, as suits words and gestures. The others cluster the frames by k-means, as suits
        recordings whose states recur.
    max_iter : int, default=100
        The most Baum-Welch iterations for each start.
    tol : float, default=1e-3
        Stop once an iteration gains less than this, in nats per frame.
    {random_state}
    {verbose}

    Attributes
    ----------
    startprob_ : ndarray of shape (n_states + 1,)
        The probability of each first state, and then of the empty sequence.
    transmat_ : ndarray of shape (n_states, n_states + 1)
        The probability of each next state, and then of ending.
    means_ : ndarray of shape (n_states, n_features)
        Each state's mean frame, in the data's units.
    covars_ : ndarray of shape (n_states, n_features) or (n_states, n_features, n_features)
        Each state's variances; for ``"full"`` and ``"tied"``, its covariance matrix.
    n_iter_ : int
        The iterations that the kept start took.
    {frames}

    References
    ----------
    L. R. Rabiner (1989). A tutorial on hidden Markov models and selected applications in speech
    recognition. Proceedings of the IEEE 77, 257-286.

    Examples
    --------
    >>> from sklearn_seqbm import GaussianHMMSequenceModel
    >>> rises = [[0.1, 0.2, 4.9, 5.1], [0.0, 5.2, 5.0], [0.2, 0.1, 0.0, 4.8]]
    >>> model = GaussianHMMSequenceModel(2, n_init=1).fit(rises)
    >>> model.means_.round(1).tolist()
    [[0.1], [5.0]]
    >>> model.decode([[0.3, 0.1, 4.7]])
    [array([0, 0, 1])]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_states": integer(1, MAX_STATES),
        "covariance_type": one_of("diag", "full", "spherical", "tied"),
        "n_init": integer(1),
        "max_iter": integer(1),
        "tol": NON_NEGATIVE,
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        n_states: int = 5,
        *,
        covariance_type: str = "diag",
        n_init: int = 2,
        max_iter: int = 100,
        tol: float = 1e-3,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_states = n_states
        self.covariance_type = covariance_type
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by the Baum-Welch algorithm.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Sequences of frames.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts.

        Returns
        -------
        self
            The fitted model.
        """
        return self._fit(X, y, sample_weight, pooled=None)

    def score_samples(self, X: Any) -> np.ndarray:
        """Give each sequence's log-density.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Whole sequences.

        Returns
        -------
        ndarray of shape (n_sequences,)
            In nats, the end included. As a density's, it shifts with the features' units.
        """
        frames = self._read_frames(X)
        starts = frames.corpus.offsets[:-1] + np.arange(len(frames))
        return np.add.reduceat(self._log_steps(frames), starts)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the mean log-density of the sequences.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Whole sequences.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        float
            In nats per sequence. Higher is better.
        """
        frames = self._read_frames(X)
        if not len(frames):
            raise ValueError("X has 0 samples, so there is nothing to average over.")
        refuse_lengths(y, len(frames))
        weights = read_weights(sample_weight, len(frames))
        return float(np.average(self.score_samples(frames), weights=weights))

    def surprisal(self, X: Any) -> list[np.ndarray]:
        """Give minus the log-density of each frame, given those before it, and of the end.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length + 1,)
            In nats. A frame's is negative where its density is above 1.
        """
        frames = self._read_frames(X)
        return frames.corpus.ended(0).split(-self._log_steps(frames))

    def decode(self, X: Any) -> list[np.ndarray]:
        """Give the likeliest path of hidden states through each sequence.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length,)
            The number of a state for each frame.
        """
        frames = self._read_frames(X)
        likelihoods, _ = self._gaussians().likelihoods(frames.table)
        return self._chain().best_paths(frames.corpus, likelihoods)

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the probability of each hidden state at each frame, given the whole sequence.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length, n_states)
            Rows sum to 1.
        """
        frames = self._read_frames(X)
        likelihoods, _ = self._gaussians().likelihoods(frames.table)
        return frames.corpus.split(self._chain().posteriors(frames.corpus, likelihoods).states)

    def sample(
        self, n_samples: int = 1, *, n_steps: int | None = None, random_state: Any = None
    ) -> list[np.ndarray]:
        """Draw new sequences.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        n_steps : int, default=None
            How many frames each has, with the end ruled out. None lets the model end each one.
        random_state : int, RandomState or Generator, default=None
            None uses the estimator's ``random_state``.

        Returns
        -------
        list of ndarray of shape (length, n_features)
            Or of shape (length,), if ``fit`` was given those.
        """
        check_is_fitted(self)
        check_values({"n_samples": integer(0), "n_steps": NONE | integer(0)}, locals())
        rng = generator(self.random_state if random_state is None else random_state)
        paths = self._chain().random_paths(n_samples, n_steps, rng)
        table = self._gaussians().draw(paths.codes, rng)
        return self._frames_as_given(paths.split(table))

    def _chain(self) -> Chain:
        return Chain(self.startprob_, self.transmat_)

    def _gaussians(self) -> Gaussians:
        return Gaussians(self.means_, self.covars_)

    def _log_steps(self, frames: RealFrames) -> np.ndarray:
        """Give the log-density of each frame and each end, in one flat array."""
        likelihoods, log_factors = self._gaussians().likelihoods(frames.table)
        log_steps = self._chain().log_steps(frames.corpus, likelihoods)
        return log_steps + np.insert(log_factors, frames.corpus.offsets[1:], 0)

    def _fit(self, X: Any, y: Any, sample_weight: Any, pooled: Scaling | None) -> Self:
        """Fit. ``pooled`` is the scaling of all the classes, where this is the model of one."""
        with self._fitting(), serial_blas:
            frames, weights = self._read_training_frames(X, sample_weight)
            if pooled is None:
                check_unlabelled_table(frames, y)
            self._check_size(frames.form.n_features)
            frames = frames.take(np.flatnonzero(weights))
            weights = as_counts(weights[weights > 0])

            # A feature may be constant in one class only. It then takes its scale from them all,
            # so that the classes' densities can be compared in any units.
            origin, scale = Scaling.of(frames, weights)
            if pooled is not None:
                scale = np.where(scale > 0, scale, pooled.scale)
            varies = scale > 0
            units = np.where(varies, scale, np.where(origin != 0, np.abs(origin), 1))
            table = (frames.table - origin) / units

            rng = generator(self.random_state)
            runs = []
            total = self.n_init * self.max_iter
            with tqdm(total=total, desc=type(self).__name__, disable=not self.verbose) as bar:
                for start in range(self.n_init):
                    if start == 0:
                        paths = _equal_parts(frames.corpus, self.n_states)
                    else:
                        paths = _clusters(frames, weights, self.n_states, rng)
                    runs.append(self._baum_welch(table, varies, frames.corpus, weights, paths, bar))

            # Starts often reach one model with its states renumbered. Rounding must not choose.
            best = runs[0]
            for run in runs[1:]:
                if run.log_likelihood > best.log_likelihood + 1e-9:
                    best = run
            self.startprob_, self.transmat_ = best.chain
            self.means_, self.covars_ = best.gaussians.rescaled(origin, units)
            self.n_iter_ = best.n_iter
        return self

    def _check_size(self, n_features: int) -> None:
        n_cells = self.n_states * n_features**2
        if self.covariance_type in ("full", "tied") and n_cells > MAX_COVARIANCE_CELLS:
            raise ValueError(
                f"The covariance matrices would hold {n_cells:,} numbers; the limit is "
                f"{MAX_COVARIANCE_CELLS:,}. Use covariance_type='diag', or fewer states."
            )

    def _baum_welch(
        self,
        table: np.ndarray,
        varies: np.ndarray,
        corpus: Corpus,
        weights: np.ndarray,
        paths: Corpus,
        bar: tqdm,
    ) -> _Run:
        """Start from a state for each standardised frame, and iterate until the gain is small."""
        frame_weights = corpus.per_symbol(weights)
        step_weights = np.repeat(weights, corpus.lengths + 1)
        states = np.eye(self.n_states)[paths.codes]
        transitions = count_transitions(paths, self.n_states, weights)
        log_likelihood = -np.inf
        for iteration in range(1, self.max_iter + 1):  # noqa: B007
            chain = Chain.from_counts(transitions)
            shares = states * frame_weights[:, None]
            gaussians = Gaussians.estimate(table, shares, self.covariance_type, varies)

            likelihoods, log_factors = gaussians.likelihoods(table)
            states, transitions, log_steps = chain.posteriors(corpus, likelihoods, weights)
            before = log_likelihood
            total = step_weights @ log_steps + frame_weights @ log_factors
            log_likelihood = total / step_weights.sum()
            bar.update()
            if log_likelihood - before < self.tol:
                break
        return _Run(log_likelihood, iteration, chain, gaussians)


def _equal_parts(corpus: Corpus, n_states: int) -> Corpus:
    """Give paths that go through the states in order, and stay equally long in each."""
    states = corpus.positions() * n_states // corpus.per_symbol(corpus.lengths)
    return Corpus.from_lengths(states, corpus.lengths)


def _clusters(
    frames: RealFrames, weights: np.ndarray, n_states: int, rng: np.random.Generator
) -> Corpus:
    """Give paths that put like frames in one state."""
    quantizer = FrameQuantizer(n_states, random_state=rng).fit(frames, sample_weight=weights)
    return quantizer._codes(frames)
