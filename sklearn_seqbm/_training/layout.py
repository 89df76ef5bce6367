"""A model's weights as one flat array, so that an update is a single pass."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._compute.device import Array
from .._compute.simd import padded

MAX_WEIGHTS = 200_000_000

Weights = dict[str, Array]


@dataclass(frozen=True)
class Block:
    """One array of weights, and how the optimiser treats it."""

    shape: tuple[int, ...]
    rate: float = 1.0
    """Multiplies the learning rate."""
    penalty: float = 0.0
    """Half of this times the sum of squares is added to the loss."""
    decay: float = 0.0
    """Shrinkage per unit of learning rate, outside Adam's scaling."""
    bound: float = math.inf
    sparse: bool = False
    """Whether weights with no gradient sit a step out: their moments stay, and they do not decay.

    It is for a large table, of which a batch reads few rows. Those should be whole vectors.
    """
    whitened: bool = False
    """Whether the gradient of this square matrix is whitened, as ``whitening`` describes."""


class Layout:
    """Where each named block lies in the flat array."""

    def __init__(self, blocks: dict[str, Block], advice: str) -> None:
        self.blocks = blocks
        sizes = [padded(math.prod(block.shape)) for block in blocks.values()]
        self.size = sum(sizes)
        if self.size > MAX_WEIGHTS:
            raise ValueError(
                f"This model would have {self.size:,} weights, too many for memory; the limit is "
                f"{MAX_WEIGHTS:,}. {advice}"
            )
        self.bounds = np.cumsum([0, *sizes])

    def views(self, flat: Array) -> Weights:
        return {
            name: flat[start : start + math.prod(block.shape)].reshape(block.shape)
            for (name, block), start in zip(self.blocks.items(), self.bounds.tolist(), strict=False)
        }

    def pack(self, weights: Weights) -> np.ndarray:
        """Lay host arrays out flat, padding each with zeros to its block's shape."""
        flat = np.zeros(self.size, dtype=np.float32)
        for name, view in self.views(flat).items():
            view[tuple(map(slice, weights[name].shape))] = weights[name]
        return flat

    def settings(self) -> np.ndarray:
        """Give the rate, penalty, decay, bound and sparseness (0 or 1) of each block."""
        rows = [(b.rate, b.penalty, b.decay, b.bound, b.sparse) for b in self.blocks.values()]
        return np.array(rows, dtype=np.float32)

    @cached_property
    def penalties(self) -> np.ndarray:
        """The penalty on each weight of the flat array."""
        return np.repeat(self.settings()[:, 1], np.diff(self.bounds))
