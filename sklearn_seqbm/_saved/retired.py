"""Terms that only classifiers of formats 3 to 6 have. They score as they did, and learn no more."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._compute.device import Device
from .._input.corpus import Corpus
from .._parts import part
from .alignment import Aligner, thinned

_CHUNK_ROWS = 256


class _Retired:
    """A term that reads a string as a whole, so none of its score belongs to a position."""

    by_code: ClassVar[str]
    """The name of the array that has a row for each code."""

    def learn(self, chunk: Any) -> Self:
        return self

    def learn_and_try(
        self, chunk: Any, splits: list[Any], device: Device
    ) -> tuple[Self, list[Any]]:
        return self, [self.scores(held.corpus, device) for _, held in splits]

    def with_more_symbols(self, n_old: int, n_added: int) -> Self:
        """Read each new symbol as UNKNOWN, as before."""
        name = self.by_code
        sources = np.insert(np.arange(n_old + 2), [n_old] * n_added, n_old + 1)
        return replace(self, **{name: getattr(self, name)[sources]})  # type: ignore[type-var]

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        def work(start: int) -> np.ndarray:
            stop = min(start + _CHUNK_ROWS, len(corpus))
            return self._score(thinned(corpus.slice(start, stop)))

        with device.host.working() as run:
            return np.concatenate(run(work, range(0, max(len(corpus), 1), _CHUNK_ROWS)))

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        return np.zeros((len(corpus.codes), 1))

    def _score(self, corpus: Corpus) -> np.ndarray:
        raise NotImplementedError


@part
@dataclass(frozen=True)
class Exemplars(_Retired):
    """A regression on a string's nearness to some training strings, by alignment."""

    name: ClassVar[str] = "exemplars"
    by_code: ClassVar[str] = "kinds"

    kinds: np.ndarray
    """Maps the alphabet's codes to those of ``likeness`` and of the exemplars."""
    likeness: np.ndarray
    codes: np.ndarray
    offsets: np.ndarray
    falloff: np.ndarray
    """One number: how fast the logarithm of nearness falls with distance."""
    weights: np.ndarray
    """Shape (n_exemplars, n_classes)."""

    def _score(self, corpus: Corpus) -> np.ndarray:
        aligner = Aligner(Corpus(self.codes, self.offsets), self.likeness)
        distances = aligner.distances(Corpus(self.kinds[corpus.codes], corpus.offsets))
        nearness = np.exp(np.maximum(distances * -self.falloff, -40))
        return nearness.astype(np.float64) @ self.weights


@part
@dataclass(frozen=True)
class SideNetwork(_Retired):
    """Two rectified layers over a fixed number of points on the line through a string's vectors."""

    name: ClassVar[str] = "side_network"
    by_code: ClassVar[str] = "vectors"

    windows: np.ndarray
    """The points that the lower layer reads together: (n_windows, n_points_in_a_window)."""
    vectors: np.ndarray
    lower: np.ndarray
    """The last row of each layer is its biases."""
    upper: np.ndarray
    output: np.ndarray

    def _score(self, corpus: Corpus) -> np.ndarray:
        activities = self._points(corpus).take(self.windows, axis=1)
        for weights in (self.lower, self.upper):
            inputs = activities.reshape(-1, len(weights) - 1) @ weights[:-1] + weights[-1]
            activities = np.maximum(inputs, 0)
        return activities @ self.output[:-1] + self.output[-1]

    def _points(self, corpus: Corpus) -> np.ndarray:
        """Give an array of shape (n_strings, n_points, width). An empty string gives zeros."""
        n_points = self.windows.max() + 1
        points = np.zeros((len(corpus), n_points, self.vectors.shape[1]))
        rows = np.flatnonzero(corpus.lengths)
        lengths = corpus.lengths[rows, None]
        places = np.clip((np.arange(n_points) + 0.5) / n_points * lengths - 0.5, 0, lengths - 1)
        before = places.astype(np.int64)
        after = np.minimum(before + 1, lengths - 1)
        first = self.vectors[corpus.codes[corpus.offsets[rows, None] + before]]
        second = self.vectors[corpus.codes[corpus.offsets[rows, None] + after]]
        points[rows] = first + (places - before)[:, :, None] * (second - first)
        return points
