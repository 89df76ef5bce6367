"""The RTRBM for sequences of symbols."""

from typing import Any, ClassVar, Self

import numpy as np

from .._compute.threads import Job
from .._counts.predictor import MAX_ORDER
from .._input.corpus import Corpus
from .._parameters import AUTO, NON_NEGATIVE, Rule, auto, integer, one_of
from .._public import public
from .._sequence_model.base import SequenceModel
from .._sequence_model.predictor import Predictor, unknown_probability
from .._training.layout import Weights
from .._training.memory import remember
from .._training.rows import Rows, balanced_rows
from .._training.schedule import Schedule
from .._training.trainable import Monitor
from .base import RecurrentEstimator
from .counts import Counts
from .mixture import USUAL_SHARE, MixedPredictor, fit_share
from .settings import ngram_order_for, resolve, usual_width
from .symbols import SymbolObjective, SymbolPredictor
from .weights import MAX_WEIGHT


@public
class RTRBMSequenceModel(RecurrentEstimator, SequenceModel):
    """A recurrent temporal restricted Boltzmann machine for sequences of symbols.

    The model of Sutskever, Hinton and Taylor (2009), as Testolin et al. (2012) apply it to words.
    By default it is mixed with n-gram counts, where held-out rows show that they help. Its
    probabilities are exact, and sum to 1 over all finite sequences.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden units, at most 8,192. ``"auto"`` is 128 to 320: more for more data, unless its rows
        repeat.
    ngram_order : int or "auto", default="auto"
        The order of a Kneser-Ney model whose next-symbol probabilities are mixed with the
        machine's, at most 32. With it, the fitted model holds training sequences. 0 gives the
        machine alone. ``"auto"`` is 6 where ``n_hidden``, ``gradient``, ``solver`` and
        ``early_stopping`` have their defaults, and otherwise 0.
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
    ngram_share_ : float
        The Kneser-Ney model's share of each probability, from 0 to 0.5. It is fitted on the
        held-out rows. Without any, it is 0.2 where ``ngram_order`` is a positive number, and
        otherwise 0. The curves below are those of the machine alone.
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

    n_iter_: int
    validation_loss_curve_: np.ndarray

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        **RecurrentEstimator._recurrent_rules,
        "ngram_order": AUTO | integer(0, MAX_ORDER),
        "gradient": one_of("exact", "cd"),
        "tol": AUTO | NON_NEGATIVE,
    }
    _structure = ("n_hidden", "ngram_order")

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        ngram_order: int | str = "auto",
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
        strip: bool = True,
        alphabet: Any = None,
        handle_unknown: str = "warn",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.ngram_order = ngram_order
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
        self.strip = strip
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

        The first call fixes the alphabet, so give ``alphabet`` if later chunks add symbols. With
        counts, a tenth of the rows, or about 300 at most, are kept from the machine to fit
        ``ngram_share_`` on.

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

    @property
    def ngram_share_(self) -> float:
        """The Kneser-Ney model's share of each probability."""
        return self._fitted().get("ngram_share", 0.0)

    def _pooled_states(self, corpus: Corpus, pooling: str) -> np.ndarray:
        predictor = self._machine(self._weights())
        out = np.empty((len(corpus), self._n_features_out), np.float32)
        for start, stop in corpus.chunks(2**19):
            out[start:stop] = predictor.pooled_activities(corpus.slice(start, stop), pooling)
        return out

    def _learn(self, X: Any, sample_weight: Any, monitor: Monitor | None, streaming: bool) -> Self:
        with self._fitting(resume=self._resumes(streaming)):
            device = self._device()
            rows = balanced_rows(*self._read_ended(X, sample_weight))
            n_symbols = self._count_distinct(rows) * float(rows.corpus.lengths.mean())
            n_hidden = int(auto(self.n_hidden, usual_width(rows, n_symbols)))
            _, n_hidden = self._state.setdefault("shape", (len(self._alphabet) + 1, n_hidden))
            settings, schedule = resolve(self, rows, n_hidden, n_symbols, device, streaming)
            objective = SymbolObjective(settings, len(self._alphabet) + 1, device)
            objective.share_out(rows)
            self._state.setdefault("ngram_order", ngram_order_for(self))
            if streaming:
                self._stream(objective, schedule, rows)
            else:
                self._fit_whole(objective, schedule, rows, monitor)
        return self

    def _counts(self) -> Counts:
        state = self._state
        return Counts(state.get("counts", {}), state["ngram_order"], len(self._alphabet) + 2)

    def _share_so_far(self) -> float:
        """Give the counts' share, which without evidence is 0 unless they were asked for."""
        is_asked_for = self.ngram_order not in ("auto", 0)
        return self._state.setdefault("ngram_share", USUAL_SHARE * is_asked_for)

    def _fit_whole(
        self, objective: SymbolObjective, schedule: Schedule, rows: Rows, monitor: Monitor | None
    ) -> None:
        limit = getattr(self, "n_iter_", 0) + self.max_iter
        self._train(objective, schedule, rows, monitor, streaming=False)
        # Finished last passes have learnt the held-out rows, which would mislead a warm start.
        if self.n_iter_ < limit and np.isnan(self.validation_loss_curve_[-1]):
            self._state["is_share_final"] = True
        if self._share_so_far():
            counts = self._counts()
            counts.add_whole(rows)
            self._state["counts"] = counts.state
        else:
            self._state.pop("counts", None)

    def _stream(self, objective: SymbolObjective, schedule: Schedule, rows: Rows) -> None:
        state, counts = self._state, self._counts()
        if state["ngram_order"] and (counts.state or "ngram_share" not in state):
            fraction = self.validation_fraction * self.early_stopping
            rows = counts.add_chunk(rows, fraction, is_used=self._share_so_far() > 0)
            state["counts"] = counts.state
        if len(rows):
            self._train(objective, schedule, rows, None, streaming=True)
        if "reserved" in counts.state:
            arrays, counted = counts.state["reserved"]
            machine = self._machine(self._weights())
            state["ngram_share"] = fit_share(machine, Rows.from_arrays(arrays), counted)

    def _side_jobs(self, fitting: Rows, held: Rows | None) -> list[Job]:
        if held is None or not self._state["ngram_order"] or "is_share_final" in self._state:
            return []
        return [lambda: self._counts().log_proba_without(held, remember(fitting, 1)[0])]

    def _calibrate(self, weights: Weights, held: Rows, results: list[Any]) -> None:
        if results:
            n_symbols, n_hidden = self._state["shape"]
            machine = self._machine(weights | {"drive": weights["drive"][:n_symbols, :n_hidden]})
            self._state["ngram_share"] = fit_share(machine, held, results[0])

    def _initial_weights(self, rows: Rows, rng: np.random.Generator) -> Weights:
        n_symbols, n_hidden = self._state["shape"]
        weights = self._initial_recurrence(n_symbols, n_hidden, rng)
        drive = weights["drive"] = weights["drive"].clip(-MAX_WEIGHT, MAX_WEIGHT)
        # The visible biases cancel the random weights, so training starts from symbol frequencies.
        counts = np.bincount(rows.corpus.codes, rows.corpus.per_symbol(rows.weights), len(drive))
        priors = 1 / (1 + np.exp(-weights["hidden"]))
        offsets = np.log1p(priors * np.expm1(drive)).sum(axis=1)
        return weights | {"visible": np.log(counts[: len(drive)] + 0.5) - offsets + offsets.mean()}

    def _machine(self, weights: Weights) -> SymbolPredictor:
        unknown = unknown_probability(self._symbol_counts_)
        return SymbolPredictor(weights, unknown, self._device())

    def _predictor(self) -> Predictor:
        machine, share = self._machine(self._weights()), self.ngram_share_
        if not share:
            return machine
        return MixedPredictor(machine, self._counts().predictor(), share, self._device())
