"""What the detector measures of a sequence, under a model of symbols or of frames."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._baselines.wrapping import surprisals_with_ends
from .._input.corpus import Corpus, offsets_of
from .._input.frames import RealFrames
from .._input.reading import Reading
from .._parts import part
from .._sequence_model.base import SequenceModel
from .counts import Invariants, count_vectors
from .signals import Liveliness

Sequences = Reading | RealFrames
"""Sequences that have been read, which the models take as ``X``."""

ABSENT = -1e9
"""The value of a measure that does not apply, which is below every normal one."""
NEXT_SHARE = 0.25
_IMPOSSIBLE = 1e4
"""The surprisal, in nats, that stands for a probability of zero."""


class Measures(NamedTuple):
    """The first two have a value for each step and each end, and the rest for each sequence."""

    surprisals: np.ndarray
    rarities: np.ndarray
    """The surprisal under the symbols' frequencies alone. Zero for frames."""
    lengths: np.ndarray
    ends: np.ndarray
    """The surprisal of the end, for symbols. That of frames is not on the scale of densities."""
    length_gaps: np.ndarray
    """The distance to the nearest training length, in logarithms."""
    overruns: np.ndarray
    """The same, but zero unless the sequence is longer than them all."""
    imbalances: np.ndarray
    """How far the symbols' counts break the invariants."""
    surpluses: np.ndarray
    """The log of 1 + the most by which a symbol's count passes its largest in training."""
    stillness: np.ndarray
    has_unseen: np.ndarray

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def starts(self) -> np.ndarray:
        """The index of each sequence's first step, or of its end if it is empty."""
        return offsets_of(self.lengths + 1)[:-1]

    def largest(self, values: np.ndarray) -> np.ndarray:
        """Give the largest of a value for each step, within each sequence. Ends are left out."""
        values = values.copy()
        values[self.starts + self.lengths] = ABSENT
        return np.maximum.reduceat(values, self.starts)

    def peaks(self) -> np.ndarray:
        """Give each sequence's largest surprisal; for symbols, with a part of the next one's.

        A wrong symbol surprises on the way out too, which one that is merely rare does not.
        """
        shares = np.repeat(np.where(self.ends == ABSENT, 0, NEXT_SHARE), self.lengths + 1)
        return self.largest(self.surprisals + shares * np.roll(self.surprisals, -1))


def take(rows: Sequences, indices: np.ndarray) -> Sequences:
    """Give these sequences. They are no longer the user's table, whose checks are done."""
    if isinstance(rows, Reading):
        return replace(rows, corpus=rows.corpus.take(indices), columns=None)
    return replace(rows.take(indices), columns=None)


def surprisals(model: Any, rows: Sequences) -> np.ndarray:
    """Give the surprisal of each step and each end, in one flat array."""
    if isinstance(rows, Reading):
        values = -model._log_proba_along(model._encode(rows, "ignore"))
    else:
        values = surprisals_with_ends(model, rows)
    return np.nan_to_num(values, posinf=_IMPOSSIBLE)


@part
class Profile(NamedTuple):
    """What the training rows show, beyond what the model of their steps has learnt."""

    lengths: np.ndarray
    """The distinct lengths, in order."""
    invariants: Invariants | None = None
    ceilings: np.ndarray | None = None
    """The most times that one row has each code."""
    liveliness: Liveliness | None = None

    @classmethod
    def of(cls, model: Any, rows: Sequences, n_rows: int) -> Self:
        """Summarise the rows that ``model`` was fitted on, which may be a fold of ``n_rows``."""
        lengths = np.unique(rows.corpus.lengths)
        if isinstance(rows, RealFrames):
            return cls(lengths, liveliness=Liveliness.of(rows))
        corpus = model._encode(rows, "ignore")
        n_codes = len(model.symbols_)
        ceilings = count_vectors(corpus, np.arange(n_codes)).max(axis=0).toarray().ravel()
        return cls(lengths, Invariants.of(corpus, n_codes, n_rows), ceilings)

    def measure(self, model: Any, rows: Sequences) -> Measures:
        """Measure sequences against this profile and its model."""
        values = surprisals(model, rows)
        lengths = rows.corpus.lengths
        above = self.lengths.searchsorted(lengths)
        neighbors = self.lengths.take([above - 1, above], mode="clip")
        gaps = np.abs(np.log1p(lengths) - np.log1p(neighbors)).min(axis=0)
        overruns = np.where(lengths > self.lengths[-1], gaps, 0)

        no_ends = np.full(len(lengths), ABSENT)
        zeros = np.zeros(len(lengths))
        measures = Measures(
            values, 0 * values, lengths, no_ends, gaps, overruns, zeros, zeros, zeros, zeros > 0
        )
        if isinstance(rows, Reading):
            return self._with_counts(measures, model, model._encode(rows, "ignore"))
        if self.liveliness is not None:
            stillness = np.insert(self.liveliness.stillness(rows), rows.corpus.offsets[1:], 0)
            return measures._replace(stillness=np.maximum.reduceat(stillness, measures.starts))
        return measures

    def _with_counts(self, measures: Measures, model: SequenceModel, corpus: Corpus) -> Measures:
        counts = model._symbol_counts_ + 0.5
        ended = corpus.ended(len(counts) - 2)
        measures = measures._replace(
            ends=measures.surprisals[ended.offsets[1:] - 1],
            rarities=np.log(counts.sum() / counts)[ended.codes],
            has_unseen=np.logical_or.reduceat(ended.codes == len(counts) - 1, measures.starts),
        )
        if self.invariants is not None:
            measures = measures._replace(imbalances=self.invariants.imbalance(corpus))
        if self.ceilings is not None:
            surpluses = count_vectors(corpus, np.arange(len(counts)))
            surpluses.data = np.maximum(surpluses.data - self.ceilings[surpluses.indices], 0)
            measures = measures._replace(surpluses=np.log1p(surpluses.max(axis=1).toarray()[:, 0]))
        return measures
