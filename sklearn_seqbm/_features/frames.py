"""Sequences of frames, in the form in which rows are merged, split and shuffled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._input.corpus import Corpus
from .._input.frames import RealFrames
from .._input.scaling import Scaling

MAX_DEVIATIONS = 1000  # A wilder value says no more, and could overflow single precision.
BOUND = 5.0
"""Terms whose scores grow with a value clip it to this many standard deviations."""


@dataclass(frozen=True)
class FrameCorpus(Corpus):
    """A corpus whose codes index ``table``: float32, of shape (n_frames, n_features)."""

    table: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, offsets: np.ndarray) -> Self:
        """Wrap a table that holds one sequence after another."""
        return cls(np.arange(offsets[-1], dtype=np.int32), offsets, table)

    @classmethod
    def standardised(cls, frames: RealFrames, scaling: Scaling) -> Self:
        table = scaling.apply(frames.table).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        return cls.of(table.astype(np.float32), frames.corpus.offsets)

    @property
    def frames(self) -> np.ndarray:
        """The frames of one sequence after another."""
        return self.table[self.codes]

    def take(self, rows: np.ndarray) -> Self:
        taken = Corpus(self.codes, self.offsets).take(rows)
        return replace(self, codes=taken.codes, offsets=taken.offsets)

    def slice(self, start: int, stop: int) -> Self:
        sliced = Corpus(self.codes, self.offsets).slice(start, stop)
        return replace(self, codes=sliced.codes, offsets=sliced.offsets)

    def fingerprints(self, salts: np.ndarray | None = None) -> np.ndarray:
        """Hash each sequence's values, so that equal sequences meet wherever they lie."""
        hashes = np.zeros(len(self.codes), np.uint64)
        for feature in self.frames.view(np.uint32).T:
            hashes = (hashes + feature) * np.uint64(0x9E3779B97F4A7C15)
        halves = Corpus(hashes.view(np.int32), 2 * self.offsets)
        return halves.fingerprints(salts)


def completed(scaling: Scaling, frames: RealFrames, weights: np.ndarray) -> Scaling:
    """Give a scale to each feature that has been constant so far, and is not in these frames.

    Its mean stays, so the earlier frames are still standardised to the zeros that were learnt.
    """
    if scaling.scale.all():
        return scaling
    latest = Scaling.of(frames, weights)
    shift = np.where(np.isclose(latest.mean, scaling.mean, 1e-13, 0), 0, latest.mean - scaling.mean)
    spread = np.hypot(latest.scale, shift)
    return scaling._replace(scale=np.where(scaling.scale > 0, scaling.scale, spread))
