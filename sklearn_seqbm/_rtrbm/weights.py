"""An RTRBM's settings, and its blocks of weights. Both devices share them."""

from dataclasses import dataclass, replace

from .._compute.simd import padded
from .._training.layout import Block, Layout

MAX_WEIGHT = 10.0
"""Bounds the weights of symbols and of gates."""

_ROW_RATE = 2.0  # One row of a symbol's weights acts at a time, against all rows of the recurrence.
_WHITENED_RATE = 1.4
# Decay erases the random start, which would otherwise decide the scores of unseen transitions.
_DRIVE_DECAY_A_UNIT = 0.015 / 320


@dataclass(frozen=True)
class RTRBMSettings:
    """An RTRBM's parameters, with every ``"auto"`` resolved."""

    n_hidden: int
    batch_size: int = 1
    bptt_steps: int = 128
    dropout: float = 0.0
    alpha: float = 0.0
    cd_steps: tuple[int, int] | None = None
    """Gibbs steps at the start and at the end of training; None for the exact gradient."""
    gated: bool = False
    """Only for symbols."""
    whitened: bool = False
    """Whether the gradient of the recurrent weights is whitened."""

    @property
    def width(self) -> int:
        """The hidden units, padded to whole vectors."""
        return padded(self.n_hidden)

    @property
    def n_slow(self) -> int:
        """The first units, whose activities run from -1 to 1. Saved models depend on this rule."""
        return self.n_hidden // 8 if self.gated else 0


def _recurrent_blocks(settings: RTRBMSettings) -> dict[str, Block]:
    width = settings.width
    rate = _WHITENED_RATE if settings.whitened else 1.0
    return {
        "recurrent": Block((width, width), rate, decay=settings.alpha, whitened=settings.whitened),
        "hidden": Block((width,)),
        "initial": Block((1, width)),
    }


def symbol_layout(settings: RTRBMSettings, n_symbols: int, n_classes: int = 1) -> Layout:
    """Lay out a machine for symbols. ``n_symbols`` counts END; UNKNOWN has one more row."""
    decay = min(settings.alpha / 4, _DRIVE_DECAY_A_UNIT * settings.n_hidden)
    shape = (n_symbols + 1, settings.width)
    table = Block(shape, _ROW_RATE, decay=decay, bound=MAX_WEIGHT, sparse=n_classes > 1)
    blocks = _recurrent_blocks(settings)
    blocks["drive"] = table
    blocks["visible"] = Block((padded(n_symbols),))
    if settings.gated:
        blocks["gate_bias"] = Block((settings.width,), bound=MAX_WEIGHT)
        # Decay draws each symbol's gates toward the units' own.
        blocks["gate"] = replace(table, decay=settings.alpha)
    if n_classes > 1:
        blocks["class_drive"] = replace(table, shape=(n_classes, settings.width), sparse=False)
        blocks["class_visible"] = Block((padded(n_classes),))
    return Layout(blocks, "Lower n_hidden.")


def frame_layout(settings: RTRBMSettings, n_features: int) -> Layout:
    """Lay out a machine for binary frames."""
    n_columns = padded(n_features)
    blocks = _recurrent_blocks(settings)
    blocks["drive"] = Block((n_columns, settings.width))
    blocks["feedback"] = Block((settings.width, n_columns), decay=settings.alpha)
    blocks["visible"] = Block((n_columns,))
    return Layout(blocks, "Lower n_hidden.")
