"""What the detector learns of the counts of a sequence's symbols.

Where processes interleave, a lost or doubled event leaves every step plausible, but breaks a linear
relation such as "as many closes as opens". Those invariants are the directions in which normal
count vectors hardly vary. They hold only once a sequence has ended. Until then, all that can be
judged is whether it already has more of a symbol than any normal sequence has in all.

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
"""Along a direction that varies by more than this, the counts hold no invariant."""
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
        vectors = count_vectors(corpus, columns)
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
            vectors = count_vectors(corpus.slice(start, start + _CHUNK_ROWS), self.columns)
            deviations = vectors @ self.directions - self.centres
            distances[start : start + _CHUNK_ROWS] = (deviations**2).sum(axis=1)
        return np.log1p(distances)

    def best_repair(self, codes: np.ndarray) -> tuple[int, bool]:
        """Give the code whose count is most out of balance, and whether one more is needed."""
        counts = np.bincount(self.columns[codes], minlength=len(self.directions))
        deviations = counts @ self.directions - self.centres
        # Changing one count by t adds 2 t slope + t ** 2 curvature to the squared distance.
        slopes = self.directions @ deviations
        gains = slopes**2 / np.square(self.directions).sum(axis=1)
        gains[(slopes > 0) & (counts == 0)] = 0
        column = gains.argmax()
        members = codes if slopes[column] > 0 and counts[column] else np.arange(len(self.columns))
        return int(members[np.argmax(self.columns[members] == column)]), bool(slopes[column] < 0)


def count_vectors(corpus: Corpus, columns: np.ndarray) -> csr_matrix:
    """Count each sequence's symbols, each code in its column: (n_sequences, n_columns)."""
    entries = (np.ones(len(corpus.codes)), columns[corpus.codes], corpus.offsets.copy())
    vectors = csr_matrix(entries, shape=(len(corpus), columns.max() + 1))
    vectors.sum_duplicates()
    return vectors
