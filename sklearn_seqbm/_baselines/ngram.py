"""The n-gram model."""

import sys
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._counts.estimate import Grams, Smoothing, additive, build_table, kneser_ney, unsmoothed
from .._counts.predictor import MAX_ORDER, NGramPredictor
from .._counts.tally import Tally
from .._parameters import BOOLEAN, POSITIVE, Rule, integer, one_of
from .._public import public
from .._sequence_model.base import SequenceModel
from .._training.seen import Seen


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
    keep_rare_runs : bool, default=True
        True counts every n-gram, so most training rows can be read back from the model. False
        keeps a run of more than three symbols only if five distinct rows of one call share it, as
        the Boltzmann models do. It needs Kneser-Ney smoothing.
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

    _grams_: Grams
    _seen_: Seen

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        "order": integer(1, MAX_ORDER),
        "smoothing": one_of("kneser_ney", "additive", None),
        "alpha": POSITIVE,
        "keep_rare_runs": BOOLEAN,
    }
    _structure = ("order", "keep_rare_runs")

    def __init__(
        self,
        order: int = 4,
        *,
        smoothing: str | None = "kneser_ney",
        alpha: float = 0.1,
        keep_rare_runs: bool = True,
        separator: str | None = None,
        strip: bool = True,
        alphabet: Any = None,
        handle_unknown: str = "warn",
        random_state: Any = None,
    ) -> None:
        self.order = order
        self.smoothing = smoothing
        self.alpha = alpha
        self.keep_rare_runs = keep_rare_runs
        self.separator = separator
        self.strip = strip
        self.alphabet = alphabet
        self.handle_unknown = handle_unknown
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count the n-grams of the sequences.

        Parameters
        ----------
        {fit_symbols}

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting():
            self._count(X, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the n-grams of more sequences.

        New symbols are added to the end of the alphabet, unless ``alphabet`` was given.

        Parameters
        ----------
        {fit_symbols}

        Returns
        -------
        self
            The updated model.
        """
        with self._fitting(resume=self.__sklearn_is_fitted__()):
            self._count(X, sample_weight)
        return self

    def _count(self, X: Any, sample_weight: Any) -> None:
        if not self.keep_rare_runs and self.smoothing != "kneser_ney":
            raise ValueError("keep_rare_runs=False needs smoothing='kneser_ney'.")
        ended, counts = self._read_ended(X, sample_weight)
        labels = np.zeros(len(ended), np.int8)
        tally = Tally.empty(int(self.order), max_size=sys.maxsize)
        if hasattr(self, "_grams_"):
            tally = Tally(self._grams_, tally.max_size)
        if self.keep_rare_runs:
            tally = tally.add_grams(Grams.of(ended, tally.order, counts, labels))
        else:
            tally = tally.add(ended, counts, labels)
        self._grams_ = tally.grams
        self._seen_ = getattr(self, "_seen_", Seen()).add(ended.unended().fingerprints(), counts)

        methods: dict[str | None, Smoothing] = {
            "kneser_ney": kneser_ney,
            "additive": partial(additive, alpha=self.alpha),
            None: unsmoothed,
        }
        grams = tally.grams._replace(counts=tally.grams.counts / self._seen_.count_unit)
        self._table_ = build_table(
            grams,
            len(self._alphabet) + 2,
            methods[self.smoothing],
            is_pruned=not self.keep_rare_runs,
        )
        self._is_smoothed_ = bool(self.smoothing)

    def _add_symbols(self, n_old: int, n_added: int) -> None:
        super()._add_symbols(n_old, n_added)
        self._grams_ = self._grams_.with_symbols(n_old, n_added)

    def _predictor(self, n_steps: int = 0) -> NGramPredictor:
        check_is_fitted(self)
        width = self._grams_.contexts.shape[1]
        return NGramPredictor(self._table_, width, len(self._alphabet) + 2, self._is_smoothed_)
