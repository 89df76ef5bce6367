"""A tree of prefixes that grows a level at a time, within the constraints."""

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus, mix, offsets_of
from .automaton import DEAD
from .constraints import Constraints
from .predictor import Predictor

MAX_CELLS = 4_000_000
"""The most next-symbol probabilities to hold at once."""
_WORK_PER_STEP = 30


def work_of_step(n_drawn: int, n_cells: int) -> int:
    """Give the cost of one step, in units of about one symbol drawn."""
    return n_drawn + n_cells // 100 + _WORK_PER_STEP


@kernel
def _extend(prints: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    """Give the fingerprints, as ``Corpus`` makes them, of sequences that are a symbol longer."""
    out = np.empty_like(prints)
    for i in range(len(prints)):
        out[i] = mix(prints[i], symbols[i])
    return out


class PrefixTree:
    """The prefixes under way, its leaves, and the sequences that have been finished.

    A leaf's children are numbered ``leaf * (n_symbols + 1) + code``, where the last code is END.
    The children fall into strata: one for each state of the automaton, and a last one for ends.
    """

    def __init__(self, predictor: Predictor, constraints: Constraints) -> None:
        self._predictor = predictor
        self._constraints = constraints
        self._automaton = constraints.automaton
        self._n_children = len(self._automaton.classes) + 1
        self.end_stratum = len(self._automaton)
        self.work = 0

        # For each leaf: the model's state, the automaton's, and the fingerprint.
        self._states = predictor.states_after(constraints.prefix)
        self._places = np.array([self._automaton.state_after(constraints.prefix.codes)])
        self._prints = constraints.prefix.fingerprints()
        # For each level: its nodes' parents and symbols, and the nodes that ended there.
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        self._ended: list[np.ndarray] = []

    @property
    def n_leaves(self) -> int:
        return len(self._places)

    def children(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each child's score, which adds its log-probability to its leaf's, and its stratum.

        A child that cannot meet the constraints has the stratum ``DEAD``.
        """
        constraints = self._constraints
        length = len(self._levels)
        log_proba = constraints.adjust(self._predictor.next_log_proba(self._states), length)
        self.work += work_of_step(self.n_leaves, log_proba.size)

        strata = np.empty((self.n_leaves, self._n_children), np.int32)
        moves = self._automaton.moves_within(constraints.max_length - length)
        strata[:, :-1] = moves[self._places][:, self._automaton.classes]
        may_end = self._automaton.accepting[self._places] & (length >= constraints.min_length)
        may_end[may_end] = ~constraints.barred.holds(self._prints[may_end])
        strata[:, -1] = np.where(may_end, self.end_stratum, DEAD)
        strata[np.isneginf(log_proba[:, :-1])] = DEAD
        return (scores[:, None] + log_proba[:, :-1]).ravel(), strata.ravel()

    def grow(self, children: np.ndarray) -> np.ndarray:
        """Keep only these children. Say of each whether it is an end; the rest are the leaves."""
        parents, symbols = np.divmod(children, self._n_children)
        is_end = symbols == self._n_children - 1
        self._ended.append(parents[is_end])
        parents = parents[~is_end]
        symbols = symbols[~is_end]
        self._levels.append((parents, symbols))
        self._places = self._automaton.moves[
            self._places[parents], self._automaton.classes[symbols]
        ]
        self._prints = _extend(self._prints[parents], symbols)
        if len(parents):
            self._states = self._predictor.advance(self._states, parents, symbols)
        return is_end

    def finished(self) -> Corpus:
        """Spell the finished sequences, prefix included, in the order in which they ended."""
        counts = np.array(list(map(len, self._ended)), np.int64)
        offsets = offsets_of(np.repeat(np.arange(len(counts)), counts))
        firsts = offsets_of(counts)
        nodes = np.concatenate([np.zeros(0, np.int64), *self._ended])
        codes = np.empty(offsets[-1], np.int32)
        for length in range(len(counts) - 1, 0, -1):
            rows = slice(firsts[length], len(nodes))  # Those of this length or more.
            parents, symbols = self._levels[length - 1]
            codes[offsets[rows] + length - 1] = symbols[nodes[rows]]
            nodes[rows] = parents[nodes[rows]]
        return self._constraints.with_prefix(Corpus(codes, offsets))
