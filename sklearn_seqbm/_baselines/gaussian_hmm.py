"""The hidden Markov model of real-valued frames."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._compute.threads import serial_blas
from .._estimator import FrameEstimator
from .._input.containers import rereadable
from .._input.corpus import Corpus
from .._input.frames import RealFrames
from .._input.mistakes import check_unlabelled_table
from .._input.scaling import Scaling
from .._input.targets import refuse_tags
from .._input.wild import without_wild_frames
from .._mixins import SequenceDensityMixin
from .._parameters import NONE, Rule, check_values, generator, integer, one_of
from .._public import public
from .._quantizer import FrameQuantizer
from .chain import Filtered, HiddenChain, load_hmmlearn
from .gaussians import Gaussians
from .hmm_mixin import RULES, HiddenMarkovMixin

MAX_COVARIANCE_CELLS = 200_000_000
_LARGEST_UNIT = 1e140
"""A feature's variances could not be stored if its scale were above this, or below its inverse."""


@public
class GaussianHMMSequenceModel(HiddenMarkovMixin, SequenceDensityMixin, FrameEstimator):
    """A hidden Markov model of real-valued frames, with a Gaussian in each state.

    It is fitted by hmmlearn's ``GaussianHMM``, which ``to_hmmlearn`` gives back. Each state also
    has a probability of ending, so the model is a density over sequences of every length.
    Training standardises the features, so their units do not matter, and skips any frame that
    lies far beyond all the others.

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
    {chain}
    means_ : ndarray of shape (n_states, n_features)
        Each state's mean frame, in the data's units.
    covars_ : ndarray of shape (n_states, n_features) or (n_states, n_features, n_features)
        Each state's variances; for ``"full"`` and ``"tied"``, its covariance matrix.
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

    _rules: ClassVar[dict[str, Rule]] = RULES | {
        "covariance_type": one_of("diag", "full", "spherical", "tied")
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
        {fit_frames}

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
        return frames.corpus.totals(self._filter(frames).log_steps)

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
        return frames.corpus.ended(0).split(-self._filter(frames).log_steps)

    def predict(self, X: Any) -> np.ndarray:
        """Give the expected frame after each prefix, given that the sequence goes on.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Prefixes. The empty one is valid.

        Returns
        -------
        ndarray of shape (n_prefixes, n_features)
            Or of shape (n_prefixes,), if ``fit`` was given sequences of single numbers.
        """
        next_states = self._filter(self._read_frames(X), summarise=True).next_states[:, :-1]
        expected = next_states @ self.means_ / next_states.sum(axis=1, keepdims=True)
        return self._frames_as_given([expected])[0]

    def sample(
        self,
        n_samples: int = 1,
        *,
        prefix: Any = None,
        n_steps: int | None = None,
        random_state: Any = None,
    ) -> list[np.ndarray]:
        """Draw new sequences.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        prefix : array of shape (length, n_features), default=None
            Frames that every sequence starts with.
        n_steps : int, default=None
            How many frames follow the prefix, with the end ruled out. None lets the model end
            each sequence.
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
        given = self._read_frames([[] if prefix is None else prefix])
        first_states = self._filter(given, summarise=True).next_states[0]
        paths = HiddenChain(first_states, self.transmat_).random_paths(n_samples, n_steps, rng)
        drawn = paths.split(self._gaussians().draw(paths.codes, rng))
        return self._frames_as_given([np.vstack([given.table, frames]) for frames in drawn])

    def to_hmmlearn(self) -> Any:
        """Give a copy of the fitted model as hmmlearn's own ``GaussianHMM``.

        That model has no end. So the probabilities of ending are dropped, and the others are
        scaled to sum to 1: they are those of the next state, given that the sequence goes on.

        Returns
        -------
        hmmlearn.hmm.GaussianHMM
            In the data's units, with a ``covariance_type`` of ``"diag"`` or ``"full"`` as
            ``covars_`` has. Its ``fit`` goes on from these parameters.
        """
        check_is_fitted(self)
        covariance_type = "diag" if self.covars_.ndim == 2 else "full"
        model = load_hmmlearn().GaussianHMM(len(self.means_), covariance_type, init_params="")
        model.n_features = self.means_.shape[1]
        model.startprob_, model.transmat_ = self._chain().without_end()
        model.means_ = self.means_.copy()
        model.covars_ = self.covars_.copy()
        return model

    def _observations(self, X: Any) -> tuple[Corpus, np.ndarray]:
        return self._likelihoods(self._read_frames(X))[:2]

    def _gaussians(self) -> Gaussians:
        return Gaussians(self.means_, self.covars_)

    def _likelihoods(
        self, frames: RealFrames, log_floor: float = -np.inf
    ) -> tuple[Corpus, np.ndarray, np.ndarray]:
        """Give what ``HiddenChain`` takes, and the log of the factor that each code's row lacks.

        Each frame is a code, and the end is one more. No density is less than ``exp(log_floor)``.
        """
        log_densities = np.maximum(self._gaussians().log_densities(frames.table), log_floor)
        largest = log_densities.max(axis=1)
        likelihoods = np.pad(np.exp(log_densities - largest[:, None]), (0, 1))
        likelihoods[-1, -1] = 1
        return frames.corpus.ended(len(frames.table)), likelihoods, np.append(largest, 0)

    def _filter(
        self, frames: RealFrames, log_floor: float = -np.inf, summarise: bool = False
    ) -> Filtered:
        ended, likelihoods, log_factors = self._likelihoods(frames, log_floor)
        filtered = self._chain().filter(ended, likelihoods, summarise)
        return filtered._replace(log_steps=filtered.log_steps + log_factors[ended.codes])

    def _fit(self, X: Any, y: Any, sample_weight: Any, pooled: Scaling | None) -> Self:
        """Fit. ``pooled`` is the scaling of all the classes, where this is the model of one."""
        with self._fitting(), serial_blas:
            X = rereadable(X)
            refuse_tags(X, y)
            frames, weights = self._read_training_frames(X, sample_weight)
            if pooled is None:
                check_unlabelled_table(frames, y)
            self._check_size(frames.form.n_features)
            counts = weights[weights > 0]
            frames = frames.take(np.flatnonzero(weights))
            frames, (origin, scale) = without_wild_frames(frames, counts)

            # A feature may be constant in one class only. It then takes its scale from them all,
            # so that the classes' densities can be compared in any units.
            if pooled is not None:
                scale = np.where(scale > 0, scale, pooled.scale)
            varies = scale > 0
            units = Scaling(origin, scale).units
            _check_units(units)
            # hmmlearn sees the features that vary or, if none does, a column of zeros.
            table = ((frames.table - origin) / units)[:, varies if varies.any() else [0]]

            best = self._fit_standardised(frames, table, counts)
            means, covariances = best.gaussians.with_constants(varies).rescaled(origin, units)
            self.means_, self.covars_ = means[:-1], covariances[:-1]
        return self

    def _fit_standardised(self, frames: RealFrames, table: np.ndarray, counts: np.ndarray) -> Any:
        """Give hmmlearn's likeliest model of ``table``, which holds the standardised frames."""
        rng = generator(self.random_state)
        corpus = frames.corpus

        def fit_once(start: int, bar: tqdm) -> Any:
            if start == 0:  # Sequences go through the states in order, at one pace.
                states = corpus.positions() * self.n_states // corpus.per_symbol(corpus.lengths)
            else:  # Like frames share a state.
                quantizer = FrameQuantizer(self.n_states, random_state=rng)
                states = quantizer.fit(frames, sample_weight=counts)._codes(frames)
            shape = self.n_states, table.shape[1], self.covariance_type
            model = load_hmmlearn().JoinedGaussian.of_size(
                *shape, n_iter=self.max_iter, tol=self.tol
            )
            return model.fit_joined(corpus, np.column_stack([table, states]), counts, bar)

        return self._fit_chain(fit_once)

    def _check_size(self, n_features: int) -> None:
        n_cells = self.n_states * n_features**2
        if self.covariance_type in ("full", "tied") and n_cells > MAX_COVARIANCE_CELLS:
            raise ValueError(
                f"The covariance matrices would hold {n_cells:,} numbers; the limit is "
                f"{MAX_COVARIANCE_CELLS:,}. Use covariance_type='diag', or fewer states."
            )


def _check_units(units: np.ndarray) -> None:
    extreme = np.flatnonzero((units > _LARGEST_UNIT) | (units < 1 / _LARGEST_UNIT))
    if len(extreme):
        raise ValueError(
            f"Feature {extreme[0]} of X has values of about {units[extreme[0]]:.0e}, whose "
            "variance is beyond the range of floating-point numbers. Rescale it."
        )
