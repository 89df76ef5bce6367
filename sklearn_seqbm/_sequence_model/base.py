"""The public methods of every sequence model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._compute.threads import serial_blas
from .._estimator import SymbolEstimator
from .._input.corpus import Corpus
from .._input.targets import weighted_mean
from .._mixins import SequenceDensityMixin
from .._parameters import check_values, generator, integer
from .._warnings import warn
from .constraints import Constraints
from .predictor import Predictor
from .sampler import Sampler, Source
from .search import search

_CHUNK_SYMBOLS = 2**21
_CHUNK_CELLS = 2**22


class SequenceModel(SequenceDensityMixin, SymbolEstimator, ABC):
    """A distribution over all finite sequences. A subclass fits, and supplies a ``Predictor``."""

    random_state: Any

    @abstractmethod
    def _predictor(self, n_steps: int = 0) -> Predictor:
        """Prepare the fitted model for computing. ``n_steps`` says if a GPU is worth starting."""

    def _read_ended(self, X: Any, sample_weight: Any) -> tuple[Corpus, np.ndarray]:
        """Give the training rows of positive weight, each followed by END, and their counts."""
        corpus, weights = self._read_training(X, sample_weight)
        if not weights.all():
            corpus, weights = corpus.take(np.flatnonzero(weights)), weights[weights > 0]
        end = len(self._alphabet)
        ended = corpus.ended(end)
        counts = np.bincount(ended.codes, ended.per_symbol(weights), minlength=end + 2)
        self._longest_: int = max(getattr(self, "_longest_", 0), int(corpus.lengths.max()))
        self._symbol_counts_: np.ndarray = getattr(self, "_symbol_counts_", 0) + counts
        return ended, weights

    def _add_symbols(self, n_old: int, n_added: int) -> None:
        super()._add_symbols(n_old, n_added)
        self._symbol_counts_ = np.insert(self._symbol_counts_, [n_old] * n_added, 0)

    def _log_proba_along(self, corpus: Corpus) -> np.ndarray:
        """Give the log-probability of each symbol and each end, in one flat array."""
        predictor = self._predictor(len(corpus.codes))
        end = len(self._alphabet)
        parts = [
            predictor.log_proba_along(corpus.slice(start, stop).ended(end))
            for start, stop in corpus.chunks(_CHUNK_SYMBOLS)
        ]
        return np.concatenate([np.zeros(0), *parts])

    def _map_next(self, prefixes: Corpus, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply ``reduce`` to the next-symbol log-probabilities of a few rows at a time."""
        predictor = self._predictor(len(prefixes.codes))
        n_codes = len(self._alphabet) + 2
        step = min(_CHUNK_CELLS // n_codes, 2**15)
        parts = [reduce(np.zeros((0, n_codes)))]
        for start in range(0, len(prefixes), step):
            states = predictor.states_after(prefixes.slice(start, start + step))
            parts.append(reduce(predictor.next_log_proba(states)))
        return np.concatenate(parts)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the log-probability of each symbol coming after each prefix.

        Parameters
        ----------
        X : collection of sequences
            Prefixes. The empty one is valid.

        Returns
        -------
        ndarray of shape (n_prefixes, n_symbols)
            Columns follow ``symbols_``.
        """
        return self._map_next(self._encode(X, prefixes=True), np.asarray)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each symbol coming after each prefix.

        Parameters
        ----------
        X : collection of sequences
            Prefixes. The empty one is valid.

        Returns
        -------
        ndarray of shape (n_prefixes, n_symbols)
            Columns follow ``symbols_``, and rows sum to 1.
        """
        return self._map_next(self._encode(X, prefixes=True), np.exp)

    def predict(self, X: Any) -> np.ndarray:
        """Give the likeliest symbol after each prefix.

        Parameters
        ----------
        X : collection of sequences
            Prefixes. The empty one is valid.

        Returns
        -------
        ndarray of shape (n_prefixes,), of objects
            Symbols of the alphabet, or ``END``.
        """
        return self._likeliest_next(self._encode(X, prefixes=True))

    def _likeliest_next(self, prefixes: Corpus) -> np.ndarray:
        return self.symbols_[self._map_next(prefixes, lambda rows: rows[:, :-1].argmax(axis=1))]

    def score_samples(self, X: Any) -> np.ndarray:
        """Give each sequence's log-probability.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        ndarray of shape (n_sequences,)
            In nats, the end included.
        """
        corpus = self._encode(X)
        return corpus.totals(self._log_proba_along(corpus))

    def perplexity(self, X: Any, sample_weight: Any = None) -> float:
        """Give the perplexity per symbol, with each end counted as a symbol.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        float
            Lower is better. Its logarithm is the loss in nats per symbol.
        """
        reading = self._read(X)
        by_sequence = np.column_stack([self.score_samples(reading), reading.corpus.lengths + 1])
        log_proba, n_symbols = weighted_mean(by_sequence, sample_weight)
        return float(np.exp(-log_proba / n_symbols))

    def surprisal(self, X: Any) -> list[np.ndarray]:
        """Give minus the log-probability of each symbol, and of the end.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        list of ndarray
            For each sequence, one value in nats per symbol and one for the end.
        """
        corpus = self._encode(X)
        return corpus.ended(0).split(-self._log_proba_along(corpus))

    def sample(
        self,
        n_samples: int = 1,
        *,
        prefix: Any = None,
        pattern: Any = None,
        min_length: int = 0,
        max_length: int | None = None,
        exclude: Any = None,
        accept: Callable[[Any], bool] | None = None,
        n_steps: int | None = None,
        temperature: float = 1.0,
        unique: bool = False,
        random_state: Any = None,
    ) -> list[Any]:
        """Draw new sequences from the model's distribution, conditioned on the constraints.

        No sequence is cut short, and none holds ``UNKNOWN``. A pattern may be as rare as you
        like. Where the other constraints are met too rarely, the search stops with a warning and
        returns what it found.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        {sampling}
        random_state : int, RandomState or Generator, default=None
            None uses the estimator's ``random_state``.

        Returns
        -------
        list
            Strings or lists, as ``fit`` was given.

        Examples
        --------
        >>> from sklearn_seqbm import NGramSequenceModel
        >>> model = NGramSequenceModel(random_state=0).fit(["brick", "block", "crack", "bring"])
        >>> [word[-2:] for word in model.sample(3, pattern="[!aeiou]*ck", unique=True)]
        ['ck', 'ck', 'ck']
        """
        check_is_fitted(self)
        sampler = Sampler(
            self,
            self._longest_,
            generator(self.random_state if random_state is None else random_state),
            prefix=prefix,
            pattern=pattern,
            min_length=min_length,
            max_length=max_length,
            exclude=exclude,
            accept=accept,
            n_steps=n_steps,
            temperature=temperature,
            unique=unique,
        )
        return sampler.sample_classes([Source(self._predictor())], np.ones(1), n_samples)[0]

    def most_likely(
        self,
        n_sequences: int = 10,
        *,
        prefix: Any = None,
        pattern: Any = None,
        min_length: int = 0,
        max_length: int | None = None,
        exclude: Any = None,
    ) -> tuple[list[Any], np.ndarray]:
        """Find the likeliest sequences that meet the constraints.

        The search is exact. Its work is bounded, and if the bound ends it, it warns and returns
        the best that it found.

        Parameters
        ----------
        n_sequences : int, default=10
            How many to find. There are fewer where fewer are possible.
        {constraints}

        Returns
        -------
        sequences : list
            Best first, as strings or lists, as ``fit`` was given.
        log_probabilities : ndarray of shape (n_sequences,)
            Their ``score_samples``.

        Examples
        --------
        >>> from sklearn_seqbm import NGramSequenceModel
        >>> model = NGramSequenceModel().fit(["brick", "trick", "crack", "bring"])
        >>> model.most_likely(2, pattern="br?ck")[0]
        ['brick', 'brack']
        """
        check_is_fitted(self)
        check_values({"n_sequences": integer(0)}, locals())
        constraints = Constraints.read(
            self,
            self._longest_,
            prefix=prefix,
            pattern=pattern,
            min_length=min_length,
            max_length=max_length,
            exclude=exclude,
        )
        with serial_blas:
            best = search(self._predictor(), constraints, n_sequences, self._longest_)
        if not best.is_proven:
            warn(
                f"The search reached its bound on work. It gives the best {len(best.corpus)} "
                "sequences that it found, but there may be likelier ones. A prefix, a max_length "
                "or a narrower pattern shortens it."
            )
        scores = best.corpus.totals(self._log_proba_along(best.corpus))
        order = np.argsort(-scores, kind="stable")
        return self._decode(best.corpus.take(order)), scores[order]
