"""Steps that the migrations of several estimators share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._counts.table import Table
from .._parts import to_plain

Saved = dict[str, Any]
"""An estimator's attributes, with parts in their plain form. A migration edits it in place."""

Steps = dict[str, Callable[[Saved], None]]
"""A migration for each estimator or base class that needs one, by the class's name."""


def rename_entries(saved: Saved, *names: str) -> None:
    """Make each of these entries of ``_state``, where it is there, a private fitted attribute."""
    for name in names:
        if name in saved["_state"]:
            saved[f"_{name}_"] = saved["_state"].pop(name)


def set_structural(saved: Saved, parameter: str, value: Any) -> None:
    """Set a parameter that shapes the model, as if the model had been fitted with it."""
    saved[parameter] = value
    if "_structure_" in saved:
        saved["_structure_"] = saved["_structure_"] | {parameter: value}


def table_part(arrays: list[np.ndarray]) -> Saved:
    """Name the arrays of an n-gram table, which were saved as a list."""
    return to_plain(Table(*arrays))
