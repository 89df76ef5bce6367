"""What the detector measures of a sequence, under a model of symbols or of frames."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._input.corpus import Corpus
from .._input.frames import RealFrames
from .._input.reading import Reading
from .._parts import part
from .._sequence_model.base import SequenceModel
from .invariants import Invariants

Rows = Reading | RealFrames
"""Sequences that have been read, which the models take as ``X``."""

_IMPOSSIBLE = 1e4
"""The surprisal, in nats, that stands for a probability of zero."""
_NEXT_SHARE = 0.25
_FREQUENCY_SHARE = 0.75


class Measures(NamedTuple):
    """Each has a value for each sequence."""

    lengths: np.ndarray
    peaks: np.ndarray
    """The largest surprisal of a step, with a part of the next one's."""
    totals: np.ndarray
    """The sum of the surprisals, less a part of what the symbols' frequencies explain."""
    ends: np.ndarray
    """The surprisal of the end."""
    length_gaps: np.ndarray
    """The distance to the nearest training length, in logarithms."""
    imbalances: np.ndarray
    """How far the symbols' counts break the invariants."""

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def take(rows: Rows, indices: np.ndarray) -> Rows:
    """Give these sequences. They are no longer the user's table, whose checks are done."""
    if isinstance(rows, Reading):
        return replace(rows, corpus=rows.corpus.take(indices), columns=None)
    return replace(rows.take(indices), columns=None)


def surprisals(model: Any, rows: Rows) -> np.ndarray:
    """Give the surprisal of each step and each end, in one flat array."""
    if isinstance(model, SequenceModel):
        values = -model._log_proba_along(_codes(model, rows))
    else:
        # A model of sequences of given lengths has no end, which then surprises nobody.
        pairs = zip(model.surprisal(rows), rows.corpus.lengths, strict=True)
        padded = [np.append(steps, 0)[: length + 1] for steps, length in pairs]
        values = np.concatenate([np.zeros(0), *padded])
    return np.nan_to_num(values, posinf=_IMPOSSIBLE)


def _codes(model: SequenceModel, rows: Rows) -> Corpus:
    """Encode without a warning: to report unknown symbols is the detector's own job."""
    return model._encode(rows, "error" if model.handle_unknown == "error" else "ignore")


@part
class Habits(NamedTuple):
    """What the training rows show, beyond what the model of their steps has learnt."""

    lengths: np.ndarray
    """The distinct lengths, in order."""
    invariants: Invariants | None
    """None for frames."""

    @classmethod
    def of(cls, model: Any, rows: Rows, n_rows: int) -> Self:
        """Summarise the rows that ``model`` was fitted on, which may be a fold of ``n_rows``."""
        lengths = np.unique(rows.corpus.lengths)
        if not isinstance(model, SequenceModel):
            return cls(lengths, None)
        return cls(lengths, Invariants.of(_codes(model, rows), len(model.symbols_), n_rows))

    def length_gaps(self, lengths: np.ndarray) -> np.ndarray:
        above = self.lengths.searchsorted(lengths)
        neighbors = self.lengths.take([above - 1, above], mode="clip")
        return np.abs(np.log1p(lengths) - np.log1p(neighbors)).min(axis=0)

    def measure(self, model: Any, rows: Rows) -> Measures:
        """Measure sequences against these habits and their model."""
        lengths = rows.corpus.lengths
        starts = rows.corpus.offsets[:-1] + np.arange(len(lengths))
        values = surprisals(model, rows)
        totals = np.add.reduceat(values, starts)
        ends = values[starts + lengths]
        # A wrong step surprises on the way out too, which a step that is merely rare does not.
        pairs = values + _NEXT_SHARE * np.roll(values, -1)
        pairs[starts + lengths] = -np.inf
        peaks = np.maximum.reduceat(pairs, starts)

        imbalances = np.zeros(len(lengths))
        if self.invariants is not None:
            corpus = _codes(model, rows)
            imbalances = self.invariants.imbalance(corpus)
            # Normal sequences differ much in how rare their symbols are. Discounting that leaves
            # more of the total to their order; discounting all of it would hide rare symbols.
            counts = model._symbol_counts_ + 0.5
            rarities = np.log(counts.sum() / counts)[corpus.ended(len(counts) - 2).codes]
            totals -= _FREQUENCY_SHARE * np.add.reduceat(rarities, starts)
        return Measures(lengths, peaks, totals, ends, self.length_gaps(lengths), imbalances)
