"""The next-symbol distributions after the prefixes of a corpus."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from .._input.corpus import Corpus
from .predictor import Predictor

_MAX_CELLS = 2**22


def successors(
    predictor: Predictor, ended: Corpus, weights: np.ndarray, n_asked: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the predicted and the observed ones, each as prefixes by symbols.

    The prefixes are the distinct ones of the first ``n_asked`` rows. All rows are observed.
    """
    states = predictor.states_after(Corpus.from_lengths(np.zeros(0), np.zeros(1, np.int64)))
    n_codes = predictor.next_log_proba(states).shape[1]
    rows, nodes, depth = np.arange(len(ended)), np.zeros(len(ended), np.int64), 0
    while True:
        symbols, step = ended.codes[ended.offsets[rows] + depth], max(_MAX_CELLS // n_codes, 1)
        keys = nodes * n_codes + symbols
        for start in range(0, len(states), step):
            predicted = np.exp(predictor.next_log_proba(states[start : start + step]))
            here = (nodes >= start) & (nodes < start + step)
            counts = np.bincount(keys[here] - start * n_codes, weights[rows[here]], predicted.size)
            counts = counts.reshape(predicted.shape)
            yield predicted, counts / counts.sum(axis=1, keepdims=True)
        depth += 1
        branches = np.unique(keys[(ended.lengths[rows] > depth) & (rows < n_asked)])
        if not len(branches):
            return
        going = np.isin(keys, branches)
        rows, nodes = rows[going], np.searchsorted(branches, keys[going])
        states = predictor.advance(states, branches // n_codes, branches % n_codes)


def entropies(predictor: Predictor, ended: Corpus, n_codes: int) -> np.ndarray:
    """Give, for every code, the entropy of the model's prediction at its place."""
    out = np.empty(len(ended.codes))
    step = max(_MAX_CELLS // max(n_codes, 512), 1)
    for start in range(0, len(ended), step):
        rows = np.arange(start, min(start + step, len(ended)))
        places = ended.offsets[rows]
        states = predictor.states_after(Corpus.from_lengths(np.zeros(0), np.zeros_like(rows)))
        while True:
            out[places] = entr(np.exp(predictor.next_log_proba(states))).sum(axis=1)
            going = np.flatnonzero(places + 1 < ended.offsets[rows + 1])
            if not len(going):
                break
            states = predictor.advance(states, going, ended.codes[places[going]])
            rows = rows[going]
            places = places[going] + 1
    return out
