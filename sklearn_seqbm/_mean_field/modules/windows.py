"""What a slice of hidden units sees of a signal. Of symbols, it sees their vectors.

Neighbouring frames are much alike, and what tells classes apart may last two frames or two hundred.
So the window is cut into spans that widen away from its centre. A slice reads the frame at the
centre, and for each other span how far its mean lies from that of the next span inward. These
differences are standardised again, so that fine detail counts as much as the coarse shape.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._features.frames import BOUND, FrameCorpus
from ..._input.corpus import Corpus, offsets_of
from ..._parts import part

_REACH = 0.04  # The mean width of a span, as a share of the mean length.
_LEAST_SCALE = 1e-3
_ROUNDING = 1e-9
_CHUNK_FLOATS = 2**18


def vectors_of(slices: Corpus, learnt: Any) -> Any:
    """Give the vectors that the codes index. Frames bring their own; symbols have learnt ones."""
    return slices.table if isinstance(slices, FrameCorpus) else learnt


def _span_edges(window: int, mean_length: float) -> np.ndarray:
    """Give the ``window + 1`` edges of the spans, as offsets from the central frame."""
    n_before = window // 2
    steps = np.arange(1, n_before + 1)
    stretch = max(_REACH * mean_length, 1)
    reaches = np.rint(steps * np.geomspace(1, stretch, n_before)).astype(np.int64)
    return np.concatenate([-reaches[::-1], [0, 1], reaches + 1])[: window + 1]


@part
@dataclass(frozen=True)
class FrameWindows:
    """Turns frames into a vector of ``window * n_features`` numbers for every ``stride`` frames."""

    edges: np.ndarray
    stride: int
    mean: np.ndarray
    scale: np.ndarray
    bound: float = BOUND
    """Frames and vectors are clipped to this many standard deviations."""

    @classmethod
    def of(cls, corpus: FrameCorpus, window: int, stride: int) -> Self:
        """Fit the spans to these sequences' lengths, and the scaling to their values."""
        width = window * corpus.table.shape[1]
        edges = _span_edges(window, corpus.typical_length)
        unscaled = cls(edges, stride, np.zeros(width, np.float32), np.ones(width, np.float32))
        vectors = unscaled.read(corpus).table[:-1]
        mean = vectors.mean(axis=0, dtype=np.float64)
        spread = vectors.std(axis=0, dtype=np.float64)
        # What is constant here may vary in longer or later sequences, about as a frame does.
        scale = np.where(spread > _ROUNDING, np.maximum(spread, _LEAST_SCALE), 1)
        return replace(unscaled, mean=mean.astype(np.float32), scale=scale.astype(np.float32))

    def read(self, corpus: FrameCorpus) -> FrameCorpus:
        """Give the sequences of slices. The table ends with a row of zeros, for dropout."""
        offsets = offsets_of(-(-corpus.lengths // self.stride))
        table = np.zeros((offsets[-1] + 1, len(self.mean)), np.float32)
        for start, stop in corpus.chunks(_CHUNK_FLOATS * self.stride // len(self.mean)):
            vectors = table[offsets[start] : offsets[stop]]
            vectors[:] = self._differences(corpus.slice(start, stop)).reshape(vectors.shape)
            vectors -= self.mean
            vectors /= self.scale
            vectors.clip(-self.bound, self.bound, out=vectors)
        return FrameCorpus.of(table, offsets)

    def _differences(self, corpus: FrameCorpus) -> np.ndarray:
        """Give an array of shape (n_slices, window, n_features)."""
        centres = np.flatnonzero(corpus.positions() % self.stride == 0)[:, None]
        firsts = corpus.per_symbol(corpus.offsets[:-1])[centres]
        ends = corpus.per_symbol(corpus.offsets[1:])[centres]
        # A span beyond the sequence holds the first frame, or the last.
        starts = np.clip(centres + self.edges[:-1], firsts, ends - 1)
        stops = np.clip(centres + self.edges[1:], starts + 1, ends)

        sums = np.zeros((len(corpus.codes) + 1, corpus.table.shape[1]))
        frames = corpus.frames.clip(-self.bound, self.bound)
        np.cumsum(frames, axis=0, dtype=np.float64, out=sums[1:])
        means = sums.take(stops, axis=0)
        means -= sums.take(starts, axis=0)
        means /= (stops - starts)[:, :, None]

        centre = (len(self.edges) - 1) // 2
        means[:, :centre] -= means[:, 1 : centre + 1]
        means[:, centre + 1 :] -= means[:, centre:-1]
        return means
