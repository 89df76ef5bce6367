"""The exact partition function of small modules with a window of 1, and its gradient; on a GPU."""

from ...._compute.device import Array, Device
from ...._compute.simd import padded
from ...._training.layout import Weights
from ...._training.objective import Scratch
from ..shape import Shape
from .batches import Batch
from .inference import StateTables
from .launching import kernels


class CudaPartition:
    """Sums, for each row, its class's module over all strings of its length."""

    def __init__(self, shape: Shape, device: Device) -> None:
        self._shape = shape
        self._tables = StateTables(shape, shape.n_classes, shape.n_groups, device)
        self._n_tables = shape.n_classes * max(shape.n_positions, 1)
        self._log_sums = device.empty(self._n_tables, self._tables.n_states)
        self._visits = device.empty(self._n_tables, self._tables.n_states)

    def prepare(self, weights: Weights) -> None:
        self._tables.fill(weights)

    def add(
        self,
        weights: Weights,
        batch: Batch,
        strength: float,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        """Add ``strength`` times each row's weighted log Z to the loss, and to any gradient."""
        shape = self._shape
        groups = (shape.n_groups, shape.n_units, padded(shape.n_chains))
        emissions = (
            weights["inputs"],
            weights["visible"],
            *groups,
            shape.n_codes,
            shape.n_positions,
            shape.n_classes,
            self._log_sums,
            self._visits,
        )
        kernels().sum_symbols(self._visits.size, *emissions)

        slopes = gradient or {}
        kernels().sum_strings.in_blocks(
            len(batch.slots),
            self._tables.n_states,
            batch.offsets,
            batch.slots,
            batch.weights,
            batch.places,
            strength,
            weights["fields"],
            weights["intercept"],
            self._tables.moves,
            self._tables.own,
            self._log_sums,
            *groups,
            shape.n_positions,
            scratch("filtered_modules", len(batch.places), self._tables.n_states),
            self._visits,
            loss,
            slopes.get("intercept"),
            slopes.get("fields"),
            slopes.get("within"),
            slopes.get("between"),
        )
        if gradient is not None:
            n_items = self._n_tables * (shape.n_codes - 2)
            kernels().emit_symbols(n_items, *emissions, gradient["inputs"], gradient["visible"])
