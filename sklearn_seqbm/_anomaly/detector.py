"""The anomaly detector."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeGuard

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._baselines.gaussian_hmm import GaussianHMMSequenceModel
from .._baselines.ngram import NGramSequenceModel
from .._compute.threads import serial_blas
from .._estimator import Estimator
from .._input.containers import rereadable
from .._input.frames import RealFrames, holds_frames, read_real_frames
from .._input.reading import Reading
from .._parameters import AUTO, N_JOBS, NONE, SEPARATOR, Rule, auto, draw_seed, generator, integer
from .._public import public
from .._rtrbm.frames.bernoulli import BernoulliRTRBM
from .._sequence_model.base import SequenceModel
from .calibration import TESTS, Calibration, far_out, threshold
from .measures import Habits, Measures, Rows, surprisals, take

_ORDERS = (2, 3, 4, 6, 8, 12)
_LEAST_GAIN = 0.01
"""The share of the surprisal that a longer context must save."""
_MOST_SET_ASIDE = 1.5
"""As a multiple of ``contamination``. It exceeds 1, since rare normal rows are far out too."""
_KEPT_RATE = 0.4
"""The share of ``contamination`` left for the other rows, once suspects are set aside.

The suspects may all be normal. Even then, false alarms are under twice those asked for.
"""

_Split = tuple[np.ndarray, np.ndarray]


@public
class SequenceAnomalyDetector(Estimator):
    """Flag sequences that are unlike the normal ones it was fitted on, at a set false-alarm rate.

    Five tests look for a sequence that is odd throughout, one wrong step, a wrong end, a length
    never seen, and counts of symbols that are out of balance. Each is scaled by how normal
    sequences fare, and the worst decides. Those scales and the threshold come from
    cross-validation, since a model finds its own training rows less surprising than new ones.

    As with ``LocalOutlierFactor(novelty=True)``, it is for new sequences: it flags fewer of the
    training rows than ``contamination``.

    Parameters
    ----------
    estimator : sequence model, default=None
        Any of this package's models of symbols or of frames. It is fitted ``cv + 1`` times, and
        as often again if rows are set aside. None takes an ``NGramSequenceModel`` of the order
        that best predicts held-out rows or, for frames, a ``GaussianHMMSequenceModel``.
    contamination : float, default=0.01
        The share of new normal sequences to flag, in (0, 0.5]. Where repeats or too few rows make
        that share unreachable, fewer are flagged. It also bounds ``set_aside_``; if those rows are
        in fact normal, up to twice the share may be flagged.
    cv : int, cross-validation splitter or "auto", default="auto"
        The number of shuffled folds, or a splitter such as ``TimeSeriesSplit``. Fewer folds err
        further below ``contamination``. ``"auto"`` is 10 for an n-gram model, and 5 for the slower
        ones.
    separator : str, default=None
        How a string splits into symbols: ``" "`` for runs of white space. None leaves that to the
        estimator, whose default is characters.
    n_jobs : int, default=None
        How many folds to fit at once, through joblib.
    random_state : int, RandomState or Generator, default=None
        Seeds the folds and the estimator. None gives fixed folds, and leaves the estimator's seed.

    Attributes
    ----------
    estimator_ : sequence model
        Fitted on the rows that were not set aside.
    set_aside_ : ndarray of int
        The training rows, if any, that were taken for anomalies and not learnt from. They are at
        most 1.5 times ``contamination``, as a share of the rows.
    offset_ : float
        The ``score_samples`` below which a sequence is flagged.
    n_features_in_ : int
        The features of a frame, or the columns where ``X`` was a table. Only 2-D arrays of
        symbols are held to it.

    Examples
    --------
    >>> from sklearn_seqbm import SequenceAnomalyDetector
    >>> normal = [["open", *["read", "ack"] * n, "close"] for n in range(1, 9)] * 25
    >>> detector = SequenceAnomalyDetector().fit(normal)
    >>> new = [["open", "read", "ack", "close"], ["open", "read", "crash", "close"]]
    >>> detector.predict(new)
    array([ 1, -1])
    >>> int(detector.explain(new)[1].argmax())
    2
    """

    novelty = True
    """Tells scikit-learn that ``predict`` is for new data."""

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": NONE
        | Rule(
            lambda value: isinstance(
                value, SequenceModel | BernoulliRTRBM | GaussianHMMSequenceModel
            ),
            "one of this package's sequence models",
        ),
        "contamination": Rule(
            lambda value: isinstance(value, Real) and 0 < float(value) <= 0.5,
            "a number in (0, 0.5]",
        ),
        "cv": AUTO
        | integer(2)
        | Rule(
            lambda value: hasattr(value, "get_n_splits") or isinstance(value, list | tuple),
            "a cross-validation splitter",
        ),
        "separator": SEPARATOR,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        contamination: float = 0.01,
        cv: Any = "auto",
        separator: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.cv = cv
        self.separator = separator
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "outlier_detector"
        tags.input_tags.string = True
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is normal, and set the threshold.

        Parameters
        ----------
        X : collection of sequences
            Normal sequences, at least two, with their repeats. Cut one long recording into
            windows.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted detector.
        """
        with self._fitting(), serial_blas:
            X = rereadable(X)
            rng = generator(0 if self.random_state is None else self.random_state)
            template = self._template(X, rng)
            # This first fit checks X, and its messages name the user's own rows.
            self.estimator_ = clone(template).fit(X)
            rows = self._read(X)
            n_rows = len(rows.corpus)
            self._note_width(rows)
            splits = self._splits(n_rows, rng)
            if self.estimator is None and isinstance(template, NGramSequenceModel):
                template.set_params(order=_best_order(template, rows, splits[0]))
                self.estimator_ = clone(template).fit(rows)

            # Measure each row against the others. If some are plainly anomalies, drop them.
            measures = self._cross_measure(template, rows, splits)
            rate = self.contamination
            self.set_aside_ = self._suspects(rows, measures, splits)
            if len(self.set_aside_):
                rate *= _KEPT_RATE
                splits = [_without(split, self.set_aside_) for split in splits]
                measures = self._cross_measure(template, rows, splits)
                rows = take(rows, np.delete(np.arange(n_rows), self.set_aside_))
                self.estimator_ = clone(template).fit(rows)

            self._habits_ = Habits.of(self.estimator_, rows, n_rows)
            self._calibration_ = Calibration.of(measures)
            held_out = self._calibration_.oddness(measures)
            self.offset_ = -threshold(held_out, -self.score_samples(rows), rate)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Give how normal each sequence is.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Lower is odder. It is roughly the logarithm of the share of normal sequences that are
            as odd, and so compares across lengths.
        """
        measures = self._measure(X)
        return -self._calibration_.oddness(measures)

    def decision_function(self, X: Any) -> np.ndarray:
        """Give ``score_samples`` less ``offset_``.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Negative for anomalies.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Flag the anomalies.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        ndarray of shape (n_sequences,)
            1 for a normal sequence, and -1 for an anomaly.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any = None) -> float:
        """Give the estimator's mean log-likelihood, by which a search can tune it without labels.

        Parameters
        ----------
        X : collection of sequences
            Normal sequences.
        y : None
            Ignored. To tune on labels of 1 and -1, give the search ``scoring="roc_auc"``.

        Returns
        -------
        float
            In nats per sequence. Higher is better.
        """
        rows = self._read(X)
        if not len(rows.corpus):
            raise ValueError("X has 0 samples, so there is nothing to average over.")
        return -float(surprisals(self.estimator_, rows).sum()) / len(rows.corpus)

    def explain(self, X: Any) -> list[np.ndarray]:
        """Give how odd each step is, and the end.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length + 1,)
            Each step's surprisal, in nats. The last entry is that of the end, plus the level of
            the length in ``reasons``.
        """
        rows = self._read(X)
        values = surprisals(self.estimator_, rows)
        ended = rows.corpus.ended(0)
        gaps = self._habits_.length_gaps(rows.corpus.lengths)
        values[ended.offsets[1:] - 1] += self._calibration_.tails[TESTS.index("length")].level(gaps)
        return ended.split(values)

    def reasons(self, X: Any) -> dict[str, np.ndarray]:
        """Give how odd each of the five tests finds each sequence.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        dict of ndarray of shape (n_sequences,)
            Columns for a ``DataFrame``: ``overall``, ``step``, ``end``, ``length`` and ``counts``.
            A level of ``x`` is reached by a share of about ``exp(-x)`` of normal sequences.
        """
        measures = self._measure(X)
        return dict(zip(TESTS, self._calibration_.levels(measures), strict=True))

    def _template(self, X: Any, rng: np.random.Generator) -> Any:
        """Give the unfitted model, with this detector's separator and seed."""
        if self.estimator is not None:
            model = clone(self.estimator)
        elif holds_frames(X):
            model = GaussianHMMSequenceModel(random_state=0)
        else:
            model = NGramSequenceModel(_ORDERS[0], handle_unknown="ignore")
        if self.separator is not None and isinstance(model, SequenceModel):
            model.set_params(separator=self.separator)
        if self.random_state is not None:
            model.set_params(random_state=draw_seed(rng))
        return model

    def _splits(self, n_rows: int, rng: np.random.Generator) -> list[_Split]:
        if n_rows < 2:
            raise ValueError(
                "X has 1 sample, but the threshold is set on held-out sequences. Cut a long "
                "recording into windows."
            )
        cv = auto(self.cv, 10 if isinstance(self.estimator_, NGramSequenceModel) else 5)
        if isinstance(cv, Integral):
            splitter = KFold(min(int(cv), n_rows), shuffle=True, random_state=draw_seed(rng))
        else:
            splitter = check_cv(cv)
        return list(splitter.split(np.arange(n_rows)))

    def _cross_measure(self, template: Any, rows: Rows, splits: list[_Split]) -> Measures:
        """Measure each split's held-out rows against its training rows."""
        jobs = (delayed(_measure_held_out)(template, rows, split) for split in splits)
        return Measures.concatenate(Parallel(self.n_jobs, prefer="threads")(jobs))

    def _suspects(self, rows: Rows, measures: Measures, splits: list[_Split]) -> np.ndarray:
        """Give the rows to set aside: those far out, if they would use up most of the alarms."""
        tested = np.concatenate([held_out for _, held_out in splits])
        n_alarms = int(self.contamination * len(tested) + 1e-9)
        suspects = tested[far_out(measures)]
        # A sequence whose copies alone outnumber the alarms is normal, however odd.
        _, kinds, n_copies = np.unique(
            rows.corpus.fingerprints(), return_inverse=True, return_counts=True
        )
        suspects = suspects[n_copies[kinds[suspects]] <= n_alarms]
        suspects = np.unique(suspects[: int(_MOST_SET_ASIDE * n_alarms)])
        return suspects if len(suspects) > (1 - _KEPT_RATE) * n_alarms else suspects[:0]

    def _note_width(self, rows: Rows) -> None:
        """Note the features of frames, or the width of a table or of lists of one length."""
        lengths = rows.corpus.lengths
        if _has_vectors(rows):
            self._note_features(rows.form.n_features, rows.form.names)
        elif rows.columns:
            self._note_columns(rows.columns, lengths)
        elif np.ptp(lengths) == 0 and not (isinstance(rows, Reading) and rows.is_text):
            self._note_features(int(lengths[0]), None)

    def _read(self, X: Any) -> Rows:
        check_is_fitted(self)
        model = self.estimator_
        if isinstance(model, SequenceModel):
            rows: Rows = model._read(X)
        elif isinstance(model, BernoulliRTRBM):
            rows = read_real_frames(X, model.n_features_in_)
        else:
            rows = model._read_frames(X)
        if not _has_vectors(rows):
            self._check_columns(rows.columns)
        return rows

    def _measure(self, X: Any) -> Measures:
        rows = self._read(X)
        return self._habits_.measure(self.estimator_, rows)


