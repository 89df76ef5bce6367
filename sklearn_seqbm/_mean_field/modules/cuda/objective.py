"""The modules' loss and its gradient, on a GPU: at most 11 calls a batch, with no transfer."""

import math
from typing import Any

import numpy as np

from ...._compute.device import Array, Device
from ...._parameters import draw_seed
from ...._training.layout import Weights
from ...._training.objective import Scratch
from ...._training.rows import Rows
from ..objective import LossSettings, ModuleObjective
from ..shape import Settling, Shape
from .batches import Deck, Shard
from .launching import kernels
from .network import CudaNetwork
from .partition import CudaPartition


class CudaObjective(ModuleObjective):
    """The loss and its gradient on a GPU."""

    def __init__(
        self, shape: Shape, settling: Settling, settings: LossSettings, rows: Rows, device: Device
    ) -> None:
        super().__init__(shape, settling, settings, rows, device)
        self._network = CudaNetwork(shape, settling, device)
        self._partition = CudaPartition(shape, device) if settings.generative_weight else None
        self._deck: Deck | None = None

    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Any]:
        if self._deck is None or self._deck.source is not rows:
            self._deck = None  # Frees its memory before the next is made.
            self._deck = Deck.shuffled(rows, self.batch_size, self.device)
        deck = self._deck
        if rng is None:
            return [Shard(deck, number) for number in range(deck.n_batches)]
        key = draw_seed(rng)
        return [
            Shard(deck, number, key, self.settings.dropout, self.settings.noise, draw_seed(rng))
            for number in range(deck.n_batches)
        ]

    def prepare(self, weights: Weights) -> Weights:
        self._network.prepare(weights)
        if self._partition:
            self._partition.prepare(weights)
        return weights

    def accumulate(
        self,
        weights: Weights,
        shard: Shard,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        generative_weight = self.settings.generative_weight
        batch = self._network.read(weights, shard, scratch)
        self._network.learn(weights, batch, generative_weight, scratch, loss, gradient)
        if gradient is not None and self.settings.tie:
            self._add_tie(weights, self.settings.tie * shard.deck.batch_mass, loss, gradient)

        if self._partition:  # The rest of the generative term: log Z.
            self._partition.add(weights, batch, generative_weight, scratch, loss, gradient)

    def _add_tie(self, weights: Weights, strength: float, loss: Array, gradient: Weights) -> None:
        n_input_items = math.prod(weights["inputs"].shape[:-1]) * self.shape.n_groups
        kernels().tie(
            n_input_items + math.prod(weights["visible"].shape[:-1]),
            n_input_items,
            weights["inputs"],
            weights["visible"],
            self._network.n_chains,
            self.shape.n_groups,
            self.shape.n_classes,
            strength,
            gradient["inputs"],
            gradient["visible"],
            loss,
        )
