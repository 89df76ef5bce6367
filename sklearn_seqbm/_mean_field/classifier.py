"""The mean-field string classifier."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_softmax

from .._classifier import SequenceClassifier
from .._compute.threads import Job
from .._estimator import SymbolEstimator
from .._input.corpus import Corpus
from .._input.targets import read_class_weights, read_labels
from .._parameters import Rule
from .._public import public
from .._training.layout import Weights
from .._training.rows import Rows, balanced_rows
from .._training.trainable import Monitor, Trainable
from .._warnings import warn
from .modules import Modules, Shape
from .objective import ModuleObjective
from .sampling import draw_lengths, sample_by_gibbs, sample_by_resampling
from .scoring import Scorer
from .settings import (
    RULES,
    first_state,
    generative_weight_for,
    is_exact_model,
    schedule_for,
    settings_for,
    settling_for,
    start_for,
)
from .start import search_start


@public
class MeanFieldStringClassifier(SequenceClassifier, Trainable, SymbolEstimator):
    """A classifier of strings with a mean-field Boltzmann module for each class.

    The network of Williams and Hinton (1990): a slice of hidden units at each position, with
    weights tied over time. Here a class's score also holds couplings among neighbouring symbols,
    set by counting, and between pairs of symbols further apart. Strings that look like signals are
    also aligned with exemplars, and read whole by shared units. Held-out rows weigh the parts.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden units at each position; 0 for none. ``"auto"`` is 16, or 6 for exact inference.
    n_groups : int or "auto", default="auto"
        Equal groups of units that do not connect to each other. ``"auto"`` makes groups of up to 4.
    window : int or "auto", default="auto"
        Symbols that a position's units see. ``"auto"`` is 7, or 5 below 1,000 rows; see Notes.
    n_positions : int, None or "auto", default="auto"
        Fields for relative position; 0 or None for none. ``"auto"`` is one for each position where
        all strings have one length of up to 256, and otherwise 8; see Notes.
    ngram_order : int, default=5
        The span of the counted couplings. 0 leaves the modules alone, as in the paper.
    pair_span : int or "auto", default="auto"
        The widest gap between two coupled symbols, at most 64; 0 for no such pairs. ``"auto"`` is
        16, or 8 where all strings have one length, or 0 with ``ngram_order=0``; see Notes.
    n_exemplars : int or "auto", default="auto"
        Training strings to align a string with, at most 4096. ``"auto"`` is up to about 1,800 where
        symbols repeat more than by chance, as in speech, and otherwise or with ``ngram_order=0``,
        0; see Notes.
    n_shared : int or "auto", default="auto"
        Units that all classes share and that see the whole string, at most 1024. Below them, half
        as many read each of six windows. ``"auto"`` is 64 where it also gives exemplars, all
        strings have one length of up to 64, and some rows are held out; otherwise 0.
    inference : {"mean_field", "exact"}, default="mean_field"
        Settling, or the forward-backward algorithm, for groups of up to 8 units.
    temperatures : sequence of float, default=(2.0, 1.0)
        One sweep at each temperature, then sweeps at the last, which must be 1, until settled.
    generative_weight : float or "auto", default="auto"
        The weight of log p(x | class) in the modules' objective. ``"auto"`` is 0; see Notes.
    solver : {"adam", "cg"}, default="adam"
        Adam, or the paper's conjugate gradient over all rows at once.
    learning_rate : float or "auto", default="auto"
        Adam's starting rate. ``"auto"`` is lower for longer strings.
    batch_size : int or "auto", default="auto"
        Rows in an update. ``"auto"`` aims at 128 updates an epoch.
    alpha : float or "auto", default="auto"
        The L2 penalty. ``"auto"`` is inversely proportional to the number of rows.
    dropout : float or "auto", default="auto"
        The share of symbols hidden from the modules in training. ``"auto"`` is 0.15, or 0 for a
        window of 1. Where symbols come in runs, as in speech, some are also skipped or doubled.
    init_scale : float or "auto", default="auto"
        The standard deviation of the initial weights. ``"auto"`` is larger for a window of 1.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class's rows, as in scikit-learn.
    max_iter : int, default=100
        The most epochs, or line searches. An epoch of small data has about 50 updates.
    tol : float, default=2e-3
        The least gain in validation loss that counts, in nats per row.
    {stopping}
    {input}
    {device}
    {random_state}
    {verbose}

    Attributes
    ----------
    {classes}
    {symbols}
    blend_ : ndarray of shape (3,)
        The weights of the module's score, the counted couplings and the log prior.
    pair_blend_ : float
        The weight of the pair couplings.
    exemplar_blend_ : float
        The weight of the alignments with exemplars.
    shared_blend_ : float
        The weight of the shared units.
    symbol_weights_ : ndarray of shape (n_classes, window, n_symbols, n_hidden)
        The weights from the symbols in view. ``END`` stands for a place beyond the string.
    within_weights_ : ndarray of shape (n_classes, n_hidden, n_hidden)
        The symmetric weights among the units of a slice.
    between_weights_ : ndarray of shape (n_classes, n_hidden, n_hidden)
        The weights from the units of a slice to those of the next.
    {curves}

    Notes
    -----
    With ``inference="exact"`` and at most 8 hidden units, a module can be an exactly normalised
    model of its class, and ``"auto"`` makes it one: a window of 1, no position fields, pairs,
    exemplars or shared units, and a ``generative_weight`` of 1. Several starts then compete before
    the first epoch. That is the most accurate form for strings from a small hidden Markov process,
    and is slower and less accurate on names.

    A fitted classifier holds a sample of its training strings, for ``partial_fit`` and ``sample``.

    Examples
    --------
    >>> from sklearn_seqbm import MeanFieldStringClassifier
    >>> from sklearn_seqbm.datasets import load_place_names
    >>> names, countries = load_place_names(return_X_y=True)
    >>> model = MeanFieldStringClassifier(random_state=0).fit(names[:2000], countries[:2000])
    >>> model.predict(["rosenbach", "kawashima"]).tolist()
    ['Germany', 'Japan']
    >>> invented, _ = model.sample(5, y="France")
    >>> len(invented)
    5
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **SymbolEstimator._rules,
        **Trainable._training_rules,
        **RULES,
    }
    _structure = (
        "n_hidden",
        "n_groups",
        "window",
        "n_positions",
        "ngram_order",
        "pair_span",
        "n_exemplars",
        "n_shared",
    )

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        n_groups: int | str = "auto",
        window: int | str = "auto",
        n_positions: int | str | None = "auto",
        ngram_order: int = 5,
        pair_span: int | str = "auto",
        n_exemplars: int | str = "auto",
        n_shared: int | str = "auto",
        inference: str = "mean_field",
        temperatures: tuple[float, ...] = (2.0, 1.0),
        generative_weight: float | str = "auto",
        solver: str = "adam",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        alpha: float | str = "auto",
        dropout: float | str = "auto",
        averaging: float = 2.0,
        init_scale: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        max_iter: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 2e-3,
        warm_start: bool = False,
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
        self.n_positions = n_positions
        self.ngram_order = ngram_order
        self.pair_span = pair_span
        self.n_exemplars = n_exemplars
        self.n_shared = n_shared
        self.inference = inference
        self.temperatures = temperatures
        self.generative_weight = generative_weight
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.alpha = alpha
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
        """Learn a module for each class.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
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
            rows, scorer = self._take_in(X, y, sample_weight, None, streaming=False)
            scorer.memorise(rows)
            self._descend(scorer, rows, monitor, streaming=False)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one more pass over the sequences.

        The first call fixes the alphabet and the classes.

        Parameters
        ----------
        X : collection of sequences
            Strings, or lists of symbols.
        y : array-like of shape (n_sequences,)
            Class labels.
        classes : array-like, default=None
            Every label that will occur. Needed on the first call, if its ``y`` lacks some.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts, relative to the other rows of this call.

        Returns
        -------
        self
            The updated classifier.
        """
        with self._fitting(resume=self._resumes(streaming=True)):
            if self.solver == "cg":
                raise ValueError("partial_fit needs solver='adam': 'cg' works on all rows at once.")
            rows, scorer = self._take_in(X, y, sample_weight, classes, streaming=True)
            scorer.memorise(rows)
            recounted = scorer.count_if_stale()
            if self.early_stopping and scorer.is_blended:
                rows = rows.where(scorer.reserve(rows, self.validation_fraction, recounted))
            scorer.learn_if_stale()
            if len(rows):
                self._descend(scorer, rows, None, streaming=True)
            scorer.calibrate_on_reserved()
        return self

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the settled activity of every hidden unit.

        Parameters
        ----------
        X : collection of sequences
            Sequences to settle on.

        Returns
        -------
        list of ndarray of shape (n_classes, length, n_hidden)
            One array per sequence. The units of a group are adjacent.
        """
        corpus, scorer = self._encode(X), self._scorer()
        activities = scorer.modules.activities(scorer.device_weights(), corpus)
        return [block.swapaxes(0, 1) for block in corpus.split(activities)]

    def sample(
        self, n_samples: int = 1, *, y: Any = None, random_state: Any = None
    ) -> tuple[list[Any], np.ndarray]:
        """Invent labelled sequences.

        A length is drawn from the class's training strings. The class's counts then propose 16
        strings, and one is kept in proportion to the classifier's probability of the class. With
        ``ngram_order=0`` the string comes from a Gibbs chain in the class's module instead.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        y : label, default=None
            The class to draw from. None draws each class from ``class_prior_``.
        random_state : int, RandomState or Generator, default=None
            None uses the estimator's ``random_state``.

        Returns
        -------
        X : list
            Strings or lists, as ``fit`` was given.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        labels, rng = self._draw_classes(n_samples, y, random_state)
        scorer = self._scorer()
        if not scorer.order and not generative_weight_for(self, scorer.shape):
            warn(
                "With ngram_order=0 and generative_weight=0 the modules learn only to tell classes "
                "apart, so their samples are close to noise. Raise either and fit again."
            )
        return self._gather(
            labels, lambda label, n: self._decode(self._sample_class(scorer, label, n, rng))
        )

    @property
    def blend_(self) -> np.ndarray:
        """The weights of the module's score, the counted couplings and the log prior."""
        return self._fitted()["blend"][:3].copy()

    @property
    def pair_blend_(self) -> float:
        """The weight of the pair couplings."""
        return float(self._fitted()["blend"][3])

    @property
    def exemplar_blend_(self) -> float:
        """The weight of the alignments with exemplars."""
        return float(self._fitted()["blend"][4])

    @property
    def shared_blend_(self) -> float:
        """The weight of the shared units."""
        return float(self._fitted()["blend"][5])

    @property
    def symbol_weights_(self) -> np.ndarray:
        """The weights from the symbols in view to a slice's units."""
        by_class = self._by_class("symbols").transpose(3, 0, 1, 4, 2)
        return by_class.reshape(*by_class.shape[:3], -1)

    @property
    def within_weights_(self) -> np.ndarray:
        """The symmetric weights among the units of a slice."""
        upper = self._unit_by_unit("within")
        return upper + upper.swapaxes(1, 2)

    @property
    def between_weights_(self) -> np.ndarray:
        """The weights from the units of a slice to those of the next."""
        return self._unit_by_unit("between")

    def _by_class(self, name: str) -> np.ndarray:
        weights, shape = self._weights()[name], self._shape()
        return weights.reshape(*weights.shape[:-1], shape.n_classes, shape.n_groups)

    def _unit_by_unit(self, name: str) -> np.ndarray:
        by_class = self._by_class(name).transpose(2, 3, 0, 1)
        return np.array([block_diag(np.zeros((0, 0)), *groups) for groups in by_class])

    def _shape(self) -> Shape:
        return Shape(*self._fitted()["shape"])

    def _scorer(self) -> Scorer:
        shape = self._shape()
        return Scorer(
            self._state,
            Modules(shape, settling_for(self, shape), self._device()),
            self._structure_["ngram_order"],
        )

    def _class_scores(self, X: Any) -> np.ndarray:
        return self._scorer().scores(self._encode(X))

    def _sample_class(self, scorer: Scorer, label: int, n: int, rng: np.random.Generator) -> Corpus:
        memory = scorer.memory()
        rows = memory.where(memory.labels == label)
        lengths = draw_lengths(rows, n, rng)
        if not scorer.order:
            return sample_by_gibbs(scorer.modules, scorer.device_weights(), label, lengths, rng)

        def log_posterior(corpus: Corpus) -> np.ndarray:
            return log_softmax(scorer.scores(corpus), axis=1)[:, label]

        return sample_by_resampling(
            rows, scorer.order, len(self._alphabet), lengths, log_posterior, rng
        )

    def _take_in(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, streaming: bool
    ) -> tuple[Rows, Scorer]:
        """Read labelled rows, and fix what the first call fixes."""
        state = self._state
        corpus, weights = self._read_training(X, sample_weight)
        labels = read_labels(y, len(corpus))
        declared = None if classes is None else np.unique(np.asarray(list(classes)))
        if "shape" not in state:
            self._set_classes(labels[weights > 0] if declared is None else declared)
        elif declared is not None and declared.tolist() != self.classes_.tolist():
            raise ValueError(f"classes={classes!r} differs from the fitted {self.classes_!r}.")
        indices, n_classes = self._class_indices(labels, weights), len(self.classes_)
        totals = np.bincount(np.maximum(indices, 0), weights, minlength=n_classes)
        totals += state.get("class_totals", 0) if streaming else 0
        self.class_prior_ = totals / totals.sum()
        state["class_totals"] = totals
        state["class_weights"] = read_class_weights(self.class_weight, self.classes_, totals)
        rows = balanced_rows(corpus, weights, indices)
        if "shape" not in state:
            state.update(first_state(self, rows, n_classes, len(self._alphabet) + 2))
        return rows, self._scorer()

    def _descend(
        self, scorer: Scorer, rows: Rows, monitor: Monitor | None, streaming: bool
    ) -> None:
        n_rows, mean_length = round(self._count_distinct(rows)), float(rows.corpus.lengths.mean())
        settings = settings_for(self, scorer.modules, n_rows, mean_length)
        objective = ModuleObjective(scorer.modules, settings, rows)
        schedule = schedule_for(self, scorer.shape, mean_length, scorer.learnt["shared"].is_on)
        search = None
        if is_exact_model(self, scorer.shape):
            search = partial(search_start, objective, self._initial_weights, self.max_iter)
        self._train(objective, schedule, scorer.weighted(rows), monitor, streaming, search)

    def _initial_weights(self, rows: Rows, rng: np.random.Generator) -> Weights:
        shape = self._shape()
        weights = {name: np.zeros(size, np.float32) for name, size in shape.arrays().items()}
        # Every class starts from the same module, so that all start equally likely.
        for name, spread in start_for(self, shape)._asdict().items():
            module = rng.standard_normal((*weights[name].shape[:-1], shape.n_groups), np.float32)
            weights[name] = np.tile(module * spread, shape.n_classes)
        weights["symbols"][:, -1] = 0
        weights["fields"][0] = -1
        return weights

    def _weights(self) -> Weights:
        return self._fitted()["weights"]

    def _set_weights(self, weights: Weights) -> None:
        self._state["weights"] = {
            name: weights[name][..., : size[-1]].copy()
            for name, size in self._shape().arrays().items()
        }

    def _side_jobs(self, fitting: Rows, held: Rows | None) -> list[Job]:
        scorer = self._scorer()
        jobs = scorer.coupling_jobs()
        return jobs + scorer.blend_jobs(fitting, held) if held and scorer.is_blended else jobs

    def _calibrate(self, weights: Weights, held: Rows, results: list[Any]) -> None:
        scorer = self._scorer()
        if scorer.is_blended:
            scorer.calibrate(held, weights, results[-1 - len(scorer.learnt) :])
