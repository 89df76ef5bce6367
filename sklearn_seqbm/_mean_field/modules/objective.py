"""The modules' loss: the paper's cross-entropy, and the generative term."""

import math
from dataclasses import dataclass

import numpy as np

from ..._compute.device import Device
from ..._compute.simd import padded
from ..._training.layout import Block, Layout
from ..._training.objective import Objective
from ..._training.rows import Rows
from .shape import Settling, Shape

_UNITS_WORTH_A_THREAD = 100_000
# Unbounded vectors would simply outgrow the noise.
VECTOR_BOUND = 2.0


@dataclass(frozen=True)
class LossSettings:
    """The training parameters, with every ``"auto"`` resolved."""

    batch_size: int
    alpha: float = 0.0
    dropout: float = 0.0
    noise: float = 0.0
    generative_weight: float = 0.0
    tie: float = 0.0
    """Like ``alpha``, on how far a class's symbol weights lie from the mean of all classes."""


def layout_of(shape: Shape, alpha: float = 0.0) -> Layout:
    """Lay the weights out, each array with its own share of the learning rate."""
    # Adam moves every weight about as far, so a unit with many inputs needs smaller steps.
    rates = {
        "shared": min(4 / math.sqrt(shape.n_active), 1),
        "inputs": min(4 / math.sqrt(shape.n_shared or shape.n_active), 1),
    }
    if shape.n_positions and shape.n_units:  # Weights that know the position overfit first.
        rates |= {"shared_fields": 0.3, "fields": 0.3, "visible": 0.1}

    blocks = {}
    for name, size in shape.arrays(pad=True).items():
        is_penalised = name not in ("vectors", "shared_fields", "intercept")
        bound = VECTOR_BOUND if name == "vectors" else math.inf
        blocks[name] = Block(size, rates.get(name, 1), alpha * is_penalised, bound=bound)
    return Layout(blocks, "Lower n_hidden, window or n_positions, or raise embedding_size from 0.")


def floats_per_position(shape: Shape, settling: Settling, device: Device) -> int:
    """Give about how much memory the activities take."""
    n_states = 2**shape.n_units if settling.exact and device.is_gpu else 0
    n_hidden = padded(shape.n_chains) * (2 * shape.n_units + n_states)
    return shape.window * shape.width + 2 * padded(shape.n_shared) + n_hidden + shape.n_classes


class ModuleObjective(Objective):
    """Per row: ``-log p(class | x) - generative_weight * log p(x | class, length)``.

    The second term needs the partition function, and so modules for which that is tractable.
    """

    def __init__(
        self, shape: Shape, settling: Settling, settings: LossSettings, rows: Rows, device: Device
    ) -> None:
        self.shape = shape
        self.settling = settling
        self.settings = settings
        self.device = device
        self.batch_size = settings.batch_size
        self.layout = layout_of(shape, settings.alpha)
        self._mean_length = len(rows.corpus.codes) / len(rows)

        n_rows = min(self.batch_size, len(rows))
        n_units = n_rows * self._mean_length * padded(shape.n_chains) * shape.n_units
        self._share_out(min(n_units / _UNITS_WORTH_A_THREAD, n_rows), 1)

    def chance_loss(self) -> float:
        # Scores are sums over slices, so early losses grow with the length.
        per_slice = 1 + self.settings.generative_weight * math.log(self.shape.n_codes or 1)
        return math.log(self.shape.n_classes) + self._mean_length * per_slice

    def mass(self, rows: Rows) -> float:
        return float(rows.weights.sum(dtype=np.float64))
