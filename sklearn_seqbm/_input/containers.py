"""Opening the containers that hold sequences, whether of symbols or of frames."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .panels import refuse_long_table, split_panel


class Columns(NamedTuple):
    """The shape of an ``X`` that is a table: a row for each sequence, a column for each step."""

    width: int
    names: list[Any] | None
    is_padded: bool
    """Whether some rows end early, so that the width is an accident of the longest row."""


def is_missing(value: Any) -> bool:
    """Recognise None, NaN, NaT and ``pandas.NA``."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True


def rereadable(X: Any) -> Any:
    """Give a list in place of an iterator, which could be read only once, or of a panel."""
    return list(X) if isinstance(X, Iterator) else split_panel(X) or X


def to_array(values: Any) -> np.ndarray:
    """Convert an array-like. The masked cells of a masked array become None."""
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data.astype(object))
    return np.asarray(values)


def column_names(table: Any) -> list[Any] | None:
    """Give the names of the columns of a pandas, polars or Arrow table."""
    if hasattr(type(table), "column_names"):  # Arrow's ``columns`` are the data.
        return table.column_names
    return list(table.columns) if hasattr(table, "columns") else None


def _check_collection(X: Any) -> None:
    """Refuse what is plainly not an ordered collection of sequences."""
    if isinstance(X, str | bytes):
        raise TypeError(
            f"X is a single {type(X).__name__}, not a collection of sequences. "
            f"Wrap it in a list: [{X[:20]!r}]."
        )
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix, but sparse input holds no sequences. Pass lists.")
    if isinstance(X, Mapping) or not (isinstance(X, Iterable) or hasattr(X, "__array__")):
        raise TypeError(f"X must be a collection of sequences; got {type(X).__name__}.")
    if isinstance(X, set | frozenset):
        raise TypeError("X is a set, which has no order to give results in. Pass sorted(X).")


def _refuse_lone_sequence(X: Any, items: list[Any]) -> None:
    """Refuse an object that iterates over its letters as a string does, such as Biopython's Seq."""
    if type(X).__module__ == "builtins" or isinstance(X, Iterator | list | tuple) or not items:
        return
    if all(isinstance(item, str) and len(item) == 1 for item in items):
        raise TypeError(
            f"X is a single {type(X).__name__}, not a collection of sequences. "
            "Wrap it in a list: [X]."
        )


def open_rows(X: Any) -> list[Any] | np.ndarray:
    """Give the sequences as a list, or as an array of two or more dimensions."""
    _check_collection(X)
    if (recordings := split_panel(X)) is not None:
        return recordings
    if not hasattr(X, "__array__"):
        rows = list(X)
        _refuse_lone_sequence(X, rows)
        return rows
    refuse_long_table(X, column_names(X) or [])
    array = to_array(X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold symbols or real numbers.")
    if array.ndim == 0:
        raise TypeError(f"X must be a collection of sequences; got {array!r}.")
    if array.ndim == 1:
        return array.tolist()
    if array.ndim == 2 and array.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    if array.ndim == 2 and array.shape[1] == 1:
        column = array[:, 0].tolist()
        if column_names(X) or not all(isinstance(cell, Number) for cell in column):
            return column
    return array
