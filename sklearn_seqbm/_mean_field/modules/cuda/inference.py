"""Inference in the hidden units on a GPU: by settling, or exactly."""

import numpy as np

from ...._compute.cuda import BLOCK
from ...._compute.device import Array, Device
from ...._compute.simd import LANES, padded
from ...._training.layout import Weights
from ...._training.objective import Scratch
from ..shape import Settling, Shape
from .batches import Batch
from .launching import kernels

_MAX_TURNS = 16


class StateTables:
    """The factors of the states and moves of ``n_sets`` sets, each of ``n_groups`` groups."""

    def __init__(self, shape: Shape, n_sets: int, n_groups: int, device: Device) -> None:
        self._shape = shape
        self._n_groups = n_groups
        self.n_states = 2 ** (n_groups * shape.n_units)
        self.moves = device.empty(n_sets, self.n_states, self.n_states)
        self.own = device.empty(n_sets, self.n_states, 2)

    def fill(self, weights: Weights) -> None:
        kernels().tabulate_states(
            self.moves.size,
            weights["within"],
            weights["between"],
            self._n_groups,
            self._shape.n_units,
            padded(self._shape.n_chains),
            self.moves,
            self.own,
        )


class MeanField:
    """Fills a batch's means and chains' scores from its inputs, and any ``correlations``."""

    def __init__(self, shape: Shape, settling: Settling, device: Device) -> None:
        self._n_units = shape.n_units
        self._settling = settling
        self._gains = device.put(1 / np.array(settling.temperatures, np.float32))

    def prepare(self, weights: Weights) -> None:
        """Derive what is needed from new weights: here, nothing."""

    def infer(
        self, weights: Weights, batch: Batch, correlations: Array | None, scratch: Scratch
    ) -> None:
        n_slots, n_chains = batch.chain_scores.shape
        # A thread for each pair of slices, in whole warps.
        n_turns = min(2 * max(round(len(batch.places) / n_slots / 4), 1), _MAX_TURNS)
        kernels().settle.in_blocks(
            n_slots * n_chains // LANES,
            n_turns * LANES,
            batch.offsets,
            batch.slots,
            batch.inputs,
            weights["within"],
            weights["between"],
            self._n_units,
            n_chains,
            self._gains,
            len(self._gains) - 1,
            self._settling.tol,
            self._settling.max_sweeps,
            batch.means,
            correlations,
            batch.chain_scores,
        )


class Exact:
    """As ``MeanField``, by forward-backward."""

    def __init__(self, shape: Shape, device: Device) -> None:
        self._n_units = shape.n_units
        self._tables = StateTables(shape, padded(shape.n_chains), 1, device)

    def prepare(self, weights: Weights) -> None:
        self._tables.fill(weights)

    def infer(
        self, weights: Weights, batch: Batch, correlations: Array | None, scratch: Scratch
    ) -> None:
        n_slots, n_chains = batch.chain_scores.shape
        n_states = self._tables.n_states
        # This divides the number of chains, so that all of a block's have one length.
        chains_a_block = min(max(BLOCK // n_states, 1), LANES)
        kernels().sum_exactly.in_blocks(
            n_slots * n_chains // chains_a_block,
            chains_a_block * n_states,
            batch.offsets,
            batch.slots,
            batch.inputs,
            self._tables.moves,
            self._tables.own,
            self._n_units,
            n_chains,
            scratch("filtered", len(batch.places), n_chains, n_states),
            batch.means,
            correlations,
            batch.chain_scores,
        )
