"""The hidden Markov model, fitted by hmmlearn.

hmmlearn has no end state, and loops over sequences in Python. So the sequences are joined into a
few long ones, through an extra state that emits END and nothing else. Its transitions are the
start probabilities, and transitions into it are the probabilities of ending.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._compute.threads import serial_blas
from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.targets import refuse_lengths
from .._parameters import NON_NEGATIVE, VERBOSE, Rule, generator, integer
from .._public import public
from .._sequence_model.base import SequenceModel
from .._sequence_model.predictor import unknown_probability
from .chain import PSEUDO_COUNT, Chain
from .hmm_inference import HMMPredictor

MAX_STATES = 2000
_JOINED_SYMBOLS = 20_000
_MAX_REPEATED_SYMBOLS = 100_000


def _repeat_by_weight(ended: Corpus, weights: np.ndarray) -> Corpus:
    """Repeat rows in proportion to their weights, which hmmlearn does not take.

    Whole counts are exact until they come to more than four times the distinct rows' symbols and
    100,000. Past that they are scaled down and rounded, and every row stays at least once.
    """
    _, first, group = np.unique(ended.fingerprints(), return_index=True, return_inverse=True)
    totals, lengths = np.bincount(group, weights), ended.lengths[first]
    most = max(4 * lengths.sum(), _MAX_REPEATED_SYMBOLS)
    unit = max(min(totals.min(), 1), totals @ lengths / most)
    return ended.take(np.repeat(first, np.maximum(np.rint(totals / unit), 1).astype(np.int64)))


def _join(ended: Corpus, end: int) -> tuple[np.ndarray, list[int]]:
    """Give hmmlearn's ``X`` and ``lengths``; each joined sequence starts with END."""
    parts = [ended.slice(*chunk).codes for chunk in ended.chunks(_JOINED_SYMBOLS)]
    parts = [np.concatenate([[end], codes[codes <= end]]) for codes in parts]
    return np.concatenate(parts)[:, None], list(map(len, parts))


@contextmanager
def _without_hmmlearn_log() -> Iterator[None]:
    """Mute its note, at every iteration, that small data is degenerate: the priors see to that."""

    def keep(record: logging.LogRecord) -> bool:
        return "degenerate" not in str(record.msg)

    logger = logging.getLogger("hmmlearn.base")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


@public
class HMMSequenceModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SequenceModel):
    """A hidden Markov model of sequences, with a probability of ending in each state.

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
    startprob_ : ndarray of shape (n_states + 1,)
        The probability of each first state, and then of the empty sequence.
    transmat_ : ndarray of shape (n_states, n_states + 1)
        The probability of each next state, and then of ending.
    emissionprob_ : ndarray of shape (n_states, n_alphabet)
        The probability of each symbol in each state.
    n_iter_ : int
        The iterations that the kept start took.

    Examples
    --------
    >>> from sklearn_seqbm import HMMSequenceModel
    >>> model = HMMSequenceModel(2, n_init=3, random_state=0).fit(["ab", "abab", "ababab"] * 5)
    >>> model.predict(["", "aba"]).tolist()
    ['a', 'b']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        "n_states": integer(1, MAX_STATES),
        "n_init": integer(1),
        "max_iter": integer(1),
        "tol": NON_NEGATIVE,
        "verbose": VERBOSE,
    }
    _WARM_UP = 20
    """Baum-Welch starts on a plateau, where a small gain does not mean convergence."""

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by the Baum-Welch algorithm.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts. Rows are repeated, so large or fractional weights are rounded.

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting(), serial_blas:
            X = rereadable(X)
            if y is not None:
                refuse_lengths(y, len(open_rows(X)))
            ended = _repeat_by_weight(*self._read_ended(X, sample_weight))
            joined, rng = _join(ended, len(self._alphabet)), generator(self.random_state)
            total = self.n_init * self.max_iter
            with tqdm(total=total, desc=type(self).__name__, disable=not self.verbose) as bar:
                runs = (self._baum_welch(*joined, rng, bar) for _ in range(self.n_init))
                _, self.n_iter_, model = max(runs, key=lambda run: run[0])
            self.startprob_ = model.transmat_[-1].copy()
            self.transmat_ = model.transmat_[:-1].copy()
            self.emissionprob_ = model.emissionprob_[:-1, :-1].copy()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give each hidden state's filtered probability, averaged along each sequence.

        Parameters
        ----------
        X : collection of sequences
            An empty sequence gives zeros.

        Returns
        -------
        ndarray of shape (n_sequences, n_states)
            Rows sum to 1.
        """
        return self._pooled_states(self._encode(X), "mean")

    def decode(self, X: Any) -> list[np.ndarray]:
        """Give the likeliest path of hidden states through each sequence.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length,)
            The number of a state for each symbol.
        """
        corpus = self._encode(X)
        return Chain(self.startprob_, self.transmat_).best_paths(corpus, self._likelihoods())

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the probability of each hidden state at each symbol, given the whole sequence.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length, n_states)
            Rows sum to 1.
        """
        corpus = self._encode(X)
        chain = Chain(self.startprob_, self.transmat_)
        return corpus.split(chain.posteriors(corpus, self._likelihoods()).states)

    def _likelihoods(self) -> np.ndarray:
        """Give each code's probability in each state. UNKNOWN says nothing about the state."""
        return np.vstack([self.emissionprob_.T, np.ones((2, len(self.transmat_)))])

    @property
    def _n_features_out(self) -> int:
        return len(self.transmat_)

    def _pooled_states(self, corpus: Corpus, pooling: str) -> np.ndarray:
        predictor = self._predictor()
        return predictor.occupancy(corpus) if pooling == "mean" else predictor.states_after(corpus)

    def _baum_welch(
        self, codes: np.ndarray, lengths: list[int], rng: np.random.Generator, bar: tqdm
    ) -> tuple[float, int, Any]:
        """Give the log-likelihood, the number of iterations and hmmlearn's model."""
        try:
            from hmmlearn.hmm import CategoricalHMM
        except ImportError as error:
            raise ImportError(
                "Fitting HMMSequenceModel needs hmmlearn: pip install hmmlearn. It has no wheels "
                "for Python 3.14 or later, where installing it needs a C++ compiler."
            ) from error
        n, n_symbols = self.n_states, len(self._alphabet)
        emissions = np.zeros((n + 1, n_symbols + 1))
        emissions[:n, :-1], emissions[-1, -1] = rng.dirichlet(np.ones(n_symbols), n), 1
        model = CategoricalHMM(
            n + 1,
            n_features=n_symbols + 1,
            transmat_prior=1 + PSEUDO_COUNT,
            emissionprob_prior=1 + PSEUDO_COUNT * (emissions > 0),
            params="te",
            init_params="",
            n_iter=1,
            implementation="scaling",
        )
        model.startprob_, model.emissionprob_ = np.eye(n + 1)[-1], emissions
        model.transmat_ = rng.dirichlet(np.ones(n + 1), n + 1)
        # One iteration a call: hmmlearn's own loop has no warm-up and shows no progress.
        likelihood = -np.inf
        for iteration in range(1, self.max_iter + 1):
            with _without_hmmlearn_log():
                before, likelihood = likelihood, model.fit(codes, lengths).monitor_.history[-1]
            bar.update()
            if iteration >= self._WARM_UP and likelihood - before < self.tol * len(codes):
                break
        return likelihood, iteration, model

    def _predictor(self, n_steps: int = 0) -> HMMPredictor:
        check_is_fitted(self)
        unknown = unknown_probability(self._symbol_counts_)
        return HMMPredictor(self.startprob_, self.transmat_, self.emissionprob_, unknown)
