"""The hidden Markov model of symbols."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import block_diag
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._compute.threads import serial_blas
from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.targets import refuse_lengths, refuse_tags
from .._parameters import Rule, generator
from .._public import public
from .._sequence_model.base import SequenceModel
from .._sequence_model.predictor import unknown_probability
from .chain import HiddenChain, load_hmmlearn
from .hmm_mixin import RULES, HiddenMarkovMixin


class HMMPredictor:
    """A fitted HMM of symbols. Its state is the probability of each next hidden state, or the end.

    UNKNOWN has the fixed probability ``unknown``, and says nothing about the hidden state.
    """

    def __init__(self, chain: HiddenChain, emissions: np.ndarray, unknown: float) -> None:
        self.chain = chain
        self.unknown = unknown
        self.end = emissions.shape[1]
        # A row for each symbol, END and UNKNOWN; a column for each state, and for ending.
        of_unknown = np.append(np.ones(len(emissions)), 0)
        self.likelihoods = np.vstack([block_diag(emissions.T, 1), of_unknown])

    def states_after(self, prefixes: Corpus) -> np.ndarray:
        return self.chain.filter(prefixes.ended(self.end), self.likelihoods, True).next_states

    def advance(self, states: np.ndarray, rows: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        beliefs = (states[rows] * self.likelihoods[symbols])[:, :-1]
        return (beliefs / beliefs.sum(axis=1, keepdims=True)) @ self.chain.transmat

    def next_log_proba(self, states: np.ndarray) -> np.ndarray:
        proba = states @ self.likelihoods.T * (1 - self.unknown)
        proba[:, -1] = self.unknown
        return np.log(proba)

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        known = self.chain.filter(ended, self.likelihoods).log_steps + math.log1p(-self.unknown)
        return np.where(ended.codes <= self.end, known, math.log(self.unknown))


@public
class HMMSequenceModel(HiddenMarkovMixin, SequenceModel):
    """A hidden Markov model of sequences, with a probability of ending in each state.

    It is fitted by hmmlearn's ``CategoricalHMM``, which ``to_hmmlearn`` gives back.

    Parameters
    ----------
    n_states : int, default=10
        The number of hidden states. At most 2,000.
    n_init : int, default=1
        The number of random starts. The likeliest result is kept.
    max_iter : int, default=100
        The most Baum-Welch iterations for each start.
    tol : float, default=1e-4
        Stop once an iteration gains less than this, in nats per symbol, after the first 20.
    {input}
    {random_state}
    {verbose}

    Attributes
    ----------
    {symbols}
    {chain}
    emissionprob_ : ndarray of shape (n_states, n_alphabet)
        The probability of each symbol in each state.

    References
    ----------
    L. R. Rabiner (1989). A tutorial on hidden Markov models and selected applications in speech
    recognition. Proceedings of the IEEE 77, 257-286.

    Examples
    --------
    >>> from sklearn_seqbm import HMMSequenceModel
    >>> model = HMMSequenceModel(2, n_init=3, random_state=0).fit(["ab", "abab", "ababab"] * 5)
    >>> model.predict(["", "aba"]).tolist()
    ['a', 'b']
    """

    _rules: ClassVar[dict[str, Rule]] = SequenceModel._rules | RULES

    def __init__(
        self,
        n_states: int = 10,
        *,
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = 1e-4,
        separator: str | None = None,
        strip: bool = True,
        alphabet: Any = None,
        handle_unknown: str = "warn",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_states = n_states
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.separator = separator
        self.strip = strip
        self.alphabet = alphabet
        self.handle_unknown = handle_unknown
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by the Baum-Welch algorithm.

        Parameters
        ----------
        {fit_symbols}

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting(), serial_blas:
            X = rereadable(X)
            if y is not None:
                refuse_lengths(y, len(open_rows(X)))
                refuse_tags(X, y)
            ended, weights = self._read_ended(X, sample_weight)
            _, first, copies = np.unique(
                ended.fingerprints(), return_index=True, return_inverse=True
            )
            corpus, counts = ended.take(first).unended(), np.bincount(copies, weights)
            rng = generator(self.random_state)

            def fit_once(start: int, bar: tqdm) -> Any:
                model = load_hmmlearn().JoinedCategorical.at_random(
                    self.n_states, len(self._alphabet), rng, n_iter=self.max_iter, tol=self.tol
                )
                return model.fit_joined(corpus, corpus.codes, counts, bar)

            self.emissionprob_ = self._fit_chain(fit_once).emissionprob_[:-1].copy()
        return self

    def to_hmmlearn(self) -> Any:
        """Give a copy of the fitted model as hmmlearn's own ``CategoricalHMM``.

        A symbol is its index in ``symbols_``. The end becomes one more state, the last, which
        emits only ``END`` and is never left. So append the index of ``END`` to score a whole
        sequence, and leave it off to score a prefix. ``UNKNOWN`` and its probability are dropped.

        Returns
        -------
        hmmlearn.hmm.CategoricalHMM
            With ``n_states + 1`` components. Its ``fit`` goes on from these parameters.
        """
        check_is_fitted(self)
        n_states, n_symbols = self.emissionprob_.shape
        stock = load_hmmlearn().CategoricalHMM
        model = stock(n_states + 1, n_features=n_symbols + 1, init_params="")
        model.startprob_ = self.startprob_.copy()
        model.transmat_ = np.vstack([self.transmat_, np.eye(n_states + 1)[-1]])
        model.emissionprob_ = block_diag(self.emissionprob_, 1)
        return model

    def _observations(self, X: Any) -> tuple[Corpus, np.ndarray]:
        predictor = self._predictor()
        return self._encode(X).ended(predictor.end), predictor.likelihoods

    def _pooled_states(self, corpus: Corpus, pooling: str) -> np.ndarray:
        """Give the states that ``metrics`` compares, for which ``pooling`` is always "last"."""
        return self._predictor().states_after(corpus)

    def _predictor(self, n_steps: int = 0) -> HMMPredictor:
        check_is_fitted(self)
        unknown = unknown_probability(self._symbol_counts_)
        return HMMPredictor(self._chain(), self.emissionprob_, unknown)
