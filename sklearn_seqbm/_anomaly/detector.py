"""The anomaly detector."""

from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self, TypeGuard

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_is_fitted

from .._baselines.ngram import NGramSequenceModel
from .._baselines.wrapping import SEQUENCE_MODEL, on_current_device, run_fits
from .._compute.threads import serial_blas
from .._estimator import FrameEstimator
from .._input.alphabet import object_array
from .._input.containers import rereadable
from .._input.frames import RealFrames, holds_frames, read_real_frames
from .._input.mistakes import check_unlabelled_table
from .._input.reading import Reading
from .._input.targets import weighted_mean
from .._parameters import (
    AUTO,
    BOOLEAN,
    N_JOBS,
    NONE,
    SEPARATOR,
    Rule,
    auto,
    check_values,
    draw_seed,
    generator,
    integer,
    one_of,
)
from .._public import public
from .._rtrbm.frames.bernoulli import BernoulliRTRBM
from .._sequence_model.base import SequenceModel
from .calibration import Alarm
from .diagnosis import diagnose
from .folds import Folds, warn_of_raw_lines
from .measures import Measures, Profile, Sequences, surprisals, take
from .retired import RetiredAlarm
from .signals import Autoregression

_ORDERS = (2, 3, 4, 6, 8, 12)
_LEAST_GAIN = 0.02
"""The share of the surprisal that a longer context must save."""
_KEPT_RATE = 0.4
"""The share of ``contamination`` left for the other rows, once suspects are set aside."""


