"""Reading ``y`` and ``sample_weight``."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._warnings import warn
from .containers import is_missing, open_rows, to_array

SPLIT_CODE = "X = np.split(X, np.cumsum(lengths)[:-1])"
_ENOUGH_ROWS = 100


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Give a finite, non-negative float64 weight per row, not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Iterator):
        sample_weight = list(sample_weight)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold a number for each row: {error}.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(bad):
        raise ValueError(
            f"sample_weight is {weights[bad[0]]} in row {bad[0]}. Weights are counts: "
            "they cannot be negative, NaN or infinite."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to learn from.")
    return weights


def weighted_mean(values: np.ndarray, sample_weight: Any) -> Any:
    """Average over the rows. One of weight zero is left out, even if its value is infinite."""
    if not len(values):
        raise ValueError("X has 0 samples, so there is nothing to average over.")
    weights = read_weights(sample_weight, len(values))
    return np.average(values[weights > 0], axis=0, weights=weights[weights > 0])


def _warn_of_stray_labels(given: Sequence[str]) -> None:
    """Warn of a blank label, or of two labels that look like spellings of one."""
    first_spellings: dict[str, str] = {}
    for label in dict.fromkeys(given):
        key = unicodedata.normalize("NFKC", label).strip()
        if not key:
            warn(f"y is blank in row {given.index(label)}, and the blank is learnt as a class.")
            return
        # In short labels, such as letters and genotypes, the case often is the class.
        other = first_spellings.setdefault(key.casefold() if len(key) > 2 else key, label)
        if other != label:
            warn(
                f"y has both {other!r} and {label!r} (row {given.index(label)}), which are learnt "
                "as two classes. If they are one class, spell them alike."
            )
            return


def _check_each_label(given: Sequence[Any]) -> None:
    if any(map(is_missing, given)):
        row = next(i for i, label in enumerate(given) if is_missing(label))
        raise ValueError(f"y has a missing label (NaN) in row {row}.")
    is_text = np.array([isinstance(label, str) for label in given], dtype=bool)
    if is_text.any() and not is_text.all():
        raise ValueError(
            f"y mixes strings (row {is_text.argmax()}) with other labels (row {is_text.argmin()})."
        )


def refuse_lengths(y: Any, n_rows: int) -> None:
    """Refuse the call ``(X, lengths)``, in which hmmlearn takes sequences stacked in one array."""
    if not isinstance(y, Sized) or getattr(y, "ndim", 1) != 1 or len(y) >= n_rows:
        return
    lengths = np.asarray(y)
    if lengths.dtype.kind in "iu" and lengths.sum() == n_rows:
        raise ValueError(
            f"X has {n_rows} rows and y has {len(y)} numbers that sum to {n_rows}, as if X held "
            f"sequences one after another and y their lengths. Split X first: {SPLIT_CODE}."
        )


def _has_length(value: Any) -> bool:
    return isinstance(value, Sized) and getattr(value, "ndim", 1) > 0 and not sparse.issparse(value)


def _lengths(rows: Iterable[Any], split: Callable[[str], Sized]) -> list[int]:
    """Give each row's number of steps. A row that is no sequence has none."""
    rows = (split(row) if isinstance(row, str) else row for row in rows)
    return [len(row) if _has_length(row) else 0 for row in rows]


def _are_tags(rows: Any, y: Any, split: Callable[[str], Sized]) -> bool:
    """Tell whether ``y`` has an item for each step, in one flat list or in one for each row."""
    if len(y) != len(rows):
        return len(y) == sum(_lengths(rows, split)) > len(rows)
    targets = list(islice(to_array(y) if hasattr(y, "__array__") else y, _ENOUGH_ROWS))
    lengths = _lengths(rows[:_ENOUGH_ROWS], split)
    if max(lengths, default=0) < 2 or lengths != _lengths(targets, split):
        return False
    if not all(isinstance(target, str) for target in targets):
        return True
    # Class names may be as long as their sequences by chance, but then they are few.
    return len(set(lengths)) > 2 or len(set(targets)) > max(len(targets) / 2, 10)


def refuse_tags(X: Any, y: Any) -> None:
    """Refuse a ``y`` that has a tag for each step of ``X``, which must not be an iterator."""
    if not _has_length(y):
        return
    rows = open_rows(X)
    if _are_tags(rows, y, str.strip) or _are_tags(rows, y, str.split):
        raise ValueError(
            "y has a tag for each step, but this estimator does not learn tags. Use "
            "SequenceTagger, with a list of tags for each sequence. A classifier takes one label "
            "for each sequence."
        )


def read_labels(y: Any, n_rows: int) -> np.ndarray:
    """Give a class label per row."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    if isinstance(y, Iterator):
        y = list(y)
    # NumPy would turn the NaN in ["a", nan] into the label "nan".
    given = y if isinstance(y, list | tuple) else np.asarray(y).ravel().tolist()
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_rows:
        refuse_lengths(labels, n_rows)
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(labels)}."
        )
    if set(map(type, given)) not in ({str}, {int}):
        _check_each_label(given)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"y has infinity in row {np.isinf(labels).argmax()}.")
    check_classification_targets(labels)
    if len(given) and isinstance(given[0], str):
        _warn_of_stray_labels(given)
    return labels


def read_class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Give a weight per class. ``totals`` is each class's sum of sample weights."""
    if class_weight == "balanced":
        return totals.mean() / np.where(totals > 0, totals, totals.mean())
    given, labels = class_weight or {}, classes.tolist()
    # A fold may lack a class, so a stranger is an error only beside a class with no weight.
    if set(given) - set(labels) and set(labels) - set(given):
        strangers = [label for label in given if label not in labels]
        raise ValueError(
            f"class_weight names {strangers}, which are not among the classes {labels}."
        )
    weights = np.array([given.get(label, 1.0) for label in labels], dtype=np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights @ totals > 0):
        raise ValueError(
            f"class_weight must be finite, not negative and not all zero; got {given}."
        )
    return weights
