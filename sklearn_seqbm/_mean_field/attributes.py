"""The classifier's fitted weights, in the form that users read."""

import numpy as np
from scipy.linalg import block_diag
from sklearn.utils.validation import check_is_fitted

from .machine import Machine


class WeightAttributes:
    """Properties that unpack the modules and the blend. A group's units are adjacent."""

    _machine_: Machine

    @property
    def blend_(self) -> np.ndarray:
        """The weights of the module's score, the couplings among neighbours and the log prior."""
        check_is_fitted(self)
        weights = self._machine_.blend.weights
        return np.array(
            [weights["modules"], weights.get("counts", 0), self._machine_.blend.prior_weight]
        )

    @property
    def pair_blend_(self) -> float:
        """The weight of the pairs and runs."""
        check_is_fitted(self)
        return self._machine_.blend.weights.get("pairs", 0.0)

    @property
    def filter_blend_(self) -> float:
        """The weight of the filters."""
        check_is_fitted(self)
        return self._machine_.blend.weights.get("filters", 0.0)

    @property
    def embeddings_(self) -> np.ndarray:
        """Each symbol's learnt vector."""
        check_is_fitted(self)
        if not self._machine_.modules.weights["vectors"].size:
            raise AttributeError("embeddings_ needs symbols, and an embedding_size above 0.")
        return self._machine_.modules.weights["vectors"].copy()

    @property
    def symbol_weights_(self) -> np.ndarray:
        """The weights from the symbols in view to a slice's units."""
        check_is_fitted(self)
        modules = self._machine_.modules
        if modules.frame_windows:
            raise AttributeError("This classifier was fitted on frames: see frame_weights_.")
        by_vector = self._input_weights(modules.shape.window)
        return modules.weights["vectors"] @ by_vector if modules.shape.embedding_size else by_vector

    @property
    def frame_weights_(self) -> np.ndarray:
        """The weights from the spans of a window to a slice's units."""
        check_is_fitted(self)
        if not self._machine_.modules.frame_windows:
            raise AttributeError("This classifier was fitted on symbols: see symbol_weights_.")
        return self._input_weights(len(self._machine_.modules.frame_windows.edges) - 1)

    @property
    def within_weights_(self) -> np.ndarray:
        """The symmetric weights among the units of a slice."""
        upper = np.triu(self._unit_by_unit("within"), 1)
        return upper + upper.swapaxes(1, 2)

    @property
    def between_weights_(self) -> np.ndarray:
        """The weights from the units of a slice to those of the next."""
        return self._unit_by_unit("between")

    def _input_weights(self, window: int) -> np.ndarray:
        """Give an array of shape (n_classes, window, width, n_hidden), through any shared units."""
        shape = self._machine_.modules.shape
        weights = self._machine_.modules.weights["inputs"]
        if shape.n_shared:
            weights = np.tensordot(self._machine_.modules.weights["shared"], weights, 1)
        width = len(weights) // window
        weights = weights.reshape(window, width, shape.n_units, shape.n_classes, shape.n_groups)
        n_hidden = shape.n_groups * shape.n_units
        return weights.transpose(3, 0, 1, 4, 2).reshape(shape.n_classes, window, width, n_hidden)

    def _unit_by_unit(self, name: str) -> np.ndarray:
        check_is_fitted(self)
        shape = self._machine_.modules.shape
        size = (shape.n_units, shape.n_units, shape.n_classes, shape.n_groups)
        by_class = self._machine_.modules.weights[name].reshape(size).transpose(2, 3, 0, 1)
        return np.array([block_diag(np.zeros((0, 0)), *groups) for groups in by_class])
