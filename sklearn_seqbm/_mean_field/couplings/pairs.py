"""Couplings between pairs of symbols at a distance, set to tell the classes apart.

A *feature* is two symbols and the gap between them, with or without the place of the first. The
ends of a string count as a symbol, and a gap of 0 is a symbol on its own. Features are hashed, so
the size of the alphabet does not matter. A row's value for one is the square root of its count
times its inverse document frequency, and each row is scaled to unit length.

The weights are those of a linear support vector machine for each class against the rest. New rows
are solved for with the earlier rows' dual variables held fixed, so those rows need not be kept.

References
----------
Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for large-scale
linear SVM.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from ..._compute.device import Device
from ..._compute.simd import LANES
from ..._input.corpus import Corpus
from ..._parts import part
from ..._training.rows import Rows
from ..terms import Chunk
from .pair_kernels import N_BUCKETS, PLACED_SPAN, ascend, count_features, weigh

_MAX_WEIGHTS = 2**22
_LEARNT_SYMBOLS = 250_000  # Solved for at once.
_SCORED_SYMBOLS = 2**14
_COST = 2.0
_N_PASSES = 6
_LOGITS_PER_MARGIN = 4.0


@part
@dataclass(frozen=True)
class Pairs:
    """The features that training saw, and their weights."""

    name: ClassVar[str] = "pairs"

    span: int
    n_positions: int
    is_aligned: bool
    """Whether every gap is a feature of its own. If not, 3-4, 5-8, 9-16... are as one."""
    buckets: np.ndarray
    frequencies: np.ndarray
    """How many rows had each feature, out of ``n_rows``."""
    n_rows: float
    weights: np.ndarray
    """Shape (n_features, n_classes), on about the scale of a log-probability."""

    @classmethod
    def empty(cls, span: int, n_positions: int, is_aligned: bool, n_classes: int) -> Self:
        weights = np.zeros((0, n_classes), np.float32)
        return cls(span, n_positions, is_aligned, np.zeros(0, np.int32), np.zeros(0), 0.0, weights)

    def learn(self, chunk: Chunk) -> Self:
        rng = np.random.default_rng(chunk.seed)
        rows = chunk.rows.take(rng.permutation(len(chunk.rows)))
        pairs = self
        for bounds in rows.corpus.chunks(_LEARNT_SYMBOLS):
            some = rows.slice(*bounds)
            # A row that comes in every pass of a stream counts for less each time.
            costs = _COST * some.counts * chunk.class_weights[some.labels] / chunk.n_passes
            pairs = pairs._with_features_of(some)._solved_for(some, costs, rng)
        return pairs

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        out = np.empty((len(corpus), self.weights.shape[1]))
        columns = self._columns()
        rarities = self._rarities()

        def work(bounds: tuple[int, int]) -> None:
            X, _ = self._count(corpus.slice(*bounds), columns, len(self.buckets))
            weigh(X.data, X.indices, X.indptr, rarities)
            out[slice(*bounds)] = X @ self.weights

        with device.host.working() as run:
            run(work, corpus.chunks(_SCORED_SYMBOLS))
        return out

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Divide each feature's term among its occurrences, and each between its two symbols."""
        out = np.zeros((len(corpus.codes), self.weights.shape[1]))
        columns = self._columns()
        rarities = self._rarities()
        for start, stop in corpus.chunks(_SCORED_SYMBOLS):
            some = corpus.slice(start, stop)
            X, trace = self._count(some, columns, len(self.buckets), is_traced=True)
            counts = X.data.copy()
            weigh(X.data, X.indices, X.indptr, rarities)
            entries, *positions = trace.T
            halves = (X.data / counts / 2)[entries]
            for position in positions:
                size = (len(some.codes), len(self.buckets))
                shares = csr_array((halves, (position, X.indices[entries])), size)
                out[corpus.offsets[start] : corpus.offsets[stop]] += shares @ self.weights
        return out

    def _columns(self) -> np.ndarray:
        """Give each bucket's feature, counted from 1, or 0 if it has none."""
        columns = np.zeros(N_BUCKETS, np.int32)
        columns[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return columns

    def _rarities(self) -> np.ndarray:
        return (1 - np.log((1 + self.frequencies) / (1 + self.n_rows))).astype(np.float32)

    def _count(
        self, corpus: Corpus, columns: np.ndarray, n_columns: int, is_traced: bool = False
    ) -> tuple[csr_array, np.ndarray]:
        """Give how often each row has each feature, and the kernel's trace if it is asked for."""
        bands = np.arange(self.span + 1)
        if not self.is_aligned:
            bands[1:] = 1 + np.ceil(np.log2(bands[1:]))
        n_symbols = corpus.lengths + 2
        most = n_symbols * (min(self.span, PLACED_SPAN) + self.span + 2)
        size = np.minimum(most, n_columns).sum()

        counts = np.empty(size, np.float32)
        found = np.empty(size, np.int32)
        starts = np.zeros(len(corpus) + 1, np.int32)
        trace = np.empty((most.sum() * is_traced, 3), np.int32)
        places = np.zeros(n_columns + 1, np.int32)
        n_occurrences = count_features(
            corpus.codes,
            corpus.offsets,
            bands,
            self.n_positions,
            columns,
            places,
            counts,
            found,
            starts,
            trace,
        )
        X = csr_array((counts[: starts[-1]], found[: starts[-1]], starts), (len(corpus), n_columns))
        return X, trace[:n_occurrences]

    def _with_features_of(self, rows: Rows) -> Self:
        """Add these rows to the frequencies, and their new features while there is room."""
        X, _ = self._count(rows.corpus, np.arange(1, N_BUCKETS + 1, dtype=np.int32), N_BUCKETS)
        X.data[:] = 1
        by_bucket = (rows.counts.astype(np.float32) @ X).astype(np.float64)
        frequencies = self.frequencies + by_bucket[self.buckets]

        by_bucket[self.buckets] = 0
        new = np.flatnonzero(by_bucket)
        room = _MAX_WEIGHTS // self.weights.shape[1] - len(self.buckets)
        new = new[np.argsort(-by_bucket[new], kind="stable")[:room]]  # The commonest first.
        return replace(
            self,
            buckets=np.append(self.buckets, new.astype(np.int32)),
            frequencies=np.append(frequencies, by_bucket[new]),
            n_rows=self.n_rows + float(rows.counts.sum()),
            weights=np.pad(self.weights, [(0, len(new)), (0, 0)]),
        )

    def _solved_for(self, rows: Rows, costs: np.ndarray, rng: np.random.Generator) -> Self:
        """Move the weights as little as lets them fit these rows, at these costs of an error."""
        X, _ = self._count(rows.corpus, self._columns(), len(self.buckets))
        weigh(X.data, X.indices, X.indptr, self._rarities())
        order = np.concatenate([rng.permutation(len(rows)) for _ in range(_N_PASSES)])
        costs = np.maximum(costs, 1e-9)

        weights = self.weights / np.float32(_LOGITS_PER_MARGIN)
        for first in range(0, weights.shape[1], LANES):
            block = weights[:, first : first + LANES]
            lanes = np.pad(block, [(0, 0), (0, LANES - block.shape[1])])
            is_own = rows.labels[:, None] == first + np.arange(LANES)
            signs = np.where(is_own, np.float32(1), np.float32(-1))
            ascend(X.data, X.indices, X.indptr, signs, costs, order, np.zeros_like(signs), lanes)
            block[:] = lanes[:, : block.shape[1]]
        return replace(self, weights=weights * np.float32(_LOGITS_PER_MARGIN))
