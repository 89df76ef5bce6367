"""Classification by Bayes' rule over a sequence model per class."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_is_fitted

from .._classifier import SequenceClassifier
from .._estimator import FrameEstimator, SymbolEstimator
from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.frames import read_frames
from .._input.targets import read_labels, refuse_tags
from .._input.wild import without_wild_frames
from .._parameters import N_JOBS, Rule, check_values, draw_seed, generator
from .._public import public
from .._rtrbm.frames.bernoulli import BernoulliRTRBM
from .._sequence_model.base import SequenceModel
from .._sequence_model.sampler import Sampler, Source
from .gaussian_hmm import GaussianHMMSequenceModel
from .wrapping import SEQUENCE_MODEL, on_current_device, run_fits, surprisals_with_ends

_IMPOSSIBLE = -1e9
_OUTLIER_SHARE = 1e-6
"""The share of frames that are taken to be noise, spread evenly over the range of the data."""


@public
class GenerativeClassifier(MetaEstimatorMixin, SequenceClassifier, SymbolEstimator, FrameEstimator):
    """Fit a sequence model to each class, and classify by Bayes' rule.

    Models of symbols share one alphabet, so their probabilities can be compared. A symbol
    outside it is no evidence for any class. Nor, to Gaussian HMMs, is a frame far from them all.

    Parameters
    ----------
    estimator : sequence model
        For symbols, ``NGramSequenceModel``, ``HMMSequenceModel`` or ``RTRBMSequenceModel``, whose
        ``separator``, ``strip``, ``alphabet`` and ``handle_unknown`` say how input is read. For
        frames, ``GaussianHMMSequenceModel`` or ``BernoulliRTRBM``.
    n_jobs : int, default=None
        How many classes to fit at once, through joblib. On a GPU they are fitted in turn.
    random_state : int, RandomState or Generator, default=None
        Seeds ``sample``, and each class's model. None leaves the estimator's own seed.

    Attributes
    ----------
    {classes}
    estimators_ : list of estimators
        The model of each class.
    {symbols}

    Examples
    --------
    >>> from sklearn_seqbm import GenerativeClassifier, NGramSequenceModel
    >>> markov = GenerativeClassifier(NGramSequenceModel(order=2))
    >>> markov.fit(["abab", "baba", "aabb", "bbaa"], [0, 0, 1, 1]).predict(["ababab", "aaabbb"])
    array([0, 1])
    """

    _rules: ClassVar[dict[str, Rule]] = {"estimator": SEQUENCE_MODEL, "n_jobs": N_JOBS}

    def __init__(
        self, estimator: Any, *, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.non_deterministic = inner.non_deterministic
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a clone of the estimator to each class.

        Parameters
        ----------
        X : collection of sequences
            As the estimator takes them.
        y : array-like of shape (n_sequences,)
            Class labels.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts.

        Returns
        -------
        self
            The fitted classifier.
        """
        with self._fitting():
            check_values(self.estimator._rules, vars(self.estimator))
            X = rereadable(X)
            refuse_tags(X, y)
            labels = read_labels(y, len(open_rows(X)))
            if isinstance(self.estimator, SequenceModel):
                self._fit_symbols(X, labels, sample_weight)
            else:
                self._fit_frames(X, labels, sample_weight)
        return self

    def sample(
        self, n_samples: int = 1, *, y: Any = None, random_state: Any = None, **options: Any
    ) -> tuple[list[Any], np.ndarray]:
        """Invent labelled sequences.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        y : label, default=None
            The class to draw from. None draws each class from ``class_prior_``.
        random_state : int, RandomState or Generator, default=None
            None uses the classifier's ``random_state``, or else the estimator's.
        **options
            Those of the estimator's ``sample``. For symbols they are ``prefix``, ``pattern``,
            ``min_length``, ``max_length``, ``exclude``, ``accept``, ``n_steps``, ``temperature``
            and ``unique``, which holds across the classes. With ``y=None``, a prefix, a pattern
            or ``accept`` is evidence of the class, and the classes follow Bayes' rule.

        Returns
        -------
        X : list
            Sequences, as ``fit`` was given.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        if random_state is None and self.random_state is None:
            random_state = self.estimator.random_state
        shares, rng = self._class_shares(n_samples, y, random_state)
        models = self._models()
        if hasattr(self, "_frame_form_"):
            indices = rng.choice(len(models), n_samples, p=shares)
            drawn = {
                index: iter(models[index].sample(count, random_state=rng, **options))
                for index, count in Counter(indices.tolist()).items()
            }
            sequences = [next(drawn[index]) for index in indices.tolist()]
        else:
            sampler = Sampler(self, max(model._longest_ for model in models), rng, **options)
            sources = [Source(model._predictor()) for model in models]
            sequences, indices = sampler.sample_classes(sources, shares, n_samples)
        return sequences, self.classes_[indices]

    @property
    def _input_settings(self) -> SymbolEstimator:
        return self.estimator

    def _fit_symbols(self, X: Any, labels: np.ndarray, sample_weight: Any) -> None:
        corpus, weights = self._read_training(X, sample_weight)
        self._skips_unknown_ = True  # Models saved before format 8 do not.
        jobs = []
        for model, rows in self._share_out(labels, weights):
            model.set_params(alphabet=self._alphabet, handle_unknown="ignore")
            reading = self._as_reading(corpus.take(rows))
            jobs.append(delayed(model.fit)(reading, sample_weight=weights[rows]))
        self.estimators_ = run_fits(jobs, self.estimator, self.n_jobs)

    def _fit_frames(self, X: Any, labels: np.ndarray, sample_weight: Any) -> None:
        frames, weights = self._read_training_frames(X, sample_weight)
        is_binary = isinstance(self.estimator, BernoulliRTRBM)
        if is_binary:
            read_frames(frames)  # So that a refusal names a row of X, and not of one class.
        pooled = None if is_binary else without_wild_frames(frames, weights)[1]
        jobs = []
        for model, rows in self._share_out(labels, weights):
            share = frames.take(rows)
            if not len(share.table):
                raise ValueError(f"Every sequence of the class {labels[rows[0]]} is empty.")
            if is_binary:
                jobs.append(delayed(model.fit)(share, sample_weight=weights[rows]))
            else:
                jobs.append(delayed(model._fit)(share, None, weights[rows], pooled))
        self.estimators_ = run_fits(jobs, self.estimator, self.n_jobs)
        self._log_floor_ = -np.inf if is_binary else _log_noise_density(self.estimators_)

    def _share_out(self, labels: np.ndarray, weights: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        """Set the classes and their prior. Give each an unfitted model, and its rows."""
        self._set_classes(labels[weights > 0])
        indices = np.where(weights > 0, self._class_indices(labels, weights), -1)
        members = [np.flatnonzero(indices == i) for i in range(len(self.classes_))]
        self.class_prior_ = np.array([weights[rows].sum() for rows in members]) / weights.sum()
        models = [clone(self.estimator) for _ in members]
        if self.random_state is not None:
            rng = generator(self.random_state)
            models = [model.set_params(random_state=draw_seed(rng)) for model in models]
        return list(zip(models, members, strict=True))

    def _models(self) -> list[Any]:
        """Give the fitted models, on the device that ``estimator`` names now."""
        return [on_current_device(model, self.estimator) for model in self.estimators_]

    def _class_scores(self, X: Any) -> np.ndarray:
        corpus, by_class = self._log_steps(X)
        scores = np.column_stack([corpus.totals(steps) for steps in by_class])
        # A look-up table can rule a string out of every class; the prior then decides.
        return np.where(np.isneginf(scores), _IMPOSSIBLE, scores) + np.log(self.class_prior_)

    def _log_steps(self, X: Any) -> tuple[Corpus, Iterator[np.ndarray]]:
        """Give the sequences and, class by class, the log-probability of each step and each end."""
        check_is_fitted(self)
        models = self._models()
        if isinstance(models[0], SequenceModel):
            corpus = self._encode(X)
            return corpus, (self._known_log_steps(model, corpus) for model in models)
        frames = self._read_frames(X)
        if isinstance(models[0], BernoulliRTRBM):
            return frames.corpus, (-surprisals_with_ends(model, frames) for model in models)
        return frames.corpus, (m._filter(frames, self._log_floor_).log_steps for m in models)

    def _known_log_steps(self, model: SequenceModel, corpus: Corpus) -> np.ndarray:
        """Give the log-probability of each step and each end, with 0 for an unknown symbol."""
        log_steps = model._log_proba_along(corpus)
        if self._skips_unknown_:
            end = len(self._alphabet)
            codes = corpus.ended(end).codes
            is_unknown = codes > end
            # Nor does an end say anything, where no known symbol leads up to it.
            is_unknown[1:] |= is_unknown[:-1] & (codes[1:] == end)
            log_steps[is_unknown] = 0
        return log_steps


def _log_noise_density(models: list[GaussianHMMSequenceModel]) -> float:
    """Give the log-density below which a frame counts as noise, in every state of every class.

    The noise is uniform over the box that holds each state's mean and three deviations around it.
    """
    means = np.vstack([model.means_ for model in models])
    margins = 3 * np.vstack([model._gaussians().deviations for model in models])
    widths = np.max(means + margins, axis=0) - np.min(means - margins, axis=0)
    return float(np.log(_OUTLIER_SHARE) - np.log(widths).sum())
