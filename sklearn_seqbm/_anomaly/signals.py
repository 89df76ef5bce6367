"""What the detector learns of real-valued frames: how they move, and that they do move."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from .._input.frames import FrameForm, RealFrames, read_real_frames
from .._input.wild import find_wild_frames, without_wild_frames
from .._parts import part

MAX_FEATURES = 2000
_MAX_ORDER = 32
_MAX_WINDOW_VALUES = 256
_MAX_WINDOWS = 200_000
_FRAMES_PER_COEFFICIENT = 10
_CHUNK_FRAMES = 2**13
_LEAST_VARIANCE = 1e-6
"""Of standardised features. It keeps constant and duplicated features from being singular."""
_FARTHEST = 1e6
"""Standardised values are clipped here, so that their squares stay finite."""
_WIDTHS = (8, 32, 128)
_QUIET_SHARE = 0.05


@part
class Autoregression(NamedTuple):
    """A linear-Gaussian model of each frame given the ``order`` before it, or all that there are.

    A window of ``order + 1`` standardised frames, oldest first, has covariance ``L @ L.T``. Block
    row ``k`` of ``inv(L)`` gives the whitened error of predicting a frame from ``k`` earlier ones.
    """

    form: FrameForm
    origin: np.ndarray
    units: np.ndarray
    whitening: np.ndarray
    """``inv(L)``, of shape (order + 1, n_features, order + 1, n_features)."""

    @classmethod
    def of(cls, frames: RealFrames) -> Self:
        """Fit by least squares, on the whole windows that hold no wild frame."""
        if frames.form.n_features > MAX_FEATURES:
            raise ValueError(
                f"X has {frames.form.n_features:,} features; the limit of the default model is "
                f"{MAX_FEATURES:,}. Reduce them, or pass estimator=GaussianHMMSequenceModel()."
            )
        if not len(frames.table):
            raise ValueError("Too few sequences in X have frames: a fold has none to learn from.")
        weights = np.ones(len(frames))
        scaling = without_wild_frames(frames, weights)[1]
        origin, scale = scaling
        units = scaling.units
        table = _standardised(frames.table, origin, units)
        n_features = table.shape[1]
        order = min(
            _MAX_ORDER,
            _MAX_WINDOW_VALUES // n_features,
            int(np.median(frames.corpus.lengths)) // 2,
            len(table) // (_FRAMES_PER_COEFFICIENT * n_features),
        )

        is_wild = find_wild_frames(frames, weights, scaling)
        lasts = np.flatnonzero(frames.corpus.positions() >= order)
        if len(lasts) > _MAX_WINDOWS:  # At random, since a fixed stride could match a period.
            lasts = np.random.default_rng(0).choice(lasts, _MAX_WINDOWS, replace=False)
        size = (order + 1) * n_features
        # One more window, of independent values, keeps a fit to few frames from being too sure.
        scatter = np.diag(np.tile(scale > 0, order + 1).astype(float))
        for chunk in _chunks(lasts):
            indices = chunk[:, None] + np.arange(-order, 1)
            windows = table[indices[~is_wild[indices].any(axis=1)]].reshape(-1, size)
            scatter += windows.T @ windows
        root = cholesky(scatter / (len(lasts) + 1) + _LEAST_VARIANCE * np.eye(size), lower=True)
        whitening = solve_triangular(root, np.eye(size), lower=True)
        shape = order + 1, n_features
        return cls(frames.form, origin, units, whitening.reshape(*shape, *shape))

    def _read_frames(self, X: Any) -> RealFrames:
        return read_real_frames(X, self.form.n_features, self.form.names)

    def surprisal(self, X: Any) -> list[np.ndarray]:
        """Give minus the log-density of each frame, given those before it."""
        frames = self._read_frames(X)
        table = _standardised(frames.table, self.origin, self.units)
        depths = np.minimum(frames.corpus.positions(), len(self.whitening) - 1)
        values = np.empty(len(table))
        for depth, block in enumerate(self.whitening):
            weights = block[:, : depth + 1].reshape(len(block), -1)
            constant = np.log(math.sqrt(2 * math.pi) * self.units / block[:, depth].diagonal())
            for chunk in _chunks(np.flatnonzero(depths == depth)):
                windows = table[chunk[:, None] + np.arange(-depth, 1)].reshape(len(chunk), -1)
                values[chunk] = 0.5 * np.square(windows @ weights.T).sum(axis=1) + constant.sum()
        return frames.corpus.split(values)

    def predict(self, X: Any) -> np.ndarray:
        """Give the expected frame after each prefix: the one whose whitened error is zero."""
        expected = []
        for prefix in self._read_frames(X).sequences():
            depth = min(len(prefix), len(self.whitening) - 1)
            past = _standardised(prefix[len(prefix) - depth :], self.origin, self.units)
            block = self.whitening[depth]
            expected.append(np.linalg.solve(block[:, depth], -np.tensordot(block[:, :depth], past)))
        return self.origin + self.units * np.reshape(expected, (-1, len(self.units)))


def _standardised(table: np.ndarray, origin: np.ndarray, units: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.clip((table - origin) / units, -_FARTHEST, _FARTHEST)


def _chunks(indices: np.ndarray) -> list[np.ndarray]:
    return [indices[i : i + _CHUNK_FRAMES] for i in range(0, len(indices), _CHUNK_FRAMES)]


@part
class Liveliness(NamedTuple):
    """How much each feature moves in the quietest stretches of normal recordings.

    A stuck sensor is easy to predict, so no test of surprisal would find it.
    """

    resolution: np.ndarray
    """The range below which a feature counts as still, of shape (n_features,)."""
    quietest: np.ndarray
    """The range that few normal recordings go below, of shape (n_widths, n_features)."""

    @classmethod
    def of(cls, frames: RealFrames) -> Self:
        scale = without_wild_frames(frames, np.ones(len(frames)))[1].scale
        resolution = np.where(scale > 0, math.sqrt(_LEAST_VARIANCE) * scale, 1)
        quietest = np.zeros((len(_WIDTHS), len(scale)))
        for index, width in enumerate(_WIDTHS):
            starts = frames.corpus.offsets[:-1][frames.corpus.lengths >= width]
            if len(starts):
                least = np.minimum.reduceat(_ranges(frames, width), starts)
                quietest[index] = np.quantile(least, _QUIET_SHARE, axis=0, method="lower")
        return cls(resolution, quietest)

    def stillness(self, frames: RealFrames) -> np.ndarray:
        """Give the log of how many times stiller than normal it gets from each frame on, or 0."""
        ratios = [
            np.max((normal + self.resolution) / (_ranges(frames, width) + self.resolution), axis=1)
            for width, normal in zip(_WIDTHS, self.quietest, strict=True)
        ]
        return np.log(np.max(ratios, axis=0, initial=1))


def _ranges(frames: RealFrames, width: int) -> np.ndarray:
    """Give each feature's range over the ``width`` frames from each one on; inf past an end."""
    options = {"size": width, "axis": 0, "origin": -(width // 2)}
    ranges = maximum_filter1d(frames.table, **options) - minimum_filter1d(frames.table, **options)
    corpus = frames.corpus
    ranges[corpus.positions() + width > corpus.per_symbol(corpus.lengths)] = np.inf
    return ranges
