"""Dropping the few frames that lie far beyond all others, such as a logger's -9999."""

import numpy as np

from .corpus import Corpus, offsets_of
from .frames import RealFrames
from .scaling import Scaling

_LEAST_WILD = 6.0
"""No value within this many standard deviations is wild."""
_LEAST_COMPANY = 3
"""A value is not wild if this many frames are at least half as far out."""


def find_wild_frames(frames: RealFrames, counts: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Tell which frames are wild. ``counts`` says how many times each sequence counts."""
    frame_counts = frames.corpus.per_symbol(counts)
    is_wild = np.zeros(len(frames.table), bool)
    for distances in np.abs(scaling.apply(frames.table)).T:
        far = np.flatnonzero(distances > _LEAST_WILD / 2)
        far = far[np.argsort(-distances[far])]
        has_company = np.cumsum(frame_counts[far]) >= _LEAST_COMPANY
        is_wild |= distances > 2 * distances[far[has_company]].max(initial=_LEAST_WILD / 2)
    return is_wild & ~is_wild.all()


def without_wild_frames(frames: RealFrames, counts: np.ndarray) -> tuple[RealFrames, Scaling]:
    """Give the sequences without their wild frames, and the scaling of what is left."""
    scaling = Scaling.of(frames, counts)
    is_wild = find_wild_frames(frames, counts, scaling)
    if not is_wild.any():
        return frames, scaling

    n_kept = offsets_of(~is_wild)
    corpus = Corpus(frames.corpus.codes[: n_kept[-1]], n_kept[frames.corpus.offsets])
    kept = RealFrames(frames.table[~is_wild], corpus, frames.form)
    return kept, Scaling.of(kept, counts)
