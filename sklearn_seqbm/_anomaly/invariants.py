"""Linear relations among the counts of a sequence's symbols, such as "as many closes as opens".

Where processes interleave, a lost or doubled event leaves every step plausible, but breaks such a
relation. The relations are the directions in which normal count vectors hardly vary.

References
----------
Lou, J.-G., Fu, Q., Yang, S., Xu, Y. and Li, J. (2010). Mining invariants from console logs for
system problem detection. USENIX Annual Technical Conference.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from .._input.corpus import Corpus
from .._parts import part

MAX_COLUMNS = 256
_FREE_VARIANCE = 0.1
_CHUNK_ROWS = 2**14


@part
class Invariants(NamedTuple):
    """Directions in the space of count vectors, each divided by its normal deviation."""

    columns: np.ndarray
    """Each code's column. The commonest symbols have their own, and the rest share the last."""
    directions: np.ndarray
    """Of shape (n_columns, n_invariants)."""
    centres: np.ndarray
    """The normal value along each direction."""

    @classmethod
    def of(cls, corpus: Corpus, n_codes: int, n_rows: int) -> Self:
        """Find the invariants of the sequences, which may be a fold of ``n_rows``."""
        counts = np.bincount(corpus.codes, minlength=n_codes)
        commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_COLUMNS)]
        columns = np.full(n_codes, len(commonest))
        columns[commonest] = np.arange(len(commonest))
        vectors = _count_vectors(corpus, columns)
        mean = np.asarray(vectors.mean(axis=0)).ravel()
        covariance = (vectors.T @ vectors).toarray() / len(corpus) - np.outer(mean, mean)
        variances, axes = np.linalg.eigh(covariance)
        # A relation that always held is taken to break once in all the rows. Every fold must
        # agree on that, or the final model would find each break worse than they did.
        variances = variances.clip(0) + 1 / n_rows
        # This is Mahalanobis' distance, with the directions that vary freely faded out.
        directions = axes / np.sqrt(variances * (1 + variances / _FREE_VARIANCE))
        return cls(columns, directions, mean @ directions)

    def imbalance(self, corpus: Corpus) -> np.ndarray:
        """Give how far each sequence breaks the invariants: the log of 1 + its squared distance."""
        distances = np.zeros(len(corpus))
        for start in range(0, len(corpus), _CHUNK_ROWS):
            vectors = _count_vectors(corpus.slice(start, start + _CHUNK_ROWS), self.columns)
            deviations = vectors @ self.directions - self.centres
            distances[start : start + _CHUNK_ROWS] = (deviations**2).sum(axis=1)
        return np.log1p(distances)


def _count_vectors(corpus: Corpus, columns: np.ndarray) -> csr_matrix:
    entries = (np.ones(len(corpus.codes)), columns[corpus.codes], corpus.offsets.copy())
    vectors = csr_matrix(entries, shape=(len(corpus), columns.max() + 1))
    vectors.sum_duplicates()
    return vectors
