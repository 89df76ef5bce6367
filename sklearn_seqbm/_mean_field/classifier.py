"""The mean-field classifier: its parameters, its public methods, and the steps of a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from .._compute.device import Device
from .._estimator import SymbolEstimator
from .._input.corpus import Corpus
from .._parameters import Rule, auto, check_values, draw_seed
from .._public import public
from .._sequence_model.constraints import documents_options
from .._training.estimator import DescentEstimator
from .._training.progress import Monitor, Progress, extend_curves
from .._training.rows import Rows
from .._training.seen import Seen
from .._training.stream import Stream
from .attributes import WeightAttributes
from .blend import Trial
from .building import blank_machine, blank_proposal, settling_for, trainer_for, warm_machine
from .machine import Machine
from .modules.training import Trainer
from .reading import SymbolOrFrameClassifier
from .sampling.draws import draw_frames, draw_strings
from .sampling.signals import FrameProposal
from .sampling.strings import StringProposal
from .settings import RULES, STRUCTURE, Params, resolve_structure, resolve_training
from .streams import extended, is_later_pass, is_sorted_by_class, leaning_on_counts
from .terms import Chunk
from .trials import cross_validate, folds, is_enough_to_weigh, try_on, weighed

_PASSES_IN_A_FIT = 30  # Ten epochs, at three times the work of scoring.


@public
class MeanFieldStringClassifier(WeightAttributes, SymbolOrFrameClassifier, DescentEstimator):
    """A classifier of strings and signals, with a mean-field Boltzmann module for each class.

    The network of Williams and Hinton (1990): a slice of hidden units at each position, with
    weights tied over time. Here the units read learnt vectors or real-valued frames, through units
    that all classes share. A class's score also holds couplings among the visible units: counts and
    pairs for symbols, and a linear-Gaussian prediction for frames. Held-out rows weigh these terms.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        A module's hidden units at each position; 0 for none. ``"auto"`` is 16 for frames and for
        long strings of unequal length, 8 for other strings, and 6 for exact inference.
    n_groups : int or "auto", default="auto"
        Equal groups of units that do not connect to each other. ``"auto"`` makes groups of 2, or
        of up to 4 for one-hot symbols.
    window : int or "auto", default="auto"
        What a position's units see: this many symbols, or this many spans of frames, which widen
        away from the centre. ``"auto"`` is 7 symbols, or 11 for long strings of unequal length; or
        9 spans, or 15 for under 8 features.
    stride : int or "auto", default="auto"
        Frames to a slice of hidden units; not used for symbols. ``"auto"`` is a quarter of the root
        of the mean length.
    n_positions : int, None or "auto", default="auto"
        Biases for relative position; 0 or None for none. ``"auto"`` is one for each position where
        all strings have one length of up to 256, and otherwise 8.
    embedding_size : int or "auto", default="auto"
        The length of each symbol's learnt vector; not used for frames. 0 reads symbols one-hot, as
        in the paper. ``"auto"`` is 12.
    n_shared : int or "auto", default="auto"
        Rectified units at each position, between the window and the modules; 0 for none, and at
        most 1,024. ``"auto"`` is 64, or 0 for frames of 8 features or more.
    ngram_order : int, default=5
        The span of the couplings among neighbours: of counted symbols, or at most of the frames
        that predict each other. 0 for none.
    pair_span : int or "auto", default="auto"
        The widest gap between two coupled symbols, at most 64; 0 for no such pairs. Not used for
        frames. ``"auto"`` is 16, or 8 where all strings have one length.
    inference : {"mean_field", "exact"}, default="mean_field"
        Settling, or the forward-backward algorithm, for groups of up to 8 units; see Notes.
    temperatures : sequence of float, default=(2.0, 1.0)
        One sweep at each temperature, then sweeps at the last, which must be 1, until settled.
    generative_weight : float or "auto", default="auto"
        The weight of log p(x | class) in the modules' objective. ``"auto"`` is 0; see Notes.
    solver : {"adam", "cg"}, default="adam"
        Adam, or the paper's conjugate gradient over all rows at once, without noise or dropout.
    learning_rate : float or "auto", default="auto"
        Adam's starting rate.
    batch_size : int or "auto", default="auto"
        Rows in an update. ``"auto"`` aims at 128 updates an epoch.
    alpha : float or "auto", default="auto"
        The L2 penalty. ``"auto"`` is inversely proportional to the number of rows.
    noise : float or "auto", default="auto"
        The standard deviation of the noise on the vectors in training, where theirs is about 1.
        ``"auto"`` is 0.3 for learnt vectors, up to 0.6 for frames and 0 for one-hot symbols.
    dropout : float or "auto", default="auto"
        The share of positions hidden from the modules in training. ``"auto"`` is 0.1 to 0.15, or 0
        for a window of one one-hot symbol.
    init_scale : float or "auto", default="auto"
        About the standard deviation of a hidden unit's input at the start.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class's rows, as in scikit-learn.
    max_iter : int, default=100
        The most epochs, or line searches. An epoch of small data has about 50 updates.
    tol : float, default=5e-3
        The least gain in validation loss that counts, in nats per row.
    {stopping}
    input_type : {"auto", "symbols", "frames"}, default="auto"
        What the sequences hold. ``"auto"`` takes sequences of vectors for frames, and so sequences
        of numbers that are not all whole.
    {input}
    {device}
    {random_state}
    {verbose}

    Attributes
    ----------
    {classes}
    {symbols}
    {resolved}
    blend_ : ndarray of shape (3,)
        The weights of the module's score, the couplings among neighbours and the log prior.
    pair_blend_ : float
        The weight of the pair couplings.
    embeddings_ : ndarray of shape (n_symbols, embedding_size)
        The vector of each of ``symbols_``. ``END`` stands for a place beyond the string.
    symbol_weights_ : ndarray of shape (n_classes, window, n_symbols, n_hidden)
        The weights from the symbols in view: through their vectors, and through the shared units
        as if all of those were active.
    frame_weights_ : ndarray of shape (n_classes, window, n_features, n_hidden)
        The same for the spans of a window of frames.
    within_weights_ : ndarray of shape (n_classes, n_hidden, n_hidden)
        The symmetric weights among the units of a slice.
    between_weights_ : ndarray of shape (n_classes, n_hidden, n_hidden)
        The weights from the units of a slice to those of the next.
    {curves}

    Notes
    -----
    A module can be a model of its class's strings only if it reads them itself. So with a positive
    ``generative_weight``, ``"auto"`` is 0 for ``embedding_size`` and ``n_shared``.

    With ``inference="exact"`` and at most 8 hidden units, that model can be exactly normalised, and
    ``"auto"`` makes it so: a window of one one-hot symbol, no biases for position, and a
    ``generative_weight`` of 1. That is the most accurate form for strings from a small hidden
    Markov process, and is slower and less accurate on names.

    References
    ----------
    Williams, C. K. I. and Hinton, G. E. (1990). Mean field networks that learn to discriminate
    temporally distorted strings. Connectionist Models: Proceedings of the 1990 Summer School.

    Examples
    --------
    >>> from sklearn_seqbm import MeanFieldStringClassifier
    >>> from sklearn_seqbm.datasets import load_place_names
    >>> names, countries = load_place_names(return_X_y=True)
    >>> model = MeanFieldStringClassifier(random_state=0).fit(names[:2000], countries[:2000])
    >>> model.predict(["rosenbach", "kawashima"]).tolist()
    ['Germany', 'Japan']
    >>> model.explain(["rosenbach"])[0].shape
    (10, 8)
    >>> invented, _ = model.sample(5, y="France")
    >>> len(invented)
    5
    """

    _machine_: Machine
    _proposal_: StringProposal | FrameProposal
    _trial_: Trial | None
    """In a stream from scratch: the latest rows' scores from before they were learnt."""
    _can_weigh_: bool
    """Whether there are terms to weigh, and the modules have learnt no held-out row."""

    _rules: ClassVar[dict[str, Rule]] = {
        **SymbolEstimator._rules,
        **DescentEstimator._training_rules,
        **RULES,
    }
    _structure = STRUCTURE

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        n_groups: int | str = "auto",
        window: int | str = "auto",
        stride: int | str = "auto",
        n_positions: int | str | None = "auto",
        embedding_size: int | str = "auto",
        n_shared: int | str = "auto",
        ngram_order: int = 5,
        pair_span: int | str = "auto",
        inference: str = "mean_field",
        temperatures: tuple[float, ...] = (2.0, 1.0),
        generative_weight: float | str = "auto",
        solver: str = "adam",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        alpha: float | str = "auto",
        noise: float | str = "auto",
        dropout: float | str = "auto",
        averaging: float = 2.0,
        init_scale: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        max_iter: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 5e-3,
        warm_start: bool = False,
        input_type: str = "auto",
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
        self.n_groups = n_groups
        self.window = window
        self.stride = stride
        self.n_positions = n_positions
        self.embedding_size = embedding_size
        self.n_shared = n_shared
        self.ngram_order = ngram_order
        self.pair_span = pair_span
        self.inference = inference
        self.temperatures = temperatures
        self.generative_weight = generative_weight
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.alpha = alpha
        self.noise = noise
        self.dropout = dropout
        self.averaging = averaging
        self.init_scale = init_scale
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.input_type = input_type
        self.separator = separator
        self.strip = strip
        self.alphabet = alphabet
        self.handle_unknown = handle_unknown
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Learn a module and couplings for each class, and weigh them.

        Parameters
        ----------
        X : collection of sequences
            Strings, lists of symbols, or arrays of shape (length, n_features).
        y : array-like of shape (n_sequences,)
            Class labels.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts.
        monitor : callable, default=None
            Called with the estimator after each epoch. The dict of numbers that it returns goes
            to ``monitor_curves_``. It may raise ``StopIteration`` to end training.

        Returns
        -------
        self
            The fitted classifier.
        """
        with self._fitting(resume=self._resumes(streaming=False)):
            progress = Progress(self, monitor)
            rng = self._training_rng()
            rows = self._read_rows(X, y, sample_weight)
            blank = self._begin(rows)
            chunk = self._chunk_of(rows, rng, is_streamed=False)
            trainer = self._trainer(rows)
            device = trainer.device
            self._proposal_ = self._proposal_.learn(chunk)

            # Split.
            fitting, held = self._hold_out(rows)

            # Fit each part. The couplings need no descent, so another thread may set them.
            with device.host.working() as host, device.working() as run:
                counting = host.begin([partial(blank.with_rows, chunk._replace(rows=fitting))])
                with progress:
                    for epoch in trainer.epochs(blank.modules, fitting, held, rows, run, rng):
                        if monitor is not None:
                            self._machine_ = counting()[0].with_weights(epoch.weights)
                        progress.report(epoch)
                        if progress.is_stopped:
                            break
                (counted,) = counting()
            last = progress.last
            machine = counted.with_weights(last.best)
            if held is not None:
                machine = machine.with_rows(chunk._replace(rows=held))

            # Weigh them, on rows that they had not learnt.
            if self._can_weigh_ and last.unexposed and held and is_enough_to_weigh(held):
                trial = try_on(counted.with_weights(last.unexposed), held, device)
                machine = weighed(machine, trial, rows, device)
            elif self._can_weigh_ and self.validation_fraction and not progress.is_stopped:
                as_long = trainer.for_epochs(self.n_iter_)
                trial = cross_validate(blank, chunk, folds(rows, rng), device, as_long)
                machine = weighed(machine, trial, rows, device)

            # Finish.
            self._machine_ = machine
            self._can_weigh_ &= not np.isnan(last.validation_loss)
            self._stream_ = Stream.after_fit(rows)
            progress.conclude()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more sequences, in one pass. They act in proportion to their share of all the data.

        The first call fixes the classes, and the alphabet or the scale of each feature that varies.

        Parameters
        ----------
        X : collection of sequences
            Strings, lists of symbols, or arrays of shape (length, n_features).
        y : array-like of shape (n_sequences,)
            Class labels.
        classes : array-like, default=None
            Every label that will occur. Needed on the first call, if its ``y`` lacks some.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts.

        Returns
        -------
        self
            The updated classifier.
        """
        is_first = not self._resumes(streaming=True)
        with self._fitting(resume=not is_first):
            if self.solver == "cg":
                raise ValueError("partial_fit needs solver='adam': 'cg' works on all rows at once.")
            rng = self._training_rng()
            rows = self._read_rows(X, y, sample_weight, classes)
            if is_first:
                self._begin(rows)
            else:
                totals = self._count_classes(rows, self._machine_.classes)
                self._machine_ = replace(self._current_machine(), classes=totals)
            is_repeated = is_later_pass(rows, self._seen_)
            chunk = self._chunk_of(rows, rng, is_streamed=True)
            trainer = self._trainer(rows)
            device = trainer.device
            self._proposal_ = self._proposal_.learn(chunk)
            modules = trainer.started(self._machine_.modules, rows, rng)
            machine = replace(self._machine_, modules=modules)

            # Score the rows before learning them. After a whole fit, its blend stays.
            if is_first and machine.couplings:
                fitting, held = self._hold_out(rows)
                splits = folds(rows, rng) if held is None else [(fitting, held)]
                trial = cross_validate(machine, chunk, splits, device, trainer=None)
                self._trial_ = extended(None, trial, chunk.seed)
            elif self._trial_ is not None and not is_repeated:
                self._trial_ = extended(self._trial_, try_on(machine, rows, device), chunk.seed)

            # Fit each part.
            epoch, self._stream_ = trainer.one_pass(modules, self._stream_, rows, rng)
            machine = machine.with_weights(epoch.weights).with_rows(chunk)

            # Weigh them. Later passes bring no new rows, while the modules outgrow the first.
            if self._trial_ is not None and is_sorted_by_class(self._trial_, machine.classes):
                machine = leaning_on_counts(machine)
            elif self._trial_ is not None:
                machine = weighed(machine, self._trial_, rows, device, trust=chunk.n_passes**-2)

            # Finish.
            self._machine_ = machine
            self._can_weigh_ = False
            extend_curves(self, epoch)
        return self

    def explain(self, X: Any) -> list[np.ndarray]:
        """Give each position's share of each class's score.

        Parameters
        ----------
        X : collection of sequences
            Sequences to explain.

        Returns
        -------
        list of ndarray of shape (length + 1, n_classes)
            One array per sequence, in nats. The last row holds the end and the prior. Each row has
            a mean of zero, and the softmax of the column sums is ``predict_proba``.
        """
        corpus = self._read_sequences(X)
        return self._current_machine().explain(corpus, self._device_for(corpus))

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the settled activity of every hidden unit.

        Parameters
        ----------
        X : collection of sequences
            Sequences to settle on.

        Returns
        -------
        list of ndarray of shape (n_classes, length, n_hidden)
            One array per sequence. The units of a group are adjacent. The frames of one ``stride``
            share a slice.
        """
        corpus = self._read_sequences(X)
        activities = self._current_machine().modules.activities(corpus, self._device_for(corpus))
        return [block.swapaxes(0, 1) for block in corpus.split(activities)]

    @documents_options
    def sample(
        self,
        n_samples: int = 1,
        *,
        y: Any = None,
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
    ) -> tuple[list[Any], np.ndarray]:
        """Invent labelled sequences.

        A simple model of the class proposes sequences: trigrams, or a linear prediction of frames.
        Each is kept with the classifier's probability of that class. Frames take no ``prefix``,
        ``pattern`` or ``exclude``.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        y : label, default=None
            The class to draw from. None draws each class from ``class_prior_``, or by Bayes' rule
            given a prefix or a pattern.
        {sampling}
        random_state : int, RandomState or Generator, default=None
            None uses the estimator's ``random_state``.

        Returns
        -------
        X : list
            Strings, lists or arrays, as ``fit`` was given.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        shares, rng = self._class_shares(n_samples, y, random_state)
        options = {
            "prefix": prefix,
            "pattern": pattern,
            "min_length": min_length,
            "max_length": max_length,
            "exclude": exclude,
            "accept": accept,
            "n_steps": n_steps,
            "temperature": temperature,
            "unique": unique,
        }
        machine = self._current_machine()
        device = self._device()
        proposal = self._proposal_
        if isinstance(proposal, StringProposal):
            samples, labels = draw_strings(
                self, machine, proposal, device, shares, n_samples, rng, options
            )
        else:
            samples, labels = draw_frames(
                self._in_own_units, machine, proposal, device, shares, n_samples, rng, options
            )
        return samples, self.classes_[labels]

    def _class_scores(self, X: Any) -> np.ndarray:
        corpus = self._read_sequences(X)
        return self._current_machine().scores(corpus, self._device_for(corpus))

    def _current_machine(self) -> Machine:
        """Give the fitted machine, with the way to infer that the parameters name now."""
        check_values({name: RULES[name] for name in ("inference", "temperatures")}, vars(self))
        modules = self._machine_.modules
        settling = settling_for(dict(vars(self)), modules.shape, modules.settling)
        return replace(self._machine_, modules=replace(modules, settling=settling))

    def _device_for(self, corpus: Corpus, n_passes: int = 1) -> Device:
        modules = self._machine_.modules
        work = n_passes * len(corpus.codes) / modules.stride * modules.shape.multiply_adds
        return self._device(work)

    def _params(self) -> Params:
        """Give the parameters, with each ``"auto"`` as it was last resolved."""
        params = self.get_params()
        resolved = {
            name: auto(params[name], value) for name, value in self.resolved_params_.items()
        }
        return params | resolved

    def _begin(self, rows: Rows) -> Machine:
        """Set up a machine that has learnt no rows, or on a warm start only its modules have."""
        corpus = rows.corpus
        classes = self._count_classes(rows)
        if hasattr(self, "_machine_"):
            machine = warm_machine(self._params(), corpus, self._current_machine(), classes)
        else:
            n_codes = len(getattr(self, "symbols_", ()))
            self.resolved_params_ = resolve_structure(self.get_params(), corpus, n_codes)
            machine = blank_machine(self._params(), corpus, n_codes, classes)
            self._can_weigh_ = bool(machine.couplings)
        self._machine_ = machine
        self._proposal_ = blank_proposal(corpus, machine.modules.shape)
        self._seen_ = Seen()
        self._stream_ = Stream()
        self._trial_ = None
        return machine

    def _chunk_of(self, rows: Rows, rng: np.random.Generator, is_streamed: bool) -> Chunk:
        """Note that the rows have been seen, and wrap them for the couplings."""
        fingerprints = rows.corpus.fingerprints(rows.labels)
        self._seen_ = self._seen_.add(fingerprints, rows.counts)
        class_weights = self._machine_.classes.relative_weights
        return Chunk(rows, class_weights, draw_seed(rng), self._seen_.n_passes, is_streamed)

    def _trainer(self, rows: Rows) -> Trainer:
        """Resolve the parameters of descent, which follow the number of rows so far."""
        device = self._device_for(rows.corpus, _PASSES_IN_A_FIT)
        fixed = {name: self._params()[name] for name in self.resolved_params_}
        resolved = resolve_training(
            self.get_params() | {"generative_weight": fixed["generative_weight"]},
            self._machine_.modules,
            self._seen_.n_distinct,
            float(rows.corpus.lengths.mean()),
            device,
        )
        self.resolved_params_ = fixed | resolved
        return trainer_for(self._params(), self._machine_, rows.corpus, device)
