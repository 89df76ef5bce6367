"""Trying a machine's terms on rows that they have not learnt, in order to weigh them."""

from dataclasses import replace

import numpy as np

from .._compute.device import Device
from .._features.frames import FrameCorpus
from .._training.rows import Rows
from .blend import MIN_TRIAL_ROWS, Trial, fit_blend
from .machine import Machine
from .modules.training import Trainer
from .terms import Chunk

_N_FOLDS = 3
_LEAST_HELD_FRAME_ROWS = 100
_MAX_REPEATED_ROWS = 2000

Split = tuple[Rows, Rows]
"""Rows to fit, and rows to score."""


def _first_occurrences(rows: Rows) -> np.ndarray:
    """Give each row's share of the first time that its sequence came, under any label."""
    return rows.counts / np.maximum(rows.sequence_totals(), 1)


def _trial(machine: Machine, rows: Rows, counts: np.ndarray, device: Device) -> Trial:
    weights = counts * machine.classes.relative_weights[rows.labels]
    return Trial(machine.term_scores(rows.corpus, device), rows.labels, weights)


def try_on(machine: Machine, rows: Rows, device: Device) -> Trial:
    """Score rows that the machine has not learnt. A sequence is new only once, and so counts."""
    return _trial(machine, rows, _first_occurrences(rows), device)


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
    repeated = _trial(machine, learnt.take(chosen), share * step * repeats[chosen], device)
    blend = fit_blend(machine.blend, trial, repeated, machine.classes, trust)
    return replace(machine, blend=blend)


def is_enough_to_weigh(held: Rows) -> bool:
    """Whether these held-out rows will do, or all the rows must be cross-validated.

    The terms for frames differ far more in their worth than those for symbols, and so need more.
    """
    return not isinstance(held.corpus, FrameCorpus) or len(held) >= _LEAST_HELD_FRAME_ROWS


def folds(rows: Rows, rng: np.random.Generator) -> list[Split]:
    """Split rows that are too few to hold any out; not at all if they are very few.

    A sequence lies in one fold with all its labels. A row is not scored if the other folds lack its
    class.
    """
    fingerprints = rows.corpus.fingerprints()
    _, first, sequences = np.unique(fingerprints, return_index=True, return_inverse=True)
    if len(first) < MIN_TRIAL_ROWS:
        return []
    leaders = rng.permutation(np.sort(first))
    leaders = leaders[np.argsort(rows.labels[leaders], kind="stable")]
    fold_of_sequence = np.empty(len(first), np.int64)
    fold_of_sequence[sequences[leaders]] = np.arange(len(first)) % _N_FOLDS

    splits = []
    for fold in range(_N_FOLDS):
        is_held = fold_of_sequence[sequences] == fold
        fitting = rows.where(~is_held)
        splits.append((fitting, rows.where(is_held & np.isin(rows.labels, fitting.labels))))
    return splits


def cross_validate(
    blank: Machine, chunk: Chunk, splits: list[Split], device: Device, trainer: Trainer | None
) -> Trial:
    """Fit a blank machine to one side of each split, and try it on the other.

    Without a ``trainer``, only the couplings are fitted.
    """
    rng = np.random.default_rng(chunk.seed)
    trials = [Trial.empty(len(blank.terms), len(blank.classes.totals))]
    for fitting, held in splits:
        machine = blank.with_rows(chunk._replace(rows=fitting))
        if trainer is not None:
            machine = machine.with_weights(trainer.last_weights(blank.modules, fitting, rng))
        trials.append(try_on(machine, held, device))
    return Trial.concatenate(trials)
