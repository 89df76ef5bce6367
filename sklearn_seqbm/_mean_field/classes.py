"""How common each class is, and how much it matters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._parts import part
from .._training.rows import Rows


@part
class Classes(NamedTuple):
    """Each class's total count of rows, and its ``class_weight``."""

    totals: np.ndarray
    weights: np.ndarray

    @property
    def masses(self) -> np.ndarray:
        """The weighted totals, scaled to add up to the number of rows."""
        return self.totals * self.relative_weights

    @property
    def relative_weights(self) -> np.ndarray:
        """The weights, scaled so that their mean over the rows is 1."""
        return self.weights / np.average(self.weights, weights=self.totals)

    @property
    def log_prior(self) -> np.ndarray:
        return np.log(np.maximum(self.masses / self.masses.sum(), 1e-12))

    def weigh(self, rows: Rows) -> Rows:
        """Give the rows as a loss weighs them."""
        weights = rows.weights * np.maximum(self.relative_weights, 1e-6)[rows.labels]
        return replace(rows, weights=weights.astype(np.float32))
