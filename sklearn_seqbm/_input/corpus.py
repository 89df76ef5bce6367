"""Sequences as flat integer codes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._compute.jit import kernel


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Give the start of each run of these lengths, and then the end of the last."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Corpus:
    """Sequence ``i`` is ``codes[offsets[i]:offsets[i + 1]]``; int32 codes, int64 offsets."""

    codes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, codes: np.ndarray, lengths: np.ndarray) -> Self:
        return cls(codes.astype(np.int32, copy=False), offsets_of(lengths))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        codes = np.concatenate([part.codes for part in parts])
        return cls.from_lengths(codes, np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def typical_length(self) -> float:
        """The mean length, and at least 1. A few giants among short sequences do not sway it."""
        most = 10 * max(np.median(self.lengths), 1)
        return max(float(np.minimum(self.lengths, most).mean()), 1)

    def per_symbol(self, values: np.ndarray) -> np.ndarray:
        """Repeat a value per sequence for each of its symbols."""
        return np.repeat(values, self.lengths, axis=0)

    def positions(self) -> np.ndarray:
        """Give each symbol's index within its sequence."""
        return np.arange(len(self.codes)) - self.per_symbol(self.offsets[:-1])

    def row_of(self, index: int | np.integer) -> int:
        """Give the sequence that holds ``codes[index]``."""
        return int(np.searchsorted(self.offsets, index, side="right")) - 1

    def take(self, rows: np.ndarray) -> Self:
        offsets = offsets_of(self.lengths[rows])
        codes = np.empty(offsets[-1], self.codes.dtype)
        _gather(self.codes, self.offsets[:-1][rows], offsets, codes)
        return type(self)(codes, offsets)

    def slice(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        return type(self)(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0])

    def ended(self, end: int) -> Self:
        """Append the code ``end`` to every sequence."""
        codes = np.insert(self.codes, self.offsets[1:], end)
        return type(self)(codes, self.offsets + np.arange(len(self.offsets)))

    def unended(self) -> Self:
        """Undo ``ended``."""
        codes = np.delete(self.codes, self.offsets[1:] - 1)
        return type(self)(codes, self.offsets - np.arange(len(self.offsets)))

    def split(self, values: Any) -> list[Any]:
        """Cut an array, list or string with a value per symbol into one per sequence."""
        bounds = self.offsets.tolist()
        return list(map(values.__getitem__, map(slice, bounds[:-1], bounds[1:])))

    def totals(self, steps: np.ndarray) -> np.ndarray:
        """Sum, within each sequence, an array with a value for each symbol and each end."""
        return np.add.reduceat(steps, self.offsets[:-1] + np.arange(len(self)))

    def chunks(self, n_symbols: int) -> list[tuple[int, int]]:
        """Give row ranges of about ``n_symbols`` each, counting one more for each row."""
        sizes = self.offsets[:-1] + np.arange(len(self))
        starts = np.flatnonzero(np.diff(sizes // max(n_symbols, 1), prepend=-1)).tolist()
        return list(zip(starts, [*starts[1:], len(self)], strict=False))

    def fingerprints(self, salts: np.ndarray | None = None) -> np.ndarray:
        """Hash each sequence, with an integer of its own such as its class, to 64 bits."""
        salts = np.zeros(len(self)) if salts is None else salts
        hashes = salts.astype(np.uint64)
        _fingerprints(self.codes, self.offsets, hashes)
        return hashes


@kernel
def _gather(codes: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(starts)):
        for index in range(offsets[row + 1] - offsets[row]):
            out[offsets[row] + index] = codes[starts[row] + index]


@kernel
def mix(state: np.uint64, value: int) -> np.uint64:
    """Add an integer to a running 64-bit hash. Saved models depend on its exact values."""
    state = (state + np.uint64(value + 1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return state ^ (state >> np.uint64(32))


@kernel
def _fingerprints(codes: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    """Replace each sequence's salt by its hash."""
    for row in range(len(hashes)):
        state = mix(hashes[row], 0)
        for index in range(offsets[row], offsets[row + 1]):
            state = mix(state, np.int64(codes[index]))
        hashes[row] = state
