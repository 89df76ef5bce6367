"""The tagger: its parameters, its public methods, and the steps of a fit."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import SymbolEstimator
from .._features.frames import FrameCorpus
from .._features.pooling import PooledFilters
from .._features.steps import HashedCorpus, Noise, Vocabulary
from .._input.corpus import Corpus
from .._input.targets import read_weights
from .._parameters import AUTO, FRACTION, NON_NEGATIVE, Rule, integer, one_of
from .._public import public
from .._training.estimator import DescentEstimator
from .._training.layout import Weights
from .._training.loop import descend
from .._training.progress import Monitor, Progress, extend_curves
from .._training.rows import Rows
from .._training.schedule import Schedule
from .._training.stream import Stream
from .chain import UNLABELLED, best_paths, initial_transitions, marginals
from .network import Architecture, score_steps
from .objective import TaggedSteps, TaggerObjective, layout_of
from .reading import StepReader, distinct_rows, pieces_of
from .settings import Params, architecture, resolve_structure, resolve_training, schedule_for
from .tags import TagLists, class_indices


@public
class SequenceTagger(StepReader, DescentEstimator):
    """A tagger of strings, sentences and signals: a conditional Boltzmann machine over tags.

    At each step, rectified hidden units see a window of learnt vectors and are joined to the step's
    tag. Fixed features are joined to the tag directly, and each tag to its neighbours. Given the
    input the tags form a chain, so the likelihood, the marginals and the best path are exact.

    The fixed features are the runs of up to four symbols around a step, and a word's prefixes,
    suffixes and shape; or a frame, and the mean activities of random filters near it; or the
    entries of a feature dict, as sklearn-crfsuite takes them.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden units at each step. With 0, the tagger is a linear-chain conditional random field.
        ``"auto"`` is 256 for letters and other short symbols, and otherwise 128.
    window : odd int or "auto", default="auto"
        The steps that the hidden units see. With no hidden units, the steps whose features are
        joined to a tag. ``"auto"`` is 19 short symbols, 5 words or frames, or 3 dicts.
    embedding_size : int or "auto", default="auto"
        The length of a step's vector. ``"auto"`` is 16 for short symbols, and otherwise 32.
    n_filters : int or "auto", default="auto"
        Fixed binary units over frames; 0 for none. Only for frames. ``"auto"`` is 8 times ``span``,
        and at most 1,024.
    span : int or "auto", default="auto"
        The most frames over which a filter's activity is averaged. Only for frames. ``"auto"`` is a
        quarter of the mean number of frames for which a tag lasts, and at most 1,024.
    learning_rate : float or "auto", default="auto"
        Adam's starting rate. ``"auto"`` is ``0.005 * sqrt(batch_size / 32)``.
    batch_size : int or "auto", default="auto"
        Pieces of sequences, of up to 32 steps, in an update. ``"auto"`` is 32 to 256, by the size
        of the data and of the model.
    alpha : float, default=0.1
        The weight decay of the hidden units, per unit of learning rate.
    noise : float, default=0.3
        The standard deviation of the noise on the vectors in training.
    dropout : float, default=0.25
        The share of the features, and of the hidden units, that are left out in training.
    max_iter : int, default=50
        The most epochs.
    tol : float, default=2e-3
        The least gain in validation loss that counts, in nats per step. That loss is minus the log
        of the probability that ``predict_proba`` gives the true tag.
    {stopping}
    input_type : {"auto", "symbols", "frames", "dicts"}, default="auto"
        What the steps are. ``"auto"`` takes vectors for frames, and so numbers that are not all
        whole, or that rise and fall smoothly. It takes lists of strings, like dicts, for sets of
        features.
    {input}
    random_state : int, RandomState or Generator, default=None
        Seeds the filters and training.
    {verbose}

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The tags.
    transitions_ : ndarray of shape (n_tags, n_tags)
        The weight from each tag (row) to the next (column).
    {symbols}
    {resolved}
    {curves}

    References
    ----------
    van der Maaten, L., Welling, M. and Saul, L. (2011). Hidden-unit conditional random fields.
    Proceedings of AISTATS.

    Examples
    --------
    >>> from sklearn_seqbm import SequenceTagger
    >>> from sklearn_seqbm.datasets import load_stress
    >>> words, stresses = load_stress(return_X_y=True)
    >>> tagger = SequenceTagger(separator=" ", random_state=0).fit(words[:1000], stresses[:1000])
    >>> tagger.predict(["N EY SH AH N"])
    [['-', '1', '-', '0', '-']]
    >>> tagger.predict_proba(["N EY SH AH N"])[0].shape
    (5, 4)
    """

    _reader_: Any
    """What turns steps into features: a ``Vocabulary``, or ``PooledFilters`` for frames."""
    _architecture_: Architecture
    _weights_: Weights

    _rules: ClassVar[dict[str, Rule]] = {
        **SymbolEstimator._rules,
        **{
            name: rule
            for name, rule in DescentEstimator._training_rules.items()
            if name not in ("device", "n_jobs")
        },
        "n_hidden": AUTO | integer(0),
        "window": AUTO | Rule(lambda n: integer(1).accepts(n) and n % 2 == 1, "an odd integer"),
        "embedding_size": AUTO | integer(1),
        "n_filters": AUTO | integer(0),
        "span": AUTO | integer(1),
        "alpha": NON_NEGATIVE,
        "noise": NON_NEGATIVE,
        "dropout": FRACTION,
        "input_type": one_of("auto", "symbols", "frames", "dicts"),
    }
    _structure = ("n_hidden", "window", "embedding_size", "n_filters", "span", "input_type")

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        window: int | str = "auto",
        embedding_size: int | str = "auto",
        n_filters: int | str = "auto",
        span: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        alpha: float = 0.1,
        noise: float = 0.3,
        dropout: float = 0.25,
        max_iter: int = 50,
        tol: float = 2e-3,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        averaging: float = 2.0,
        warm_start: bool = False,
        input_type: str = "auto",
        separator: str | None = None,
        strip: bool = True,
        alphabet: Any = None,
        handle_unknown: str = "warn",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
        self.window = window
        self.embedding_size = embedding_size
        self.n_filters = n_filters
        self.span = span
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.alpha = alpha
        self.noise = noise
        self.dropout = dropout
        self.max_iter = max_iter
        self.tol = tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.averaging = averaging
        self.warm_start = warm_start
        self.input_type = input_type
        self.separator = separator
        self.strip = strip
        self.alphabet = alphabet
        self.handle_unknown = handle_unknown
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        # It is not marked as a classifier, whose y scikit-learn would try to stratify.
        tags = super().__sklearn_tags__()
        tags.input_tags.dict = True
        tags.target_tags.required = True
        return tags

    @property
    def transitions_(self) -> np.ndarray:
        """The weight from each tag (row) to the next (column)."""
        check_is_fitted(self)
        return self._weights_["transitions"].copy()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Learn to tag sequences.

        Parameters
        ----------
        X : collection of sequences
            Strings, lists of symbols, lists of feature dicts, or arrays of shape
            (length, n_features).
        y : collection of sequences of tags
            A tag for each step, or None where it is not known. A string is split as ``X`` is.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts.
        monitor : callable, default=None
            Called with the estimator after each epoch. The dict of numbers that it returns goes
            to ``monitor_curves_``. It may raise ``StopIteration`` to end training.

        Returns
        -------
        self
            The fitted tagger.
        """
        with self._fitting(resume=self._resumes(streaming=False)):
            progress = Progress(self, monitor)
            rng = self._training_rng()
            self._stream_ = Stream()
            objective, schedule, rows = self._prepare(X, y, sample_weight, None, rng)
            fitting, held = self._hold_out(rows)
            start = self._weights_
            with objective.device.working() as run, progress:
                for epoch in descend(objective, schedule, start, fitting, held, rows, run, rng):
                    self._weights_ = epoch.weights
                    progress.report(epoch)
                    if progress.is_stopped:
                        break
            self._weights_ = progress.last.best
            self._stream_ = Stream.after_fit(rows)
            progress.conclude()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more sequences, in one pass. They act in proportion to their share of all the data.

        New symbols and features are learnt as they come. The first call fixes the tags, each
        ``"auto"``, and for frames the filters and the scale of each feature that varies.

        Parameters
        ----------
        X : collection of sequences
            As in ``fit``.
        y : collection of sequences of tags
            As in ``fit``.
        classes : array-like, default=None
            Every tag that will occur. Needed on the first call, if its ``y`` lacks some.
        sample_weight : array-like of shape (n_sequences,), default=None
            Counts.

        Returns
        -------
        self
            The updated tagger.
        """
        with self._fitting(resume=self._resumes(streaming=True)):
            rng = self._training_rng()
            self._stream_ = getattr(self, "_stream_", Stream())
            objective, schedule, rows = self._prepare(X, y, sample_weight, classes, rng)
            with objective.device.working() as run:
                epoch, self._stream_ = self._stream_.learn(
                    objective, schedule, self._weights_, rows, run, rng
                )
            self._weights_ = epoch.weights
            extend_curves(self, epoch)
        return self

    def predict(self, X: Any) -> list[list[Any]]:
        """Give the likeliest path of tags through each sequence.

        Parameters
        ----------
        X : collection of sequences
            Sequences to tag.

        Returns
        -------
        list of lists
            A tag for each step, as ``fit`` was given them.
        """
        inputs = self._read_inputs(X)
        tags = self.classes_.astype(object)[best_paths(*self._chain(inputs))]
        return TagLists(row.tolist() for row in inputs.split(tags))

    def predict_proba(self, X: Any) -> list[np.ndarray]:
        """Give the probability of each tag at each step, summed over all paths.

        Parameters
        ----------
        X : collection of sequences
            Sequences to tag.

        Returns
        -------
        list of ndarray of shape (length, n_tags)
            One array per sequence. Columns follow ``classes_``, and rows sum to 1.
        """
        inputs = self._read_inputs(X)
        return inputs.split(marginals(*self._chain(inputs)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of the steps with a known tag that ``predict`` gets right.

        Parameters
        ----------
        X : collection of sequences
            Sequences to tag.
        y : collection of sequences of tags
            Their true tags, as in ``fit``.
        sample_weight : array-like of shape (n_sequences,), default=None
            The weight of each of a sequence's steps.

        Returns
        -------
        float
            Between 0 and 1.
        """
        inputs = self._read_inputs(X)
        weights = read_weights(sample_weight, len(inputs))
        tags, corpus = self._read_tags(y, inputs, weights)
        if not tags:
            raise ValueError("No step of positive weight has a tag: there is nothing to score.")
        truth = class_indices(tags, corpus, self.classes_)
        is_right = best_paths(*self._chain(inputs)) == truth
        shares = corpus.per_symbol(weights / weights.max()) * (truth != UNLABELLED)
        return float(np.average(is_right, weights=shares))

    def _chain(self, inputs: Corpus) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the scores, the transitions and the offsets that define the chains over tags."""
        offsets = inputs.offsets
        features = self._reader_.read(inputs)
        scores = score_steps(self._architecture_, self._weights_, features, offsets)
        return scores, self._weights_["transitions"], offsets

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, rng: np.random.Generator
    ) -> tuple[TaggerObjective, Schedule, Rows]:
        """Read tagged sequences, give their new features weights, and set up descent on them."""
        inputs, weights = self._read_training_inputs(X, sample_weight)
        tags = self._read_training_tags(y, inputs, weights, classes)
        sequences = distinct_rows(inputs, tags, weights)
        pieces = pieces_of(sequences, tags)
        distinct_tags = Corpus(tags[sequences.corpus.codes], sequences.corpus.offsets)

        earlier = getattr(self, "resolved_params_", {})
        params = resolve_structure(self.get_params(), earlier, self._kind_, distinct_tags)
        self._learn_features(inputs, sequences.corpus, params, rng)
        shape = architecture(params, self._kind_, self._reader_.n_features, len(self.classes_))
        self._grow(shape, distinct_tags, rng)
        params |= resolve_training(self.get_params(), shape, len(pieces))
        self.resolved_params_ = params

        steps = TaggedSteps(self._reader_.read(inputs), tags, inputs.offsets)
        noise = Noise(float(self.dropout), float(self.noise))
        objective = TaggerObjective(shape, steps, params["batch_size"], self.alpha, noise)
        return objective, schedule_for(self.get_params() | params), pieces

    def _learn_features(
        self, inputs: Corpus, sequences: Corpus, params: Params, rng: np.random.Generator
    ) -> None:
        """Add the new features of symbols or dicts. For frames, draw the filters once."""
        if isinstance(inputs, HashedCorpus):
            self._reader_ = getattr(self, "_reader_", Vocabulary()).including(inputs)
        elif isinstance(inputs, FrameCorpus) and not hasattr(self, "_reader_"):
            distinct = replace(inputs, codes=sequences.codes, offsets=sequences.offsets)
            self._reader_ = PooledFilters.draw(distinct, params["n_filters"], params["span"], rng)

    def _grow(self, shape: Architecture, tags: Corpus, rng: np.random.Generator) -> None:
        """Give random weights to the features that have none, and at first to the whole network."""
        old = getattr(self, "_architecture_", None)
        if shape == old:
            return
        layout = layout_of(shape, self.alpha)
        weights = shape.initial_weights(rng)
        if old is None:
            weights["transitions"][:] = initial_transitions(tags, shape.n_tags)
        else:
            for name, learnt in self._weights_.items():
                weights[name][: len(learnt)] = learnt
            self._stream_ = self._stream_.grown(layout_of(old, self.alpha), layout, weights)
        self._architecture_ = shape
        self._weights_ = weights
