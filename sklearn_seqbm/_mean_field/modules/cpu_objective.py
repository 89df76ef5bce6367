"""The modules' loss and its gradient, on the CPU."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._compute.device import Device
from ..._parameters import draw_seed
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..._training.rows import Rows, deal
from .cpu_network import Network
from .objective import LossSettings, ModuleObjective
from .partition import Partition
from .shape import Settling, Shape
from .windows import vectors_of

_LEAST_LOG_PROBA = -30  # Keeps the gradient clear of subnormal numbers, which are slow.


class Shard(NamedTuple):
    rows: Rows
    noise: float
    seed: int


class CpuObjective(ModuleObjective):
    """The loss and its gradient on the CPU."""

    def __init__(
        self, shape: Shape, settling: Settling, settings: LossSettings, rows: Rows, device: Device
    ) -> None:
        super().__init__(shape, settling, settings, rows, device)
        self._network = Network(shape, settling)
        self._partition = Partition(shape) if settings.generative_weight else None

    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Any]:
        noise = 0.0
        if rng is not None:
            rows = self._with_dropout(rows.take(rng.permutation(len(rows))), rng)
            noise = self.settings.noise
        bounds = np.unique(deal(len(rows), self.batch_size, self.n_shards)).tolist()
        return [
            Shard(rows.slice(start, stop), noise, 0 if rng is None else draw_seed(rng))
            for start, stop in pairwise(bounds)
        ]

    def accumulate(
        self,
        weights: Weights,
        shard: Shard,
        scratch: Scratch,
        loss: np.ndarray,
        gradient: Weights | None,
    ) -> None:
        rows = shard.rows
        generative_weight = self.settings.generative_weight
        activities = self._network.forward(weights, rows.corpus, scratch, shard.noise, shard.seed)

        targets = rows.labels[:, None] == np.arange(self.shape.n_classes)
        targets = targets * rows.weights[:, None]
        logits = activities.scores - activities.scores.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logits, _LEAST_LOG_PROBA))
        totals = odds.sum(axis=1)
        loss += rows.weights @ np.log(totals) - np.vdot(targets, logits)

        if gradient is not None:
            deltas = odds * (rows.weights / totals)[:, None] - targets * (1 + generative_weight)
            self._network.backward(weights, rows.corpus, activities, deltas, scratch, gradient)
        if gradient is not None and self.settings.tie:
            loss += self._add_tie(weights, self.settings.tie * rows.weights.sum(), gradient)

        # The generative term: minus the score in the row's own class, plus log Z.
        if self._partition:
            own = targets * generative_weight
            lengths, length_of_row = np.unique(rows.corpus.lengths, return_inverse=True)
            masses = own.T @ (length_of_row[:, None] == np.arange(len(lengths))).astype(float)
            loss += self._partition.add(weights, lengths, masses, gradient)
            loss -= np.vdot(own, activities.scores)

    def _with_dropout(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Replace some vectors by the last one: that of UNKNOWN, or zeros for frames."""
        corpus = rows.corpus
        if not self.settings.dropout:
            return rows
        n_vectors = len(vectors_of(corpus, range(self.shape.n_codes)))
        is_dropped = rng.random(len(corpus.codes), np.float32) < self.settings.dropout
        codes = np.where(is_dropped, np.int32(n_vectors - 1), corpus.codes)
        return replace(rows, corpus=replace(corpus, codes=codes))

    def _add_tie(self, weights: Weights, strength: float, gradient: Weights) -> float:
        """Give the tie's penalty, and add its gradient."""
        n_classes = self.shape.n_classes
        penalty = 0.0
        for name, width in (("inputs", self.shape.n_groups), ("visible", 1)):
            used = weights[name][..., : n_classes * width]
            by_class = used.reshape(*used.shape[:-1], n_classes, width)
            departures = (by_class - by_class.mean(axis=-2, keepdims=True)).reshape(used.shape)
            gradient[name][..., : used.shape[-1]] += strength * departures
            penalty += strength * np.square(departures).sum() / 2
        return penalty
