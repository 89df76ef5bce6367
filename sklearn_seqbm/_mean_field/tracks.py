"""A string as a *track*: a fixed number of points on the line through its symbols' vectors."""

import numpy as np

from .._compute.jit import inlined, kernel
from .._input.corpus import Corpus
from .kinds import neighbour_counts

_MAX_WINDOWS = 6


def windows_over(n_points: int) -> np.ndarray:
    """Give the points of a few equal windows that cover a track, overlapping by half or more."""
    n_windows = min(max(n_points - 1, 1), _MAX_WINDOWS)
    starts = np.arange(n_windows) * (n_points // (n_windows + 1))
    return starts[:, None] + np.arange(n_points - starts[-1])


def first_vectors(corpus: Corpus, n_kinds: int, width: int) -> np.ndarray:
    """Place symbols near their usual neighbours: a diffusion map of two steps along the strings."""
    counts = neighbour_counts(corpus, n_kinds)
    roots = np.sqrt(counts.sum(axis=1))[:, None]
    values, axes = np.linalg.eigh(counts / roots / roots.T)
    places = (axes / roots * values**2)[:, -2::-1][:, :width]  # The last axis is constant.
    return np.pad(places, ((0, 0), (0, width - places.shape[1])))


@inlined
def _between(
    codes: np.ndarray, start: int, length: int, along: float
) -> tuple[int, int, np.float32]:
    """Give the symbols either side of a share ``along`` of a string, and the second's weight."""
    place = min(max(along * length - 0.5, 0), length - 1)
    before = int(place)
    after = min(before + 1, length - 1)
    return codes[start + before], codes[start + after], np.float32(place - before)


@kernel
def add_tracks(
    codes: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
    vectors: np.ndarray,
    tracks: np.ndarray,
) -> None:
    """Add the tracks of these rows, each read ``shifts`` points late. An empty string adds 0."""
    _, n_points, width = tracks.shape
    for i, row in enumerate(rows):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        for point in range(n_points if length else 0):
            a, b, share = _between(codes, start, length, (point + 0.5 + shifts[i]) / n_points)
            for k in range(width):
                tracks[i, point, k] += vectors[a, k] + share * (vectors[b, k] - vectors[a, k])


@kernel
def add_vector_gradient(
    codes: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
    points: np.ndarray,
    deltas: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Carry the gradient by these points of the tracks, ``deltas``, back to the vectors."""
    n_points, width = points.max() + 1, deltas.shape[2]
    for i, row in enumerate(rows):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        for j in range(len(points) if length else 0):
            a, b, share = _between(codes, start, length, (points[j] + 0.5 + shifts[i]) / n_points)
            for k in range(width):
                gradient[a, k] += deltas[i, j, k] - share * deltas[i, j, k]
                gradient[b, k] += share * deltas[i, j, k]
