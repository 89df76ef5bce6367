"""Couplings among neighbouring symbols, set by counting.

Each class's couplings are the terms of a Kneser-Ney model of its strings. They are counted from a
*memory*: a bounded, uniform sample of the distinct training rows, chosen by hash. A row that is
seen again changes nothing, so several passes of ``partial_fit`` count as one.
"""

from functools import partial

import numpy as np

from .._compute.device import Device
from .._counts.estimate import Grams, build_table, kneser_ney
from .._counts.table import Table, add_log_gains, contexts_of
from .._input.corpus import Corpus
from .._training.rows import Rows, ranks_among_equals

_SYMBOLS_IN_ALL = 600_000
_SYMBOLS_A_CLASS = 100_000
_CHUNK_SYMBOLS = 2**16
# Long n-grams overrate the styles that training saw, so their model is averaged with trigrams.
_HEDGE = 3
# Heavier than a language model's best: they told classes apart better on validation data.
_smoothing = partial(kneser_ney, discounts=np.array([0.88, 1.4, 1.8]))


def row_keys(rows: Rows) -> np.ndarray:
    """Give each of ``balanced_rows`` a number in [0, 1) that depends only on what it holds."""
    prints = rows.corpus.fingerprints(rows.labels)
    copies = ranks_among_equals(prints)
    return rows.corpus.fingerprints(rows.labels + (copies << 32)) / 2.0**64


def remember(
    rows: Rows, n_classes: int, earlier: tuple[Rows, np.ndarray] | None = None
) -> tuple[Rows, np.ndarray]:
    """Give the rows with the lowest keys of each class, and those keys. Weights become counts."""
    keys = row_keys(rows)
    rows = Rows(rows.corpus, rows.weights / np.median(rows.weights), rows.labels)
    if earlier:
        rows, keys = Rows.concatenate([earlier[0], rows]), np.concatenate([earlier[1], keys])
    order = np.unique(keys, return_index=True)[1]
    order = order[np.argsort(rows.labels[order], kind="stable")]
    labels, sizes = rows.labels[order], rows.corpus.lengths[order] + 1
    before = np.cumsum(sizes) - sizes
    before -= before[np.searchsorted(labels, labels)]
    kept = order[before < max(_SYMBOLS_IN_ALL // n_classes, _SYMBOLS_A_CLASS)]
    return rows.take(kept), keys[kept]


def count_couplings(rows: Rows, order: int, n_codes: int) -> Table:
    ended = rows.corpus.ended(n_codes - 2)
    labels, counts = ended.per_symbol(rows.labels), ended.per_symbol(rows.weights.astype(float))
    grams = Grams(contexts_of(ended, order - 1), ended.codes, labels, counts)
    return build_table(grams.merged(), n_codes, _smoothing, _HEDGE)


def coupling_scores(
    table: Table, order: int, corpus: Corpus, n_codes: int, n_classes: int, device: Device
) -> np.ndarray:
    """Give each row's log-probability under each class, up to a constant for the row."""
    out = np.zeros((len(corpus), n_classes))

    def work(chunk: tuple[int, int]) -> None:
        ended = corpus.slice(*chunk).ended(n_codes - 2)
        rows = ended.per_symbol(np.arange(*chunk))
        add_log_gains(*table, contexts_of(ended, order - 1), ended.codes, rows, out)

    with device.working() as run:
        run(work, corpus.chunks(_CHUNK_SYMBOLS))
    return out
