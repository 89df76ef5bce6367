"""Scoring rows with terms that have not learnt them, in order to weigh the terms."""

from dataclasses import replace

import numpy as np

from .._compute.device import Device
from .._training.rows import Rows
from .blend import Trial, fit_blend
from .machine import Machine
from .terms import Chunk, Split

_N_FOLDS = 3
_MAX_REPEATED_ROWS = 2000


def folds(rows: Rows, rng: np.random.Generator) -> list[Split]:
    """Split rows that are too few to hold any out.

    A sequence lies in one fold with all its labels. A row is not scored if the other folds lack its
    class, and a fold with no row to score is left out.
    """
    fingerprints = rows.corpus.fingerprints()
    _, first, sequences = np.unique(fingerprints, return_index=True, return_inverse=True)
    leaders = rng.permutation(np.sort(first))
    leaders = leaders[np.argsort(rows.labels[leaders], kind="stable")]
    fold_of_sequence = np.empty(len(first), np.int64)
    fold_of_sequence[sequences[leaders]] = np.arange(len(first)) % _N_FOLDS

    splits = []
    for fold in range(_N_FOLDS):
        is_held = fold_of_sequence[sequences] == fold
        fitting = rows.where(~is_held)
        held = rows.where(is_held & np.isin(rows.labels, fitting.labels))
        if len(held) and len(fitting.corpus.codes):
            splits.append((fitting, held))
    return splits


def learn_couplings(
    blank: Machine, chunk: Chunk, splits: list[Split], device: Device
) -> tuple[Machine, list[Trial]]:
    """Fit the couplings to all the rows, and give a trial on each split's held-out rows.

    The modules' scores come first in those trials. They are zero, for the caller to fill in.
    """
    results = [coupling.learn_and_try(chunk, splits, device) for coupling in blank.couplings]
    machine = replace(blank, couplings=[coupling for coupling, _ in results])
    trials = []
    for index, (_, held) in enumerate(splits):
        of_modules = np.zeros((len(held), len(blank.classes.totals)))
        scores = np.stack([of_modules, *(by_split[index] for _, by_split in results)])
        trials.append(_trial(machine, held, scores, _first_occurrences(held)))
    return machine, trials


def joined(trials: list[Trial], machine: Machine) -> Trial:
    """Give the trials of all the folds as one. There may be none."""
    return Trial.concatenate(
        [Trial.empty(len(machine.terms), len(machine.classes.totals)), *trials]
    )


def try_on(machine: Machine, rows: Rows, device: Device) -> Trial:
    """Score rows that no term of the machine has learnt."""
    return _trial(machine, rows, machine.term_scores(rows.corpus, device), _first_occurrences(rows))


def weighed(
    machine: Machine, trial: Trial, learnt: Rows, device: Device, trust: float = 1.0
) -> Machine:
    """Give the machine with the blend that suits the trial, and the repeats among ``learnt``."""
    firsts = _first_occurrences(learnt)
    repeats = learnt.counts - firsts
    chosen = np.flatnonzero(repeats > 1e-4 * learnt.counts)
    step = 1 + len(chosen) // _MAX_REPEATED_ROWS
    chosen = chosen[::step]
    # Where the trial is a sample of the new rows, the repeats must count as a like sample.
    share = min(trial.weights.sum() / firsts.sum(), 1) or 1
    rows = learnt.take(chosen)
    scores = machine.term_scores(rows.corpus, device)
    repeated = _trial(machine, rows, scores, share * step * repeats[chosen])
    blend = fit_blend(machine.blend, trial, repeated, machine.classes, trust)
    return replace(machine, blend=blend)


def _first_occurrences(rows: Rows) -> np.ndarray:
    """Give each row's share of the first time that its sequence came, under any label.

    A sequence is new only once, so that is all that it counts for in a trial of new rows.
    """
    return rows.counts / np.maximum(rows.sequence_totals(), 1)


def _trial(machine: Machine, rows: Rows, scores: np.ndarray, counts: np.ndarray) -> Trial:
    return Trial(scores, rows.labels, counts * machine.classes.relative_weights[rows.labels])
