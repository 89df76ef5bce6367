"""The tagger's loss: minus the log-probability of the known tags, with the others summed over."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._compute.device import open_device
from .._features.steps import Noise
from .._parameters import draw_seed
from .._training.layout import Block, Layout, Weights
from .._training.objective import Objective, Scratch
from .._training.rows import Rows, deal
from .chain import UNLABELLED, forward_backward
from .network import Architecture, Features, Stretches, backward, forward

_FEATURE_RATE = 4  # Each feature is in few batches, so its weights take longer steps.
# Transitions that outrun the other weights make the best path too loath to change its tag.
_TRANSITION_RATE = 0.5
_MAX_TRANSITION = 30.0  # Keeps every product in the forward-backward algorithm within range.
_LEAST_PROBA = 1e-12


class TaggedSteps(NamedTuple):
    """The steps of all the training sequences, one after another."""

    features: Features
    tags: np.ndarray
    """Shape (n_steps,): an index into ``classes_``, or ``UNLABELLED``."""
    offsets: np.ndarray
    """Where each sequence starts, and then where the last one ends."""


class _Batch(NamedTuple):
    starts: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray
    noise: Noise


def layout_of(shape: Architecture, alpha: float) -> Layout:
    """Say how the optimiser treats each array of weights."""
    treatments: dict[str, dict[str, Any]] = {
        "vectors": {"rate": _FEATURE_RATE, "sparse": True},
        # Beside hidden units, which generalise better, the direct weights are held back.
        "direct": {"rate": 1 if shape.n_hidden else _FEATURE_RATE, "sparse": True},
        "hidden": {"decay": alpha},
        "output": {"decay": alpha},
        "transitions": {"rate": _TRANSITION_RATE, "bound": _MAX_TRANSITION},
    }
    blocks = {
        name: Block(size, **treatments.get(name, {})) for name, size in shape.shapes().items()
    }
    return Layout(blocks, "Use fewer tags or features, or a smaller n_hidden or window.")


class TaggerObjective(Objective):
    """The loss of rows that are pieces of sequences: their codes are consecutive steps."""

    def __init__(
        self, shape: Architecture, steps: TaggedSteps, batch_size: int, alpha: float, noise: Noise
    ) -> None:
        self.device = open_device("cpu", None)
        self.layout = layout_of(shape, alpha)
        self.batch_size = batch_size
        self._shape = shape
        self._steps = steps
        self._noise = noise

    def chance_loss(self) -> float:
        return math.log(self._shape.n_tags)

    def mass(self, rows: Rows) -> float:
        is_labelled = self._steps.tags[rows.corpus.codes] != UNLABELLED
        return float(rows.corpus.per_symbol(rows.weights)[is_labelled].sum(dtype=np.float64))

    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Any]:
        order = np.arange(len(rows)) if rng is None else rng.permutation(len(rows))
        starts = rows.corpus.codes[rows.corpus.offsets[:-1]]
        batches = []
        for first, stop in pairwise(deal(len(rows), self.batch_size, 1).tolist()):
            own = order[first:stop]
            noise = Noise() if rng is None else self._noise._replace(seed=draw_seed(rng))
            batches.append(_Batch(starts[own], rows.corpus.lengths[own], rows.weights[own], noise))
        return batches

    def accumulate(
        self,
        weights: Weights,
        shard: _Batch,
        scratch: Scratch,
        loss: np.ndarray,
        gradient: Weights | None,
    ) -> None:
        shape = self._shape
        features, all_tags, offsets = self._steps
        batch = Stretches.of(shard.starts, shard.lengths, offsets, shape.window // 2)
        activities = forward(shape, weights, features, batch, shard.noise)

        tags = all_tags[batch.seen[batch.centres]]
        step_weights = np.repeat(shard.weights.astype(np.float64), shard.lengths)
        chain = activities.scores, weights["transitions"], batch.offsets, step_weights
        free = forward_backward(*chain, np.full_like(tags, UNLABELLED))
        if gradient is None:
            # Held-out steps are judged one by one. Where tags are hard to tell, the probability of
            # whole paths goes on rising long after the tags themselves have begun to get worse.
            known = np.flatnonzero(tags != UNLABELLED)
            proba = free.marginals[known, tags[known]] / step_weights[known]
            loss -= step_weights[known] @ np.log(proba + _LEAST_PROBA)
            return

        # The loss is log Z of the free chain, less log Z of the chain clamped to the known tags.
        clamped = forward_backward(*chain, tags)
        loss += step_weights @ (free.log_norms - clamped.log_norms)
        gradient["transitions"] += free.pairs - clamped.pairs
        d_scores = free.marginals - clamped.marginals
        d_scores[np.abs(d_scores) < _LEAST_PROBA] = 0  # Subnormal numbers would slow the products.
        d_scores = d_scores.astype(np.float32)
        backward(shape, weights, batch, shard.noise.dropout, activities, d_scores, gradient)
