"""The probability of a symbol given the hidden biases, on a GPU. ``symbols.cu`` has the terms."""

import numpy as np

from ..._compute.cuda import WARP
from ..._compute.device import Array, Device
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..symbols.classes import SymbolClasses
from ..weights import RTRBMSettings
from .batches import Batch
from .launching import SLAB, kernels

_NODES_A_BLOCK = 8


class Choice:
    """One softmax of the visible layer, and the tables that ``tabulate`` fills for it.

    ``rivals`` groups the rows of the weights ``<prefix>drive`` and ``<prefix>visible`` into sets
    that compete, and ``row_of`` gives each symbol's row.
    """

    def __init__(
        self,
        prefix: str,
        rivals: SymbolClasses,
        row_of: np.ndarray,
        settings: RTRBMSettings,
        device: Device,
    ) -> None:
        self.drive = f"{prefix}drive"
        self.visible = f"{prefix}visible"
        self.n_options = len(rivals.members)
        self.rows = device.put(rivals.members)
        self.gains = device.empty(self.n_options, settings.width)
        self.columns = device.empty(settings.width, self.n_options)
        self._n_hidden = settings.n_hidden
        self._width = settings.width
        self._device = device

        sizes = np.diff(rivals.starts)
        sets = rivals.class_of[row_of]
        spans = np.column_stack([rivals.starts[sets], sizes[sets], rivals.rank[row_of]])
        self.n_rivals = int(sizes.max())
        self._starts = device.put(rivals.starts.astype(np.int32))
        self._options = device.put(spans[:, 0] + spans[:, 2])
        # UNKNOWN has no rivals, and so no loss.
        self._spans = device.put(np.vstack([spans, [0, 0, 0]]).astype(np.int32))

    def _room(self, n_nodes: int, scratch: Scratch) -> tuple[Array, Array]:
        """Give buffers for the priors, and for a value for each rival."""
        priors = scratch("priors", n_nodes, self._width)
        return priors, scratch(f"{self.drive} rivals", n_nodes, self.n_rivals)

    def log_proba(self, weights: Weights, biases: Array, scratch: Scratch) -> Array:
        """Give this factor of every symbol's log-probability, of shape (n_nodes, n_symbols)."""
        out = self._device.empty(len(biases), self.n_options)
        kernels().score_options(
            len(biases) * WARP,
            biases,
            self._n_hidden,
            self._width,
            weights[self.visible],
            self._starts,
            self.rows,
            self.n_options,
            self.columns,
            scratch("priors", len(biases), self._width),
            out,
        )
        return out[:, self._options]

    def add_log_proba(
        self, weights: Weights, biases: Array, targets: Array, scratch: Scratch, out: Array
    ) -> None:
        """Add this factor of the log-probability of each node's target."""
        priors, room = self._room(len(biases), scratch)
        kernels().score_targets(
            len(biases) * WARP,
            targets,
            biases,
            self._n_hidden,
            self._width,
            weights[self.visible],
            self._spans,
            self.rows,
            self.n_options,
            self.columns,
            self.n_rivals,
            priors,
            room,
            out,
        )

    def add_loss(
        self,
        weights: Weights,
        biases: Array,
        batch: Batch,
        n_gibbs_steps: int,
        seed: int,
        scratch: Scratch,
        loss: Array,
    ) -> None:
        """Add to the loss, and leave in ``scratch`` what ``add_gradient`` needs."""
        n_nodes = len(biases)
        priors, deltas = self._room(n_nodes, scratch)
        kernels().choose.in_blocks(
            -(-n_nodes // _NODES_A_BLOCK),
            _NODES_A_BLOCK * WARP,
            n_nodes,
            batch.targets,
            batch.weights,
            biases,
            self._n_hidden,
            self._width,
            weights[self.drive],
            weights[self.visible],
            self._spans,
            self.rows,
            self.n_options,
            self.columns,
            self.n_rivals,
            n_gibbs_steps,
            seed,
            scratch("on", n_nodes, self._width) if n_gibbs_steps else None,
            priors,
            deltas,
            loss,
        )

    def add_gradient(
        self, batch: Batch, scratch: Scratch, d_biases: Array, gradient: Weights, *, is_first: bool
    ) -> None:
        """Add to the weights' gradients. The first choice overwrites ``d_biases``.

        All nodes share the options of the first, so there a thread sums over many nodes before it
        adds. In the second, each node adds for itself.
        """
        n_nodes = len(d_biases)
        priors, deltas = self._room(n_nodes, scratch)
        kernels().bias_gradient(
            d_biases.size,
            batch.targets,
            deltas,
            priors,
            self._width,
            self._spans,
            self.rows,
            self.gains,
            self.n_rivals,
            not is_first,
            d_biases,
            None if is_first else gradient[self.drive],
            None if is_first else gradient[self.visible],
        )
        if is_first:
            kernels().drive_gradient(
                -(-n_nodes // SLAB) * self.gains.size,
                n_nodes,
                deltas,
                priors,
                self._width,
                self.gains,
                self.n_options,
                gradient[self.drive],
                gradient[self.visible],
            )


def choices_for(
    n_symbols: int, classes: SymbolClasses | None, settings: RTRBMSettings, device: Device
) -> list[Choice]:
    """Give the choice of a symbol, after that of its class if there are classes."""
    symbols = np.arange(n_symbols)
    if not classes:
        return [Choice("", _all_rivals(n_symbols), symbols, settings, device)]
    return [
        Choice("class_", _all_rivals(len(classes)), classes.class_of, settings, device),
        Choice("", classes, symbols, settings, device),
    ]


def _all_rivals(n_rows: int) -> SymbolClasses:
    return SymbolClasses(np.zeros(n_rows, np.int32))
