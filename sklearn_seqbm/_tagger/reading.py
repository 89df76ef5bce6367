"""The tagger's way in for sequences and their tags."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._features.frames import FrameCorpus
from .._features.reading import SymbolOrFrameEstimator
from .._features.steps import hash_dicts, hash_symbols, is_feature_set
from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.targets import read_weights
from .._training.rows import Rows, balanced_rows
from .chain import UNLABELLED
from .tags import class_indices, read_tags, tag_lists

_PIECE = 32
_WORD_LENGTH = 3  # Symbols that are longer than this on average are words.


def _holds_dicts(X: Any) -> bool:
    """Tell whether the steps of the first sequence that has any are sets of features."""
    for row in open_rows(X):
        is_listed = isinstance(row, list | tuple) or getattr(row, "dtype", None) == np.dtype(object)
        if not is_listed:
            return False
        if len(row):
            return any(map(is_feature_set, row))
    return False


def _rows_of_dicts(X: Any) -> list[Any]:
    rows = list(open_rows(X))
    for index, row in enumerate(rows):
        if not (isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1):
            raise TypeError(f"X has {row!r:.40} in row {index}, not a list of feature dicts.")
    return rows


def distinct_rows(corpus: Corpus, tags: np.ndarray, weights: np.ndarray) -> Rows:
    """Merge sequences that are equal and equally tagged. The rows' codes are indices of steps."""
    values = corpus.table if isinstance(corpus, FrameCorpus) else corpus.codes[:, None]
    _, taggings = np.unique(Corpus(tags, corpus.offsets).fingerprints(), return_inverse=True)
    by_value = FrameCorpus.of(values, corpus.offsets)  # Which hashes what its codes stand for.
    rows = balanced_rows(by_value, weights * (corpus.lengths > 0), taggings)
    # The order of the input, unlike that of the hashes, does not depend on the units of frames.
    rows = rows.take(np.argsort(rows.corpus.codes[rows.corpus.offsets[:-1]], kind="stable"))
    return replace(rows, labels=np.zeros_like(rows.labels))


def pieces_of(rows: Rows, tags: np.ndarray) -> Rows:
    """Cut long rows into pieces, so that they can be shuffled. Drop those with no known tag.

    Neighbouring pieces share a step, so that every transition lies in one of them.
    """
    corpus = rows.corpus
    positions = corpus.positions()
    remaining = corpus.per_symbol(corpus.lengths) - positions
    is_start = (positions == 0) | ((positions % (_PIECE - 1) == 0) & (remaining > 1))
    lengths = np.minimum(remaining[is_start], _PIECE)
    pieces = Corpus.from_lengths(np.zeros(lengths.sum(), np.int32), lengths)
    steps = (pieces.per_symbol(corpus.codes[is_start]) + pieces.positions()).astype(np.int32)

    owners = corpus.per_symbol(np.arange(len(rows)))[is_start]
    corpus = replace(corpus, codes=steps, offsets=pieces.offsets)
    rows = Rows(corpus, rows.weights[owners], rows.labels[owners], rows.unit)
    return rows.where(np.logical_or.reduceat(tags[steps] != UNLABELLED, pieces.offsets[:-1]))


class StepReader(SymbolOrFrameEstimator):
    """An estimator that reads symbols, frames or feature dicts, with a tag for each step."""

    classes_: np.ndarray
    _kind_: str
    """What a step is: "symbols", "words" (symbols that are spelt out), "frames" or "dicts"."""

    _max_symbols: ClassVar[int] = 10**7

    def _read_inputs(self, X: Any) -> Corpus:
        """Give standardised frames, or steps with hashed features."""
        check_is_fitted(self)
        if self._kind_ == "dicts":
            return hash_dicts(_rows_of_dicts(X))
        if self._kind_ == "frames":
            return self._read_sequences(X)
        reading = self._read(X)
        # A new word is no surprise, and its spelling is read.
        is_expected = self._kind_ == "words" and self.handle_unknown == "warn"
        corpus = self._encode(reading, "ignore" if is_expected else None)
        return hash_symbols(corpus, reading.symbols, reading.corpus.codes)

    def _read_training_inputs(self, X: Any, sample_weight: Any) -> tuple[Corpus, np.ndarray]:
        """Do the same, and give the weights too. A first call decides what a step is."""
        X = rereadable(X)
        kind = getattr(self, "_kind_", self.input_type)
        if kind == "dicts" or (kind == "auto" and _holds_dicts(X)):
            self._kind_ = "dicts"
            rows = _rows_of_dicts(X)
            weights = read_weights(sample_weight, len(rows))
            kept: list[Any] = [
                row if weight else [] for row, weight in zip(rows, weights, strict=True)
            ]
            hashed = hash_dicts(kept)
            return hashed, self._as_counts(weights, hashed)

        corpus, weights = self._read_training_sequences(X, sample_weight)
        if isinstance(corpus, FrameCorpus):
            self._kind_ = "frames"
            return corpus, weights
        if not hasattr(self, "_kind_"):
            sizes = [len(symbol) if isinstance(symbol, str) else 0 for symbol in self._alphabet]
            self._kind_ = "words" if np.mean(sizes) > _WORD_LENGTH else "symbols"
        used, spelt = np.unique(corpus.codes, return_inverse=True)
        return hash_symbols(corpus, self.symbols_[used].tolist(), spelt), weights

    def _read_tags(self, y: Any, inputs: Corpus, weights: np.ndarray) -> tuple[list[Any], Corpus]:
        rows = tag_lists(y, self.separator, self.strip)
        return read_tags(rows, inputs.lengths, weights)

    def _read_training_tags(
        self, y: Any, inputs: Corpus, weights: np.ndarray, classes: Any
    ) -> np.ndarray:
        """Give each step's index in ``classes_``, which a first call sets, or ``UNLABELLED``."""
        tags, corpus = self._read_tags(y, inputs, weights)
        if not tags:
            raise ValueError(
                "No step of positive weight has a tag: there is nothing to learn from."
            )
        declared = np.unique(tags if classes is None else list(classes))
        if not hasattr(self, "classes_"):
            if len(declared) < 2:
                raise ValueError(
                    f"y has one class only ({declared.tolist()}); a tagger needs two or more tags."
                )
            self.classes_ = declared
        elif classes is not None and declared.tolist() != self.classes_.tolist():
            raise ValueError(f"classes={classes!r} differs from the fitted {self.classes_!r}.")

        indices = class_indices(tags, corpus, self.classes_)
        if indices.max() == len(self.classes_):
            step = indices.argmax()
            raise ValueError(
                f"y has the tag {tags[corpus.codes[step]]!r} in row {corpus.row_of(step)}, which "
                f"is not among the classes {self.classes_.tolist()}. Name every tag as classes in "
                "the first call of partial_fit."
            )
        return indices
