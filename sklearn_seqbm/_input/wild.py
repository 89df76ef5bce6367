"""Dropping the few frames that lie far beyond all others, such as a logger's -9999."""

import numpy as np

from .frames import RealFrames
from .scaling import Scaling

_LEAST_WILD = 6.0
"""No value within this many standard deviations is wild."""
_LEAST_COMPANY = 3
"""A value is not wild if this many frames are at least half as far out."""


def without_wild_frames(frames: RealFrames, counts: np.ndarray) -> tuple[RealFrames, Scaling]:
    """Give the sequences without their wild frames, and the scaling of what is left.

    ``counts`` says how many times each sequence counts. A rare level that recurs is kept.
    """
    scaling = Scaling.of(frames, counts)
    frame_counts = frames.corpus.per_symbol(counts)
    is_wild = np.zeros(len(frames.table), bool)
    for distances in np.abs(scaling.apply(frames.table)).T:
        far = np.flatnonzero(distances > _LEAST_WILD / 2)
        far = far[np.argsort(-distances[far])]
        has_company = np.cumsum(frame_counts[far]) >= _LEAST_COMPANY
        is_wild |= distances > 2 * distances[far[has_company]].max(initial=_LEAST_WILD / 2)
    if not is_wild.any() or is_wild.all():
        return frames, scaling

    n_kept = np.append(0, np.cumsum(~is_wild))
    corpus = type(frames.corpus)(frames.corpus.codes[: n_kept[-1]], n_kept[frames.corpus.offsets])
    kept = RealFrames(frames.table[~is_wild], corpus, frames.form)
    return kept, Scaling.of(kept, counts)
