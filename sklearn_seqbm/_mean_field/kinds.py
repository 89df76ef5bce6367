"""Training strings as the parts for signals read them: a thinned sample, in few kinds of symbol."""

import numpy as np

from .._input.corpus import Corpus
from .._training.rows import Rows
from .alignment import thinned

_MAX_KINDS = 1024
_MAX_ROWS = 10_000
_MAX_SYMBOLS = 250_000
_MAX_COUNT = 1000  # A row is fitted exactly long before this, and far more would drown the ridge.


def _kinds_of(corpus: Corpus, n_codes: int) -> np.ndarray:
    """Number the commonest symbols from 1. Rarer and unseen ones are all of kind 0."""
    counts, kinds = np.bincount(corpus.codes, minlength=n_codes), np.zeros(n_codes, np.int32)
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MAX_KINDS - 1)]
    kinds[common] = np.arange(1, len(common) + 1)
    return kinds


def sample_in_kinds(rows: Rows, n_codes: int) -> tuple[Rows, np.ndarray]:
    """Give shuffled, thinned rows within the limits, written in kinds; and the codes' kinds."""
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS])
    corpus = thinned(rows.corpus)
    kinds = _kinds_of(corpus, n_codes)
    weights = rows.weights.astype(np.float64).clip(1e-9, _MAX_COUNT)
    rows = Rows(Corpus(kinds[corpus.codes], corpus.offsets), weights, rows.labels)
    return rows.where(corpus.offsets[:-1] < _MAX_SYMBOLS), kinds


def neighbour_counts(corpus: Corpus, n_kinds: int) -> np.ndarray:
    """Give how often each two kinds stand side by side, in either order, smoothed."""
    steps = (corpus.codes[:-1] * n_kinds + corpus.codes[1:])[corpus.positions()[1:] > 0]
    counts = np.bincount(steps, minlength=n_kinds**2).reshape(n_kinds, n_kinds)
    return counts + counts.T + 3 / n_kinds
