"""The RTRBM for symbols on a GPU."""

import math
from typing import Any

from ..._compute.device import Array, Device
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..symbols.classes import SymbolClasses
from ..symbols.predictor import SymbolPredictor
from ..weights import RTRBMSettings, symbol_layout
from .launching import kernels
from .objective import CudaObjective
from .output import Choice, choices_for
from .recurrence import CudaRecurrence


class _Output:
    """The visible layer under one set of weights, as ``SymbolPredictor`` uses it."""

    def __init__(self, weights: Weights, choices: list[Choice], recurrence: CudaRecurrence) -> None:
        self._weights = weights
        self._choices = choices
        self._recurrence = recurrence

    @property
    def window_size(self) -> int:
        return self._recurrence.window_size()

    def log_proba(self, biases: Array, scratch: Scratch) -> Array:
        return sum(choice.log_proba(self._weights, biases, scratch) for choice in self._choices)

    def log_proba_of(self, biases: Array, nodes: Array, targets: Array, scratch: Scratch) -> Array:
        """Give the log-probability of each target. On a GPU, event ``i`` has node ``i``."""
        out = self._recurrence.device.zeros(len(nodes))
        for choice in self._choices:
            choice.add_log_proba(self._weights, biases, targets, scratch, out)
        return out


class CudaSymbolObjective(CudaObjective):
    """``SymbolObjective`` in 8 calls a batch, or 10 with classes."""

    def __init__(
        self,
        settings: RTRBMSettings,
        n_symbols: int,
        device: Device,
        classes: SymbolClasses | None = None,
    ) -> None:
        layout = symbol_layout(settings, n_symbols, len(classes) if classes else 1)
        super().__init__(settings, layout, device)
        self.n_symbols = n_symbols
        self.classes = classes
        self._choices = choices_for(n_symbols, classes, settings, device)
        self.recurrence.visible_floats = sum(2 * choice.n_rivals for choice in self._choices)

    def chance_loss(self) -> float:
        return math.log(self.n_symbols)

    def prepare(self, weights: Weights) -> Weights:
        width = self.settings.width
        first = self._choices[0]
        last = self._choices[-1]
        kernels().tabulate(
            max(width, self.n_symbols) * width,
            width,
            weights["recurrent"],
            self._transposed,
            weights["drive"],
            last.rows,
            last.n_options,
            last.gains,
            last.columns,
            weights.get("class_drive"),
            first.rows if self.classes else None,
            first.n_options if self.classes else 0,
            first.gains if self.classes else None,
            first.columns if self.classes else None,
        )
        output = _Output(weights, self._choices, self.recurrence)
        return weights | {"transposed": self._transposed, "output": output}

    def accumulate(
        self, weights: Weights, shard: Any, scratch: Scratch, loss: Array, gradient: Weights | None
    ) -> None:
        batch = shard.deck.deal(shard.number, shard.key)
        n_nodes = len(batch.targets)
        trace = self.recurrence.unroll_batch(
            weights,
            batch.offsets,
            batch.inputs,
            n_nodes,
            scratch,
            shard.dropout,
            shard.dropout_seed,
            batch.positions,
            shard.carry,
        )
        for level, choice in enumerate(self._choices):
            seed = shard.gibbs_seed + level
            choice.add_loss(weights, trace.biases, batch, shard.n_gibbs_steps, seed, scratch, loss)
        if gradient is None:
            return

        d_biases = trace.biases  # The biases are no longer needed.
        for level, choice in enumerate(self._choices):
            choice.add_gradient(batch, scratch, d_biases, gradient, is_first=level == 0)
        self.recurrence.pass_back(
            weights,
            batch.offsets,
            batch.inputs,
            trace,
            d_biases,
            None,
            scratch,
            shard.dropout,
            shard.dropout_seed,
            gradient,
        )


class CudaSymbolPredictor(SymbolPredictor):
    objective_type = CudaSymbolObjective

    def _states_at_once(self) -> int:
        floats_a_state = 4 * self._n_symbols + 2 * self._recurrence.width
        return max(self._device.chunk_floats(0) // floats_a_state, 1)
