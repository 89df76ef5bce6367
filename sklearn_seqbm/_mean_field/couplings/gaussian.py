"""Couplings among frames: each class's linear prediction of a frame from those before it.

    frame[t] ~ Normal(A @ frames[t - n_lags : t] + B @ cosines(t / length), covariance)

This is to frames what counts are to symbols, and it too is a table of sums that rows are added to.
A sequence's first frame has no past, so it has a prediction of its own.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..._compute.device import Device
from ..._features.frames import BOUND
from ..._input.corpus import Corpus
from ..._parts import part
from ..terms import Chunk, Coupling

_CHUNK_FLOATS = 2**18
_LAGGED_NUMBERS = 12  # Frames of many features need fewer lags, and can afford fewer.
_POOLED_FRAMES = 10.0  # Each class's sums start with this many of all classes' average frame.
_RIDGE = 1e-3
# Scores take the errors to follow Student's t, so that one wild frame does not decide the class.
_DEGREES_OF_FREEDOM = 10.0


class Regression(NamedTuple):
    """The fitted predictions. Both arrays lead with (2, n_classes): first frames, then the rest."""

    coefficients: np.ndarray
    """Then (n_regressors, n_features)."""
    roots: np.ndarray
    """Then (n_features, n_features): the lower Cholesky factor of the errors' covariance."""


