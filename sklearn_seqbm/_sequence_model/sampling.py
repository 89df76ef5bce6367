"""Running a model forward, and rejecting the draws that break the constraints.

Draws that have the same symbols so far share one state.
"""

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus, offsets_of
from .automaton import DEAD
from .constraints import Constraints
from .predictor import Predictor
from .tree import work_of_step


@kernel
def draw_from_rows(weights: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Draw a column for each of ``weights[rows]``, or -1 from a row of zeros; sums in place."""
    n_columns = weights.shape[1]
    for row in range(len(weights)):
        for column in range(1, n_columns):
            weights[row, column] += weights[row, column - 1]
    drawn = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        target = uniforms[i] * weights[rows[i], -1]
        low, high = 0, n_columns
        while low < high:
            middle = (low + high) // 2
            if weights[rows[i], middle] > target:
                high = middle
            else:
                low = middle + 1
        drawn[i] = low if low < n_columns else -1
    return drawn


def draw_forward(
    predictor: Predictor,
    constraints: Constraints,
    n_draws: int,
    rng: np.random.Generator,
    most_work: float = np.inf,
) -> tuple[Corpus, int]:
    """Run the model ``n_draws`` times. Give the valid draws, with their prefix, and the work done.

    Past ``most_work`` it gives none, since those that have ended by then are the short ones.
    """
    automaton = constraints.automaton
    end = len(automaton.classes)
    states = predictor.states_after(constraints.prefix)
    # For each draw under way: its number, its row of ``states``, and the automaton's state.
    live = np.arange(n_draws)
    state_of = np.zeros(n_draws, np.int64)
    places = np.full(n_draws, automaton.state_after(constraints.prefix.codes))
    lengths = np.full(n_draws, -1)
    steps = []
    work = 0
    for length in range(constraints.max_length + 1):
        weights = np.exp(constraints.adjust(predictor.next_log_proba(states), length))
        symbols = draw_from_rows(weights, state_of, rng.random(len(live)))
        work += work_of_step(len(live), weights.size)
        if work > most_work:
            lengths[:] = -1
            break
        if length >= constraints.min_length:
            lengths[live[(symbols == end) & automaton.accepting[places]]] = length

        going = np.flatnonzero((symbols >= 0) & (symbols < end))
        places = automaton.moves[places[going], automaton.classes[symbols[going]]]
        going = going[places != DEAD]
        if not len(going):
            break
        places = places[places != DEAD]
        live = live[going]
        symbols = symbols[going]
        steps.append((live, symbols))
        branches, state_of = np.unique(state_of[going] * end + symbols, return_inverse=True)
        states = predictor.advance(states, branches // end, branches % end)

    offsets = offsets_of(np.maximum(lengths, 0))
    codes = np.empty(offsets[-1], dtype=np.int32)
    for position, (rows, symbols) in enumerate(steps[: lengths.max(initial=0)]):
        kept = lengths[rows] >= 0
        codes[offsets[rows[kept]] + position] = symbols[kept]
    return constraints.with_prefix(Corpus.from_lengths(codes, lengths[lengths >= 0])), work