@public
class SequenceAnomalyDetector(FrameEstimator):
    """Flag sequences that are unlike the normal ones it was fitted on, at a set false-alarm rate.

    Its tests look for an event never seen, one wrong step, a wrong end, a sequence that is odd
    throughout, a length never seen, counts of events that are out of balance, and a signal that
    has gone flat. Each is scaled by how normal sequences fare, and the worst decides. Those scales
    and the threshold come from cross-validation, since a model finds its own training rows less
    surprising than new ones. With ``finished=False``, it judges sequences that are still growing.

    As with ``LocalOutlierFactor(novelty=True)``, it is for new sequences: it flags fewer of the
    training rows than ``contamination``.

    Parameters
    ----------
    estimator : sequence model, default=None
        Any of this package's models of symbols or of frames. It is fitted ``cv + 1`` times, and
        as often again if rows are set aside. None takes an ``NGramSequenceModel`` of the order
        that best predicts held-out rows, which keeps no rare runs; or, for frames, a linear
        autoregression.
    contamination : float, default=0.01
        The share of new normal sequences to flag, in (0, 0.5]. It also bounds ``set_aside_``. With
        fewer than ``2 / contamination`` rows it cannot be measured, and ``fit`` warns.
    cv : int, cross-validation splitter or "auto", default="auto"
        The number of shuffled folds, or a splitter such as ``TimeSeriesSplit`` or ``GroupKFold``.
        Fewer folds err further below ``contamination``. ``"auto"`` is 10 for an n-gram model or
        the default, and 5 for the slower ones.
    input_type : {"auto", "symbols", "frames"}, default="auto"
        What the sequences hold. ``"auto"`` leaves that to the estimator. Without one, it takes
        sequences of vectors or of measurements for frames.
    separator : str, default=None
        How a string splits into symbols: ``" "`` for runs of white space. None leaves that to the
        estimator, whose default is characters.
    n_jobs : int, default=None
        How many folds to fit at once, through joblib. On a GPU they are fitted in turn.
    random_state : int, RandomState or Generator, default=None
        Seeds the folds and the estimator. None gives fixed folds, and leaves the estimator's seed.

    Attributes
    ----------
    estimator_ : sequence model
        Fitted on the rows that were not set aside. The default for frames is a private class.
    set_aside_ : ndarray of int
        The training rows, if any, that were taken for anomalies and not learnt from. Their share is
        at most ``contamination``, or one row.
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
    >>> {name: column[1] for name, column in detector.diagnose(new).items() if name != "row"}
    {'is_anomaly': np.True_, 'test': 'unseen', 'position': 2, 'event': 'crash', 'expected': 'ack'}
    >>> detector.predict([["open", "read"], ["open", "ack"]], finished=False)
    array([ 1, -1])
    """

    novelty = True
    """Tells scikit-learn that ``predict`` is for new data."""

    _profile_: Profile
    _alarm_: Alarm | RetiredAlarm
    _open_alarm_: Alarm | None
    """For sequences that have not finished. None in a detector that was saved without one."""

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": NONE | SEQUENCE_MODEL,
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
        "input_type": one_of("auto", "symbols", "frames"),
        "separator": SEPARATOR,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        contamination: float = 0.01,
        cv: Any = "auto",
        input_type: str = "auto",
        separator: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.cv = cv
        self.input_type = input_type
        self.separator = separator
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "outlier_detector"
        tags.input_tags.string = self.input_type != "frames"
        tags.input_tags.three_d_array = self.input_type != "symbols"
        if self.estimator is not None:
            tags.non_deterministic = get_tags(self.estimator).non_deterministic
        return tags

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn what is normal, and set the threshold.

        Parameters
        ----------
        X : collection of sequences
            Whole normal sequences, at least two, with their repeats. Cut one long recording into
            windows.
        y : None
            Ignored.
        groups : array-like of shape (n_sequences,), default=None
            Rows of one group stay on one side of each fold. Group the rows that resemble each
            other more than new rows will, such as windows that overlap.

        Returns
        -------
        self
            The fitted detector.
        """
        with self._fitting(), serial_blas:
            rng = generator(0 if self.random_state is None else self.random_state)
            rows, template = self._read_training(rereadable(X), y, rng)
            self._note_width(rows)
            is_quick = template is None or isinstance(template, NGramSequenceModel)
            cv = auto(self.cv, 10 if is_quick else 5)
            folds = Folds.of(rows, cv, groups, self.contamination, draw_seed(rng))
            if self.estimator is None and template is not None:
                template.set_params(order=_best_order(template, rows, folds))

            # Measure each row against the others. If some are plainly anomalies, drop them.
            held_out = self._cross_measure(template, rows, folds)
            rate = self.contamination
            self.set_aside_ = folds.suspects(held_out, rate, least_share=1 - _KEPT_RATE)
            if len(self.set_aside_):
                rate *= _KEPT_RATE
                folds = folds.without(self.set_aside_)
                held_out = self._cross_measure(template, rows, folds)

            if self.estimator is None or len(self.set_aside_):
                rows = take(rows, folds.kept)
                self.estimator_ = _fit_model(template, rows)
            self._profile_ = Profile.of(self.estimator_, rows, len(folds.kept))
            in_sample = self._profile_.measure(self.estimator_, rows)
            calibrate = partial(Alarm.of, held_out, folds.groups[folds.tested], in_sample, rate)
            self._alarm_ = calibrate(finished=True)
            self._open_alarm_ = calibrate(finished=False)
            self.offset_ = -self._alarm_.threshold
        return self

    def score_samples(self, X: Any, *, finished: bool = True) -> np.ndarray:
        """Give how normal each sequence is.

        Parameters
        ----------
        X : collection of sequences
            Sequences to judge.
        finished : bool, default=True
            False judges each as the start of a longer one. Its score then never rises as it grows.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Lower is odder. It is roughly the logarithm of the share of normal sequences that are
            as odd, and so compares across lengths.
        """
        alarm = self._alarm(finished)
        oddness = alarm.oddness(self._measure(self._read(X, finished)))
        # The shift, which is zero for finished sequences, lets one offset_ serve both kinds.
        return (alarm.threshold - self._alarm_.threshold) - oddness

    def decision_function(self, X: Any, *, finished: bool = True) -> np.ndarray:
        """Give ``score_samples`` less ``offset_``.

        Parameters
        ----------
        {judged}

        Returns
        -------
        ndarray of shape (n_sequences,)
            Negative for anomalies.
        """
        return self.score_samples(X, finished=finished) - self.offset_

    def predict(self, X: Any, *, finished: bool = True) -> np.ndarray:
        """Flag the anomalies.

        Parameters
        ----------
        X : collection of sequences
            Sequences to judge.
        finished : bool, default=True
            False judges each as the start of a longer one. ``contamination`` is then the share of
            normal sequences that are flagged at any of their prefixes.

        Returns
        -------
        ndarray of shape (n_sequences,)
            1 for a normal sequence, and -1 for an anomaly.
        """
        return np.where(self.decision_function(X, finished=finished) < 0, -1, 1)

    def diagnose(self, X: Any, *, finished: bool = True) -> dict[str, np.ndarray]:
        """Say what is wrong with each sequence that is flagged, and where.

        Parameters
        ----------
        {judged}

        Returns
        -------
        dict of ndarray of shape (n_sequences,)
            Columns for a ``DataFrame``. The last four are None for a normal sequence.

            - ``row``: the sequence's place in ``X``.
            - ``is_anomaly``: whether ``predict`` flags it.
            - ``test``: the test that fired, named as in ``reasons``.
            - ``position``: the step to look at, from 0. The end's position is the length.
            - ``event``: the symbol or frame there, or ``END``.
            - ``expected``: the likeliest symbol or frame there, or else the symbol that is missing.
              None where the event is the likeliest one, and there are only too many of it.
        """
        rows = self._read(X, finished)
        is_anomaly = self.predict(rows, finished=finished) == -1
        flagged = take(rows, np.flatnonzero(is_anomaly))
        findings = diagnose(self._model, self._profile_, self._alarm(finished), flagged)
        table = {"row": np.arange(len(is_anomaly)), "is_anomaly": is_anomaly}
        for name, values in findings.items():
            table[name] = np.full(len(is_anomaly), None)
            table[name][is_anomaly] = object_array(values)
        return table

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the estimator's mean log-likelihood, by which a search can tune it without labels.

        Parameters
        ----------
        X : collection of sequences
            Normal sequences.
        y : None
            Ignored. To tune on labels of 1 and -1, give the search ``scoring="roc_auc"``.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts.

        Returns
        -------
        float
            In nats per sequence. Higher is better.
        """
        rows = self._read(X)
        totals = rows.corpus.totals(surprisals(self._model, rows))
        return -float(weighted_mean(totals, sample_weight))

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
        measures = self._measure(rows)
        values = measures.surprisals.copy()
        values[measures.starts + measures.lengths] += self._alarm_.levels(measures)["length"]
        return rows.corpus.ended(0).split(values)

    def reasons(self, X: Any, *, finished: bool = True) -> dict[str, np.ndarray]:
        """Give how odd each test finds each sequence.

        Parameters
        ----------
        {judged}

        Returns
        -------
        dict of ndarray of shape (n_sequences,)
            Columns for a ``DataFrame``: ``overall``, ``step``, ``length``, ``counts``, ``flat``
            and ``unseen``; and ``end``, which is ``step`` for the end alone. A level of ``x`` is
            reached by a share of about ``exp(-x)`` of normal sequences.
        """
        return self._alarm(finished).levels(self._measure(self._read(X, finished)))

    @property
    def _model(self) -> Any:
        return on_current_device(self.estimator_, self.estimator)

    def _alarm(self, finished: bool) -> Alarm | RetiredAlarm:
        check_is_fitted(self)
        check_values({"finished": BOOLEAN}, {"finished": finished})
        if finished:
            return self._alarm_
        if self._open_alarm_ is None:
            raise ValueError(
                "This detector was saved by a release that set no threshold for finished=False. "
                "Fit it again."
            )
        return self._open_alarm_

    def _read_training(self, X: Any, y: Any, rng: np.random.Generator) -> tuple[Sequences, Any]:
        """Give the rows, and the unfitted model; or None, for the default model of frames."""
        template = self._template(X, rng)
        if template is None:
            frames, _ = self._read_training_frames(X, None)
            check_unlabelled_table(frames, y)
            return frames, None
        # This first fit checks X, and its messages name the user's own rows.
        self.estimator_ = clone(template).fit(X)
        rows = self._read(X)
        if isinstance(rows, Reading):
            warn_of_raw_lines(rows)
        return rows, template

    def _template(self, X: Any, rng: np.random.Generator) -> Any:
        """Give the unfitted model, with this detector's separator and seed."""
        if self.estimator is not None:
            model = clone(self.estimator)
        elif self.input_type == "frames" or (self.input_type == "auto" and holds_frames(X)):
            return None
        else:
            model = NGramSequenceModel(_ORDERS[0], keep_rare_runs=False)
        takes = "symbols" if isinstance(model, SequenceModel) else "frames"
        if self.input_type not in ("auto", takes):
            raise ValueError(
                f"input_type is {self.input_type!r}, but a {type(model).__name__} takes {takes}."
            )
        if self.separator is not None and takes == "symbols":
            model.set_params(separator=self.separator)
        if self.random_state is not None:
            model.set_params(random_state=draw_seed(rng))
        return model

    def _cross_measure(self, template: Any, rows: Sequences, folds: Folds) -> Measures:
        """Measure each fold's held-out rows against its training rows."""
        measure = delayed(_measure_held_out)
        jobs = (measure(template, rows, *split, len(folds.kept)) for split in folds.splits)
        return Measures.concatenate(run_fits(jobs, self.estimator, self.n_jobs))

    def _note_width(self, rows: Sequences) -> None:
        """Note the features of frames, or the width of a table or of lists of one length."""
        lengths = rows.corpus.lengths
        if _has_vectors(rows):
            self._note_features(rows.form.n_features, rows.form.names)
        elif rows.columns:
            self._note_columns(rows.columns, lengths)
        elif np.ptp(lengths) == 0 and not (isinstance(rows, Reading) and rows.is_text):
            self._note_features(int(lengths[0]), None)

    def _read(self, X: Any, finished: bool = True) -> Sequences:
        check_is_fitted(self)
        if isinstance(X, Reading | RealFrames):
            return X
        model = self.estimator_
        if isinstance(model, SequenceModel):
            rows: Sequences = model._read(X, prefixes=not finished)
        elif isinstance(model, BernoulliRTRBM):
            rows = read_real_frames(X, model.n_features_in_, model._feature_names)
        else:
            rows = model._read_frames(X)
        if finished and not _has_vectors(rows):
            self._check_columns(rows.columns)
        if isinstance(rows, Reading):
            _question_unknown(self.estimator_, rows)
        return rows

    def _measure(self, rows: Sequences) -> Measures:
        return self._profile_.measure(self._model, rows)