@part
@dataclass(frozen=True)
class LinearGaussian(Coupling):
    """The sums of products of each frame and its regressors."""

    name: ClassVar[str] = "counts"

    n_lags: int
    n_cosines: int
    products: np.ndarray
    """Shape (2, n_classes, size, size), in the order cosines, lagged frames, frame."""
    bound: float = BOUND
    """Frames are clipped to this many standard deviations."""

    @classmethod
    def empty(cls, order: int, n_positions: int, n_features: int, n_classes: int) -> Self:
        n_lags = min(order - 1, math.ceil(_LAGGED_NUMBERS / n_features))
        n_cosines = max(n_positions, 1)  # The first is constant.
        size = n_cosines + (n_lags + 1) * n_features
        return cls(n_lags, n_cosines, np.zeros((2, n_classes, size, size)))

    @property
    def n_features(self) -> int:
        return (self.products.shape[2] - self.n_cosines) // (self.n_lags + 1)

    def learn(self, chunk: Chunk) -> Self:
        products = self.products.copy()
        for label in np.unique(chunk.rows.labels):
            rows = chunk.rows.where(chunk.rows.labels == label)
            for bounds in self._chunks(rows.corpus):
                some = rows.slice(*bounds)
                design = self._design(some.corpus)
                design *= np.sqrt(some.corpus.per_symbol(some.counts))[:, None]
                is_first = some.corpus.positions() == 0
                for kind, lines in enumerate([design[is_first], design[~is_first]]):
                    products[kind, label] += lines.T @ lines
        return replace(self, products=products)

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each sequence's log-density under each class, up to a constant for the sequence."""
        by_frame = self.evidence(corpus, device)
        rows = corpus.per_symbol(np.arange(len(corpus)))
        return np.column_stack([np.bincount(rows, column, len(corpus)) for column in by_frame.T])

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each frame's log-density after those before it, up to a constant."""
        n_classes = self.products.shape[1]
        n_features = self.n_features
        coefficients, roots = self.regression(_POOLED_FRAMES)
        # One matrix takes a line of the design to every class's whitened error.
        whitening = np.linalg.inv(roots).swapaxes(2, 3)
        to_errors = np.concatenate([-coefficients @ whitening, whitening], axis=2)
        to_errors = to_errors.swapaxes(1, 2).reshape(2, -1, n_classes * n_features)
        log_scales = np.log(np.diagonal(roots, axis1=2, axis2=3)).sum(axis=2)
        out = np.empty((len(corpus.codes), n_classes))

        def work(bounds: tuple[int, int]) -> None:
            some = corpus.slice(*bounds)
            design = self._design(some)
            is_first = some.positions() == 0
            errors = design @ to_errors[1]
            errors[is_first] = design[is_first] @ to_errors[0]
            errors = errors.reshape(-1, n_classes, n_features)
            squares = np.einsum("tcf,tcf->tc", errors, errors)
            first, last = corpus.offsets[list(bounds)]
            out[first:last] = -self._tails(squares) - log_scales[1 - is_first]

        with device.host.working() as run:
            run(work, self._chunks(corpus))
        return out

    def evidence_by_feature(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Divide each frame's log-density among its features, by their terms in its squared error.

        With errors ``e`` and precision ``P``, feature ``j`` has the term ``e[j] * (P @ e)[j]``. It
        also has the log of its errors' standard deviation. Their correlations belong to none.
        """
        n_features = self.n_features
        coefficients, roots = self.regression(_POOLED_FRAMES)
        covariances = roots @ roots.swapaxes(2, 3)
        precisions = np.linalg.inv(covariances)
        log_scales = np.log(np.diagonal(covariances, axis1=2, axis2=3)) / 2
        out = np.zeros((len(corpus), self.products.shape[1], n_features))
        for start, stop in self._chunks(corpus):
            some = corpus.slice(start, stop)
            design = self._design(some)
            rows = some.per_symbol(np.arange(start, stop))
            is_first = some.positions() == 0
            for kind, chosen in enumerate([is_first, ~is_first]):
                regressors, frames = np.hsplit(design[chosen], [-n_features])
                errors = frames - regressors @ coefficients[kind]  # Classes, frames, features.
                terms = errors * (errors @ precisions[kind])
                squares = np.maximum(terms.sum(axis=2, keepdims=True), 1e-12)
                shares = -self._tails(squares) * terms / squares - log_scales[kind][:, None]
                np.add.at(out, rows[chosen], shares.swapaxes(0, 1))
        return out.swapaxes(1, 2)

    def regression(self, n_pooled: float) -> Regression:
        """Solve the least squares, with ``n_pooled`` frames of all classes added to each class."""
        size = self.products.shape[2]
        split = size - self.n_features
        pooled = self.products.sum(axis=1, keepdims=True)
        pooled = pooled / np.maximum(pooled[:, :, :1, :1], 1)  # The corner counts the frames.
        products = self.products + n_pooled * pooled
        moments = products / np.maximum(products[:, :, :1, :1], 1) + _RIDGE * np.eye(size)

        cross = moments[:, :, :split, split:]
        coefficients = np.linalg.solve(moments[:, :, :split, :split], cross)
        covariances = moments[:, :, split:, split:] - cross.swapaxes(2, 3) @ coefficients
        return Regression(coefficients, np.linalg.cholesky(covariances))

    def cosines(self, positions: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
        angles = np.pi * (positions + 0.5) / lengths
        return np.cos(angles[:, None] * np.arange(self.n_cosines))

    def _tails(self, squares: np.ndarray) -> np.ndarray:
        """Give minus the log-density of Student's t at these squared distances, less its peak."""
        return (_DEGREES_OF_FREEDOM + self.n_features) / 2 * np.log1p(squares / _DEGREES_OF_FREEDOM)

    def _chunks(self, corpus: Corpus) -> list[tuple[int, int]]:
        _, n_classes, size, _ = self.products.shape
        return corpus.chunks(_CHUNK_FLOATS // (size + n_classes * self.n_features))

    def _design(self, corpus: Any) -> np.ndarray:
        """Give a line for each frame: its regressors, latest lag first, and the frame itself."""
        frames = corpus.frames.clip(-self.bound, self.bound)
        positions = corpus.positions()
        columns = [self.cosines(positions, corpus.per_symbol(corpus.lengths))]
        for lag in range(1, self.n_lags + 1):
            # A lag that reaches before the start repeats the first frame, except at that frame.
            lagged = frames[np.arange(len(frames)) - np.minimum(lag, positions)]
            columns.append(lagged * (positions > 0)[:, None])
        return np.hstack([*columns, frames])
