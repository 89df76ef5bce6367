"""The RTRBM for sequences of binary vectors."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._input.frames import Frames, read_frames
from ..._input.targets import read_weights
from ..._parameters import Rule, check_values, generator, integer
from ..._public import public
from ..._training.layout import Weights
from ..._training.loop import descend
from ..._training.progress import Monitor, Progress, extend_curves
from ..._training.rows import Rows, balanced_rows
from ..._training.schedule import Schedule
from ..._training.seen import Seen
from ..._training.stream import Stream
from ..base import GRADIENT_COST, TYPICAL_EPOCHS, RecurrentEstimator
from ..devices import for_device
from ..settings import DataSize, resolve_for_frames, resolved_params
from ..start import start_for_frames
from ..weights import RTRBMSettings
from .objective import FrameObjective
from .predictor import FramePredictor

_DEFAULT_WIDTH = 128
_QUICK_CHAINS = 2


@public
class BernoulliRTRBM(DensityMixin, RecurrentEstimator):
    """A recurrent temporal restricted Boltzmann machine for sequences of binary vectors.

    The model of Sutskever, Hinton and Taylor (2009), with a recurrent bias for the visible units
    too. It suits piano rolls, spike trains and other frames in which many units are on at once.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden units, at most 8,128. ``"auto"`` is 128.
    cd_steps : int or (int, int), default=10
        Gibbs steps of contrastive divergence. A pair grows from the first to the second.
    solver : {"adam", "sgd"}, default="adam"
        Adam, or gradient descent with a momentum of 0.9.
    learning_rate : float or "auto", default="auto"
        The starting rate. ``"auto"`` is 0.01.
    batch_size : int or "auto", default="auto"
        Sequences, or pieces of them, in an update. ``"auto"`` aims at 50 updates an epoch.
    dropout : float or "auto", default="auto"
        The share of the recurrent input dropped in training. ``"auto"`` is more for less data, and
        less where rows repeat.
    alpha : float or "auto", default="auto"
        Decay of the recurrent weights, per unit of learning rate. ``"auto"`` is more for less data,
        less where rows repeat, and 0 for SGD.
    init_scale : float, default=0.1
        The standard deviation of the initial weights.
    bptt_steps : int, default=32
        Longer sequences are trained on in pieces of at most this length. Scoring never cuts them.
    max_iter : int, default=200
        The most epochs. An epoch of small data repeats it until there are about 25 updates.
    tol : float, default=5e-3
        The least gain in validation loss that counts, in nats per frame.
    {stopping}
    ais_steps : int, default=200
        Steps of annealed importance sampling, used where both layers have more than 12 units.
    ais_chains : int, default=10
        Chains of it for each frame.
    pooling : {"mean", "last"}, default="mean"
        Whether ``transform`` averages the hidden activities, or takes those after the last frame.
    {device}
    {random_state}
    {verbose}

    Attributes
    ----------
    n_features_in_ : int
        The number of features in a frame.
    {recurrent}
    feedback_weights_ : ndarray of shape (n_visible, n_hidden)
        The weights to each visible unit from the activities of the step before.
    {resolved}
    {curves}

    Notes
    -----
    ``loss_curve_`` is the cross-entropy of a one-step reconstruction. ``validation_loss_curve_``
    estimates minus the log-likelihood per frame, so the two are on different scales.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_seqbm import BernoulliRTRBM
    >>> walk = np.tile(np.eye(4), (3, 1))
    >>> model = BernoulliRTRBM(16, max_iter=20, random_state=0).fit([walk, walk[1:], walk[2:]])
    >>> model.predict([walk[:2]])
    array([[0, 0, 1, 0]])
    """

    _means_: np.ndarray
    """How often each feature was on in the first rows, which is where annealing starts."""

    _rules: ClassVar[dict[str, Rule]] = {
        **RecurrentEstimator._recurrent_rules,
        "ais_steps": integer(1),
        "ais_chains": integer(1),
    }

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        cd_steps: int | tuple[int, int] = 10,
        solver: str = "adam",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        dropout: float | str = "auto",
        alpha: float | str = "auto",
        averaging: float = 2.0,
        init_scale: float = 0.1,
        bptt_steps: int = 32,
        max_iter: int = 200,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 5e-3,
        warm_start: bool = False,
        ais_steps: int = 200,
        ais_chains: int = 10,
        pooling: str = "mean",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_hidden = n_hidden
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
        self.ais_steps = ais_steps
        self.ais_chains = ais_chains
        self.pooling = pooling
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Learn by contrastive divergence, with back-propagation through time.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Values are 0 or 1, or probabilities between them.
        {unlabelled}
        monitor : callable, default=None
            Called with the estimator after each epoch. The dict of numbers that it returns goes
            to ``monitor_curves_``. It may raise ``StopIteration`` to end training.

        Returns
        -------
        self
            The fitted model.
        """
        with self._fitting(resume=self._resumes(streaming=False)):
            rng = self._training_rng()
            rows, frames = self._read_rows(X, sample_weight)
            objective, schedule = self._plan(rows, frames, streaming=False)
            rows = _fill_a_batch(rows, objective)
            fitting, held = self._hold_out(rows) if self.early_stopping else (rows, None)

            start = self._starting_weights(objective.settings, rng)
            with objective.device.working() as run, Progress(self, monitor) as progress:
                for epoch in descend(objective, schedule, start, fitting, held, rows, run, rng):
                    self._set_weights(epoch.weights)
                    progress.report(epoch)
                    if progress.is_stopped:
                        break
            self._set_weights(progress.last.best)
            self._stream_ = Stream.after_fit(rows)
            progress.conclude()
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Make one more pass over the sequences.

        A call changes the model in proportion to its share of all the data seen.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Values are 0 or 1, or probabilities between them.
        {unlabelled}

        Returns
        -------
        self
            The updated model.
        """
        with self._fitting(resume=self._resumes(streaming=True)):
            rng = self._training_rng()
            rows, frames = self._read_rows(X, sample_weight)
            objective, schedule = self._plan(rows, frames, streaming=True)

            start = self._starting_weights(objective.settings, rng)
            with objective.device.working() as run:
                epoch, stream = self._stream_.learn(objective, schedule, start, rows, run, rng)
            self._set_weights(epoch.weights)
            self._stream_ = stream
            extend_curves(self, epoch)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each feature's probability of being on in the frame after each sequence.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Prefixes. One of no frames is valid.

        Returns
        -------
        ndarray of shape (n_sequences, n_features)
            Exact where a layer has at most 12 units, and otherwise estimated by sampling.
        """
        return self._predictor(self._read(X)).next_means(self.ais_chains, self.ais_steps)

    def predict(self, X: Any) -> np.ndarray:
        """Give the frame after each sequence, with each feature at its likelier value.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Prefixes. One of no frames is valid.

        Returns
        -------
        ndarray of shape (n_sequences, n_features)
            Zeros and ones.
        """
        return (self.predict_proba(X) > 0.5).astype(np.int64)

    def transform(self, X: Any) -> np.ndarray:
        """Give each sequence's hidden activities, pooled as ``pooling`` says.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            An empty sequence gives zeros.

        Returns
        -------
        ndarray of shape (n_sequences, n_hidden)
            Activities in [0, 1], as float32.
        """
        return self._indexed(self._predictor(self._read(X)).pooled(self.pooling), X)

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the hidden activities after each frame.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Sequences.

        Returns
        -------
        list of ndarray of shape (n_frames, n_hidden)
            One array per sequence.
        """
        return self._predictor(self._read(X)).activities()

    def score_samples(self, X: Any) -> np.ndarray:
        """Give each sequence's log-likelihood, given its length.

        It is exact where a layer has at most 12 units. Otherwise it comes from annealed importance
        sampling, which errs upward, and is the same on every call to one fitted model.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Sequences. For values other than 0 and 1 the result is a score, not a probability.

        Returns
        -------
        ndarray of shape (n_sequences,)
            In nats, summed over frames.
        """
        return self._predictor(self._read(X)).log_likelihoods(self.ais_chains, self.ais_steps)

    def surprisal(self, X: Any) -> list[np.ndarray]:
        """Give minus the log-likelihood of each frame, given those before it.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Sequences.

        Returns
        -------
        list of ndarray of shape (n_frames,)
            In nats. Each array sums to minus the sequence's ``score_samples``.
        """
        return self._predictor(self._read(X)).surprisals(self.ais_chains, self.ais_steps)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give a quick estimate of the mean of ``score_samples``, for comparing models.

        Where the likelihood is not exact, it uses 2 chains and half of ``ais_steps``.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), or one 3-D array
            Sequences.
        {unlabelled}

        Returns
        -------
        float
            In nats per sequence. Higher is better.
        """
        frames = self._read(X)
        if not len(frames):
            raise ValueError("X has 0 samples, so there is nothing to average over.")
        weights = read_weights(sample_weight, len(frames))
        scores = self._predictor(frames).log_likelihoods(_QUICK_CHAINS, -(-self.ais_steps // 2))
        return float(np.average(scores, weights=weights))

    def sample(
        self, n_samples: int = 1, *, n_steps: int, prefix: Any = None, random_state: Any = None
    ) -> list[np.ndarray]:
        """Generate sequences, or continue one. Each frame is annealed over ``ais_steps``.

        Parameters
        ----------
        n_samples : int, default=1
            How many sequences to draw.
        n_steps : int
            How many new frames each has.
        prefix : array-like of shape (n_frames, n_features), default=None
            Frames that every sequence starts with.
        random_state : int, RandomState or Generator, default=None
            None uses the estimator's ``random_state``.

        Returns
        -------
        list of ndarray of shape (n_frames + n_steps, n_features)
            The prefix, then the new frames.
        """
        check_values({"n_samples": integer(0), "n_steps": integer(0)}, locals())
        head = self._read([[] if prefix is None else prefix])
        rng = generator(self.random_state if random_state is None else random_state)
        new = self._predictor(head).continue_first(n_samples, n_steps, self.ais_steps, rng)
        given = np.tile(head.sequences()[0], (n_samples, 1, 1))
        return list(np.concatenate([given, new], axis=1))

    def _read(self, X: Any) -> Frames:
        check_is_fitted(self)
        return read_frames(X, self.n_features_in_, self._feature_names)

    def _predictor(self, frames: Frames) -> FramePredictor:
        check_values(self._rules, vars(self))
        n_steps = len(frames.corpus.codes) * self.ais_steps
        device = self._device_for(n_steps, self.n_features_in_, len(self.components_))
        predictor_type = for_device(FramePredictor, device)
        return predictor_type(self._weights(), frames, self._means_, self._seed_, device)

    def _read_rows(self, X: Any, sample_weight: Any) -> tuple[Rows, Frames]:
        """Give the training rows, and the frames whose table their codes index."""
        frames = read_frames(X, getattr(self, "n_features_in_", None), self._feature_names)
        weights = read_weights(sample_weight, len(frames)) if len(frames) else np.zeros(0)
        kept = np.flatnonzero(weights * frames.corpus.lengths)
        if not len(kept):
            raise ValueError("X has no frames of positive weight: nothing to learn from.")
        frames = frames.take(kept)
        if not hasattr(self, "n_features_in_"):
            self._note_features(frames.form.n_features, frames.form.names)
        counts = self._as_counts(weights[kept], frames)
        return balanced_rows(frames.corpus, counts), frames

    def _plan(self, rows: Rows, frames: Frames, streaming: bool) -> tuple[FrameObjective, Schedule]:
        """Add the rows to what has been seen, and resolve each "auto" by all of that."""
        table = frames.table
        if not hasattr(self, "_seen_"):
            self._seen_ = Seen()
            self._stream_ = Stream()
            totals = np.bincount(rows.corpus.codes, rows.corpus.per_symbol(rows.weights))
            self._means_ = (totals @ table + 0.5) / (totals.sum() + 1)
        fingerprints = replace(frames, corpus=rows.corpus).fingerprints()
        self._seen_ = self._seen_.add(fingerprints, rows.counts)

        n_hidden = self._width(_DEFAULT_WIDTH)
        n_steps = GRADIENT_COST * len(rows.corpus.codes) * (1 if streaming else TYPICAL_EPOCHS)
        device = self._device_for(n_steps * np.mean(self.cd_steps), table.shape[1], n_hidden)
        size = DataSize.of(rows, self._seen_)
        settings, schedule = resolve_for_frames(self, rows, n_hidden, size, device)
        self.resolved_params_ = resolved_params(settings, schedule)

        objective = for_device(FrameObjective, device)(settings, table, self._means_, device)
        objective.share_out(rows)
        return objective, schedule

    def _starting_weights(self, settings: RTRBMSettings, rng: np.random.Generator) -> Weights:
        """Give the fitted weights, or draw new ones."""
        if hasattr(self, "components_"):
            return self._weights()
        return start_for_frames(self._means_, settings, self.init_scale, self.solver, rng)

    def _weights(self) -> Weights:
        return super()._weights() | {"feedback": self.feedback_weights_.T}

    def _set_weights(self, weights: Weights) -> None:
        n_hidden = self.resolved_params_["n_hidden"]
        self._set_recurrence(weights, self.n_features_in_, n_hidden)
        self.feedback_weights_ = weights["feedback"][:n_hidden, : self.n_features_in_].T.copy()


def _fill_a_batch(rows: Rows, objective: FrameObjective) -> Rows:
    """Deal a few repeated rows out as copies: each has its own chains, which lessens the noise."""
    n_copies = min(objective.batch_size // objective.n_items(rows), int(rows.unit))
    if n_copies < 2:
        return rows
    copies = rows.take(np.repeat(np.arange(len(rows)), n_copies))
    return replace(copies, unit=rows.unit / n_copies)
