"""The RTRBM for binary frames on a GPU."""

from typing import Any

import numpy as np

from ..._compute.cuda import multiply
from ..._compute.device import Array, Device
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..cpu_recurrence import Trace
from ..frames.objective import FROM_NOISE_ONE_IN, VALIDATION_STEPS, FrameObjective, event_keys
from ..frames.predictor import FramePredictor
from ..weights import RTRBMSettings
from .batches import Batch
from .launching import in_tiles, kernels
from .objective import CudaObjective, Shard


class CudaFrameObjective(FrameObjective, CudaObjective):
    """``FrameObjective`` in 9 calls a batch, however long the Gibbs chains."""

    def __init__(
        self, settings: RTRBMSettings, table: np.ndarray, means: np.ndarray, device: Device
    ) -> None:
        super().__init__(settings, table, means, device)
        self._n_columns = self.table.shape[1]
        self._reverse = device.empty(settings.width, self._n_columns)
        self._feedback_transposed = device.empty(self._n_columns, settings.width)
        self.recurrence.visible_floats = 4 * self._n_columns

    def prepare(self, weights: Weights) -> Weights:
        width = self.settings.width
        kernels().transpose_weights(
            max(width, self._n_columns) * width,
            width,
            self._n_columns,
            weights["recurrent"],
            weights["drive"],
            weights["feedback"],
            self._transposed,
            self._reverse,
            self._feedback_transposed,
        )
        return weights | {"transposed": self._transposed, "reverse": self._reverse}

    def accumulate(
        self, weights: Weights, shard: Any, scratch: Scratch, loss: Array, gradient: Weights | None
    ) -> None:
        batch = shard.deck.deal(shard.number, shard.key)
        n_nodes = len(batch.targets)
        width = self.settings.width
        # The frames, then the samples, and their factors: one product gives the gradient.
        both_phases = scratch("both_phases", 2 * n_nodes, self._n_columns)
        factors = scratch("factors", 2 * n_nodes, width)
        frames = both_phases[:n_nodes]
        reading = {"drive": scratch("drive", n_nodes, width)}
        d_reading = {"drive": factors[:n_nodes]}
        in_tiles(
            kernels().project,
            n_nodes,
            width,
            self.table,
            batch.targets,
            width,
            self._n_columns,
            weights["drive"],
            frames,
            reading["drive"],
        )
        trace = self.recurrence.unroll_batch(
            weights | reading,
            batch.offsets,
            None,
            n_nodes,
            scratch,
            shard.dropout,
            shard.dropout_seed,
        )
        if gradient is None:
            keys = event_keys(self.device.xp.arange(n_nodes), shard.number)
            machines = self.machines(weights, trace.biases, trace.kept, keys)
            log_likelihoods = machines.cautious_log_likelihood(frames, VALIDATION_STEPS)
            loss -= (batch.weights * log_likelihoods).sum()
            return

        d_biases, d_kept = self._contrast(
            weights,
            shard,
            batch,
            trace,
            reading["drive"],
            both_phases,
            factors,
            scratch,
            loss,
            gradient,
        )
        self.recurrence.pass_back(
            weights | reading,
            batch.offsets,
            None,
            trace,
            d_biases,
            d_kept,
            scratch,
            shard.dropout,
            shard.dropout_seed,
            gradient | d_reading,
        )
        multiply(both_phases.T, factors, gradient["drive"])

    def _contrast(
        self,
        weights: Weights,
        shard: Shard,
        batch: Batch,
        trace: Trace,
        driven: Array,
        both_phases: Array,
        factors: Array,
        scratch: Scratch,
        loss: Array,
        gradient: Weights,
    ) -> tuple[Array, Array]:
        """Run the Gibbs chains. Give the gradients by each node's biases and kept activities."""
        n_nodes, width = driven.shape
        d_biases = scratch("d_biases", n_nodes, width)
        d_fed = scratch("d_fed", n_nodes, self._n_columns)
        d_kept = scratch("d_kept", n_nodes, width)
        in_tiles(
            kernels().contrast,
            n_nodes,
            max(width, self._n_columns),
            both_phases[:n_nodes],
            batch.weights,
            trace.biases,
            trace.kept,
            driven,
            width,
            self._n_columns,
            weights["drive"],
            self._reverse,
            weights["feedback"],
            self._feedback_transposed,
            weights["visible"],
            self._base,
            self.settings.n_hidden,
            self.n_features,
            FROM_NOISE_ONE_IN,
            shard.n_gibbs_steps,
            shard.gibbs_seed,
            both_phases[n_nodes:],
            factors[n_nodes:],
            factors[:n_nodes],
            d_biases,
            d_fed,
            d_kept,
            gradient["visible"],
            scratch("log_odds", n_nodes),
            loss,
        )
        multiply(trace.kept.T, d_fed, gradient["feedback"])
        return d_biases, d_kept


class CudaFramePredictor(FramePredictor):
    objective_type = CudaFrameObjective
