"""An RBM with one visible unit on at a time: a choice among symbols, or among their classes.

The hidden units sum out. With ``priors = sigmoid(biases)`` and ``gains = exp(drive) - 1``::

    logit[k] = visible[k] + sum_j log(1 + priors[j] * gains[k, j])
"""

from typing import NamedTuple

import numpy as np

from ..._compute.simd import LANES, padded
from ..._training.objective import Scratch
from . import cpu_kernels as kernels

_PADDING_LOGIT = -1e30


class Events(NamedTuple):
    """Choices that were made. Each array has the shape ``(n_events,)``."""

    nodes: np.ndarray
    """The row of the hidden biases under which it was made."""
    targets: np.ndarray
    """The option that was taken. An event whose target is past the last option is skipped."""
    weights: np.ndarray


class GibbsChain(NamedTuple):
    """The Gibbs chain of contrastive divergence."""

    n_steps: int
    seed: int


def _matrix(scratch: Scratch, name: str, n_rows: int, n_columns: int) -> np.ndarray:
    """Give a buffer whose number of columns may vary too."""
    return scratch(name, n_rows * n_columns).reshape(n_rows, n_columns)


class Choice:
    """The RBM whose visible units are the rows ``options`` of ``drive`` and ``visible``.

    Its tables lie in ``space``, so it is valid until that is given to another.
    """

    def __init__(
        self,
        drive: np.ndarray,
        visible: np.ndarray,
        options: np.ndarray,
        live: np.ndarray,
        space: Scratch,
    ) -> None:
        self._drive = drive
        self._options = options
        self._live = live
        n_columns = padded(len(options))
        self._visible = np.full(n_columns, _PADDING_LOGIT, np.float32)
        self._visible[: len(options)] = visible[options]
        self._gains = space("gains", n_columns, len(live))
        self._tiles = space("tiles", n_columns // LANES, len(live), LANES)
        kernels.tabulate(drive, options, self._gains, self._tiles)

    def log_proba(self, biases: np.ndarray, scratch: Scratch) -> np.ndarray:
        """Give each node's log-probability of each option, padded. Its priors go to ``scratch``."""
        priors = scratch("priors", *biases.shape)
        out = _matrix(scratch, "log_proba", len(biases), len(self._visible))
        kernels.log_proba(biases, self._live, self._tiles, self._visible, priors, out)
        return out

    def learn(
        self,
        biases: np.ndarray,
        events: Events,
        chain: GibbsChain | None,
        scratch: Scratch,
        loss: np.ndarray,
        d_drive: np.ndarray,
        d_visible: np.ndarray,
    ) -> None:
        """Add to the loss and to the weights' gradients, and replace ``biases`` by their own.

        With a ``chain``, the gradients are those of contrastive divergence.
        """
        n_options = len(self._options)
        log_probas = self.log_proba(biases, scratch)
        kernels.add_loss(log_probas, *events, n_options, loss)
        deltas = _matrix(scratch, "deltas", *log_probas.shape)
        deltas.fill(0)
        if chain is None:
            kernels.exact_deltas(log_probas, *events, n_options, deltas)
        else:
            drive = self._drive[self._options]
            kernels.contrastive_deltas(
                biases, self._live, drive, self._visible, *events, n_options, *chain, deltas
            )
        priors = scratch("priors", *biases.shape)
        gains = self._gains[:n_options]
        tile = scratch("tile", 5, kernels.TILE)
        sums = scratch("sums", kernels.TILE, biases.shape[1])
        kernels.output_gradient(
            deltas, priors, gains, self._options, biases, d_drive, d_visible, tile, sums
        )
