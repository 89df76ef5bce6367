"""Classification by Bayes' rule over a sequence model per class."""

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._classifier import SequenceClassifier
from .._estimator import SymbolEstimator
from .._input.containers import open_rows, rereadable
from .._input.frames import read_frames
from .._input.targets import read_labels, read_weights
from .._parameters import N_JOBS, Rule, check_values, draw_seed, generator
from .._public import public
from .._rtrbm.bernoulli import BernoulliRTRBM
from .._sequence_model.base import SequenceModel

_IMPOSSIBLE = -1e9


@public
class GenerativeClassifier(MetaEstimatorMixin, SequenceClassifier, SymbolEstimator):
    """Fit a sequence model to each class, and classify by Bayes' rule.

    The models share one alphabet, so their probabilities can be compared.

    Parameters
    ----------
    estimator : sequence model
        ``NGramSequenceModel``, ``HMMSequenceModel``, ``RTRBMSequenceModel`` or ``BernoulliRTRBM``.
        Its ``separator``, ``alphabet`` and ``handle_unknown`` say how input is read.
    n_jobs : int, default=None
        How many classes to fit at once, through joblib.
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

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": Rule(
            lambda value: isinstance(value, SequenceModel | BernoulliRTRBM),
            "one of this package's sequence models",
        ),
        "n_jobs": N_JOBS,
    }

    def __init__(
        self, estimator: Any, *, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.random_state = random_state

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
            labels = read_labels(y, len(open_rows(X)))
            template, take, weights = self._read_for_classes(X, sample_weight)
            self._set_classes(labels[weights > 0])
            indices = np.where(weights > 0, self._class_indices(labels, weights), -1)
            members = [np.flatnonzero(indices == i) for i in range(len(self.classes_))]
            self.class_prior_ = np.array([weights[rows].sum() for rows in members]) / weights.sum()
            models = [clone(template) for _ in members]
            if self.random_state is not None:
                rng = generator(self.random_state)
                models = [model.set_params(random_state=draw_seed(rng)) for model in models]
            self.estimators_ = Parallel(self.n_jobs, prefer="threads")(
                delayed(model.fit)(take(rows), sample_weight=weights[rows])
                for model, rows in zip(models, members, strict=True)
            )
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
            Passed to each model's ``sample``, such as ``min_length`` or ``n_steps``.

        Returns
        -------
        X : list
            Sequences, as ``fit`` was given.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        if random_state is None and self.random_state is None:
            random_state = self.estimator.random_state
        labels, rng = self._draw_classes(n_samples, y, random_state)
        models = self._models()
        return self._gather(labels, lambda i, n: models[i].sample(n, random_state=rng, **options))

    @property
    def _input_settings(self) -> SymbolEstimator:
        return self.estimator

    def _read_for_classes(
        self, X: Any, sample_weight: Any
    ) -> tuple[Any, Callable[[np.ndarray], Any], np.ndarray]:
        """Give the model to clone, a function from row numbers to its input, and the weights."""
        if isinstance(self.estimator, BernoulliRTRBM):
            frames = read_frames(X)
            sequences, weights = frames.sequences(), read_weights(sample_weight, len(frames))
            return self.estimator, lambda rows: [sequences[row] for row in rows], weights
        corpus, weights = self._read_training(X, sample_weight)
        template = clone(self.estimator).set_params(
            alphabet=self._alphabet, handle_unknown="ignore"
        )
        return template, lambda rows: self._as_reading(corpus.take(rows)), weights

    def _models(self) -> list[Any]:
        """Give the fitted models, on the device that ``estimator`` names now."""
        if not hasattr(self.estimator, "device"):
            return self.estimators_
        return [copy(model).set_params(device=self.estimator.device) for model in self.estimators_]

    def _class_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        has_symbols = hasattr(self, "_alphabet_")
        X = self._as_reading(self._encode(X)) if has_symbols else read_frames(X).sequences()
        scores = np.column_stack([model.score_samples(X) for model in self._models()])
        # A look-up table can rule a string out of every class; the prior then decides.
        return np.maximum(scores, _IMPOSSIBLE) + np.log(self.class_prior_)
