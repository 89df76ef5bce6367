"""The way up from a batch to its scores, and the way down to the gradient; on a GPU."""

import math
from typing import NamedTuple

import numpy as np

from ...._compute.cuda import block_for, multiply
from ...._compute.device import Array, Device
from ...._compute.simd import padded
from ...._input.corpus import Corpus
from ...._training.layout import Weights
from ...._training.objective import Scratch
from ..shape import Settling, Shape
from .batches import Batch, Deck, Shard
from .inference import Exact, MeanField
from .launching import RUN, SLAB, kernels


class Results(NamedTuple):
    """The part of ``Activities`` that prediction reads. Each is downloaded when it is asked for."""

    batch: Batch
    class_scores: Array
    shape: tuple[int, int, int]
    device: Device

    @property
    def scores(self) -> np.ndarray:
        return self.device.get(self.class_scores)

    @property
    def shared(self) -> np.ndarray:
        return self.device.get(self.batch.shared)

    @property
    def inputs(self) -> np.ndarray:
        return self.device.get(self.batch.inputs).reshape(self.shape)

    @property
    def means(self) -> np.ndarray:
        return self.device.get(self.batch.means).reshape(self.shape)


def _flat(array: Array) -> Array:
    """View all axes but the first as one."""
    return array.reshape(len(array), math.prod(array.shape[1:]))


class CudaNetwork:
    """The computations of one shape of modules. Call ``prepare`` whenever the weights change."""

    def __init__(self, shape: Shape, settling: Settling, device: Device) -> None:
        self.shape = shape
        self.device = device
        self.n_chains = padded(shape.n_chains)
        self._inference = (
            Exact(shape, device) if settling.exact else MeanField(shape, settling, device)
        )

    def prepare(self, weights: Weights) -> None:
        self._inference.prepare(weights)

    def forward(self, weights: Weights, corpus: Corpus, scratch: Scratch) -> Results:
        """Upload some sequences, and score them."""
        shape = self.shape
        self.prepare(weights)
        batch = self.read(weights, Shard(Deck.in_order(corpus, self.device)), scratch)
        self.infer(weights, batch, None, scratch)
        scores = self.device.xp.empty((len(corpus), shape.n_classes), dtype=np.float64)
        kernels().score_classes(
            scores.size,
            batch.offsets,
            batch.slots,
            batch.places,
            *self._scoring(weights, batch),
            scores,
        )
        return Results(
            batch, scores, (len(corpus.codes), shape.n_units, self.n_chains), self.device
        )

    def read(self, weights: Weights, shard: Shard, scratch: Scratch) -> Batch:
        """Deal a batch, and take it as far as the shared units."""
        shape = self.shape
        deck = shard.deck
        n_shared = padded(shape.n_shared)
        n_hidden = shape.n_units * self.n_chains
        windows = scratch("windows", deck.n_positions, shape.window * shape.width)
        batch = Batch(
            offsets=deck.offsets,
            slots=scratch("slots", deck.n_slots, 2).view(np.int32),
            weights=scratch("weights", deck.n_slots),
            places=scratch("places", deck.n_positions, 4).view(np.int32),
            windows=windows,
            shared=scratch("shared", deck.n_positions, n_shared) if n_shared else windows,
            inputs=scratch("inputs", deck.n_positions, n_hidden),
            means=scratch("means", deck.n_positions, n_hidden),
            chain_scores=scratch("chain_scores", deck.n_slots, self.n_chains),
        )
        n_runs = -(-deck.n_positions // (deck.n_slots * RUN))
        vectors = weights["vectors"] if deck.table is None else deck.table
        kernels().read_rows.in_blocks(
            deck.n_slots,
            block_for(n_runs * max(windows.shape[1], n_shared, n_hidden)),
            shard.number,
            deck.n_batches,
            shard.key,
            len(deck.rows),
            deck.rows,
            deck.weights,
            deck.codes,
            deck.offsets,
            vectors if vectors.size else None,
            len(vectors),
            shape.window,
            shape.width,
            shape.n_positions,
            shard.dropout,
            shard.noise,
            shard.seed,
            weights["shared"],
            weights["shared_fields"],
            n_shared,
            weights["fields"],
            n_hidden,
            batch.slots,
            batch.weights,
            batch.places,
            batch.windows,
            batch.shared,
            batch.inputs,
        )
        return batch

    def infer(
        self, weights: Weights, batch: Batch, correlations: Array | None, scratch: Scratch
    ) -> None:
        """Complete the hidden units' inputs, and fill their means and the chains' scores."""
        multiply(batch.shared, _flat(weights["inputs"]), batch.inputs, add=True)
        self._inference.infer(weights, batch, correlations, scratch)

    def learn(
        self,
        weights: Weights,
        batch: Batch,
        generative_weight: float,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        """Infer, and add to the loss and to any gradient. This uses the activities up."""
        shape = self.shape
        n_slots = len(batch.slots)
        correlations = scratch("correlations", n_slots, 2, weights["within"].size)
        self.infer(weights, batch, correlations, scratch)
        slopes = gradient or {}
        kernels().differentiate.in_blocks(
            n_slots,
            block_for(weights["within"].size),
            batch.offsets,
            batch.slots,
            batch.weights,
            batch.places,
            *self._scoring(weights, batch),
            generative_weight,
            shape.n_units,
            correlations,
            scratch("scores", n_slots, 2 * shape.n_classes).view(np.float64),
            scratch("deltas", n_slots, shape.n_classes),
            batch.means,
            loss,
            slopes.get("intercept"),
            slopes.get("visible"),
            slopes.get("within"),
            slopes.get("between"),
            slopes.get("fields"),
        )
        if gradient is not None:
            self._pass_down(weights, batch, scratch, gradient)

    def _scoring(self, weights: Weights, batch: Batch) -> tuple[Array, ...]:
        """Give the run of arguments from which a kernel works out the classes' scores."""
        shape = self.shape
        return (
            batch.chain_scores,
            self.n_chains,
            shape.n_groups,
            shape.gain,
            weights["visible"] if weights["visible"].size else None,
            shape.n_codes,
            shape.n_positions,
            shape.n_classes,
            weights["intercept"],
        )

    def _pass_down(
        self, weights: Weights, batch: Batch, scratch: Scratch, gradient: Weights
    ) -> None:
        """Carry the gradient by the hidden inputs, now in ``batch.means``, to the vectors."""
        shape = self.shape
        n_positions = len(batch.places)
        n_slabs = -(-n_positions // SLAB)
        multiply(batch.shared.T, batch.means, _flat(gradient["inputs"]), add=True)

        # What the windows feed: the shared units, or else the hidden units.
        d_above = batch.means
        upward = _flat(weights["inputs"])
        if shape.n_shared:
            n_shared = batch.shared.shape[1]
            d_above = scratch("d_shared", n_positions, n_shared)
            multiply(batch.means, upward.T, d_above)
            kernels().shared_gradient(
                n_slabs * n_shared,
                n_positions,
                batch.places,
                batch.shared,
                n_shared,
                shape.n_positions,
                d_above,
                gradient["shared_fields"],
            )
            multiply(batch.windows.T, d_above, gradient["shared"], add=True)
            upward = weights["shared"]

        if gradient["vectors"].size:
            d_windows = batch.windows
            multiply(d_above, upward.T, d_windows)
            kernels().vector_gradient(
                n_slabs * shape.width,
                n_positions,
                batch.places,
                d_windows,
                shape.n_codes,
                shape.window,
                shape.width,
                gradient["vectors"],
            )
