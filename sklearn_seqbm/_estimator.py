"""What every estimator shares: saving, all-or-nothing fitting, and reading sequences."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._input.alphabet import decode, encode, learn_alphabet, object_array, warn_of_file_debris
from ._input.corpus import Corpus
from ._input.reading import Reading, read
from ._input.sentinels import END, UNKNOWN
from ._input.targets import read_weights
from ._parameters import COLLECTION, NONE, SEPARATOR, Rule, check_values, one_of

FORMAT_VERSION = 6


def switched_off(saved: dict[str, Any], parameter: str) -> dict[str, Any]:
    """Give saved attributes with a later structural parameter at 0, as if fitted that way."""
    saved = saved | {parameter: 0}
    if state := saved.get("_state"):
        saved["_state"] = state | {"structure": state["structure"] | {parameter: 0}}
    return saved


class Interrupted(KeyboardInterrupt):
    """A fit was interrupted, and ``estimator`` holds the best model so far."""

    def __init__(self, estimator: object) -> None:
        super().__init__("The estimator keeps the best weights found so far.")
        self.estimator = estimator


class Estimator(BaseEstimator):
    """Fitted state is builtins, NumPy arrays and public estimators, never edited in place."""

    _rules: ClassVar[dict[str, Rule]] = {}
    _structure: ClassVar[tuple[str, ...]] = ()
    """The parameters that fix the shapes of the fitted state."""

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, but this "
                f"release reads up to version {FORMAT_VERSION}. Upgrade sklearn-seqbm to open it."
            )
        self.__dict__.update(self._migrate(state, version))

    @staticmethod
    def _migrate(saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Bring the attributes that were saved in this format version up to the current one."""
        return saved

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in self.__dict__

    def _fitted(self) -> dict[str, Any]:
        """Give the private fitted state, or raise NotFittedError."""
        check_is_fitted(self)
        return self._state

    def _check_structure(self) -> None:
        """Remember the parameters that shape the model, and refuse to resume with others."""
        now = {name: getattr(self, name) for name in self._structure}
        for name, value in self._state.setdefault("structure", now).items():
            if value != now[name]:
                raise ValueError(
                    f"{name} was {value!r} and is now {now[name]!r}, so training cannot continue "
                    "from the fitted model. Fit a clone, or call fit without warm_start."
                )

    @contextmanager
    def _fitting(self, *, resume: bool = False) -> Iterator[None]:
        """Check the parameters, forget the last fit unless resuming, and undo all on failure."""
        check_values(self._rules, self.__dict__)
        before = dict(self.__dict__)
        try:
            if not resume:
                for name in before:
                    if name.endswith("_") and not name.startswith("_"):
                        delattr(self, name)
            self._state: dict[str, Any] = dict(self._state) if resume else {}
            yield
        except BaseException as error:
            if not (isinstance(error, Interrupted) and error.estimator is self):
                self.__dict__ = before
            raise


class SymbolEstimator(Estimator):
    """An estimator of symbol sequences, with the one way in and out for them."""

    separator: str | None
    alphabet: Any
    handle_unknown: str

    _rules: ClassVar[dict[str, Rule]] = {
        "separator": SEPARATOR,
        "alphabet": NONE | COLLECTION,
        "handle_unknown": one_of("warn", "ignore", "error"),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    @property
    def symbols_(self) -> np.ndarray:
        """The alphabet, then ``END`` and ``UNKNOWN``."""
        return object_array([*self._alphabet, END, UNKNOWN])

    @property
    def _alphabet(self) -> list[Hashable]:
        if "alphabet" not in self._fitted():
            raise AttributeError("This estimator was fitted on frames, which have no alphabet.")
        return self._state["alphabet"]

    def _input_parameters(self) -> tuple[str | None, Any, str]:
        """Give ``separator``, ``alphabet`` and ``handle_unknown``."""
        return self.separator, self.alphabet, self.handle_unknown

    def _read_training(self, X: Any, sample_weight: Any) -> tuple[Corpus, np.ndarray]:
        """Give the coded rows and their weights; on a first fit, learn the alphabet too.

        Rows of weight zero come back empty, so that their symbols leave no trace. ``X`` may be a
        ``Reading``: one class's share of an input that has passed these checks as a whole.
        """
        separator, declared, handle_unknown = self._input_parameters()
        reading, is_new = read(X, separator), "alphabet" not in self._state
        if not len(reading.corpus):
            raise ValueError("X has 0 samples, so there is nothing to learn from.")
        weights = read_weights(sample_weight, len(reading.corpus))
        if not weights.all():
            reading = reading.keep(weights > 0)
        if reading is not X:
            warn_of_file_debris(reading)
            if is_new and not len(reading.corpus.codes):
                raise ValueError("Every sequence in X is empty, so there is nothing to learn from.")
        if is_new:
            self._state["alphabet"] = learn_alphabet(reading, declared, separator)
            self._state["joiner"] = (separator or "") if reading.is_text else None
            if width := self._width_of(reading):
                self.n_features_in_ = width
            if reading.column_names and all(isinstance(n, str) for n in reading.column_names):
                self.feature_names_in_ = object_array(reading.column_names)
        self._check_columns(reading)
        return encode(reading, self._alphabet, handle_unknown), weights

    def _as_reading(self, corpus: Corpus) -> Reading:
        """Wrap codes so that another estimator with this alphabet can take them as ``X``."""
        return Reading(self.symbols_.tolist(), corpus, self._state["joiner"] is not None)

    def _encode(self, X: Any, handle_unknown: str | None = None) -> Corpus:
        """Read sequences in the fitted alphabet."""
        alphabet = self._alphabet
        separator, _, policy = self._input_parameters()
        reading = read(X, separator)
        self._check_columns(reading)
        return encode(reading, alphabet, handle_unknown or policy)

    def _decode(self, corpus: Corpus) -> list[Any]:
        """Give sequences in the form that ``fit`` was given."""
        return decode(corpus, self._alphabet, self._state["joiner"])

    def _width_of(self, reading: Reading) -> int | None:
        """Give the width of later 2-D arrays. To a classifier, lists of one length are a table."""
        lengths = reading.corpus.lengths
        if is_classifier(self) and not reading.is_text and np.ptp(lengths) == 0:
            return int(lengths[0])
        return reading.n_columns

    def _check_columns(self, reading: Reading) -> None:
        expected = getattr(self, "n_features_in_", None)
        if None not in (expected, reading.n_columns) and reading.n_columns != expected:
            raise ValueError(
                f"X has {reading.n_columns} features, but {type(self).__name__} is expecting "
                f"{expected} features as input. Pass lists for sequences of other lengths."
            )
        names = list(getattr(self, "feature_names_in_", []))
        if names and reading.column_names and reading.column_names != names:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order: got {reading.column_names}, expected {names}."
            )
