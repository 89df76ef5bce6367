"""The RTRBM for sequences of symbols."""

from typing import Any, ClassVar, Self

import numpy as np

from .._input.corpus import Corpus
from .._parameters import AUTO, NON_NEGATIVE, Rule, auto, one_of
from .._public import public
from .._sequence_model.base import SequenceModel
from .._sequence_model.predictor import unknown_probability
from .._training.layout import Weights
from .._training.rows import Rows, balanced_rows
from .._training.trainable import Monitor
from .base import RecurrentEstimator
from .settings import resolve, usual_width
from .symbols import MAX_WEIGHT, SymbolObjective, SymbolPredictor


@public
class RTRBMSequenceModel(RecurrentEstimator, SequenceModel):
    """A recurrent temporal restricted Boltzmann machine for sequences of symbols.

    The model of Sutskever, Hinton and Taylor (2009), as Testolin et al. (2012) apply it to words.
    Its probabilities are exact, and sum to 1 over all finite sequences.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden units, at most 8,192. ``"auto"`` is 128 to 320: more for more data, unless its rows
        repeat.
    gradient : {"exact", "cd"}, default="exact"
        The exact gradient of the likelihood, or the paper's contrastive divergence.
    cd_steps : int or (int, int), default=(1, 10)
        Gibbs steps for ``"cd"``. A pair grows from the first to the second at ``max_iter``.
    solver : {"adam", "sgd"}, default="adam"
        Adam, or gradient descent with a momentum of 0.9.
    learning_rate : float or "auto", default="auto"
        The starting rate. ``"auto"`` is 0.3 for SGD. For Adam it is 0.025, less for little data or
        over 256 units, and more where rows repeat.
    batch_size : int or "auto", default="auto"
        Sequences in an update. ``"auto"`` aims at 100 updates an epoch.
    dropout : float or "auto", default="auto"
        The share of the recurrent input dropped in training. ``"auto"`` is more for less data, and
        less where rows repeat.
    alpha : float or "auto", default="auto"
        Decay of the recurrent weights, per unit of learning rate. The other weights decay at up to
        a quarter of this. ``"auto"`` is more for less data or more units, less where rows repeat,
        and 0 for SGD.
    init_scale : float, default=0.5
        The standard deviation of the initial weights.
    bptt_steps : int, default=128
        Longer sequences are trained on in pieces of at most this length. Scoring never cuts them.
    max_iter : int, default=200
        The most epochs. An epoch of small data repeats it until there are about 50 updates.
    tol : float or "auto", default="auto"
        The least gain in validation loss that counts, in nats per symbol. ``"auto"`` is 5e-4, or
        less where rows repeat.
    {stopping}
    pooling : {"mean", "last"}, default="mean"
        Whether ``transform`` averages the hidden activities, or takes those after the last symbol.
    {input}
    {device}
    {random_state}
    {verbose}

    Attributes
    ----------
    {symbols}
    {recurrent}
    {curves}

    Examples
    --------
    >>> from sklearn_seqbm import RTRBMSequenceModel
    >>> from sklearn_seqbm.datasets import load_monosyllables
    >>> words = load_monosyllables().data
    >>> model = RTRBMSequenceModel(32, random_state=0).fit(words[::5])
    >>> blick, bnick = model.score_samples(["blick", "bnick"])
    >>> bool(blick > bnick)
    True
    >>> invented = model.sample(10, unique=True, exclude=words)
    >>> len(set(invented) - set(words))
    10
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        **RecurrentEstimator._recurrent_rules,
        "gradient": one_of("exact", "cd"),
        "tol": AUTO | NON_NEGATIVE,
    }

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        gradient: str = "exact",
        cd_steps: int | tuple[int, int] = (1, 10),
        solver: str = "adam",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        dropout: float | str = "auto",
        alpha: float | str = "auto",
        averaging: float = 2.0,
        init_scale: float = 0.5,
        bptt_steps: int = 128,
        max_iter: int = 200,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float | str = "auto",
        warm_start: bool = False,
        pooling: str = "mean",
        separator: str | None = None,
        alphabet: Any = None,
        handle_unknown: str = "warn",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.gradient = gradient
        self.cd_steps = cd_steps
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.dropout = dropout
        self.alpha = alpha
        self.averaging = averaging
        self.init_scale = init_scale
        self.bptt_steps = bptt_steps
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.pooling = pooling
        self.separator = separator
        self.alphabet = alphabet
        self.handle_unknown = handle_unknown
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Learn the distribution of the sequences.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts, such as word frequencies.
        monitor : callable, default=None
            Called with the estimator after each epoch. The dict of numbers that it returns goes
            to ``monitor_curves_``. It may raise ``StopIteration`` to end training.

        Returns
        -------
        self
            The fitted model.
        """
        return self._learn(X, sample_weight, monitor, streaming=False)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Make one more pass over the sequences.

        The first call fixes the alphabet, so give ``alphabet`` if later chunks add symbols.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts, relative to the other rows of this call.

        Returns
        -------
        self
            The updated model.
        """
        return self._learn(X, sample_weight, None, streaming=True)

    def transform(self, X: Any) -> np.ndarray:
        """Give each sequence's hidden activities, pooled as ``pooling`` says.

        Parameters
        ----------
        X : collection of sequences
            An empty sequence gives zeros.

        Returns
        -------
        ndarray of shape (n_sequences, n_hidden)
            Activities in [0, 1], as float32.
        """
        return self._pooled_states(self._encode(X), self.pooling)

    def _pooled_states(self, corpus: Corpus, pooling: str) -> np.ndarray:
        predictor = self._predictor()
        out = np.empty((len(corpus), self._n_features_out), np.float32)
        for start, stop in corpus.chunks(2**19):
            out[start:stop] = predictor.activities(corpus.slice(start, stop), pooling)
        return out

    def _learn(self, X: Any, sample_weight: Any, monitor: Monitor | None, streaming: bool) -> Self:
        with self._fitting(resume=self._resumes(streaming)):
            self._check_structure()
            device = self._device()
            rows = balanced_rows(*self._read_ended(X, sample_weight))
            n_symbols = self._count_distinct(rows) * float(rows.corpus.lengths.mean())
            n_hidden = int(auto(self.n_hidden, usual_width(rows, n_symbols)))
            _, n_hidden = self._state.setdefault("shape", (len(self._alphabet) + 1, n_hidden))
            settings, schedule = resolve(self, rows, n_hidden, n_symbols, device, streaming)
            objective = SymbolObjective(settings, len(self._alphabet) + 1, device)
            objective.share_out(rows)
            self._train(objective, schedule, rows, monitor, streaming)
        return self

    def _initial_weights(self, rows: Rows, rng: np.random.Generator) -> Weights:
        n_symbols, n_hidden = self._state["shape"]
        weights = self._initial_recurrence(n_symbols, n_hidden, rng)
        drive = weights["drive"] = weights["drive"].clip(-MAX_WEIGHT, MAX_WEIGHT)
        # The visible biases cancel the random weights, so training starts from symbol frequencies.
        counts = np.bincount(rows.corpus.codes, rows.corpus.per_symbol(rows.weights), len(drive))
        priors = 1 / (1 + np.exp(-weights["hidden"]))
        offsets = np.log1p(priors * np.expm1(drive)).sum(axis=1)
        return weights | {"visible": np.log(counts[: len(drive)] + 0.5) - offsets + offsets.mean()}

    def _predictor(self) -> SymbolPredictor:
        weights, unknown = self._weights(), unknown_probability(self._state["symbol_counts"])
        return SymbolPredictor(weights, unknown, self._device())
