"""The n-gram model."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._counts.estimate import Grams, Smoothing, additive, build_table, kneser_ney, unsmoothed
from .._counts.predictor import MAX_ORDER, NGramPredictor
from .._parameters import POSITIVE, Rule, integer, one_of
from .._public import public
from .._sequence_model.base import SequenceModel


@public
class NGramSequenceModel(SequenceModel):
    """An n-gram model of sequences.

    Parameters
    ----------
    order : int, default=4
        The n of the n-gram: a symbol depends on the ``order - 1`` before it. At most 32.
    smoothing : {"kneser_ney", "additive", None}, default="kneser_ney"
        Interpolated, modified Kneser-Ney; ``alpha`` added to every count; or a plain look-up table
        of the longest context seen, in which an unseen continuation has probability zero.
    alpha : float, default=0.1
        The count that additive smoothing adds.
    {input}
    random_state : int, RandomState or Generator, default=None
        Seeds ``sample``. Fitting is deterministic.

    Attributes
    ----------
    {symbols}

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> model = NGramSequenceModel(order=2, smoothing=None).fit(["ab", "ab", "ac", "b"])
    >>> model.symbols_
    array(['a', 'b', 'c', <END>, <UNKNOWN>], dtype=object)
    >>> model.predict_proba(["a"]).round(2)
    array([[0.  , 0.67, 0.33, 0.  , 0.  ]])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        "order": integer(1, MAX_ORDER),
        "smoothing": one_of("kneser_ney", "additive", None),
        "alpha": POSITIVE,
    }
    _structure = ("order",)

    def __init__(
        self,
        order: int = 4,
        *,
        smoothing: str | None = "kneser_ney",
        alpha: float = 0.1,
        separator: str | None = None,
        strip: bool = True,
        alphabet: Any = None,
        handle_unknown: str = "warn",
        random_state: Any = None,
    ) -> None:
        self.order = order
        self.smoothing = smoothing
        self.alpha = alpha
        self.separator = separator
        self.strip = strip
        self.alphabet = alphabet
        self.handle_unknown = handle_unknown
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count the n-grams of the sequences.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts, such as word frequencies.

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting():
            self._count(X, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the n-grams of more sequences. The first call fixes the alphabet.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts, such as word frequencies.

        Returns
        -------
        self
            The same model as one ``fit`` on all the chunks gives.
        """
        with self._fitting(resume=self.__sklearn_is_fitted__()):
            self._count(X, sample_weight)
        return self

    def _count(self, X: Any, sample_weight: Any) -> None:
        ended, weights = self._read_ended(X, sample_weight)
        grams = Grams.of(ended, int(self.order), weights, np.zeros(len(ended), np.int8))
        if hasattr(self, "_grams_"):
            grams = Grams(*map(np.concatenate, zip(self._grams_, grams, strict=True)))
        grams = grams.merged()
        methods: dict[str | None, Smoothing] = {
            "kneser_ney": kneser_ney,
            "additive": partial(additive, alpha=self.alpha),
            None: unsmoothed,
        }
        self._grams_: Grams = grams
        self._table_ = build_table(grams, len(self._alphabet) + 2, methods[self.smoothing])
        self._is_smoothed_ = bool(self.smoothing)

    def _predictor(self, n_steps: int = 0) -> NGramPredictor:
        check_is_fitted(self)
        width = self._grams_.contexts.shape[1]
        return NGramPredictor(self._table_, width, len(self._alphabet) + 2, self._is_smoothed_)
