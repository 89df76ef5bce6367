"""The trial that a stream from scratch keeps: its latest rows, scored before they were learnt.

If the stream is sorted by class, the trial rewards any term that favours the class it saw last.
Such a trial is no guide, and such terms are no use.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from .._training.rows import Rows
from .._training.seen import Seen
from .blend import Blend, Trial
from .classes import Classes
from .couplings.counts import NeighbourCounts
from .machine import Machine

_MIN_ROWS = 20
_MAX_ROWS = 1000
_N_STRETCHES = 4
_FALSE_ALARMS = 1e-4
_HARMLESS_SHARE = 0.2  # Of the labels' entropy that their order tells, or of the data missing.
_FORGETFUL_WEIGHT = 0.1  # As a share of the usual one.
_LEAST_COUNTS_WEIGHT = 0.1  # Their usual weight leaves room for the other terms.


def is_later_pass(rows: Rows, seen: Seen) -> bool:
    """Whether a chunk brings nothing new, though it is large enough to be expected to.

    Otherwise its known rows are taken for sequences that do recur, as in a log.
    """
    is_new = seen.are_surely_new(rows.corpus.fingerprints(rows.labels))
    return len(rows) >= _MIN_ROWS and not is_new.any()


def extended(trial: Trial | None, chunk: Trial, seed: int) -> Trial:
    """Add a chunk's scores to the trial, and drop the oldest."""
    # A chunk's rows may be held in order of class, which says nothing of the stream's order.
    order = np.random.default_rng(seed).permutation(len(chunk.labels))
    shuffled = Trial(chunk.scores[:, order], chunk.labels[order], chunk.weights[order])
    return shuffled if trial is None else Trial.concatenate([trial, shuffled]).latest(_MAX_ROWS)


def is_sorted_by_class(trial: Trial, classes: Classes) -> bool:
    """Whether the trial lacks common classes, or its labels depend much on their order."""
    n_rows = len(trial.labels)
    if n_rows < _MIN_ROWS:
        return False
    sizes = np.bincount(trial.labels, minlength=len(classes.totals))
    missing = classes.totals[sizes == 0].sum() / classes.totals.sum()
    # Among many classes, some are missing by chance: about the share that came only once.
    missing -= np.count_nonzero(sizes == 1) / n_rows
    if missing > _HARMLESS_SHARE and (1 - missing) ** n_rows < _FALSE_ALARMS:
        return True

    stretches = np.arange(n_rows) * _N_STRETCHES // n_rows
    information = mutual_info_score(stretches, trial.labels)
    freedom = (_N_STRETCHES - 1) * max(int(np.count_nonzero(sizes)) - 1, 1)
    is_significant = 2 * n_rows * information > chdtri(freedom, _FALSE_ALARMS)  # The G-test.
    return bool(is_significant and information > _HARMLESS_SHARE * entropy(sizes))


def leaning_on_counts(machine: Machine) -> Machine:
    """Give the machine with little weight on any term but the counts, which no order can bias."""
    blend = Blend.usual(machine.blend.usual_weights)
    weights = {name: _FORGETFUL_WEIGHT * weight for name, weight in blend.weights.items()}
    if NeighbourCounts.name in weights:
        usual = blend.weights[NeighbourCounts.name]
        weights[NeighbourCounts.name] = max(usual, _LEAST_COUNTS_WEIGHT)
    return replace(machine, blend=replace(blend, weights=weights))