def _has_vectors(rows: Rows) -> TypeGuard[RealFrames]:
    return isinstance(rows, RealFrames) and not rows.form.is_flat


def _without(split: _Split, rows: np.ndarray) -> _Split:
    training, held_out = split
    return np.setdiff1d(training, rows), np.setdiff1d(held_out, rows)


def _best_order(template: NGramSequenceModel, rows: Rows, split: _Split) -> int:
    """Lengthen the context for as long as the held-out rows gain by it."""
    training, held_out = (take(rows, indices) for indices in split)
    best_order = _ORDERS[0]
    least = np.inf
    for order in _ORDERS:
        loss = -clone(template).set_params(order=order).fit(training).score(held_out)
        if loss > (1 - _LEAST_GAIN) * least:
            break
        best_order = order
        least = loss
    return best_order


def _measure_held_out(template: Any, rows: Rows, split: _Split) -> Measures:
    training, held_out = (take(rows, indices) for indices in split)
    model = clone(template).fit(training)
    habits = Habits.of(model, training, len(rows.corpus))
    if not isinstance(model, SequenceModel):
        return habits.measure(model, held_out)
    measures = habits.measure(model.set_params(handle_unknown="ignore"), held_out)
    # A step that was never seen has a probability of about one over the data's size. So the final
    # model, which has more rows, will find it this much more surprising.
    growth = np.log(len(rows.corpus) / len(training.corpus))
    return measures._replace(peaks=measures.peaks + growth, ends=measures.ends + growth)
