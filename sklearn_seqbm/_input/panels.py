"""Tables that hold many recordings, as pandas and sktime lay them out.

pandas is optional, so its objects are recognised by their methods.
"""

from typing import Any

import numpy as np

from .._warnings import warn

# An id and a time are looked for in this corner of a table.
_ENOUGH_ROWS = 1000
_ENOUGH_COLUMNS = 32
_LEAST_STEPS = 8  # Fewer could rise by chance.


def split_panel(X: Any) -> list[Any] | None:
    """Give a table for each recording, with time down its rows; None if ``X`` is no panel."""
    if hasattr(type(X), "ngroup"):
        return _groups(X)
    if type(X).__module__.startswith("polars") and type(X).__name__.endswith("GroupBy"):
        raise TypeError(
            "X is a polars group_by, whose groups need not come in order. Make a sequence of each "
            'id: table.partition_by("id", include_key=False).'
        )
    if not hasattr(X, "iloc") or not X.size:
        return None
    first_cell = X.iloc[(0,) * X.ndim]
    if isinstance(first_cell, list) or getattr(first_cell, "ndim", 0) > 0:
        return _nested_rows(X) if X.size > len(X) else None
    # A Series of strings is a collection of sequences, whatever its index.
    if X.index.nlevels == 1 or (X.ndim == 1 and isinstance(first_cell, str | tuple)):
        return None
    levels = list(range(X.index.nlevels - 1))
    recordings = X.groupby(level=levels, sort=False, observed=True, dropna=False)
    return [recording.sort_index(kind="stable") for _, recording in recordings]


def _groups(grouped: Any) -> list[Any]:
    """Give a groupby's groups in order of first appearance, without their key columns."""
    groups = [group for _, group in grouped if len(group)]
    _, first_rows = np.unique(grouped.ngroup().dropna(), return_index=True)
    if (np.diff(first_rows) < 0).any():
        warn(
            "X is a groupby that sorts its keys, but its groups are read in order of first "
            "appearance. Group with sort=False, so that labels and results line up with them."
        )
    keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    names = [key for key in keys if isinstance(key, str | int)]
    return [groups[index].drop(columns=names, errors="ignore") for index in np.argsort(first_rows)]


def _nested_rows(table: Any) -> list[Any]:
    """Read a row for each recording, with a column for each channel and an array in each cell."""
    recordings = []
    for index, cells in enumerate(table.to_numpy()):
        shapes = [np.shape(cell) for cell in cells]
        if len(set(shapes)) > 1:
            raise ValueError(f"X row {index} has channels of different lengths: {shapes}.")
        recordings.append(type(table)(np.column_stack(list(cells)), columns=table.columns))
    return recordings


def _id_and_time(columns: dict[Any, np.ndarray]) -> tuple[Any, Any] | None:
    """Name a column of ids and one that rises within each id, in rows ordered by one of the two."""
    times = {name: column for name, column in columns.items() if column.dtype.kind in "iufmM"}
    sorted_times = {name: time for name, time in times.items() if (time[1:] >= time[:-1]).all()}
    for key, column in columns.items():
        values = column.astype(str) if column.dtype == object else column
        _, ids = np.unique(values, return_inverse=True)
        n_ids = ids.max() + 1
        if not 2 <= n_ids <= min(len(column) / 3, len(column) - _LEAST_STEPS):
            continue
        is_grouped = np.count_nonzero(np.diff(ids)) < n_ids
        order = np.argsort(ids, kind="stable")
        is_same_id = np.diff(ids[order]) == 0
        for name, time in (times if is_grouped else sorted_times).items():
            if (time[order][1:] > time[order][:-1])[is_same_id].all():
                return key, name
    return None


def refuse_long_table(X: Any, names: list[Any]) -> None:
    """Refuse a table with a row for each step, which says whose step it is and when."""
    if len(names) < 3 or len(set(names)) < len(names) or len(X) <= _LEAST_STEPS:
        return
    head = X.head(_ENOUGH_ROWS) if hasattr(X, "head") else X
    found = _id_and_time({name: np.asarray(head[name]) for name in names[:_ENOUGH_COLUMNS]})
    if found:
        key, time = found
        others = [name for name in names if name not in found]
        recipe = f"X.groupby({key!r}, sort=False)[{others!r:.200}]"
        if hasattr(type(X), "partition_by"):  # As polars spells it.
            recipe = f"X.drop({time!r}).partition_by({key!r}, include_key=False)"
        raise ValueError(
            f"X seems to have a row for each step, with an id in column {key!r} and a time in "
            f"column {time!r}. Make a sequence of each id: {recipe}. If each row really is a "
            "sequence, pass np.asarray(X)."
        )
