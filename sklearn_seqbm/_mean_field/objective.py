"""The modules' loss: the paper's cross-entropy, and the generative term."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._compute.device import Array
from .._parameters import draw_seed
from .._training.layout import Block, Layout, Weights
from .._training.objective import Objective, Scratch
from .._training.rows import Rows, deal
from .modules import Modules, Shape, Strings
from .partition import Partition, is_tractable
from .warping import run_share, warped

_SLICES_WORTH_A_THREAD = 100_000
_WARP_PER_DROPOUT = 3.0
# Weights that know the position overfit first, so they learn more slowly.
_RATES = {"fields": 0.1, "visible": 0.1}


@dataclass(frozen=True)
class Settings:
    """The training parameters, with every ``"auto"`` resolved."""

    batch_size: int
    alpha: float = 0.0
    dropout: float = 0.0
    generative_weight: float = 0.0
    tie: float = 0.0
    """Like ``alpha``, on how far a class's symbol weights lie from the mean of all classes."""
    gibbs_sweeps: int = 2


class Shard(NamedTuple):
    strings: Strings
    labels: Array
    weights: Array
    lengths: np.ndarray
    """The distinct lengths, where the exact generative term needs them."""
    length_indices: Array
    seed: int


def layout_of(shape: Shape, alpha: float = 0.0) -> Layout:
    rates = _RATES if shape.n_positions and shape.n_units else {}
    blocks = {
        name: Block(size, penalty=0 if name == "intercept" else alpha, rate=rates.get(name, 1))
        for name, size in shape.arrays(pad=True).items()
    }
    return Layout(blocks, "Lower n_hidden, window or n_positions, or pass a smaller alphabet.")


class ModuleObjective(Objective):
    """Per row: ``-log p(class | x) - generative_weight * log p(x | class, length)``.

    The second term is exact where the partition function is tractable. Elsewhere its gradient comes
    from short Gibbs chains that start at the data, and it is left out of the reported loss.
    """

    def __init__(self, modules: Modules, settings: Settings, rows: Rows) -> None:
        self.modules, self.settings = modules, settings
        self.device, self.batch_size = modules.device, settings.batch_size
        self.layout = layout_of(modules.shape, settings.alpha)
        self._mean_length = len(rows.corpus.codes) / len(rows)
        self._warp = min(_WARP_PER_DROPOUT * settings.dropout * run_share(rows.corpus), 0.5)
        is_exact = settings.generative_weight and is_tractable(modules.shape)
        self._partition = Partition(modules.shape, self.device) if is_exact else None
        n_rows = min(self.batch_size, len(rows))
        units = n_rows * self._mean_length * modules.n_chains * modules.shape.n_units
        self._share_out(min(units / _SLICES_WORTH_A_THREAD, n_rows), 1)

    def chance_loss(self) -> float:
        # Scores are sums over slices, so early losses grow with the length.
        shape, weight = self.modules.shape, self.settings.generative_weight
        return math.log(shape.n_classes) + self._mean_length * (
            1 + weight * math.log(shape.n_codes)
        )

    def mass(self, rows: Rows) -> float:
        return float(rows.weights.sum(dtype=np.float64))

    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Shard]:
        device, dropout = self.device, self.settings.dropout
        if rng is not None:
            rows = rows.take(rng.permutation(len(rows)))
        if rng is not None and self._warp:
            rows = replace(rows, corpus=warped(rows.corpus, self._warp, rng))
        corpus, codes = rows.corpus, rows.corpus.codes
        if rng is not None and dropout:
            dropped = rng.random(len(codes), np.float32) < dropout
            codes = np.where(dropped, np.int32(self.modules.shape.n_codes - 1), codes)
        bounds = np.unique(deal(len(rows), self.batch_size, self.n_shards)).tolist()
        lengths, length_indices = [corpus.lengths[:0]] * len(bounds), np.zeros(len(rows), np.int64)
        for i, (start, stop) in enumerate(pairwise(bounds) if self._partition else ()):
            lengths[i], length_indices[start:stop] = np.unique(
                corpus.lengths[start:stop], return_inverse=True
            )
        codes, offsets, labels, weights, length_indices = map(
            device.put, (codes, corpus.offsets, rows.labels, rows.weights, length_indices)
        )
        edges = corpus.offsets[bounds].tolist()
        return [
            Shard(
                Strings(codes[edges[i] : edges[i + 1]], offsets[start : stop + 1]),
                labels[start:stop],
                weights[start:stop],
                lengths[i],
                length_indices[start:stop],
                0 if rng is None else draw_seed(rng),
            )
            for i, (start, stop) in enumerate(pairwise(bounds))
        ]

    def _add_tie(self, weights: Weights, strength: Array, loss: Array, gradient: Weights) -> None:
        shape = self.modules.shape
        for name, width in (("symbols", shape.n_groups), ("visible", 1)):
            used = weights[name][..., : shape.n_classes * width]
            by_class = used.reshape(*used.shape[:-1], shape.n_classes, width)
            centre = by_class.sum(axis=-2, keepdims=True) / shape.n_classes
            departures = (by_class - centre).reshape(used.shape)
            gradient[name][..., : used.shape[-1]] += strength * departures
            loss += strength * (departures * departures).sum() / 2

    def accumulate(
        self,
        weights: Weights,
        shard: Shard,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        modules, strings, xp = self.modules, shard.strings, self.device.xp
        generative, n_classes = float(self.settings.generative_weight), modules.shape.n_classes
        settled = modules.infer(weights, strings, scratch)
        scores = modules.scores(weights, strings, settled, scratch)
        deltas = scratch("deltas", *scores.shape)
        modules.kernels.softmax_deltas(
            scores, shard.labels, shard.weights, n_classes, generative, deltas, loss
        )
        if gradient is not None:
            modules.add_gradient(strings, settled, deltas, gradient)
        if gradient is not None and self.settings.tie:
            self._add_tie(weights, self.settings.tie * shard.weights.sum(), loss, gradient)
        if not generative:
            return
        is_own = shard.labels[:, None] == xp.arange(scores.shape[1])
        own = is_own * (shard.weights[:, None] * generative)
        if self._partition:
            has_length = shard.length_indices[:, None] == xp.arange(len(shard.lengths))
            masses = own[:, :n_classes].T.astype(np.float64) @ has_length.astype(np.float64)
            loss += self._partition.add(weights, shard.lengths, masses, gradient)
            loss -= (own * scores).sum(dtype=np.float64)
        elif gradient is not None:
            dreams = modules.gibbs(
                weights, strings, shard.labels, self.settings.gibbs_sweeps, shard.seed
            )
            settled = modules.infer(weights, dreams, scratch, only=shard.labels)
            modules.add_gradient(dreams, settled, own, gradient)
