"""Deterministic finite automata over a model's codes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

MAX_STATES = 10_000
MAX_TRANSITIONS = 1_000_000
DEAD = -1
"""In place of a state: nothing that starts this way is accepted."""


@dataclass(frozen=True)
class Automaton:
    """A set of sequences. State 0 is the start.

    Symbols that no state tells apart form a class, so its size does not grow with the alphabet.
    """

    classes: np.ndarray
    """The class of each symbol, of shape (n_symbols,)."""
    moves: np.ndarray
    """The next state, or ``DEAD``, of shape (n_states, n_classes)."""
    accepting: np.ndarray
    """Whether a sequence may end in each state, of shape (n_states,)."""

    @classmethod
    def of_everything(cls, n_symbols: int) -> Self:
        """Accept every sequence."""
        return cls(np.zeros(n_symbols, np.int32), np.zeros((1, 1), np.int32), np.ones(1, bool))

    @classmethod
    def explore(
        cls,
        classes: np.ndarray,
        start: Hashable,
        step: Callable[[Any, int], Hashable | None],
        accepts: Callable[[Any], bool],
    ) -> Self:
        """Number the states that ``step(state, class)`` reaches. It gives None for a dead end."""
        n_classes = int(classes.max()) + 1
        most = min(MAX_STATES, MAX_TRANSITIONS // n_classes)
        states = [start]
        numbers = {None: DEAD, start: 0}
        moves = []
        for state in states:
            targets = [step(state, symbol_class) for symbol_class in range(n_classes)]
            for target in targets:
                if target not in numbers:
                    numbers[target] = len(states)
                    states.append(target)
            if len(states) > most:
                raise ValueError(
                    f"The pattern is too complex: its automaton would pass the limit of "
                    f"{MAX_STATES:,} states or {MAX_TRANSITIONS:,} transitions. Each blank that "
                    "follows a run and a symbol, as in '*a???', doubles the states. Shorten the "
                    "pattern, or test the rest with accept."
                )
            moves.append([numbers[target] for target in targets])
        return cls(classes, np.array(moves, np.int32), np.array(list(map(accepts, states)), bool))

    def __len__(self) -> int:
        return len(self.moves)

    def state_after(self, codes: np.ndarray) -> int:
        """Give the state that a prefix leads to, or ``DEAD``."""
        state = 0
        for symbol_class in self.classes[codes].tolist():
            state = int(self.moves[state, symbol_class])
            if state == DEAD:
                break
        return state

    @cached_property
    def distances(self) -> np.ndarray:
        """The fewest symbols from each state to an accepting one; infinite for ``DEAD``, last."""
        sources, symbol_classes = np.nonzero(self.moves != DEAD)
        edges = (self.moves[sources, symbol_classes], sources)
        backward = csr_matrix((np.ones(len(sources)), edges), shape=(len(self), len(self)))
        goals = np.flatnonzero(self.accepting)
        return np.append(dijkstra(backward, indices=goals, unweighted=True, min_only=True), np.inf)

    def moves_within(self, n_left: int) -> np.ndarray:
        """Give ``moves``, less those that leave no way to be accepted within ``n_left`` symbols."""
        return np.where(self.distances[self.moves] < n_left, self.moves, np.int32(DEAD))

    def can_finish(self, state: int, fewest: int, most: int) -> bool:
        """Say whether some ``fewest`` to ``most`` more symbols lead from a state to acceptance."""
        reached = np.array([state])
        for _ in range(fewest):
            before = reached
            reached = np.unique(self.moves[reached[reached != DEAD]])
            if np.array_equal(before, reached):
                break
        return bool((self.distances[reached] <= most - fewest).any())
