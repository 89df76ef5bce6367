"""Features of each frame: its values, and the mean activities of filters in the frames near it.

Means over many frames change slowly, so ``stride`` neighbouring frames, a *block*, share theirs.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._input.corpus import Corpus
from .._parts import part
from .filter_kernels import N_TAPS, UNITS_PER_KERNEL
from .filters import Filters
from .frames import FrameCorpus
from .steps import Noise

_KERNELS_PER_GROUP = 8
_BLOCKS_PER_SPAN = 16
_NARROWEST_POOL = 1 / 4  # As a share of the span.
_WIDEST_KERNEL = 1 / 3  # The same.
_STRENGTH = 8  # Activities span this range, over the root of their number.
_LEVELS = 255  # A mean activity is kept in a byte.
_MAX_DEVIATIONS = 8  # A wild value has no more say than this.


class FrameFeatures(NamedTuple):
    """A matrix of steps by features, whose last row is for outside the sequences.

    Row ``t`` is ``values[t]``, and then ``activities[blocks[t]]``.
    """

    values: np.ndarray
    """Shape (n_steps, 1 + n_features): whether the step is outside, and then its frame."""
    activities: np.ndarray
    """Shape (n_blocks, n_units): bytes for whole sequences, and floats after ``take``."""
    blocks: np.ndarray

    def take(self, steps: np.ndarray, noise: Noise) -> Self:
        """Give the features of these steps, less the filters that dropout leaves out."""
        blocks = self.blocks[steps]
        is_first = np.diff(blocks, prepend=-1) != 0
        activities = self.activities[blocks[is_first]] - np.float32(_LEVELS // 2)
        gain = _STRENGTH / _LEVELS / max(activities.shape[1], 1) ** 0.5
        activities *= np.float32(gain / (1 - noise.dropout))
        if noise.dropout:
            draws = np.random.default_rng(noise.seed).random(activities.shape, np.float32)
            activities *= draws >= noise.dropout
        return type(self)(self.values[steps], activities, np.cumsum(is_first) - 1)

    def times(self, table: np.ndarray) -> np.ndarray:
        """Give ``features @ table``."""
        for_values, for_units = np.split(table, [self.values.shape[1]])
        return self.values @ for_values + (self.activities @ for_units)[self.blocks]

    def add_gradient(self, d_product: np.ndarray, d_table: np.ndarray) -> None:
        """Add ``features.T @ d_product`` to ``d_table``."""
        for_values, for_units = np.split(d_table, [self.values.shape[1]])
        for_values += self.values.T @ d_product
        firsts = np.flatnonzero(np.diff(self.blocks, prepend=-1))
        for_units += self.activities.T @ np.add.reduceat(d_product, firsts)


@part
@dataclass(frozen=True)
class PooledFilters:
    """Filters in groups, each of which is averaged over a pool of its own width."""

    n_inputs: int
    """The number of features in a frame."""
    filters: Filters | None
    stride: int
    reaches: np.ndarray
    """For each group: the blocks on either side of a block that are in its pool."""

    @classmethod
    def draw(cls, corpus: FrameCorpus, n_units: int, span: int, rng: np.random.Generator) -> Self:
        """Draw about ``n_units`` filters, whose widest pools have about ``span`` frames."""
        # Kernels that read one feature each carry over better to new people and sensors.
        max_dilation = span * _WIDEST_KERNEL / N_TAPS
        filters = Filters.draw(corpus, n_units, max_dilation, rng, 1) if n_units else None
        stride = max(span // _BLOCKS_PER_SPAN, 1)
        n_groups = -(-n_units // (UNITS_PER_KERNEL * _KERNELS_PER_GROUP))
        widths = span * np.geomspace(1, _NARROWEST_POOL, n_groups)
        return cls(corpus.table.shape[1], filters, stride, (widths / stride // 2).astype(np.int64))

    @property
    def n_features(self) -> int:
        return 1 + self.n_inputs + (self.filters.n_units if self.filters else 0)

    def read(self, corpus: FrameCorpus) -> FrameFeatures:
        """Give the features of standardised frames."""
        values = np.zeros((len(corpus.codes) + 1, 1 + self.n_inputs), np.float32)
        values[:-1, 1:] = corpus.frames.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        values *= self.n_inputs**-0.5
        values[-1, 0] = 1

        is_first = corpus.positions() % self.stride == 0
        blocks = Corpus.from_lengths(np.flatnonzero(is_first), -(-corpus.lengths // self.stride))
        n_units = self.n_features - values.shape[1]
        activities = np.full((len(blocks.codes) + 1, n_units), _LEVELS // 2, np.uint8)
        if self.filters and len(blocks.codes):
            for group, reach in enumerate(self.reaches):
                kernels = slice(group * _KERNELS_PER_GROUP, (group + 1) * _KERNELS_PER_GROUP)
                units = slice(kernels.start * UNITS_PER_KERNEL, kernels.stop * UNITS_PER_KERNEL)
                is_on = self.filters.take(kernels).activities(corpus)
                activities[:-1, units] = np.rint(_LEVELS * _pool(is_on, blocks, reach))
        return FrameFeatures(values, activities, np.cumsum(np.append(is_first, True)) - 1)


def _pool(is_on: np.ndarray, blocks: Corpus, reach: int) -> np.ndarray:
    """Give the means, of shape (n_blocks, n_units), of activities of shape (n_units, n_frames).

    The codes of ``blocks`` are their first frames. A pool stops at the ends of its sequence.
    """
    totals = np.zeros((len(blocks.codes) + 1, len(is_on)), np.int32)
    np.cumsum(np.add.reduceat(is_on, blocks.codes, axis=1, dtype=np.int32).T, 0, out=totals[1:])
    own = np.arange(len(blocks.codes))
    firsts = np.maximum(own - reach, blocks.per_symbol(blocks.offsets[:-1]))
    stops = np.minimum(own + reach + 1, blocks.per_symbol(blocks.offsets[1:]))
    edges = np.append(blocks.codes, is_on.shape[1])
    return (totals[stops] - totals[firsts]) / (edges[stops] - edges[firsts])[:, None]
