"""The RTRBM for sequences of symbols."""

from typing import Any, ClassVar, Self

import numpy as np

from ..._counts.predictor import MAX_ORDER
from ..._counts.tally import Tally
from ..._input.corpus import Corpus
from ..._parameters import AUTO, BOOLEAN, NON_NEGATIVE, Rule, auto, integer, one_of
from ..._public import public
from ..._sequence_model.base import SequenceModel
from ..._sequence_model.predictor import Predictor, unknown_probability
from ..._training.layout import Weights
from ..._training.loop import descend
from ..._training.progress import Monitor, Progress, extend_curves
from ..._training.rows import MIN_HELD_OUT, Rows, balanced_rows
from ..._training.schedule import Epoch, Schedule
from ..._training.seen import Seen
from ..._training.stream import Stream
from ..base import GRADIENT_COST, TYPICAL_EPOCHS, RecurrentEstimator
from ..devices import for_device
from ..settings import (
    DEFAULT_NGRAM_ORDER,
    DataSize,
    default_n_classes,
    resolve_for_symbols,
    resolved_params,
    width_for_symbols,
)
from ..start import start_for_symbols
from ..trie import truncated
from ..weights import RTRBMSettings
from .classes import SymbolClasses, classes_by_frequency
from .counts import CountedRows, Counts, ShareEvidence, gains_by_share, only_small_shares
from .growth import with_symbols
from .mixture import MixedPredictor
from .objective import SymbolObjective
from .predictor import SymbolPredictor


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
    gated : bool, default=True
        Whether each symbol sets a gate on each unit's memory, so that a unit can hold its activity
        over many steps. False is the form of the papers.
    n_symbol_classes : int or "auto", default="auto"
        With more than 1, the machine chooses a class of symbols and then a symbol in it, which is
        as exact and far quicker for a large alphabet. The classes are bands of frequency, and there
        may be a few less than this. ``"auto"`` is 1 up to 500 symbols, and then the root of their
        number.
    ngram_order : int or "auto", default="auto"
        The order of a Kneser-Ney model whose next-symbol probabilities are mixed with the
        machine's, at most 32. 0 gives the machine alone. ``"auto"`` is 6.
    gradient : {"exact", "cd"}, default="exact"
        The exact gradient of the likelihood, or the paper's contrastive divergence.
    cd_steps : int or (int, int), default=(1, 10)
        Gibbs steps for ``"cd"``. A pair grows from the first to the second at ``max_iter``.
    solver : {"adam", "sgd"}, default="adam"
        Adam, or gradient descent with a momentum of 0.9. On long sequences, ``fit`` with Adam
        whitens the recurrent weights' gradient, and has a shorter schedule. See Notes.
    learning_rate : float or "auto", default="auto"
        The starting rate. ``"auto"`` is 0.3 for SGD. For Adam it is 0.025, less for little data or
        over 256 units, and more where rows repeat or are long.
    batch_size : int or "auto", default="auto"
        Sequences in an update. ``"auto"`` aims at 100 updates an epoch, or 200 where rows repeat.
    dropout : float or "auto", default="auto"
        The share of the recurrent input dropped in training. ``"auto"`` is more for less data or
        with gates, and less where rows repeat or are long.
    alpha : float or "auto", default="auto"
        Decay of the recurrent and the gates' weights, per unit of learning rate. The other weights
        decay at up to a quarter of this. ``"auto"`` is more for less data or more units, less where
        rows repeat or are long, and 0 for SGD.
    init_scale : float, default=0.5
        The standard deviation of the initial weights. Those of the gates are 2 to 4 times this.
    bptt_steps : int, default=128
        Longer sequences are trained on in pieces of at most this length, and the gated units'
        memory is carried from piece to piece. Scoring never cuts them.
    max_iter : int, default=200
        The most epochs. An epoch of small data repeats it until there are about 50 updates.
    tol : float or "auto", default="auto"
        The least gain in validation loss that counts, in nats per symbol. ``"auto"`` is 5e-4, or
        less where rows repeat. For long sequences it is 2% of the loss.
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
    gate_weights_ : ndarray of shape (n_hidden, n_visible), or None
        The weights from the visible units to the hidden units' gates. None unless ``gated``.
    intercept_gate_ : ndarray of shape (n_hidden,), or None
        The gates' biases.
    symbol_classes_ : ndarray of shape (n_visible,)
        The class of each symbol, and of ``END``. The commonest symbols are in class 0.
    class_components_ : ndarray of shape (n_hidden, n_classes), or None
        The weights between the hidden units and the classes. None where there is one class.
    intercept_class_ : ndarray of shape (n_classes,), or None
        The classes' biases.
    ngram_share_ : float
        The Kneser-Ney model's share of each probability, from 0 to 0.5. It is fitted on the
        held-out rows, and without any is at most 0.2. The curves below are those of the machine
        alone.
    {resolved}
    {curves}

    Notes
    -----
    There is a visible unit for each symbol and for ``END``, but none for ``UNKNOWN``. So the
    columns of ``components_`` and ``gate_weights_`` are ``symbols_[:-1]``::

        pd.DataFrame(model.components_, columns=model.symbols_[:-1])

    Sequences count as long where they average at least 24 symbols, seldom repeat, and have at least
    30,000 symbols in all. Their fit ends its search at the first stall, and then lowers the rate to
    zero over twice as many epochs, and at least 16.

    References
    ----------
    Sutskever, Hinton and Taylor (2009). The recurrent temporal restricted Boltzmann machine.
    Advances in Neural Information Processing Systems 21.

    Goodman (2001). Classes for fast maximum entropy training. ICASSP.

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

    gate_weights_: np.ndarray | None
    intercept_gate_: np.ndarray | None
    symbol_classes_: np.ndarray
    class_components_: np.ndarray | None
    intercept_class_: np.ndarray | None
    ngram_share_: float
    _counts_: Counts | None
    _share_evidence_: ShareEvidence | None
    _is_share_final_: bool
    """Whether a finished fit has learnt the held-out rows, which would mislead a warm start."""

    _rules: ClassVar[dict[str, Rule]] = {
        **SequenceModel._rules,
        **RecurrentEstimator._recurrent_rules,
        "gated": BOOLEAN,
        "n_symbol_classes": AUTO | integer(1),
        "ngram_order": AUTO | integer(0, MAX_ORDER),
        "gradient": one_of("exact", "cd"),
        "tol": AUTO | NON_NEGATIVE,
    }
    _structure = ("n_hidden", "gated", "n_symbol_classes", "ngram_order")

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        gated: bool = True,
        n_symbol_classes: int | str = "auto",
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
        self.gated = gated
        self.n_symbol_classes = n_symbol_classes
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
        {fit_symbols}
        monitor : callable, default=None
            Called with the estimator, counts included, after each epoch. The dict of numbers that
            it returns goes to ``monitor_curves_``. It may raise ``StopIteration`` to end training.

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting(resume=self._resumes(streaming=False)):
            rng = self._training_rng()
            rows = balanced_rows(*self._read_ended(X, sample_weight))
            objective, schedule = self._plan(rows, streaming=False)
            order = self.resolved_params_["ngram_order"]
            fitting, held = self._split(rows, objective.settings)
            counted = self._count_for_fit(rows, fitting, held, schedule) if order else None

            start = self._starting_weights(rows, objective.settings, rng)
            with objective.device.working() as run, Progress(self, monitor) as progress:
                for epoch in descend(objective, schedule, start, fitting, held, rows, run, rng):
                    self._set_weights(epoch.weights)
                    if counted and monitor is not None:
                        self._mix_in(counted, epoch)
                    progress.report(epoch)
                    if progress.is_stopped:
                        break
            self._set_weights(progress.last.best)
            self._stream_ = Stream.after_fit(rows)

            if counted:
                last = progress.last
                self._mix_in(counted, last)
                if held and np.isnan(last.validation_loss) and not last.is_cut_short:
                    self._is_share_final_ = True
            progress.conclude()
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Make one more pass over the sequences.

        A call changes the model in proportion to its share of all the data seen. New symbols are
        added to the end of the alphabet, unless ``alphabet`` was given.

        Parameters
        ----------
        {fit_symbols}

        Returns
        -------
        self
            The updated model.
        """
        is_first = not self._resumes(streaming=True)
        with self._fitting(resume=not is_first):
            rng = self._training_rng()
            rows = balanced_rows(*self._read_ended(X, sample_weight))
            if not is_first and self._counts_:
                self._weigh_counts_before_learning(self._counts_, rows)
            objective, schedule = self._plan(rows, streaming=True)

            start = self._starting_weights(rows, objective.settings, rng)
            with objective.device.working() as run:
                epoch, stream = self._stream_.learn(objective, schedule, start, rows, run, rng)
            self._set_weights(epoch.weights)
            self._stream_ = stream
            extend_curves(self, epoch)

            if self._counts_:
                self._counts_ = self._counts_.add(rows, self._n_codes, self._seen_.n_copies)
            elif is_first and self.resolved_params_["ngram_order"]:
                self._counts_ = self._count(rows)
                self._set_share(ShareEvidence.favouring())
        return self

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
        return self._indexed(self._pooled_states(self._encode(X), self.pooling), X)

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the hidden activities after each symbol.

        Parameters
        ----------
        X : collection of sequences
            Sequences.

        Returns
        -------
        list of ndarray of shape (length, n_hidden)
            For each sequence, activities in [0, 1], as float32. ``transform`` pools them.
        """
        corpus = self._encode(X)
        return self._machine(self._weights(), len(corpus.codes)).activities_along(corpus)

    @property
    def _n_codes(self) -> int:
        """The alphabet, END and UNKNOWN. The machine has no unit for the last."""
        return len(self._alphabet) + 2

    @property
    def _classes(self) -> SymbolClasses | None:
        return SymbolClasses(self.symbol_classes_) if self.symbol_classes_.any() else None

    def _frequencies(self, rows: Rows) -> np.ndarray:
        """Count each visible unit's symbol, in rows whose mean weight is 1."""
        weights = rows.corpus.per_symbol(rows.weights)
        return np.bincount(rows.corpus.codes, weights, self._n_codes)[:-1]

    def _pooled_states(self, corpus: Corpus, pooling: str) -> np.ndarray:
        predictor = self._machine(self._weights(), len(corpus.codes))
        out = np.empty((len(corpus), self._n_features_out), np.float32)
        for start, stop in corpus.chunks(2**19):
            out[start:stop] = predictor.pooled_activities(corpus.slice(start, stop), pooling)
        return out

    def _plan(self, rows: Rows, streaming: bool) -> tuple[SymbolObjective, Schedule]:
        """Add the rows to what has been seen, and resolve each "auto" by all of that."""
        n_classes = int(auto(self.n_symbol_classes, default_n_classes(len(self._alphabet))))
        n_classes = getattr(self, "resolved_params_", {}).get("n_symbol_classes", n_classes)
        if not hasattr(self, "_seen_"):
            self.symbol_classes_ = classes_by_frequency(self._frequencies(rows), n_classes)
            self._seen_ = Seen()
            self._stream_ = Stream()
            self._counts_ = None
            self._share_evidence_ = None
            self._is_share_final_ = False
            self.ngram_share_ = 0.0
        # Without END, whose code changes as the alphabet grows.
        self._seen_ = self._seen_.add(rows.corpus.unended().fingerprints(), rows.counts)

        size = DataSize.of(rows, self._seen_)
        n_hidden = self._width(width_for_symbols(size))
        n_steps = GRADIENT_COST * len(rows.corpus.codes) * (1 if streaming else TYPICAL_EPOCHS)
        device = self._device_for(n_steps, self._n_codes, n_hidden)
        n_used = int(np.count_nonzero(self._symbol_counts_))
        settings, schedule = resolve_for_symbols(
            self, rows, n_hidden, n_used, n_classes, size, device, streaming
        )
        order = int(auto(self.ngram_order, DEFAULT_NGRAM_ORDER))
        own = {"n_symbol_classes": n_classes, "ngram_order": order}
        self.resolved_params_ = resolved_params(settings, schedule) | own

        objective_type = for_device(SymbolObjective, device)
        objective = objective_type(settings, self._n_codes - 1, device, self._classes)
        objective.share_out(rows)
        return objective, schedule

    def _split(self, rows: Rows, settings: RTRBMSettings) -> tuple[Rows, Rows | None]:
        """Hold rows out where they have a use; or pieces of them, if they are long and too few."""
        if not (self.early_stopping or self.resolved_params_["ngram_order"]):
            return rows, None
        fitting, held = self._hold_out(rows)
        if held is None and settings.whitened:
            pieces = truncated(rows.corpus, settings.bptt_steps)
            corpus = Corpus.from_lengths(rows.corpus.codes, pieces.stops - pieces.counted)
            weights = rows.weights[pieces.rows]
            labels = rows.labels[pieces.rows]
            fitting, held = self._hold_out(Rows(corpus, weights, labels, rows.unit))
        return (fitting, held) if held else (rows, None)

    def _add_symbols(self, n_old: int, n_added: int) -> None:
        super()._add_symbols(n_old, n_added)
        counts = self._symbol_counts_[:n_old]
        weights, self.symbol_classes_, self._stream_ = with_symbols(
            self._weights(), self.symbol_classes_, self._stream_, counts, n_added
        )
        self._set_weights(weights)
        if self._counts_:
            self._counts_ = self._counts_.with_symbols(n_old, n_added, self._seen_.n_copies)

    def _count(self, rows: Rows) -> Counts:
        """Give the counts with these rows added."""
        tally = Tally.empty(self.resolved_params_["ngram_order"])
        if self._counts_:
            tally = self._counts_.tally
        return Counts.of(tally, rows, self._n_codes, self._seen_.n_copies)

    def _count_for_fit(
        self, rows: Rows, fitting: Rows, held: Rows | None, schedule: Schedule
    ) -> CountedRows:
        counts = self._count(rows)
        unexposed = None
        if held and not self._is_share_final_:
            unexposed = Counts.of(Tally.empty(counts.tally.order), fitting, self._n_codes)
        return CountedRows(counts, unexposed, fitting, held, schedule.final_share > 1)

    def _mix_in(self, counted: CountedRows, epoch: Epoch) -> None:
        """Give the model the counts that it keeps if training ends at this epoch."""
        if not self._is_share_final_:
            self._weigh_counts(counted, epoch)
        self._counts_ = counted.counts if self.ngram_share_ else None

    def _weigh_counts(self, counted: CountedRows, epoch: Epoch) -> None:
        """Fit the counts' share on the held-out rows, with both parts as they were without them."""
        counts, unexposed, fitting, held, has_long_last_passes = counted
        evidence = ShareEvidence.favouring()
        if held and unexposed and epoch.unexposed:
            gains = self._gains(epoch.unexposed, unexposed, held)
            if has_long_last_passes and np.isnan(epoch.validation_loss):
                gains = only_small_shares(gains)
            evidence = ShareEvidence(gains, gains)

        # Rows that came more than once will come again, so they count too.
        repeated = fitting.where(fitting.counts > 1.5)
        if len(repeated):
            gains = self._gains(epoch.best, counts, repeated)
            evidence = evidence.with_any_rows(gains, repeated.counts.sum() / fitting.counts.sum())
        self._set_share(evidence)

    def _weigh_counts_before_learning(self, counts: Counts, rows: Rows) -> None:
        """Revise the counts' share by how both parts score a chunk, in proportion to its size."""
        evidence = self._share_evidence_ or ShareEvidence.favouring(self.ngram_share_)
        gains = self._gains(self._weights(), counts, rows)
        evidence = evidence.with_any_rows(gains, self._weight_of(rows))
        new = rows.where(self._seen_.are_surely_new(rows.corpus.unended().fingerprints()))
        if len(new):
            gains = self._gains(self._weights(), counts, new)
            evidence = evidence.with_new_rows(gains, self._weight_of(new))
        self._set_share(evidence)

    def _weight_of(self, rows: Rows) -> float:
        """Give a chunk's share of the data, less where its rows, however heavy, are few."""
        return self._stream_.share_of(rows) * min(len(rows) / MIN_HELD_OUT, 1)

    def _gains(self, weights: Weights, counts: Counts, rows: Rows) -> np.ndarray:
        n_hidden = len(self.components_)
        unpadded = weights | {"drive": weights["drive"][: self._n_codes - 1, :n_hidden]}
        return gains_by_share(self._machine(unpadded), counts.predictor(self._n_codes), rows)

    def _set_share(self, evidence: ShareEvidence) -> None:
        self._share_evidence_ = evidence
        self.ngram_share_ = evidence.share(self._seen_.n_passes)

    def _weights(self) -> Weights:
        weights = super()._weights()
        if self.gate_weights_ is not None:
            weights["gate"] = self.gate_weights_.T
            weights["gate_bias"] = self.intercept_gate_
        if self.class_components_ is not None:
            weights["class_drive"] = self.class_components_.T
            weights["class_visible"] = self.intercept_class_
        return weights

    def _set_weights(self, weights: Weights) -> None:
        n_hidden = self.resolved_params_["n_hidden"]
        n_visible = self._n_codes - 1
        self._set_recurrence(weights, n_visible, n_hidden)
        self.gate_weights_ = self.intercept_gate_ = None
        if "gate" in weights:
            self.gate_weights_ = weights["gate"][:n_visible, :n_hidden].copy().T
            self.intercept_gate_ = weights["gate_bias"][:n_hidden].copy()
        self.class_components_ = self.intercept_class_ = None
        if "class_drive" in weights:
            n_classes = len(weights["class_drive"])
            self.class_components_ = weights["class_drive"][:, :n_hidden].copy().T
            self.intercept_class_ = weights["class_visible"][:n_classes].copy()

    def _starting_weights(
        self, rows: Rows, settings: RTRBMSettings, rng: np.random.Generator
    ) -> Weights:
        """Give the fitted weights, or draw new ones."""
        if hasattr(self, "components_"):
            return self._weights()
        counts = self._frequencies(rows)
        return start_for_symbols(counts, self._classes, settings, self.init_scale, self.solver, rng)

    def _machine(self, weights: Weights, n_steps: int = 0) -> SymbolPredictor:
        unknown = unknown_probability(self._symbol_counts_)
        device = self._device_for(n_steps, *weights["drive"].shape)
        return for_device(SymbolPredictor, device)(weights, unknown, device, self._classes)

    def _predictor(self, n_steps: int = 0) -> Predictor:
        machine = self._machine(self._weights(), n_steps)
        if not (self.ngram_share_ and self._counts_):
            return machine
        counts = self._counts_.predictor(self._n_codes)
        return MixedPredictor(machine, counts, self.ngram_share_, self._device().host)
