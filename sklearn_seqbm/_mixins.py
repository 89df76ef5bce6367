"""scikit-learn's mixins for densities and transformers, adapted to collections of sequences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import DensityMixin, TransformerMixin
from sklearn.utils import Tags

from ._input.targets import refuse_lengths, weighted_mean


class SequenceDensityMixin(DensityMixin):
    """For a model that has ``score_samples``."""

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the mean of ``score_samples``.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.
        {unlabelled}

        Returns
        -------
        float
            In nats per sequence. Higher is better.
        """
        scores = self.score_samples(X)
        refuse_lengths(y, len(scores))
        return float(weighted_mean(scores, sample_weight))


class SequenceTransformerMixin(TransformerMixin):
    """For a transformer that gives a row for each sequence."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """Fit on the sequences, and transform them.

        Parameters
        ----------
        X : collection of sequences
            As ``fit`` takes them.
        {unlabelled}
        **params
            Any other arguments of ``fit``.

        Returns
        -------
        collection of length n_sequences
            As ``transform`` gives.
        """
        X = list(X) if isinstance(X, Iterator) else X
        return self.fit(X, y, sample_weight, **params).transform(X)

    @property
    def _container(self) -> str:
        """What ``set_output``, or scikit-learn's configuration, asks ``transform`` to give."""
        own = getattr(self, "_sklearn_output_config", {})
        return own.get("transform", get_config()["transform_output"])

    def _indexed(self, rows: np.ndarray, X: Any) -> Any:
        """Under pandas output, index the rows that a panel gives by its recordings.

        scikit-learn would give them the index of ``X``, which has an entry for each step.
        """
        if self._container != "pandas" or not hasattr(X, "iloc") or len(X) == len(rows):
            return rows
        import pandas

        return pandas.DataFrame(rows, index=X.index.droplevel(-1).unique())
