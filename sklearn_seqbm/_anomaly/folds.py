"""Which training rows the detector learns from, and how it holds them out."""

from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from .._input.corpus import Corpus
from .._input.frames import RealFrames
from .._input.reading import Reading
from .._warnings import warn
from .calibration import far_out
from .counts import count_vectors
from .measures import Measures, Sequences

_MANY = 30
"""Fewer rows or symbols than this say little of how they repeat, or of which are far out."""


class Folds(NamedTuple):
    """The rows that are learnt from, and their splits into training and held-out rows."""

    kinds: np.ndarray
    """For each row of X, a number that its exact copies share."""
    groups: np.ndarray
    """For each row of X, the number of its group, or else of its block of copies."""
    kept: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, rows: Sequences, cv: Any, groups: Any, rate: float, seed: int) -> Self:
        n_rows = len(rows.corpus)
        if n_rows < 2:
            raise ValueError(
                "X has 1 sample, but the threshold is set on held-out sequences. Cut a long "
                "recording into windows."
            )
        indices = np.arange(n_rows)
        prints = rows.fingerprints() if isinstance(rows, RealFrames) else rows.corpus.fingerprints()
        _, kinds = np.unique(prints, return_inverse=True)
        blocks = _blocks_of_copies(kinds, rate)
        n_blocks = blocks.max() + 1
        if n_blocks < 2 / rate - 1e-9:
            warn(
                f"X has {n_blocks} independent rows, which are too few to set a false-alarm "
                f"rate of {rate:.3g}: that takes about {2 / rate:,.0f}. Normal sequences of a kind "
                "that they lack will be flagged, and mild anomalies will pass."
            )
        if groups is not None:
            groups = _read_groups(groups, n_rows)
        if isinstance(cv, Integral):
            groups = blocks if groups is None else groups
            cv = GroupKFold(min(int(cv), groups.max() + 1), shuffle=True, random_state=seed)
        splits = list(check_cv(cv).split(indices, groups=groups))
        if groups is not None and any(np.isin(groups[a], groups[b]).any() for a, b in splits):
            raise ValueError(
                "cv puts rows of one group on both sides of a fold. Pass a number of folds, or a "
                "splitter that takes groups, such as GroupKFold."
            )
        return cls(kinds, blocks if groups is None else groups, indices, splits)

    @property
    def tested(self) -> np.ndarray:
        """The held-out rows, fold after fold."""
        return np.concatenate([held_out for _, held_out in self.splits])

    def without(self, rows: np.ndarray) -> Self:
        splits = [(np.setdiff1d(a, rows), np.setdiff1d(b, rows)) for a, b in self.splits]
        splits = [split for split in splits if all(map(len, split))]
        return self._replace(kept=np.setdiff1d(self.kept, rows), splits=splits)

    def suspects(self, measures: Measures, rate: float, least_share: float) -> np.ndarray:
        """Give the rows that are far out, if they would use over ``least_share`` of the alarms."""
        if len(self.tested) < _MANY:
            return np.zeros(0, int)
        n_alarms = max(int(rate * len(self.tested) + 1e-9), 1)
        suspects = self.tested[far_out(measures)]
        # A sequence whose copies alone outnumber the alarms is normal, however odd.
        n_copies = np.bincount(self.kinds[self.kept])
        suspects = np.unique(suspects[n_copies[self.kinds[suspects]] <= n_alarms][:n_alarms])
        return suspects if len(suspects) > least_share * n_alarms else suspects[:0]


def _read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Number the groups from 0."""
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but X has {n_rows} rows.")
    numbers: dict[Any, int] = {}
    groups = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()])
    if len(numbers) < 2:
        raise ValueError("groups names one group only, but whole groups must be held out.")
    return groups


def _blocks_of_copies(kinds: np.ndarray, rate: float) -> np.ndarray:
    """Number the rows so that copies which stand for one observation share a number.

    A held-out row whose copy was trained on looks far less odd than a new row would. Among many
    distinct rows that arose by themselves, the median one occurs once. If it occurs ``k`` times,
    the data seem to have been repeated, and copies go in blocks of ``k``. But where even that row
    is commoner than the alarms, ``k`` is only a factor that all the counts share.
    """
    counts = np.bincount(kinds)
    size = int(np.median(counts)) if len(counts) >= _MANY else 1
    if size > max(rate * len(kinds), 1):
        size = np.gcd.reduce(counts)
    n_blocks = np.maximum(counts // size, 1)
    by_kind = Corpus.from_lengths(np.argsort(kinds, kind="stable"), counts)
    blocks = np.empty(len(kinds), int)
    firsts = by_kind.per_symbol(np.cumsum(n_blocks) - n_blocks)
    blocks[by_kind.codes] = firsts + by_kind.positions() % by_kind.per_symbol(n_blocks)
    return blocks


def warn_of_raw_lines(rows: Reading) -> None:
    """Warn where most events belong to one row alone, as lines that hold an id or a time do."""
    n_rows_with = np.bincount(count_vectors(rows.corpus, np.arange(len(rows.symbols))).indices)
    lone = np.flatnonzero(n_rows_with == 1)
    if len(lone) >= max(_MANY, 0.75 * np.count_nonzero(n_rows_with)):
        warn(
            f"Most events in X are seen once, or in one row only: {len(lone):,} of them, such as "
            f"{rows.symbols[lone[0]]!r:.60} in row {rows.first_row_with(lone[0])}. If they are raw "
            "log lines, replace each by its template, without ids, numbers and times. A template "
            "miner such as Drain3 does that."
        )
