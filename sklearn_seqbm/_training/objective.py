"""What the training loop needs from a model."""

import math
import threading
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._compute.device import Array, Device
from .layout import Layout, Weights
from .rows import Rows

_MAX_SHARDS = 16
_MAX_GRADIENT_FLOATS = 2**27


class Scratch(threading.local):
    """Named float32 buffers, a set for each thread. Only their number of rows may vary."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers: dict[str, Array] = {}

    def __call__(self, name: str, n_rows: int, *row_shape: int) -> Array:
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < n_rows:
            buffer = self._buffers[name] = self._device.empty(n_rows + n_rows // 4, *row_shape)
        return buffer[:n_rows]


class Objective(ABC):
    """A loss and its gradient, over shards of rows.

    A batch is ``n_shards`` shards, each with a gradient of its own. The optimiser adds those in a
    fixed order, so the model does not depend on the number of threads.
    """

    device: Device
    layout: Layout
    batch_size: int
    n_shards: int = 1

    def _share_out(self, work_per_batch: float, work_per_shard: float) -> None:
        """Use as many shards, a power of two, as are each worth handing to a thread."""
        most = min(_MAX_SHARDS, self.batch_size, _MAX_GRADIENT_FLOATS // self.layout.size)
        worthwhile = max(min(work_per_batch / work_per_shard, most), 1)
        self.n_shards = 1 if self.device.is_gpu else 2 ** int(math.log2(worthwhile))

    def n_items(self, rows: Rows) -> int:
        """Count what ``batch_size`` counts: rows, or the pieces that they are cut into."""
        return len(rows)

    def n_batches(self, rows: Rows) -> int:
        return -(-self.n_items(rows) // self.batch_size)

    @abstractmethod
    def chance_loss(self) -> float:
        """Give the loss of guessing."""

    @abstractmethod
    def mass(self, rows: Rows) -> float:
        """Give the total weight of what the loss is averaged over: symbols, frames or rows."""

    @abstractmethod
    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Any]:
        """Plan a pass, ``progress`` of the way through training; without ``rng``, for scoring."""

    def prepare(self, weights: Weights) -> Weights:
        """Add whatever is derived from the weights once an update."""
        return weights

    @abstractmethod
    def accumulate(
        self, weights: Weights, shard: Any, scratch: Scratch, loss: Array, gradient: Weights | None
    ) -> None:
        """Add a shard's weighted loss to ``loss[0]``, and fill the zeroed ``gradient``."""