def _has_vectors(rows: Sequences) -> TypeGuard[RealFrames]:
    return isinstance(rows, RealFrames) and not rows.form.is_flat


def _question_unknown(model: SequenceModel, rows: Reading) -> None:
    """Let the model warn only if most symbols are unknown. To report a few is the job at hand."""
    codes = model._encode(rows, "ignore").codes
    n_unknown = np.count_nonzero(codes > len(model._alphabet))
    if model.handle_unknown == "error" or n_unknown > max(len(codes) / 2, 1):
        model._encode(rows)


def _fit_model(template: Any, rows: Any) -> Any:
    """Fit a clone of ``template`` or, for None, the default model of frames."""
    return Autoregression.of(rows) if template is None else clone(template).fit(rows)


def _best_order(template: NGramSequenceModel, rows: Sequences, folds: Folds) -> int:
    """Lengthen the context for as long as one fold's held-out rows gain by it."""
    training, held_out = (take(rows, indices) for indices in folds.splits[0])
    best_order = _ORDERS[0]
    least = np.inf
    for order in _ORDERS:
        loss = surprisals(clone(template).set_params(order=order).fit(training), held_out).sum()
        if loss > (1 - _LEAST_GAIN) * least:
            break
        best_order = order
        least = loss
    return best_order


def _measure_held_out(
    template: Any, rows: Sequences, training: np.ndarray, held_out: np.ndarray, n_rows: int
) -> Measures:
    known = take(rows, training)
    model = _fit_model(template, known)
    measures = Profile.of(model, known, n_rows).measure(model, take(rows, held_out))
    if not isinstance(model, SequenceModel):
        return measures
    # What was never seen has a probability of about one over the data's size. So the final model,
    # which has more rows, will find it this much more surprising.
    growth = np.log(n_rows / len(training))
    return measures._replace(
        surprisals=measures.surprisals + growth,
        ends=measures.ends + growth,
        rarities=measures.rarities + growth,
    )
