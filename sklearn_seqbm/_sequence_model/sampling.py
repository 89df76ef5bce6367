"""Drawing sequences from a model, under constraints.

Constraints are met by rejection, which gives exactly the model's conditional distribution.
Draws that have the same symbols so far share one state.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus, offsets_of
from .predictor import Predictor

# Work is counted in symbols drawn. A search may spend the first sum on finding nothing, and the
# second for each symbol of the sequences that it keeps.
FREE_WORK = 1_500_000
WORK_PER_KEPT_SYMBOL = 2_000
_WORK_PER_STEP = 30
_MAX_DRAWS = 50_000
_MAX_CELLS = 4_000_000


@dataclass(frozen=True)
class Request:
    """What to draw. Lengths count the symbols after the prefix."""

    min_length: int
    max_length: int
    temperature: float = 1.0
    steer: bool = False
    """Forbid an early end and force a late one. Never fails, but is not the conditional."""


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


def _next_weights(log_proba: np.ndarray, length: int, request: Request) -> np.ndarray:
    if request.temperature != 1:
        log_proba = (log_proba - log_proba.max(axis=1, keepdims=True)) / request.temperature
    weights = np.exp(log_proba)
    if request.steer:
        weights[:, -1] = 0
        if length < request.min_length:
            weights[:, -2] = 0
        elif length == request.max_length:
            weights[:, :-2] = 0
    return weights


def draw(
    predictor: Predictor,
    start: Any,
    n_draws: int,
    request: Request,
    rng: np.random.Generator,
    most_work: float = np.inf,
) -> tuple[Corpus, int]:
    """Continue one state ``n_draws`` times. Give the draws that were valid, and the work done.

    Past ``most_work`` it gives none, since those that have ended by then are the short ones.
    """
    states, state_of = start, np.zeros(n_draws, dtype=np.int64)
    live = np.arange(n_draws)
    lengths = np.full(n_draws, -1)
    steps, work = [], 0
    for length in range(request.max_length + 1):
        weights = _next_weights(predictor.next_log_proba(states), length, request)
        end = weights.shape[1] - 2
        symbols = draw_from_rows(weights, state_of, rng.random(len(live)))
        work += len(live) + weights.size // 100 + _WORK_PER_STEP
        if work > most_work:
            lengths[:] = -1
            break
        if length >= request.min_length:
            lengths[live[symbols == end]] = length
        going = (symbols >= 0) & (symbols < end)
        live, symbols = live[going], symbols[going]
        if not len(live):
            break
        steps.append((live, symbols))
        branches, state_of = np.unique(state_of[going] * end + symbols, return_inverse=True)
        states = predictor.advance(states, branches // end, branches % end)

    offsets = offsets_of(np.maximum(lengths, 0))
    codes = np.empty(offsets[-1], dtype=np.int32)
    for position, (rows, symbols) in enumerate(steps[: lengths.max(initial=0)]):
        kept = lengths[rows] >= 0
        codes[offsets[rows[kept]] + position] = symbols[kept]
    return Corpus.from_lengths(codes, lengths[lengths >= 0]), work


class Sieve:
    """Lets through the sequences that are not excluded and, if ``unique``, not yet seen."""

    def __init__(self, excluded: Corpus | None, unique: bool) -> None:
        self._barred = np.zeros(0, np.uint64) if excluded is None else excluded.fingerprints()
        self._unique = unique

    def __call__(self, corpus: Corpus) -> Corpus:
        if not self._unique and not len(self._barred):
            return corpus
        prints = corpus.fingerprints()
        rows = np.flatnonzero(~np.isin(prints, self._barred))
        if self._unique:
            rows = rows[np.sort(np.unique(prints[rows], return_index=True)[1])]
            self._barred = np.concatenate([self._barred, prints[rows]])
        return corpus.take(rows)


def _prepend(prefix: np.ndarray, corpus: Corpus) -> Corpus:
    places = np.repeat(corpus.offsets[:-1], len(prefix))
    codes = np.insert(corpus.codes, places, np.tile(prefix, len(corpus)))
    return Corpus.from_lengths(codes, corpus.lengths + len(prefix))


def search(
    predictor: Predictor,
    prefix: Corpus,
    n_wanted: int,
    request: Request,
    sieve: Sieve,
    longest: int,
    rng: np.random.Generator,
) -> Iterator[Corpus]:
    """Yield batches of valid sequences until there are enough, or the allowed work is done.

    ``longest`` is the length of the longest training sequence.
    """
    start = predictor.states_after(prefix)
    most = min(_MAX_DRAWS, _MAX_CELLS // predictor.next_log_proba(start).size)
    allowed, n_drawn, n_found, work_done = max(FREE_WORK, 100 * longest), 0, 0, 0
    while n_found < n_wanted and work_done < allowed:
        needed = 1.1 * (n_wanted - n_found) * (n_drawn + 1) / (n_found + 1)
        # The first batch is small: it tells what a draw costs, which bounds the next.
        affordable = (allowed - work_done) * n_drawn / work_done if n_drawn else 32
        n_draws = int(min(max(needed, 4), affordable + 1, most))
        batch, work = draw(predictor, start, n_draws, request, rng, 2 * allowed)
        batch = sieve(_prepend(prefix.codes, batch)).slice(0, n_wanted - n_found)
        n_drawn, n_found, work_done = n_drawn + n_draws, n_found + len(batch), work_done + work
        allowed += WORK_PER_KEPT_SYMBOL * (len(batch.codes) + len(batch))
        yield batch
