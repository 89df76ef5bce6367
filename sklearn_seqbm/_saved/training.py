"""Opening the training state that estimators shared up to format 6."""

import numpy as np

from .._parts import plain_part, to_plain
from .._training.seen import Seen
from .entries import Saved, rename_entries

_SKETCH_SIZE = 512


def migrate_training(saved: Saved) -> None:
    """Give a fitted model its ``_seed_``, ``_seen_`` and ``_stream_``.

    The old sketch was the smallest hashes of the rows. Their counts were not kept, and are taken
    to be 1.
    """
    state = saved["_state"]
    rename_entries(saved, "seed")

    smallest = np.asarray(state.pop("sketch"))
    n_rows = float(len(smallest))
    if len(smallest) == _SKETCH_SIZE:
        n_rows = max((_SKETCH_SIZE - 1) * 2.0**64 / float(smallest[-1]), n_rows)
    registers = Seen().add(smallest, np.ones(len(smallest))).registers
    saved["_seen_"] = to_plain(Seen(registers, n_rows, n_rows, n_rows))

    optimizer_state = state.pop("optimizer", None)
    n_updates = state.pop("n_updates", 0)
    is_streaming = optimizer_state is not None
    saved["_stream_"] = plain_part(
        "Stream",
        span=n_rows / 8 if is_streaming else n_rows,
        optimizer_state=optimizer_state,
        n_updates=n_updates * is_streaming,
        n_batches=float(n_updates * is_streaming),
    )
