"""The way in for an estimator that takes sequences of symbols or of frames."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import FrameEstimator, SymbolEstimator
from .._input.corpus import Corpus
from .._input.frames import holds_frames
from .._input.scaling import Scaling
from .frames import FrameCorpus, completed


class SymbolOrFrameEstimator(SymbolEstimator, FrameEstimator):
    """An estimator whose first rows decide whether it reads symbols or frames."""

    input_type: str

    _scaling_: Scaling
    """Only for frames."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.input_type != "symbols"
        return tags

    @property
    def _fitted_input_type(self) -> str:
        return "frames" if hasattr(self, "_scaling_") else "symbols"

    def _read_sequences(self, X: Any) -> Corpus:
        """Give codes in the fitted alphabet, or standardised frames."""
        check_is_fitted(self)
        if self._fitted_input_type == "frames":
            return FrameCorpus.standardised(self._read_frames(X), self._scaling_)
        return self._encode(X)

    def _read_training_sequences(
        self, X: Any, sample_weight: Any, labels: np.ndarray | None = None
    ) -> tuple[Corpus, np.ndarray]:
        """Do the same, and give the weights too. A first call sets the alphabet or the scaling.

        ``X`` must not be an iterator: see ``rereadable``.
        """
        if not self._takes_frames(X):
            return self._read_training(X, sample_weight, labels)
        frames, weights = self._read_training_frames(X, sample_weight, labels)
        if hasattr(self, "_scaling_"):
            self._scaling_ = completed(self._scaling_, frames, weights)
        else:
            self._scaling_ = Scaling.of(frames, weights)
        return FrameCorpus.standardised(frames, self._scaling_), weights

    def _takes_frames(self, X: Any) -> bool:
        if hasattr(self, "_scaling_") or hasattr(self, "_alphabet_"):
            return self._fitted_input_type == "frames"
        if self.input_type == "auto":
            return self.alphabet is None and holds_frames(X)
        return self.input_type == "frames"

    def _in_own_units(self, corpus: FrameCorpus) -> list[np.ndarray]:
        """Give standardised sequences in the units and the form that ``fit`` was given."""
        return self._frames_as_given(corpus.split(self._scaling_.undo(corpus.frames)))
