"""Pairs and runs of symbols, with weights that are set to tell the classes apart.

A *pair* is two symbols and the gap between them, with or without the place of the first. The ends
of a string count as a symbol, and a gap of 0 is a symbol on its own. A *run* is three to eight
neighbouring symbols. Both are hashed, so the size of the alphabet does not matter. A row's value
for one of these features is

    sqrt(count) * inverse document frequency * (1 + contrast / 3) ** (1 / 4)

and each row is then scaled to unit length. The *contrast* says how unequally the classes have the
feature. It lets one motif stand out among thousands of runs that mean nothing.

The weights are those of a linear support vector machine for each class against the rest. New rows
are solved for with the earlier rows' dual variables held fixed, so those rows need not be kept.

References
----------
Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for large-scale
linear SVM.
Wang and Manning (2012). Baselines and bigrams: simple, good sentiment and topic classification.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from ..._compute.device import Device
from ..._compute.simd import LANES
from ..._features.runs import LONGEST_RUN, shared_runs
from ..._input.corpus import Corpus
from ..._parts import part
from ..._training.rows import Rows
from ..terms import Chunk, Coupling
from .pair_kernels import N_BUCKETS, N_PAIR_BUCKETS, PLACED_SPAN, ascend, count_features, weigh

_MAX_WEIGHTS = 2**22
_COUNTED_SYMBOLS = 2**18
_SOLVED_ENTRIES = 2**23  # The non-zero values that are solved for at once.
_SCORED_SYMBOLS = 2**14
_COST = 2.0
_N_PASSES = 6
_LOGITS_PER_MARGIN = 4.0


@part
@dataclass(frozen=True)
class Pairs(Coupling):
    """The features that training saw, and their weights."""

    name: ClassVar[str] = "pairs"

    span: int
    n_positions: int
    is_aligned: bool
    """Whether every gap is a feature of its own. If not, 3-4, 5-8, 9-16... are as one."""
    longest_run: int
    buckets: np.ndarray
    frequencies: np.ndarray
    """How many rows had each feature, out of ``n_rows``."""
    contrasts: np.ndarray
    """Pearson's chi-squared between each feature and the class, less its mean under chance."""
    n_rows: float
    weights: np.ndarray
    """Shape (n_features, n_classes), on about the scale of a log-probability."""

    @classmethod
    def empty(cls, span: int, n_positions: int, is_aligned: bool, n_classes: int) -> Self:
        buckets = np.zeros(0, np.int32)
        none = np.zeros(0)
        weights = np.zeros((0, n_classes), np.float32)
        return cls(span, n_positions, is_aligned, LONGEST_RUN, buckets, none, none, 0.0, weights)

    def learn(self, chunk: Chunk) -> Self:
        rng = np.random.default_rng(chunk.seed)
        rows = chunk.rows.take(rng.permutation(len(chunk.rows)))
        # A row that comes in every pass of a stream counts for less each time.
        counts = rows.counts / chunk.n_copies
        pairs = self._with_features_of(rows, counts)
        costs = _COST * counts * chunk.class_weights[rows.labels]
        for block, X in pairs._blocks(rows.corpus):
            pairs = pairs._solved_for(X, rows.labels[block], costs[block], rng)
        return pairs

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        out = np.empty((len(corpus), self.weights.shape[1]))
        columns = self._columns()
        scales = self._scales()

        def work(bounds: tuple[int, int]) -> None:
            X, _ = self._count(corpus.slice(*bounds), columns, len(self.buckets))
            weigh(X.data, X.indices, X.indptr, scales)
            out[slice(*bounds)] = X @ self.weights

        with device.host.working() as run:
            run(work, corpus.chunks(_SCORED_SYMBOLS))
        return out

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Divide each feature's term among its occurrences, and each equally among its symbols."""
        out = np.zeros((len(corpus.codes), self.weights.shape[1]))
        columns = self._columns()
        scales = self._scales()
        for start, stop in corpus.chunks(_SCORED_SYMBOLS):
            some = corpus.slice(start, stop)
            X, trace = self._count(some, columns, len(self.buckets), is_traced=True)
            counts = X.data.copy()
            weigh(X.data, X.indices, X.indptr, scales)

            entries, first, last = trace.T
            features = X.indices[entries]
            is_run = self.buckets[features] >= N_PAIR_BUCKETS
            n_symbols = np.where(is_run, last - first + 1, 2)
            shares = (X.data / counts)[entries] / n_symbols
            size = (len(some.codes), len(self.buckets))
            for index in range(n_symbols.max(initial=0)):
                has = index < n_symbols
                positions = np.where(is_run, first + index, last if index else first)
                matrix = csr_array((shares[has], (positions[has], features[has])), size)
                out[corpus.offsets[start] : corpus.offsets[stop]] += matrix @ self.weights
        return out

    def _columns(self) -> np.ndarray:
        """Give each bucket's feature, counted from 1, or 0 if it has none."""
        columns = np.zeros(N_BUCKETS, np.int32)
        columns[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return columns

    def _scales(self) -> np.ndarray:
        """Give what the root of each feature's count is multiplied by."""
        rarities = 1 - np.log((1 + self.frequencies) / (1 + self.n_rows))
        return (rarities * np.sqrt(np.sqrt(1 + self.contrasts.clip(0) / 3))).astype(np.float32)

    def _count(
        self, corpus: Corpus, columns: np.ndarray, n_columns: int, is_traced: bool = False
    ) -> tuple[csr_array, np.ndarray]:
        """Give how often each row has each feature, and the kernel's trace if it is asked for."""
        bands = np.arange(self.span + 1)
        if not self.is_aligned:
            bands[1:] = 1 + np.ceil(np.log2(bands[1:]))
        n_symbols = corpus.lengths + 2
        most = n_symbols * (min(self.span, PLACED_SPAN) + self.span + 2 + self.longest_run)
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
            self.longest_run,
            columns,
            places,
            counts,
            found,
            starts,
            trace,
        )
        X = csr_array((counts[: starts[-1]], found[: starts[-1]], starts), (len(corpus), n_columns))
        return X, trace[:n_occurrences]

    def _with_features_of(self, rows: Rows, counts: np.ndarray) -> Self:
        """Add these rows to the statistics, and their new features while there is room."""
        n_classes = self.weights.shape[1]
        met, observed = self._rows_by_class(rows, counts)
        frequencies = observed.sum(axis=0)
        contrasts = _contrasts(observed, np.bincount(rows.labels, counts, n_classes))

        features = self._columns()[met] - 1
        new = np.flatnonzero(features < 0)
        room = _MAX_WEIGHTS // n_classes - len(self.buckets)
        new = new[np.argsort(-frequencies[new], kind="stable")[:room]]  # The commonest first.
        grown = replace(
            self,
            buckets=np.append(self.buckets, met[new].astype(np.int32)),
            frequencies=np.pad(self.frequencies, (0, len(new))),
            contrasts=np.pad(self.contrasts, (0, len(new))),
            n_rows=self.n_rows + float(counts.sum()),
            weights=np.pad(self.weights, [(0, len(new)), (0, 0)]),
        )
        features[new] = len(self.buckets) + np.arange(len(new))
        is_kept = features >= 0
        grown.frequencies[features[is_kept]] += frequencies[is_kept]
        grown.contrasts[features[is_kept]] += contrasts[is_kept]
        return grown

    def _rows_by_class(self, rows: Rows, counts: np.ndarray) -> tuple[np.ndarray, csr_array]:
        """Give the buckets that the rows have, and how many rows of each class have each.

        Of the runs, only those count that are features already, or that enough of the rows share.
        """
        n_classes = self.weights.shape[1]
        columns = np.zeros(N_BUCKETS, np.int32)
        columns[:N_PAIR_BUCKETS] = np.arange(1, N_PAIR_BUCKETS + 1, dtype=np.int32)
        for buckets in (self.buckets, N_PAIR_BUCKETS + shared_runs(rows.corpus, self.longest_run)):
            columns[buckets] = buckets + 1

        parts = []
        for start, stop in rows.corpus.chunks(_COUNTED_SYMBOLS):
            X, _ = self._count(rows.corpus.slice(start, stop), columns, N_BUCKETS)
            met, found = _compacted(X.indices)
            has = csr_array((np.ones_like(X.data), found, X.indptr), (stop - start, len(met)))
            cells = rows.labels[start:stop], np.arange(stop - start)
            sums = (csr_array((counts[start:stop], cells), (n_classes, stop - start)) @ has).tocoo()
            parts.append((sums.data, sums.row, met[sums.col]))
        values, labels, buckets = map(np.concatenate, zip(*parts, strict=True))
        met, found = _compacted(buckets)
        return met, csr_array((values, (labels, found)), (n_classes, len(met)))

    def _blocks(self, corpus: Corpus) -> Iterator[tuple[slice, csr_array]]:
        """Yield the rows' values, for as many rows at a time as fit in memory."""
        columns = self._columns()
        scales = self._scales()
        parts = []
        first = 0
        for start, stop in corpus.chunks(_COUNTED_SYMBOLS):
            X, _ = self._count(corpus.slice(start, stop), columns, len(self.buckets))
            weigh(X.data, X.indices, X.indptr, scales)
            parts.append(X)
            if stop == len(corpus) or sum(part.nnz for part in parts) >= _SOLVED_ENTRIES:
                yield slice(first, stop), vstack(parts, format="csr")
                parts = []
                first = stop

    def _solved_for(
        self, X: csr_array, labels: np.ndarray, costs: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """Move the weights as little as lets them fit these rows, at these costs of an error."""
        order = np.concatenate([rng.permutation(len(labels)) for _ in range(_N_PASSES)])
        costs = np.maximum(costs, 1e-9)

        weights = self.weights / np.float32(_LOGITS_PER_MARGIN)
        for first in range(0, weights.shape[1], LANES):
            block = weights[:, first : first + LANES]
            lanes = np.pad(block, [(0, 0), (0, LANES - block.shape[1])])
            is_own = labels[:, None] == first + np.arange(LANES)
            signs = np.where(is_own, np.float32(1), np.float32(-1))
            ascend(X.data, X.indices, X.indptr, signs, costs, order, np.zeros_like(signs), lanes)
            block[:] = lanes[:, : block.shape[1]]
        return replace(self, weights=weights * np.float32(_LOGITS_PER_MARGIN))


def _compacted(buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give what ``np.unique`` gives with ``return_inverse``, without the time to sort."""
    is_met = np.zeros(N_BUCKETS, bool)
    is_met[buckets] = True
    met = np.flatnonzero(is_met)
    numbers = np.empty(N_BUCKETS, np.int32)
    numbers[met] = np.arange(len(met))
    return met, numbers[buckets]


def _contrasts(observed: csr_array, class_sizes: np.ndarray) -> np.ndarray:
    """Give each column's chi-squared less its degrees of freedom, over the root of those.

    ``observed`` has shape (n_classes, n_features). Under chance, the result has a mean of zero.
    """
    n_rows = class_sizes.sum()
    freedom = int(np.count_nonzero(class_sizes)) - 1
    frequencies = observed.sum(axis=0)
    inverse_shares = np.divide(
        n_rows, class_sizes, np.zeros(len(class_sizes)), where=class_sizes > 0
    )
    of_presence = inverse_shares @ observed.power(2) / frequencies - frequencies
    chi_squared = of_presence / np.maximum(1 - frequencies / n_rows, 1e-6)
    return (chi_squared - freedom) / np.sqrt(max(freedom, 1))
