"""The estimator code that both RTRBMs share."""

from typing import Any, ClassVar

from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted

from .._compute.device import Device
from .._mixins import SequenceTransformerMixin
from .._parameters import AUTO, FRACTION, NON_NEGATIVE, Rule, auto, integer, one_of
from .._training.estimator import DescentEstimator
from .._training.layout import Weights

MAX_HIDDEN = 8192
TYPICAL_EPOCHS = 10
"""For estimating the work of a fit."""
GRADIENT_COST = 3
"""The work of a step of training, in steps of scoring."""

_STEPS = integer(1)
_STEP_RANGE = Rule(
    lambda value: (
        isinstance(value, tuple | list) and len(value) == 2 and all(map(_STEPS.accepts, value))
    ),
    "a pair of them",
)


class RecurrentEstimator(
    ClassNamePrefixFeaturesOutMixin, SequenceTransformerMixin, DescentEstimator
):
    """An RTRBM's recurrent weights as fitted attributes, and their parameters."""

    n_hidden: Any
    init_scale: float

    _structure: ClassVar[tuple[str, ...]] = ("n_hidden",)
    _recurrent_rules: ClassVar[dict[str, Rule]] = {
        **DescentEstimator._training_rules,
        "n_hidden": AUTO | integer(1, MAX_HIDDEN),
        "cd_steps": _STEPS | _STEP_RANGE,
        "solver": one_of("adam", "sgd"),
        "dropout": AUTO | FRACTION,
        "alpha": AUTO | NON_NEGATIVE,
        "init_scale": NON_NEGATIVE,
        "bptt_steps": integer(1),
        "pooling": one_of("mean", "last"),
    }

    @property
    def _n_features_out(self) -> int:
        return len(self.intercept_hidden_)

    def _width(self, default: int) -> int:
        """Give the number of hidden units, which the first call fixes."""
        if hasattr(self, "components_"):
            return len(self.components_)
        return int(auto(self.n_hidden, default))

    def _device_for(self, n_steps: float, n_visible: int, n_hidden: int) -> Device:
        """Choose the device for about the work of running a machine over this many steps."""
        return self._device(n_steps * n_hidden * (n_hidden + n_visible))

    def _weights(self) -> Weights:
        check_is_fitted(self)
        return {
            "drive": self.components_.T,
            "recurrent": self.recurrent_weights_.T,
            "hidden": self.intercept_hidden_,
            "initial": self.intercept_initial_[None],
            "visible": self.intercept_visible_,
        }

    def _set_recurrence(self, weights: Weights, n_visible: int, n_hidden: int) -> None:
        """Store host weights as fitted attributes, without their padding."""
        self.components_ = weights["drive"][:n_visible, :n_hidden].copy().T
        self.recurrent_weights_ = weights["recurrent"][:n_hidden, :n_hidden].T.copy()
        self.intercept_hidden_ = weights["hidden"][:n_hidden].copy()
        self.intercept_initial_ = weights["initial"][0, :n_hidden].copy()
        self.intercept_visible_ = weights["visible"][:n_visible].copy()
