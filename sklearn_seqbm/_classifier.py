"""The public methods of every classifier."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ._estimator import Estimator
from ._parameters import check_values, generator, integer


class SequenceClassifier(ClassifierMixin, Estimator, ABC):
    """A classifier whose probabilities are the softmax of a score per class."""

    classes_: np.ndarray
    class_prior_: np.ndarray
    random_state: Any

    @abstractmethod
    def _class_scores(self, X: Any) -> np.ndarray:
        """Give float64 scores, sequences by classes."""

    def _set_classes(self, labels: np.ndarray) -> None:
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has one class only ({self.classes_.tolist()}) among rows of positive "
                "sample_weight; a classifier needs two or more classes."
            )

    def _class_indices(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Give each label's index in ``classes_``. Rows of weight zero may have any label."""
        index = {label: i for i, label in enumerate(self.classes_.tolist())}
        distinct, inverse = np.unique(labels, return_inverse=True)
        indices = np.array([index.get(label, -1) for label in distinct.tolist()])[inverse]
        strangers = np.flatnonzero((indices < 0) & (weights > 0))
        if len(strangers):
            raise ValueError(
                f"y has the label {labels.tolist()[strangers[0]]!r} in row {strangers[0]}, which "
                f"is not among the classes {list(index)}."
            )
        return indices

    def _class_shares(
        self, n_samples: int, y: Any, random_state: Any
    ) -> tuple[np.ndarray, np.random.Generator]:
        """Check the arguments of ``sample``; give each class's share of it, and the generator."""
        check_is_fitted(self)
        check_values({"n_samples": integer(0)}, {"n_samples": n_samples})
        rng = generator(self.random_state if random_state is None else random_state)
        if y is None:
            return self.class_prior_, rng
        classes = self.classes_.tolist()
        if np.ndim(y) or y not in classes:
            raise ValueError(f"y must be one of the classes {classes}; got {y!r}.")
        if not self.class_prior_[classes.index(y)]:
            raise ValueError(f"The class {y!r} has had no training rows, so it cannot be sampled.")
        return np.eye(1, len(classes), classes.index(y))[0], rng

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the log-probability of each class.

        Parameters
        ----------
        X : collection of sequences
            Sequences to classify.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            Columns follow ``classes_``.
        """
        scores = self._class_scores(X)
        return log_softmax(scores, axis=1) if len(scores) else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class.

        Parameters
        ----------
        X : collection of sequences
            Sequences to classify.

        Returns
        -------
        ndarray of shape (n_sequences, n_classes)
            Columns follow ``classes_``, and rows sum to 1.
        """
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the log-odds of the second of two classes, or else each class's log-probability.

        Parameters
        ----------
        X : collection of sequences
            Sequences to classify.

        Returns
        -------
        ndarray of shape (n_sequences,) or (n_sequences, n_classes)
            Higher means likelier.
        """
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Give the likeliest class.

        Parameters
        ----------
        X : collection of sequences
            Sequences to classify.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Labels, as ``fit`` was given them.
        """
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]
