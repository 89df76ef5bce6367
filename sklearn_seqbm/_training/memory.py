"""A model's *memory*: a bounded, uniform sample of the distinct training rows, chosen by hash.

A row that is seen again changes nothing, so several passes of ``partial_fit`` count as one.
"""

from typing import Any

import numpy as np

from .rows import MIN_HELD_OUT, Rows, ranks_among_equals

_SYMBOLS_IN_ALL = 600_000
_SYMBOLS_A_CLASS = 100_000


def row_keys(rows: Rows) -> np.ndarray:
    """Give each of ``balanced_rows`` a number in [0, 1) that depends only on what it holds."""
    prints = rows.corpus.fingerprints(rows.labels)
    copies = ranks_among_equals(prints)
    return rows.corpus.fingerprints(rows.labels + (copies << 32)) / 2.0**64


def remember(
    rows: Rows, n_classes: int, earlier: tuple[Rows, np.ndarray] | None = None
) -> tuple[Rows, np.ndarray]:
    """Give the rows with the lowest keys of each class, and those keys. Weights become counts."""
    keys = row_keys(rows)
    rows = Rows(rows.corpus, rows.weights / np.median(rows.weights), rows.labels)
    if earlier:
        rows, keys = Rows.concatenate([earlier[0], rows]), np.concatenate([earlier[1], keys])
    order = np.unique(keys, return_index=True)[1]
    order = order[np.argsort(rows.labels[order], kind="stable")]
    labels, sizes = rows.labels[order], rows.corpus.lengths[order] + 1
    before = np.cumsum(sizes) - sizes
    before -= before[np.searchsorted(labels, labels)]
    kept = order[before < max(_SYMBOLS_IN_ALL // n_classes, _SYMBOLS_A_CLASS)]
    return rows.take(kept), keys[kept]


def add_to_memory(state: dict[str, Any], rows: Rows, n_classes: int) -> tuple[Rows, np.ndarray]:
    """Replace a state's ``memory`` and ``keys``. Give that memory, and which rows are new."""
    earlier = (Rows.from_arrays(state["memory"]), state["keys"]) if "memory" in state else None
    memory, keys = remember(rows, n_classes, earlier)
    is_new = ~np.isin(keys, state.get("keys", []))
    state.update(memory=memory.arrays(), keys=keys)
    return memory, is_new


def lower_key_limit(state: dict[str, Any], fraction: float, most: int) -> None:
    """Reserve a stream's rows of lowest key for validation: that share of them, up to ``most``.

    The limit only falls, so a reserved row has never been trained on. The first rows are too few
    to spare any, and are marked as exposed.
    """
    keys = state["keys"]
    if len(keys) * fraction < MIN_HELD_OUT:
        state["exposed"] = keys
    lowest = np.sort(keys)[most:][:1].tolist()
    state["key_limit"] = min([state.get("key_limit", fraction), *lowest])


def are_reserved(state: dict[str, Any], keys: np.ndarray) -> np.ndarray:
    return (keys < state.get("key_limit", 0.0)) & ~np.isin(keys, state.get("exposed", []))


def split_reserved(state: dict[str, Any]) -> tuple[Rows, Rows] | None:
    """Give the memory's reserved rows and its others; None where either are too few to judge by."""
    memory, is_held = Rows.from_arrays(state["memory"]), are_reserved(state, state["keys"])
    if not MIN_HELD_OUT <= is_held.sum() < len(memory):
        return None
    return memory.where(is_held), memory.where(~is_held)


def release_reserved(state: dict[str, Any]) -> None:
    """Reserve no row from now on, since a whole fit learns them all."""
    state["key_limit"] = 0.0
    state.pop("reserved", None)
