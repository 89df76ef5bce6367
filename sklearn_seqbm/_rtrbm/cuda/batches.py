"""Training rows that go to the GPU once, and the batches that it deals from them."""

from typing import NamedTuple

import numpy as np

from ..._compute.cuda import WARP
from ..._compute.device import Array, Device
from ..._training.cuda_batches import slots_for
from ..._training.rows import Rows
from ..trie import truncated
from .launching import kernels

_THREADS_TO_FILL = 2**19
_MAX_STATE_FLOATS = 2**26


class Batch(NamedTuple):
    """Sequences end to end, on the device. Each array but ``offsets`` has a value for each node."""

    offsets: Array
    """The first node of each slot, and then the number of nodes."""
    inputs: Array
    """The code that leads to the node."""
    targets: Array
    """The code that the node predicts."""
    weights: Array
    """0 for lead-in and padding."""
    positions: Array
    """The index of the target among the rows' codes; 0 for padding."""


class Deck:
    """The pieces of some rows, on the device. Every batch is dealt into the same arrays."""

    def __init__(self, rows: Rows, bptt_steps: int, batch_size: int, device: Device) -> None:
        pieces = truncated(rows.corpus, bptt_steps)
        order, self.n_batches, offsets = slots_for(pieces.stops - pieces.starts, batch_size)
        pieces = pieces.take(order)
        self.rows = rows
        self._codes = device.put(rows.corpus.codes)
        self._pieces = device.put(np.column_stack([pieces.starts, pieces.counted, pieces.stops]))
        self._weights = device.floats(rows.weights[pieces.rows])

        slots = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        self._slots = device.put(slots)
        self._batch = Batch(
            offsets=device.put(offsets),
            inputs=device.xp.empty(len(slots), dtype=np.int32),
            targets=device.xp.empty(len(slots), dtype=np.int32),
            weights=device.empty(len(slots)),
            positions=device.xp.empty(len(slots), dtype=np.int64),
        )

    def deal(self, index: int, key: int) -> Batch:
        """Give one batch of the shuffle that ``key`` chooses, in place of the last."""
        batch = self._batch
        kernels().deal(
            len(self._slots),
            self._slots,
            batch.offsets,
            index,
            self.n_batches,
            key,
            len(self._pieces),
            self._pieces,
            self._weights,
            self._codes,
            batch.inputs,
            batch.targets,
            batch.weights,
            batch.positions,
        )
        return batch


def largest_batch_size(n_hidden: int, mean_length: float) -> int:
    """Give the most sequences that a batch has by default: enough to fill a card, within memory."""
    width = max(n_hidden, WARP)
    enough = max(4096, _THREADS_TO_FILL // width)
    return max(min(enough, int(_MAX_STATE_FLOATS / (width * mean_length))), 1)
