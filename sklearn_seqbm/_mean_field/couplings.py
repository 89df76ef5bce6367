"""Couplings among neighbouring symbols, set by counting.

Each class's couplings are the terms of a Kneser-Ney model of its remembered strings.
"""

from functools import partial

import numpy as np

from .._compute.device import Device
from .._counts.estimate import Grams, build_table, kneser_ney
from .._counts.table import Table, add_log_gains, contexts_of
from .._input.corpus import Corpus
from .._training.rows import Rows

_CHUNK_SYMBOLS = 2**16
# Long n-grams overrate the styles that training saw, so their model is averaged with trigrams.
_HEDGE = 3
# Heavier than a language model's best: they told classes apart better on validation data.
_smoothing = partial(kneser_ney, discounts=np.array([0.88, 1.4, 1.8]))


def count_couplings(rows: Rows, order: int, n_codes: int) -> Table:
    grams = Grams.of(rows.corpus.ended(n_codes - 2), order, rows.weights, rows.labels)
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
