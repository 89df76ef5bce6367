"""Displays in scikit-learn's style. They need matplotlib, which is imported on first use.

Each also takes a pipeline, a search, a ``GenerativeClassifier`` or a ``SequenceAnomalyDetector``
that holds a model it can show.
"""

from ._evidence import EvidenceDisplay
from ._hidden import HiddenActivityDisplay, HintonDisplay
from ._sequences import HiddenDistanceDisplay, NextSymbolDisplay, SurprisalDisplay
from ._tags import TagDisplay
from ._training import TrainingCurveDisplay

__all__ = [
    "EvidenceDisplay",
    "HiddenActivityDisplay",
    "HiddenDistanceDisplay",
    "HintonDisplay",
    "NextSymbolDisplay",
    "SurprisalDisplay",
    "TagDisplay",
    "TrainingCurveDisplay",
]
