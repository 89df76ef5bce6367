"""Drawing strings of a class, at given lengths."""

import math
from collections.abc import Callable

import numpy as np

from .._counts.estimate import Grams, build_table, kneser_ney
from .._counts.table import ABSENT, START, contexts_of, next_log_gains
from .._input.corpus import Corpus, offsets_of
from .._parameters import draw_seed
from .._sequence_model.sampling import draw_from_rows
from .._training.layout import Weights
from .._training.rows import Rows
from .modules import Modules, Strings

N_CANDIDATES = 16
N_GIBBS_SWEEPS = 200
_MAX_CONTEXT = 2
_ENDING = 3
_MAX_CELLS = 4_000_000


class Proposal:
    """An n-gram model of one class that knows where in the string it is.

    The place is the position where all strings have one length, and otherwise the distance from the
    end, up to 3. So a string of a chosen length ends as the class's strings do.
    """

    def __init__(self, rows: Rows, order: int, n_symbols: int) -> None:
        corpus, self._n_symbols = rows.corpus, n_symbols
        self._width = min(order - 1, _MAX_CONTEXT)
        self._is_aligned = np.ptp(corpus.lengths) == 0
        places = self._places(corpus.positions(), corpus.per_symbol(corpus.lengths))
        contexts = np.column_stack([places, contexts_of(corpus, self._width)]).astype(np.int32)
        known = corpus.codes < n_symbols
        counts = corpus.per_symbol(rows.weights.astype(float))[known]
        grams = Grams(contexts[known], corpus.codes[known], np.zeros(len(counts), int), counts)
        if not known.any():
            raise ValueError("This class's training strings hold no symbol of the alphabet.")
        self._table = build_table(grams.merged(), n_symbols, kneser_ney)

    def _places(self, positions: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
        return lengths - positions if self._is_aligned else np.minimum(lengths - positions, _ENDING)

    def draw(self, lengths: np.ndarray, rng: np.random.Generator) -> Corpus:
        offsets = offsets_of(lengths)
        codes = np.empty(offsets[-1], np.int32)
        contexts = np.full((len(lengths), 1 + self._width), ABSENT, np.int32)
        contexts[:, 1:2] = START
        live = np.arange(len(lengths))
        for t in range(lengths.max(initial=0)):
            going = lengths[live] > t
            live, contexts = live[going], contexts[going]
            contexts[:, 0] = self._places(t, lengths[live])
            weights = np.exp(next_log_gains(*self._table, contexts, self._n_symbols))
            drawn = draw_from_rows(weights, np.arange(len(live)), rng.random(len(live)))
            codes[offsets[live] + t] = drawn
            contexts[:, 2:], contexts[:, 1:2] = contexts[:, 1:-1].copy(), drawn[:, None]
        return Corpus(codes, offsets)


def draw_lengths(rows: Rows, n_samples: int, rng: np.random.Generator) -> np.ndarray:
    weights = rows.weights.astype(float)
    return rng.choice(rows.corpus.lengths, n_samples, p=weights / weights.sum())


def sample_by_resampling(
    rows: Rows,
    order: int,
    n_symbols: int,
    lengths: np.ndarray,
    log_posterior: Callable[[Corpus], np.ndarray],
    rng: np.random.Generator,
) -> Corpus:
    """For each length, propose candidates, and keep one in proportion to p(class | string)."""
    if not lengths.any():
        return Corpus.from_lengths(np.zeros(0), lengths)
    proposal, parts = Proposal(rows, order, n_symbols), []
    n_parts = math.ceil(len(lengths) * N_CANDIDATES * max(n_symbols, lengths.mean()) / _MAX_CELLS)
    for part in np.array_split(lengths, min(n_parts, len(lengths))):
        candidates = proposal.draw(np.repeat(part, N_CANDIDATES), rng)
        noisy = log_posterior(candidates) + rng.gumbel(size=len(candidates))
        chosen = noisy.reshape(-1, N_CANDIDATES).argmax(axis=1)
        parts.append(candidates.take(np.arange(len(part)) * N_CANDIDATES + chosen))
    return Corpus.concatenate(parts)


def sample_by_gibbs(
    modules: Modules, weights: Weights, label: int, lengths: np.ndarray, rng: np.random.Generator
) -> Corpus:
    """Run a Gibbs chain in the class's module from a random string of each length."""
    device = modules.device
    noise = Corpus.from_lengths(
        rng.integers(modules.shape.n_codes - 2, size=lengths.sum()), lengths
    )
    labels = device.put(np.full(len(lengths), label, np.int32))
    with device.working():
        moved = modules.gibbs(
            weights, Strings.of(noise, device), labels, N_GIBBS_SWEEPS, draw_seed(rng)
        )
        return Corpus(device.get(moved.codes), noise.offsets)
