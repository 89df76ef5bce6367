"""Finding, inside what the user passed, the model that a display can show."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._anomaly.detector import SequenceAnomalyDetector
from .._baselines.generative import GenerativeClassifier
from ._base import Position


def final_step(estimator: Any, X: Any = None) -> tuple[Any, Any]:
    """Give the estimator at the end of any searches and pipelines, and X as it sees it."""
    check_is_fitted(estimator)
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return estimator, X
    if X is not None and len(estimator) > 1:
        X = estimator[:-1].transform(X)
    return final_step(estimator[-1], X)


def class_index(classifier: Any, y: Any, X: Any = None) -> int:
    """Give the place of ``y`` among the classes. None is the class predicted for X's one row."""
    classes = classifier.classes_.tolist()
    if y is None and X is not None:
        y = classifier.predict(X)[0]
    if y not in classes:
        raise ValueError(f"y must be one of the classes {classes}; got {y!r}.")
    return classes.index(y)


def inner_model(estimator: Any, y: Any, X: Any = None) -> Any:
    """Give a detector's model, or a ``GenerativeClassifier``'s for the class ``y``."""
    if isinstance(estimator, GenerativeClassifier):
        return estimator._models()[class_index(estimator, y, X)]
    if y is not None and not hasattr(estimator, "classes_"):
        raise ValueError(f"y picks a class, but {type(estimator).__name__} is not a classifier.")
    return estimator._model if isinstance(estimator, SequenceAnomalyDetector) else estimator


def require(is_suited: bool, model: Any, display: type, takes: str) -> None:
    if not is_suited:
        raise TypeError(f"{display.__name__} takes {takes}; got {type(model).__name__}.")


def steps_of(model: Any, X: Any, n_steps: int) -> list[Any]:
    """Give the symbols of X's one row, known to the model or not, or its frames' positions."""
    if not hasattr(model, "_alphabet_"):
        return list(map(Position, range(n_steps)))
    reading = model._read(X)
    return [reading.symbols[code] for code in reading.corpus.codes]
