"""Displays in scikit-learn's style. They need matplotlib, which is imported on first use."""

from ._modules import HiddenActivityDisplay, HintonDisplay
from ._sequences import HiddenDistanceDisplay, NextSymbolDisplay, SurprisalDisplay
from ._training import TrainingCurveDisplay

__all__ = [
    "HiddenActivityDisplay",
    "HiddenDistanceDisplay",
    "HintonDisplay",
    "NextSymbolDisplay",
    "SurprisalDisplay",
    "TrainingCurveDisplay",
]
