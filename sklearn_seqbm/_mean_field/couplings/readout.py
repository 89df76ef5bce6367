"""A linear read-out of the filters' mean activities, by ridge regression on one-hot labels.

    score[class] = mean_activities @ coefficients[:, class] + intercepts[class]

Rows are solved for in blocks, so that time and memory grow only with their number. A later block,
or a later chunk of a stream, fits what the earlier ones leave unexplained. No row is kept.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._compute.device import Device
from ..._features.filter_kernels import UNITS_PER_KERNEL
from ..._features.filters import Filters
from ..._features.ridge import choose_penalty, fit_ridge
from ..._input.corpus import Corpus
from ..._parts import part
from ..terms import Chunk, Coupling, Split

_BLOCK_ROWS = 3000
_CHUNK_FLOATS = 2**21
_DILATIONS_IN_A_SEQUENCE = 12  # So the widest kernel spans two thirds of the typical length.
_LEAST_VARIANCE = 0.02**2  # Standardising must not magnify a unit that hardly varies.
_STREAM_PENALTY = 0.1  # The first chunk may be too small to choose one.


@part
@dataclass(frozen=True)
class FilterReadout(Coupling):
    """The filters, which the first rows draw, and their weights."""

    name: ClassVar[str] = "filters"

    filters: Filters | None
    means: np.ndarray
    """Each unit's mean activity, averaged over the ``n_rows`` rows so far."""
    variances: np.ndarray
    n_rows: float
    penalty: float
    coefficients: np.ndarray
    """Shape (n_units, n_classes)."""
    intercepts: np.ndarray

    @classmethod
    def empty(cls, n_units: int, n_classes: int) -> Self:
        n_units = math.ceil(n_units / UNITS_PER_KERNEL) * UNITS_PER_KERNEL
        moments = np.zeros(n_units)
        coefficients = np.zeros((n_units, n_classes))
        return cls(None, moments, moments, 0.0, _STREAM_PENALTY, coefficients, np.zeros(n_classes))

    def learn(self, chunk: Chunk) -> Self:
        return self._learn(chunk)[0]

    def learn_and_try(
        self, chunk: Chunk, splits: list[Split], device: Device
    ) -> tuple[Self, list[np.ndarray]]:
        """Leaving one sequence out costs nothing here, so no split is fitted again."""
        readout, fingerprints, left_out = self._learn(chunk)
        places = [np.searchsorted(fingerprints, held.corpus.fingerprints()) for _, held in splits]
        return readout, [left_out[rows] for rows in places]

    def scores(self, corpus: Any, device: Device) -> np.ndarray:
        out = np.zeros((len(corpus), len(self.intercepts)))

        def work(bounds: tuple[int, int]) -> None:
            if self.filters is not None:
                activities = self.filters.mean_activities(corpus.slice(*bounds))
                out[slice(*bounds)] = activities @ self.coefficients + self.intercepts

        with device.host.working() as run:
            run(work, self._row_chunks(corpus))
        return out

    def evidence(self, corpus: Any, device: Device) -> np.ndarray:
        """Give each frame its part in how far the mean activities lie from their averages."""
        out = np.zeros((len(corpus.codes), len(self.intercepts)))
        for start, stop in corpus.chunks(_CHUNK_FLOATS // len(self.means)):
            some = corpus.slice(start, stop)
            for filters, units in self._few_kernels_at_a_time(len(some.codes)):
                deviations = filters.activities(some) - self.means[units, None]
                deviations *= np.repeat(filters.pooling_weights(some), UNITS_PER_KERNEL, axis=0)
                frames = slice(corpus.offsets[start], corpus.offsets[stop])
                out[frames] += deviations.T @ self.coefficients[units]
        return out

    def evidence_by_feature(self, corpus: Any, device: Device) -> np.ndarray:
        """Divide each unit's term equally among the features that its kernel reads."""
        n_features = corpus.table.shape[1]
        out = np.zeros((len(corpus), n_features, len(self.intercepts)))
        if self.filters is None:
            return out
        read = np.repeat(self.filters.sources % n_features, UNITS_PER_KERNEL, axis=0)
        for bounds in self._row_chunks(corpus):
            deviations = self.filters.mean_activities(corpus.slice(*bounds)) - self.means
            for feature in range(n_features):
                units = (read == feature).any(axis=1)
                out[slice(*bounds), feature] = deviations[:, units] @ self.coefficients[units]
        return out / read.shape[1]

    def _row_chunks(self, corpus: Corpus) -> list[tuple[int, int]]:
        n_rows = max(_CHUNK_FLOATS // len(self.means), 1)
        return [
            (start, min(start + n_rows, len(corpus))) for start in range(0, len(corpus), n_rows)
        ]

    def _few_kernels_at_a_time(self, n_frames: int) -> Iterator[tuple[Filters, slice]]:
        """Yield filters whose activities at these frames fit in memory, and their units."""
        if self.filters is None:
            return
        step = max(_CHUNK_FLOATS // (UNITS_PER_KERNEL * n_frames + 1), 1)
        for first in range(0, self.filters.n_kernels, step):
            units = slice(UNITS_PER_KERNEL * first, UNITS_PER_KERNEL * (first + step))
            yield self.filters.take(slice(first, first + step)), units

    def _learn(self, chunk: Chunk) -> tuple[Self, np.ndarray, np.ndarray]:
        """Give the new read-out, the sequences' sorted fingerprints, and their left-out scores."""
        rows = chunk.rows
        corpus: Any = rows.corpus
        rng = np.random.default_rng(chunk.seed)
        filters = self.filters
        if filters is None:
            max_dilation = corpus.typical_length / _DILATIONS_IN_A_SEQUENCE
            filters = Filters.draw(corpus, len(self.means), max_dilation, rng)

        # A sequence is one row, whose target is the mean of its labels. Otherwise its copies would
        # stay in when it is left out.
        prints, first, copies = np.unique(corpus.fingerprints(), True, True)
        weights = rows.counts * np.maximum(chunk.class_weights[rows.labels], 1e-6) / chunk.n_copies
        masses = np.zeros((len(first), len(self.intercepts)))
        np.add.at(masses, (copies, rows.labels), weights)
        totals = masses.sum(axis=1)
        targets = masses / totals[:, None]

        readout = replace(self, filters=filters)
        left_out = np.empty_like(targets)
        order = rng.permutation(np.argsort(first))
        for block in np.array_split(order, math.ceil(len(order) / _BLOCK_ROWS)):
            activities = filters.mean_activities(corpus.take(first[block]))
            before = activities @ readout.coefficients.astype(np.float32) + readout.intercepts
            chooses_penalty = not (readout.n_rows or chunk.is_streamed)
            readout = readout._standardising(activities)
            readout, gains = readout._solved_for(
                activities, targets[block] - before, totals[block], chooses_penalty
            )
            left_out[block] = before + gains
        return readout, prints, left_out

    @property
    def _scales(self) -> np.ndarray:
        """What standardises the activities, and gives a row a length of about 1."""
        return np.sqrt(len(self.means) * (self.variances + _LEAST_VARIANCE))

    def _standardising(self, activities: np.ndarray) -> Self:
        """Add a block to the means and variances, and standardise it in place, as it is large."""
        n_rows = self.n_rows + len(activities)
        share = len(activities) / n_rows
        shift = activities.mean(axis=0) - self.means
        means = self.means + share * shift
        activities -= means.astype(np.float32)
        squares = np.einsum("ru,ru->u", activities, activities)
        variances = (1 - share) * (self.variances + (share * shift) ** 2) + squares / n_rows
        readout = replace(self, means=means, variances=variances, n_rows=n_rows)
        activities *= (1 / readout._scales).astype(np.float32)
        return readout

    def _solved_for(
        self,
        standard: np.ndarray,
        residuals: np.ndarray,
        weights: np.ndarray,
        chooses_penalty: bool,
    ) -> tuple[Self, np.ndarray]:
        """Fit one block's residuals. Also give what each row's scores gain, if it is left out."""
        gram = standard @ standard.T
        gram += 1  # A constant feature, for the intercept.
        penalty = choose_penalty(gram, residuals, weights) if chooses_penalty else self.penalty
        duals, errors = fit_ridge(gram, residuals, weights, penalty)

        # The first block takes a whole step. Later steps shrink, so that the blocks are averaged.
        step = math.sqrt(len(standard) / self.n_rows)
        change = step * (standard.T @ duals.astype(np.float32)) / self._scales[:, None]
        readout = replace(
            self,
            penalty=penalty,
            coefficients=self.coefficients + change,
            intercepts=self.intercepts + step * duals.sum(axis=0) - self.means @ change,
        )
        return readout, step * (residuals - errors)
