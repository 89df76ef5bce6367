"""The classifier's way in for labelled sequences, of symbols or of frames."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._classifier import SequenceClassifier
from .._estimator import FrameEstimator, SymbolEstimator
from .._features.frames import FrameCorpus, completed, sorted_by_value
from .._input.containers import open_rows, rereadable
from .._input.corpus import Corpus
from .._input.frames import holds_frames
from .._input.scaling import Scaling
from .._input.targets import read_class_weights, read_labels, refuse_tags
from .._training.rows import Rows, balanced_rows
from .classes import Classes


class SymbolOrFrameClassifier(SequenceClassifier, SymbolEstimator, FrameEstimator):
    """A classifier whose first rows decide whether it reads symbols or frames."""

    input_type: str
    class_weight: Any

    _scaling_: Scaling
    """Only for frames."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.input_type != "symbols"
        return tags

    def _read_sequences(self, X: Any) -> Corpus:
        """Give codes in the fitted alphabet, or standardised frames."""
        check_is_fitted(self)
        if hasattr(self, "_scaling_"):
            return FrameCorpus.standardised(self._read_frames(X), self._scaling_)
        return self._encode(X)

    def _read_rows(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Rows:
        """Give the training rows. A first call fixes the classes, and the alphabet or scaling."""
        X = rereadable(X)
        refuse_tags(X, y)
        labels = read_labels(y, len(open_rows(X)))
        if self._takes_frames(X):
            frames, weights = self._read_training_frames(X, sample_weight, labels)
            if hasattr(self, "_scaling_"):
                self._scaling_ = completed(self._scaling_, frames, weights)
            else:
                self._scaling_ = Scaling.of(frames, weights)
            corpus: Corpus = FrameCorpus.standardised(frames, self._scaling_)
        else:
            corpus, weights = self._read_training(X, sample_weight, labels)

        declared = None if classes is None else np.unique(np.asarray(list(classes)))
        if not hasattr(self, "classes_"):
            self._set_classes(labels[weights > 0] if declared is None else declared)
        elif declared is not None and declared.tolist() != self.classes_.tolist():
            raise ValueError(f"classes={classes!r} differs from the fitted {self.classes_!r}.")

        rows = balanced_rows(corpus, weights, self._class_indices(labels, weights))
        return sorted_by_value(rows) if isinstance(corpus, FrameCorpus) else rows

    def _count_classes(self, rows: Rows, earlier: Classes | None = None) -> Classes:
        """Give the classes of these rows and any earlier ones, and set ``class_prior_``."""
        totals = np.bincount(rows.labels, rows.counts, len(self.classes_))
        if earlier is not None:
            totals += earlier.totals
        self.class_prior_ = totals / totals.sum()
        return Classes(totals, read_class_weights(self.class_weight, self.classes_, totals))

    def _takes_frames(self, X: Any) -> bool:
        if hasattr(self, "classes_"):
            return hasattr(self, "_scaling_")
        if self.input_type == "auto":
            return self.alphabet is None and holds_frames(X)
        return self.input_type == "frames"

    def _in_own_units(self, corpus: FrameCorpus) -> list[np.ndarray]:
        """Give standardised sequences in the units and the form that ``fit`` was given."""
        return self._frames_as_given(corpus.split(self._scaling_.undo(corpus.frames)))
