"""The hidden Markov model of symbols."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.targets import as_counts, refuse_lengths
from .._parameters import NON_NEGATIVE, VERBOSE, Rule, generator, integer
from .._public import public
from .._sequence_model.base import SequenceModel
from .._sequence_model.predictor import unknown_probability
from .chain import MAX_STATES, PSEUDO_COUNT, Chain
from .hmm_inference import HMMPredictor

# Baum-Welch starts on a plateau, where a small gain does not mean convergence.
_WARM_UP = 20
_CHUNK_CELLS = 2**20


class _Chunk(NamedTuple):
    """Some of the distinct training rows."""

    corpus: Corpus
    weights: np.ndarray
    occurrences: sparse.csc_array
    """Each step's weight, in the row of its code: (n_codes, n_steps)."""


class _Run(NamedTuple):
    """Where Baum-Welch led from one start."""

    log_likelihood: float
    n_iter: int
    chain: Chain
    emissions: np.ndarray


def _chunks(ended: Corpus, weights: np.ndarray, end: int, n_states: int) -> list[_Chunk]:
    """Merge repeated rows and drop their ends. Cut them up, so that posteriors take little room."""
    _, first, groups = np.unique(ended.fingerprints(), return_index=True, return_inverse=True)
    totals = np.bincount(groups, as_counts(weights))
    ended = ended.take(first)
    distinct = Corpus.from_lengths(ended.codes[ended.codes != end], ended.lengths - 1)
    chunks = []
    for start, stop in distinct.chunks(_CHUNK_CELLS // n_states):
        corpus = distinct.slice(start, stop)
        n_steps = len(corpus.codes)
        entries = (corpus.per_symbol(totals[start:stop]), corpus.codes, np.arange(n_steps + 1))
        occurrences = sparse.csc_array(entries, shape=(end + 2, n_steps))
        chunks.append(_Chunk(corpus, totals[start:stop], occurrences))
    return chunks


def _likelihoods(emissions: np.ndarray) -> np.ndarray:
    """Give each code's probability in each state. UNKNOWN says nothing about the state."""
    return np.vstack([emissions.T, np.ones((2, len(emissions)))])


def _reestimate(
    chunks: list[_Chunk], chain: Chain, emissions: np.ndarray
) -> tuple[float, Chain, np.ndarray]:
    """Give the log-likelihood for each symbol or end, and the next chain and emissions."""
    likelihoods = _likelihoods(emissions)
    transitions = np.zeros((len(chain.start), len(chain.start)))
    counts = np.zeros_like(likelihoods)
    total = 0.0
    n_steps = 0.0
    for corpus, weights, occurrences in chunks:
        posteriors = chain.posteriors(corpus, likelihoods, weights)
        transitions += posteriors.transitions
        counts += occurrences @ posteriors.states
        step_weights = np.repeat(weights, corpus.lengths + 1)
        total += np.sum(step_weights * posteriors.log_steps)
        n_steps += step_weights.sum()
    counts = counts[:-2].T + PSEUDO_COUNT
    emissions = counts / counts.sum(axis=1, keepdims=True)
    return total / n_steps, Chain.from_counts(transitions), emissions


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

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        "n_states": integer(1, MAX_STATES),
        "n_init": integer(1),
        "max_iter": integer(1),
        "tol": NON_NEGATIVE,
        "verbose": VERBOSE,
    }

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
            Counts.

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting():
            X = rereadable(X)
            if y is not None:
                refuse_lengths(y, len(open_rows(X)))
            ended, weights = self._read_ended(X, sample_weight)
            chunks = _chunks(ended, weights, len(self._alphabet), self.n_states)
            rng = generator(self.random_state)
            total = self.n_init * self.max_iter
            with tqdm(total=total, desc=type(self).__name__, disable=not self.verbose) as bar:
                runs = (self._baum_welch(chunks, rng, bar) for _ in range(self.n_init))
                best = max(runs, key=lambda run: run.log_likelihood)
            self.startprob_, self.transmat_ = best.chain
            self.emissionprob_ = np.ascontiguousarray(best.emissions)
            self.n_iter_ = best.n_iter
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
        chain = Chain(self.startprob_, self.transmat_)
        return chain.best_paths(corpus, _likelihoods(self.emissionprob_))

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
        return corpus.split(chain.posteriors(corpus, _likelihoods(self.emissionprob_)).states)

    @property
    def _n_features_out(self) -> int:
        return len(self.transmat_)

    def _pooled_states(self, corpus: Corpus, pooling: str) -> np.ndarray:
        predictor = self._predictor()
        return predictor.occupancy(corpus) if pooling == "mean" else predictor.states_after(corpus)

    def _baum_welch(self, chunks: list[_Chunk], rng: np.random.Generator, bar: tqdm) -> _Run:
        """Start from random probabilities, and iterate until the gain is small."""
        emissions = rng.dirichlet(np.ones(len(self._alphabet)), self.n_states)
        proba = rng.dirichlet(np.ones(self.n_states + 1), self.n_states + 1)
        chain = Chain(proba[-1], proba[:-1])
        log_likelihood = -np.inf
        for iteration in range(1, self.max_iter + 1):
            before = log_likelihood
            log_likelihood, chain, emissions = _reestimate(chunks, chain, emissions)
            bar.update()
            if iteration >= _WARM_UP and log_likelihood - before < self.tol:
                break
        return _Run(log_likelihood, iteration, chain, emissions)

    def _predictor(self, n_steps: int = 0) -> HMMPredictor:
        check_is_fitted(self)
        unknown = unknown_probability(self._symbol_counts_)
        return HMMPredictor(self.startprob_, self.transmat_, self.emissionprob_, unknown)
