"""Filters: binary hidden units over frames, whose weights are drawn once and never learnt.

A *kernel* has nine taps, ``dilation`` frames apart. It reads a signed sum of a few features, or of
their first differences. Four units share a kernel, and each has a threshold of its own:

    output[t] = sum over i of taps[i] * signal[t + (i - 4) * dilation]
    activity[t] = 1 if output[t] > threshold, else 0

References
----------
Dempster, Schmidt and Webb (2021). MiniRocket: a very fast (almost) deterministic transform for
time series classification.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._compute.simd import LANES
from .._parts import part
from .filter_kernels import N_TAPS, UNITS_PER_KERNEL, write_mean_activities, write_outputs
from .frames import FrameCorpus

_PATTERN = np.array([2, 2, 2, -1, -1, -1, -1, -1, -1], np.float32)
_FEATURES_PER_KERNEL = 3
# The pattern sums to zero, and so is blind to a signal's level. This share of kernels is not.
_LEVEL_SHARE = 0.25
_N_EXAMPLES = 128
_EXAMPLE_DILATIONS = 64  # The most frames in an example, in units of the widest dilation.
# A flat stretch gives many equal outputs. Rounding must not decide whether they pass a threshold.
_THRESHOLD_MARGIN = 2e-5


@part
@dataclass(frozen=True)
class Filters:
    """Kernels and their units. Every array has a row for each kernel."""

    sources: np.ndarray
    """What each kernel reads: ``j`` is feature ``j``, and ``n_features + j`` its differences."""
    signs: np.ndarray
    """The sign of each source in the sum."""
    taps: np.ndarray
    dilations: np.ndarray
    trims: np.ndarray
    """The frames at each end that a mean activity leaves out, if the sequence has enough."""
    thresholds: np.ndarray
    """Shape (n_kernels, 4). Units are numbered as this array is flattened."""

    @classmethod
    def draw(
        cls,
        corpus: FrameCorpus,
        n_units: int,
        max_dilation: float,
        rng: np.random.Generator,
        features_per_kernel: int = _FEATURES_PER_KERNEL,
    ) -> Self:
        """Draw about ``n_units`` units, with thresholds that suit these standardised frames."""
        n_kernels = -(-n_units // UNITS_PER_KERNEL)
        n_features = corpus.table.shape[1]
        n_read = min(n_features, features_per_kernel)
        features = rng.random((n_kernels, n_features)).argsort(axis=1)[:, :n_read]
        reads_differences = rng.integers(2, size=(n_kernels, 1))
        signs = rng.choice(np.array([-1, 1], np.float32), (n_kernels, n_read))
        signs[:, 0] = 1

        taps = rng.permuted(np.tile(_PATTERN, (n_kernels, 1)), axis=1)
        sees_level = rng.random((n_kernels, 1)) < _LEVEL_SHARE
        taps += sees_level * rng.normal(size=(n_kernels, 1))
        dilations = (max(max_dilation, 1) ** rng.random(n_kernels)).astype(np.int64)
        trims = rng.integers(2, size=n_kernels) * dilations * (N_TAPS // 2)

        thresholds = np.zeros((n_kernels, UNITS_PER_KERNEL), np.float32)
        sources = features + n_features * reads_differences
        filters = cls(sources, signs, taps, dilations, trims, thresholds)
        return replace(filters, thresholds=filters._draw_thresholds(corpus, rng))

    @property
    def n_kernels(self) -> int:
        return len(self.taps)

    @property
    def n_units(self) -> int:
        return self.thresholds.size

    def take(self, kernels: Any) -> Self:
        """Give the filters of these kernels: a slice or an array of indices."""
        return type(self)(*(array[kernels] for array in vars(self).values()))

    def outputs(self, corpus: FrameCorpus) -> np.ndarray:
        """Give each kernel's output at each frame: (n_kernels, n_frames)."""
        out = np.empty((self.n_kernels, len(corpus.codes) + LANES), np.float32)
        write_outputs(*self._arguments(corpus), out)
        return out[:, :-LANES]

    def activities(self, corpus: FrameCorpus) -> np.ndarray:
        """Give whether each unit is on at each frame: (n_units, n_frames)."""
        is_on = self.outputs(corpus)[:, None, :] > self.thresholds[:, :, None]
        return is_on.reshape(self.n_units, -1)

    def mean_activities(self, corpus: FrameCorpus) -> np.ndarray:
        """Give each unit's mean activity in each sequence: (n_sequences, n_units)."""
        out = np.zeros((len(corpus), *self.thresholds.shape), np.float32)
        lane_numbers = np.arange(LANES, dtype=np.float32)
        arguments = self._arguments(corpus)
        write_mean_activities(*arguments, self.trims, self.thresholds, lane_numbers, out)
        return out.reshape(len(corpus), self.n_units)

    def pooling_weights(self, corpus: FrameCorpus) -> np.ndarray:
        """Give each frame's weight in each kernel's mean activities: (n_kernels, n_frames)."""
        lengths = corpus.per_symbol(corpus.lengths)
        positions = corpus.positions()
        trims = np.where(2 * self.trims[:, None] < lengths, self.trims[:, None], 0)
        is_counted = (positions >= trims) & (positions < lengths - trims)
        return is_counted / (lengths - 2 * trims)

    def _arguments(self, corpus: FrameCorpus) -> tuple[Any, ...]:
        """Give the arguments that both inner loops begin with, and their working space."""
        margin = N_TAPS // 2 * int(self.dilations.max())
        width = int(corpus.lengths.max(initial=0)) + 2 * margin + 2 * LANES
        signals = np.zeros((2 * corpus.table.shape[1] + 1, width), np.float32)
        kernels = self.sources, self.signs, self.taps, self.dilations
        return corpus.table, corpus.codes, corpus.offsets, *kernels, margin, signals

    def _draw_thresholds(self, corpus: FrameCorpus, rng: np.random.Generator) -> np.ndarray:
        """Give each kernel four quantiles of its output on one example, one from each quarter."""
        levels = (
            np.arange(UNITS_PER_KERNEL) + rng.random(self.thresholds.shape)
        ) / UNITS_PER_KERNEL
        thresholds = np.empty_like(self.thresholds)
        n_examples = min(_N_EXAMPLES, self.n_kernels)
        most_frames = _EXAMPLE_DILATIONS * int(self.dilations.max())
        for i, row in enumerate(rng.choice(np.flatnonzero(corpus.lengths), n_examples)):
            length = min(corpus.lengths[row], most_frames)
            start = corpus.offsets[row] + rng.integers(corpus.lengths[row] - length + 1)
            codes = corpus.codes[start : start + length]
            example = replace(corpus, codes=codes, offsets=np.array([0, length]))

            kernels = np.arange(i, self.n_kernels, n_examples)
            ordered = np.sort(self.take(kernels).outputs(example), axis=1)
            ranks = (levels[kernels] * length).astype(np.int64)
            thresholds[kernels] = np.take_along_axis(ordered, ranks, axis=1)
        return thresholds + np.float32(_THRESHOLD_MARGIN)
