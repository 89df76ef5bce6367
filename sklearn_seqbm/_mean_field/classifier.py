"""The mean-field classifier: its parameters, its public methods, and the steps of a fit."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from .._estimator import SymbolEstimator
from .._parameters import Rule, check_values, one_of
from .._public import public
from .._training.estimator import DescentEstimator
from .._training.progress import Monitor, Progress, extend_curves
from .._training.stream import Stream
from .attributes import WeightAttributes
from .base import MachineClassifier
from .settings import RULES, STRUCTURE
from .streams import extended, is_later_pass, is_sorted_by_class, leaning_on_counts
from .trials import joined, learn_couplings, try_on, weighed


@public
class MeanFieldStringClassifier(WeightAttributes, MachineClassifier):
    """A classifier of strings and signals, with a mean-field Boltzmann module for each class.

    A class's score is a weighted sum of three terms, and held-out rows set the weights. The first
    is the network of Williams and Hinton (1990): a slice of hidden units at each position, with
    weights tied over time. The second is a model of the class: n-gram counts, or a linear-Gaussian
    prediction of frames. The third is a linear read-out of many fixed features: pairs and runs of
    symbols, or random filters over frames.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        A module's hidden units at each position; 0 for none. ``"auto"`` is 16 for long strings
        of unequal length, and 8 for other strings. For frames it is 16, or fewer with under 30 rows
        to a class.
    n_groups : int or "auto", default="auto"
        Equal groups of units that do not connect to each other. ``"auto"`` makes groups of 2, or
        of up to 4 for one-hot symbols.
    window : int or "auto", default="auto"
        What a position's units see: this many symbols, or this many spans of frames, which widen
        away from the centre. ``"auto"`` is 7 symbols, or 11 for long strings of unequal length; or
        9 spans.
    stride : int or "auto", default="auto"
        Frames to a slice of hidden units; not used for symbols. ``"auto"`` is the mean length to
        the power 0.75, over 8.
    n_positions : int, None or "auto", default="auto"
        Biases for relative position; 0 or None for none. ``"auto"`` is one for each position where
        all strings have one length of up to 256, and otherwise 8.
    embedding_size : int or "auto", default="auto"
        The length of each symbol's learnt vector; not used for frames. 0 reads symbols one-hot, as
        in the paper. ``"auto"`` is 12.
    n_shared : int or "auto", default="auto"
        Rectified units at each position, between the window and the modules; 0 for none, and at
        most 1,024. ``"auto"`` is 64 for symbols, and 0 for frames.
    ngram_order : int, default=5
        The span of the model of each class: of counted symbols, or at most of the frames
        that predict each other. 0 for none.
    pair_span : int or "auto", default="auto"
        The widest gap in a pair of symbols, at most 64; 0 for neither pairs nor runs. Not used for
        frames. ``"auto"`` is 16, or 8 where all strings have one length.
    n_filters : int or "auto", default="auto"
        Binary units over frames whose weights are drawn at random; 0 for none, and at most 50,000.
        It is rounded up to a multiple of 4. Not used for symbols. ``"auto"`` is 5,000.
    inference : {"mean_field", "exact"}, default="mean_field"
        How to sum over the hidden units: by settling, or by the forward-backward algorithm, which
        takes groups of up to 8 units. It changes no other parameter.
    temperatures : sequence of float, default=(2.0, 1.0)
        One sweep at each temperature, then sweeps at the last, which must be 1, until settled.
    generative_weight : float, default=0.0
        The weight of log p(x | class) in the modules' objective; see Notes.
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
        of numbers that are not all whole, or that rise and fall smoothly.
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
        The weights of the module's score, the model of the class and the log prior.
    pair_blend_ : float
        The weight of the pairs and runs.
    filter_blend_ : float
        The weight of the filters.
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
    A positive ``generative_weight`` trains each module as a normalised model of its class's
    strings. That needs ``window=1``, ``embedding_size=0``, ``n_shared=0``, at most 8 hidden units
    and at most 256 symbols. It is the most accurate form for strings from a small hidden Markov
    process, and is slower and less accurate on names.

    References
    ----------
    Williams, C. K. I. and Hinton, G. E. (1990). Mean field networks that learn to discriminate
    temporally distorted strings. Connectionist Models: Proceedings of the 1990 Summer School.

    Dempster, A., Schmidt, D. F. and Webb, G. I. (2021). MiniRocket: a very fast (almost)
    deterministic transform for time series classification. Proceedings of KDD.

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
        n_filters: int | str = "auto",
        inference: str = "mean_field",
        temperatures: tuple[float, ...] = (2.0, 1.0),
        generative_weight: float = 0.0,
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
        self.n_filters = n_filters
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
        """Learn the terms of each class's score, and weigh them.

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
            blank = self._begin(rows, class_size=len(rows) / len(self.classes_))
            chunk = self._chunk_of(rows, rng, is_streamed=False)
            trainer = self._trainer(rows)
            device = trainer.device
            self._proposal_ = self._proposal_.learn(chunk)

            # Split.
            fitting, held = self._hold_out(rows)
            splits = []
            if self._can_weigh_ and self.validation_fraction:
                splits = self._splits_to_weigh_on(fitting, held, chunk.seed)

            # Fit each term. The couplings need no descent, so another thread may set them.
            with device.host.working() as host, device.working() as run:
                counting = host.begin([partial(learn_couplings, blank, chunk, splits, device.host)])
                with progress:
                    for epoch in trainer.epochs(blank.modules, fitting, held, rows, run, rng):
                        if monitor is not None:
                            self._machine_ = counting()[0][0].with_weights(epoch.weights)
                        progress.report(epoch)
                        if progress.is_stopped:
                            break
                ((counted, trials),) = counting()
            last = progress.last
            machine = counted.with_weights(last.best)

            # Weigh them, on rows that they had not learnt.
            if splits and (last.unexposed or not progress.is_stopped):
                # Beside the filters, the modules add too little to be worth fitting to each fold.
                refitter = None if machine.has_filters else trainer.for_epochs(self.n_iter_)
                for index, (others, own) in enumerate(splits):
                    weights = last.unexposed if own is held else None
                    if refitter and not weights:
                        weights = refitter.last_weights(blank.modules, others, rng)
                    if weights:
                        modules = blank.modules.with_weights(weights)
                        trials[index].scores[0] = modules.scores(own.corpus, device)
                machine = weighed(machine, joined(trials, machine), rows, device)

            # Finish.
            self._machine_ = machine
            self._can_weigh_ &= not np.isnan(last.validation_loss)
            self._stream_ = Stream.after_fit(rows)
            progress.conclude()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more sequences, in one pass. They act in proportion to their share of all the data.

        The first call fixes the classes, and the scale of each feature that varies. Symbols that
        come later join the alphabet, unless ``alphabet`` was given.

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
                self._begin(rows, class_size=math.inf)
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
                splits = self._splits_to_weigh_on(*self._hold_out(rows), chunk.seed)
                _, trials = learn_couplings(machine, chunk, splits, device)
                self._trial_ = extended(None, joined(trials, machine), chunk.seed)
            elif self._trial_ is not None and not is_repeated:
                self._trial_ = extended(self._trial_, try_on(machine, rows, device), chunk.seed)

            # Fit each term.
            epoch, self._stream_ = trainer.one_pass(modules, self._stream_, rows, rng)
            machine = machine.with_weights(epoch.weights).with_rows(chunk)

            # Weigh them. Later passes bring no new rows, while the modules outgrow the first.
            if self._trial_ is not None and is_sorted_by_class(self._trial_, machine.classes):
                machine = leaning_on_counts(machine)
            elif self._trial_ is not None:
                machine = weighed(
                    machine, self._trial_, rows, device, trust=self._seen_.n_passes**-2
                )

            # Finish.
            self._machine_ = machine
            self._can_weigh_ = False
            extend_curves(self, epoch)
        return self

    def explain(self, X: Any, by: str = "position") -> list[np.ndarray]:
        """Give each position's share of each class's score, or each feature's.

        Parameters
        ----------
        X : collection of sequences
            Sequences to explain.
        by : {"position", "feature"}, default="position"
            What to divide the scores among. ``"feature"`` needs frames. A filter that reads several
            features gives each an equal share.

        Returns
        -------
        list of ndarray of shape (length + 1, n_classes) or (n_features + 1, n_classes)
            One array per sequence, in nats. The last row holds the prior, and all that belongs to
            no position or feature. Each row has a mean of zero, and the softmax of the column sums
            is ``predict_proba``.
        """
        check_values({"by": one_of("position", "feature")}, {"by": by})
        corpus = self._read_sequences(X)
        machine = self._current_machine()
        if by == "position":
            return machine.explain_by_position(corpus, self._device_for(corpus))
        if self._fitted_input_type != "frames":
            raise ValueError(
                "by='feature' needs frames, and this classifier was fitted on symbols."
            )
        return machine.explain_by_feature(corpus, self._device_for(corpus))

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

        A simple model of the class proposes sequences: 5-grams, or a linear prediction of frames.
        The classifier chooses those that it would give that class. Frames take no ``prefix``,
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
        score = partial(self._current_machine().scores, device=self._device())
        samples, labels = self._proposal_.sample(self, score, shares, n_samples, rng, options)
        return samples, self.classes_[labels]
