"""What every estimator shares: saving, all-or-nothing fitting, and reading sequences."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._input.alphabet import (
    case_of,
    decode,
    describe_unknown,
    describe_unknown_rows,
    encode,
    learn_alphabet,
    object_array,
    read_alphabet,
)
from ._input.census import Census, count_cases
from ._input.containers import Columns
from ._input.corpus import Corpus
from ._input.frames import FrameForm, Frames, RealFrames, read_real_frames
from ._input.mistakes import (
    check_first_training_set,
    refuse_records,
    refuse_words_as_letters,
    warn_if_transposed,
    warn_of_signal,
    warn_of_unparsed_text,
)
from ._input.reading import MAX_SYMBOLS, Reading, read
from ._input.sentinels import END, UNKNOWN
from ._input.targets import read_weights
from ._input.weights import median_total, weight_unit
from ._parameters import BOOLEAN, COLLECTION, NONE, SEPARATOR, Rule, check_values, one_of
from ._parts import from_plain, to_plain
from ._saved.migrations import FORMAT_VERSION, migrate
from ._warnings import warn


class Interrupted(KeyboardInterrupt):
    """A fit was interrupted, and ``estimator`` holds the best model so far."""

    def __init__(self, estimator: object) -> None:
        super().__init__("The estimator keeps the best weights found so far.")
        self.estimator = estimator


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


class Estimator(BaseEstimator):
    """An estimator that can be saved, and whose fits are all or nothing.

    Fitted attributes, private ones too, end in an underscore. They hold builtins, NumPy arrays,
    public estimators and parts (see ``_parts``), and are replaced, never edited in place.
    """

    _rules: ClassVar[dict[str, Rule]] = {}
    _structure: ClassVar[tuple[str, ...]] = ()
    """The parameters that fix the shapes of the fitted state."""
    _structure_: dict[str, Any]
    _weight_unit_: float
    """The sample weight that counts as one occurrence."""

    def __getstate__(self) -> dict[str, Any]:
        saved = {
            name: to_plain(value) if _is_fitted_name(name) else value
            for name, value in vars(self).items()
        }
        return saved | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = dict(state)
        version = saved.pop("_format_version")
        for name, value in migrate(type(self), saved, version).items():
            setattr(self, name, from_plain(value) if _is_fitted_name(name) else value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # A GPU may add gradients in any order, so one seed gives fits that differ by rounding.
        tags.non_deterministic = getattr(self, "device", "cpu") != "cpu"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_structure_" in vars(self)

    def _check_structure(self) -> None:
        """Refuse to resume with other values of the parameters that shaped the model."""
        for name, value in self._structure_.items():
            if value != getattr(self, name):
                raise ValueError(
                    f"{name} was {value!r} and is now {getattr(self, name)!r}, so training cannot "
                    "continue from the fitted model. Fit a clone, or call fit without warm_start."
                )

    @contextmanager
    def _fitting(self, *, resume: bool = False) -> Iterator[None]:
        """Check the parameters, forget the last fit unless resuming, and undo all on failure."""
        check_values(self._rules, vars(self))
        before = dict(vars(self))
        try:
            if resume:
                self._check_structure()
            else:
                for name in filter(_is_fitted_name, before):
                    delattr(self, name)
                self._structure_ = {name: getattr(self, name) for name in self._structure}
            yield
        except BaseException as error:
            if not (isinstance(error, Interrupted) and error.estimator is self):
                self.__dict__ = before
            raise

    def _as_counts(
        self, weights: np.ndarray, rows: Corpus | Frames, labels: np.ndarray | None = None
    ) -> np.ndarray:
        """Scale weights to counts. Later calls keep the first one's scale, and so their share.

        A sequence under two labels is two distinct rows.
        """
        if not hasattr(self, "_weight_unit_"):
            salts = None if labels is None else np.unique(labels, return_inverse=True)[1]
            self._weight_unit_ = weight_unit(*median_total(weights, rows.fingerprints(salts)))
        return weights / self._weight_unit_

    @property
    def _feature_names(self) -> list[str] | None:
        return list(getattr(self, "feature_names_in_", [])) or None

    def _note_features(self, n_features: int, names: list[Any] | None) -> None:
        self.n_features_in_ = n_features
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = object_array(names)

    def _note_columns(self, columns: Columns | None, lengths: np.ndarray) -> None:
        """Note the width of later tables. To a classifier, lists of one length are a table."""
        if columns and not columns.is_padded:
            self._note_features(columns.width, columns.names)
        elif is_classifier(self) and np.ptp(lengths) == 0:
            self._note_features(int(lengths[0]), None)

    def _check_columns(self, columns: Columns | None) -> None:
        if columns is None or columns.is_padded:
            return
        expected = getattr(self, "n_features_in_", columns.width)
        if columns.width != expected:
            raise ValueError(
                f"X has {columns.width} features, but {type(self).__name__} is expecting "
                f"{expected} features as input. Pass lists for sequences of other lengths."
            )
        names = self._feature_names
        if names and columns.names and columns.names != names:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order: got {columns.names}, expected {names}."
            )


def _read_training_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if not n_rows:
        raise ValueError("X has 0 samples, so there is nothing to learn from.")
    return read_weights(sample_weight, n_rows)


class SymbolEstimator(Estimator):
    """An estimator of symbol sequences, with the one way in and out for them."""

    separator: str | None
    strip: bool
    alphabet: Any
    handle_unknown: str

    _alphabet_: list[Hashable]
    _joiner_: str | None
    """What joins symbols into strings, or None if ``fit`` was given lists."""
    _case_: str | None
    """The case that text is put in: "lower" or "upper", if the alphabet has only that one."""
    _census_: Census | None
    """None in a model that was saved without one."""
    _max_symbols: ClassVar[int] = MAX_SYMBOLS

    _rules: ClassVar[dict[str, Rule]] = {
        "separator": SEPARATOR,
        "strip": BOOLEAN,
        "alphabet": NONE | COLLECTION,
        "handle_unknown": one_of("warn", "ignore", "error"),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Arrays of strings are one-dimensional, but ``one_d_array`` stays False, as it does in
        # TfidfVectorizer: to the common checks it means that X is a vector of numbers.
        tags.input_tags.string = True
        return tags

    @property
    def symbols_(self) -> np.ndarray:
        """The alphabet, then ``END`` and ``UNKNOWN``."""
        return object_array([*self._alphabet, END, UNKNOWN])

    @property
    def _alphabet(self) -> list[Hashable]:
        check_is_fitted(self)
        if not hasattr(self, "_alphabet_"):
            raise AttributeError("This estimator was fitted on frames, which have no alphabet.")
        return self._alphabet_

    @property
    def _input_settings(self) -> "SymbolEstimator":
        """The estimator whose parameters say how input is read. A wrapper gives its model."""
        return self

    def _read_training(
        self, X: Any, sample_weight: Any, labels: np.ndarray | None = None
    ) -> tuple[Corpus, np.ndarray]:
        """Give the coded rows and their counts. Unless it was given, learn the alphabet too.

        Rows of weight zero come back empty, so that their symbols leave no trace. ``X`` may be a
        ``Reading``: one class's share of an input that has passed these checks as a whole.
        """
        is_new = not hasattr(self, "_alphabet_")
        is_growing = self._input_settings.alphabet is None
        reading = self._read_first(X) if is_new else self._read(X, keep_case=is_growing)
        weights = _read_training_weights(sample_weight, len(reading.corpus))
        if not weights.all():
            reading = reading.keep(weights > 0)

        if is_new:
            if not isinstance(X, Reading):
                self._check_first(reading, weights)
            self._note_form(reading, weights)
        elif is_growing:
            self._extend_alphabet(reading)

        corpus = self._encode(reading)
        if self._census_ is not None:
            self._census_ = self._census_.including(corpus, self._case_counts(reading))
        return corpus, self._as_counts(weights, corpus, labels)

    def _read_first(self, X: Any) -> Reading:
        """Read the first training set, in the case of the ``alphabet`` if one was given."""
        settings = self._input_settings
        self._case_ = None
        if settings.alphabet is not None:
            declared = read_alphabet(settings.alphabet, settings.separator, self._max_symbols)
            self._set_alphabet(declared)
        return read(X, settings.separator, strip=settings.strip, case=self._case_)

    def _check_first(self, reading: Reading, weights: np.ndarray) -> None:
        settings = self._input_settings
        check_first_training_set(reading, weights, is_classifier(self))
        warn_of_unparsed_text(reading, settings.separator)
        if settings.alphabet is None and not hasattr(self, "input_type"):
            warn_of_signal(reading)

    def _note_form(self, reading: Reading, weights: np.ndarray) -> None:
        """Learn the alphabet, and the form in which to read and give back later sequences."""
        settings = self._input_settings
        if settings.alphabet is None:
            self._set_alphabet(learn_alphabet(reading, [], self._max_symbols))
        self._joiner_ = (settings.separator or "") if reading.is_text else None
        if not reading.is_text:
            self._note_columns(reading.columns, reading.corpus.lengths[weights > 0])
        self._census_ = Census.empty(len(self._alphabet))

    def _extend_alphabet(self, reading: Reading) -> None:
        n_old = len(self._alphabet_)
        alphabet = learn_alphabet(reading, self._alphabet_, self._max_symbols)
        if len(alphabet) > n_old:
            self._set_alphabet(alphabet)
            self._add_symbols(n_old, len(alphabet) - n_old)

    def _add_symbols(self, n_old: int, n_added: int) -> None:
        """Grow the fitted state, for symbols that were just appended to the alphabet.

        The old symbols keep their codes, and those of END and UNKNOWN rise by ``n_added``.
        A subclass grows its own tables, and calls this too.
        """
        if self._census_ is not None:
            counts = np.insert(self._census_.code_counts, [n_old] * n_added, 0)
            self._census_ = self._census_._replace(code_counts=counts)

    def _set_alphabet(self, alphabet: list[Hashable]) -> None:
        self._alphabet_ = alphabet
        self._case_ = case_of(alphabet)

    def _as_reading(self, corpus: Corpus) -> Reading:
        """Wrap codes so that another estimator with this alphabet can take them as ``X``."""
        return Reading(self.symbols_.tolist(), corpus, self._joiner_ is not None)

    def _read(self, X: Any, *, prefixes: bool = False, keep_case: bool = False) -> Reading:
        """Split sequences into symbols as the fitted model does, keeping unknown ones.

        With ``keep_case``, letters of another case than the alphabet's stay as they are.
        """
        alphabet = self._alphabet
        if isinstance(X, Reading):
            return X
        settings = self._input_settings
        # A space that ends a prefix is a symbol, unless the model knows no such symbol.
        kept = "".join(space for space in " \t\xa0\u3000" if prefixes and space in alphabet)
        case = None if keep_case else self._case_
        reading = read(X, settings.separator, strip=settings.strip, case=case, kept=kept)

        self._check_columns(reading.columns)
        if self._joiner_ is not None:
            refuse_records(reading)
        elif settings.separator is None:
            refuse_words_as_letters(reading, alphabet)
        if self._census_ is not None and self._case_ is None and not keep_case:
            self._census_.warn_of_other_case(self._case_counts(reading))
        return reading

    def _case_counts(self, reading: Reading) -> np.ndarray:
        """Count the strings in each case, where the model reads letters."""
        if self._joiner_ == "" and reading.is_text:
            return count_cases(reading)
        return np.zeros(3, np.int64)

    def _encode(
        self, X: Any, handle_unknown: str | None = None, *, prefixes: bool = False
    ) -> Corpus:
        """Read sequences in the fitted alphabet. ``prefixes`` keep a trailing space."""
        reading = self._read(X, prefixes=prefixes)
        alphabet = self._alphabet_
        corpus = encode(reading, alphabet)
        policy = handle_unknown or self._input_settings.handle_unknown
        n_unknown = int(np.count_nonzero(corpus.codes > len(alphabet)))
        if policy == "ignore" or not n_unknown:
            return corpus
        if policy == "error":
            raise ValueError(describe_unknown(reading, corpus, alphabet))
        cause = describe_unknown_rows(corpus, len(alphabet))
        if cause or not (self._census_ and self._census_.foretells(n_unknown, len(corpus.codes))):
            warn(
                f"{describe_unknown(reading, corpus, alphabet)}{cause} They are read as UNKNOWN; "
                "handle_unknown='ignore' silences this."
            )
        return corpus

    def _decode(self, corpus: Corpus) -> list[Any]:
        """Give sequences in the form that ``fit`` was given."""
        return decode(corpus, self._alphabet, self._joiner_)


class FrameEstimator(Estimator):
    """An estimator of sequences of real vectors, with the one way in and out for them."""

    _frame_form_: FrameForm

    def _read_training_frames(
        self, X: Any, sample_weight: Any, labels: np.ndarray | None = None
    ) -> tuple[RealFrames, np.ndarray]:
        """Give the frames and each row's count; on a first fit, note the frames' form too.

        Rows of weight zero come back empty, so that their frames leave no trace. ``X`` may be
        ``RealFrames``: one class's share of an input that has passed these checks as a whole.
        """
        is_new = not hasattr(self, "_frame_form_")
        frames = read_real_frames(X) if is_new else self._read_frames(X)
        weights = _read_training_weights(sample_weight, len(frames))
        if not weights.all():
            frames = frames.keep(weights > 0)
        weights = self._as_counts(weights, frames, labels)
        if not is_new:
            return frames, weights

        if not len(frames.table):
            raise ValueError("X has no frames of positive weight: nothing to learn from.")
        if frames is not X:
            warn_if_transposed(frames)
        self._frame_form_ = frames.form
        if frames.form.is_flat:
            self._note_columns(frames.columns, frames.corpus.lengths[weights > 0])
        else:
            self._note_features(frames.form.n_features, frames.form.names)
        return frames, weights

    def _read_frames(self, X: Any) -> RealFrames:
        """Read frames that have the fitted features."""
        check_is_fitted(self)
        form = self._frame_form_
        frames = read_real_frames(X, form.n_features, form.names)
        if form.is_flat:
            self._check_columns(frames.columns)
        return frames

    def _frames_as_given(self, sequences: list[np.ndarray]) -> list[np.ndarray]:
        """Give arrays of shape (length, n_features), or (length,) if ``fit`` was given those."""
        if self._frame_form_.is_flat:
            return [sequence[:, 0] for sequence in sequences]
        return sequences
