"""What a word's matches must share with it, as an automaton."""

from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from .._sequence_model.automaton import Automaton

_State = tuple[int, int, bool]
"""The position, the segments so far that were the word's, and whether this one still is."""


class Template(NamedTuple):
    """The shape of a word's matches. Words with equal templates draw on one pool."""

    is_vowel: tuple[bool, ...]
    """For each position."""
    own: tuple[int | None, ...]
    """The word's code at each position where that matters."""
    kept: range
    """The positions at which a match has the word's own symbol."""
    n_shared: int | None
    """How many segments, the runs of vowels or of consonants, are the word's own; None for any."""

    @classmethod
    def of(
        cls, codes: list[int], is_vowel: list[bool], keep: str | None, overlap: float | None
    ) -> Self:
        """Give a word's template, under the options of ``matched_pseudowords``."""
        n_onset = [*is_vowel, True].index(True)
        kept = {None: range(0), "onset": range(n_onset), "rime": range(n_onset, len(codes))}[keep]
        if overlap is None:
            own = tuple(code if place in kept else None for place, code in enumerate(codes))
            return cls(tuple(is_vowel), own, kept, None)
        n_segments = len(list(groupby(is_vowel)))
        return cls(tuple(is_vowel), tuple(codes), kept, round(overlap * n_segments))

    def automaton(self, symbol_is_vowel: np.ndarray) -> Automaton:
        """Accept the sequences of this shape. ``symbol_is_vowel`` has an entry for each symbol."""
        codes = np.arange(len(symbol_is_vowel))
        # Each of the word's symbols is a class. So are the other vowels, and the other consonants.
        is_own = np.isin(codes, [code for code in self.own if code is not None])
        keys = np.where(is_own, codes, -1 - symbol_is_vowel)
        _, examples, classes = np.unique(keys, return_index=True, return_inverse=True)
        length = len(self.own)

        def step(state: _State, symbol_class: int) -> _State | None:
            place, n_shared, is_same = state
            code = examples[symbol_class]
            if place == length or symbol_is_vowel[code] != self.is_vowel[place]:
                return None
            if place in self.kept and code != self.own[place]:
                return None
            if self.n_shared is None:
                return place + 1, 0, True
            is_same = is_same and bool(code == self.own[place])
            if place + 1 < length and self.is_vowel[place + 1] == self.is_vowel[place]:
                return place + 1, n_shared, is_same
            return place + 1, n_shared + is_same, True

        return Automaton.explore(
            classes.astype(np.int32),
            start=(0, 0, True),
            step=step,
            accepts=lambda state: state[:2] == (length, self.n_shared or 0),
        )
