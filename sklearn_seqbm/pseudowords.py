"""Non-words for experiments, matched to real words."""

from typing import Any

import numpy as np

from ._compute.jit import kernel
from ._compute.threads import serial_blas
from ._input.corpus import Corpus
from ._parameters import check_values, generator, integer
from ._sequence_model.base import SequenceModel
from ._sequence_model.constraints import encode_argument, encode_excluded
from ._sequence_model.sampling import Request, Sieve, draw
from ._warnings import warn

__all__ = ["matched_pseudowords"]

_CLOSE_ENOUGH = 0.1
# Cool draws reach the likeliest words' probabilities, and hot ones the rarest words'.
_TEMPERATURES = (1.0, 0.7, 1.0, 1.4, 0.5, 1.0, 2.0, 3.0)
_DRAWS_PER_MATCH = 20
_LEAST_DRAWS = 2000
_MAX_CELLS = 4_000_000


@kernel
def _assign(targets: np.ndarray, pool: np.ndarray, starts: np.ndarray, chosen: np.ndarray) -> None:
    """Let the targets take turns at the nearest free score of the sorted pool; -1 for none."""
    is_free = np.ones(len(pool), np.bool_)
    for turn in range(chosen.shape[1]):
        for word in range(len(targets)):
            below, above = starts[word] - 1, starts[word]
            while below >= 0 and not is_free[below]:
                below -= 1
            while above < len(pool) and not is_free[above]:
                above += 1
            best = below
            if above < len(pool) and (below < 0 or pool[above] + pool[below] < 2 * targets[word]):
                best = above
            chosen[word, turn] = best
            if best >= 0:
                is_free[best] = False


def _match_length(
    model: SequenceModel,
    length: int,
    targets: np.ndarray,
    n_each: int,
    sieve: Sieve,
    rng: np.random.Generator,
) -> tuple[Corpus, np.ndarray]:
    """Give a pool of non-words of one length, and each target's rows of it."""
    predictor, empty = model._predictor(), Corpus.from_lengths(np.zeros(0), np.zeros(1, np.int64))
    start, n_wanted = predictor.states_after(empty), len(targets) * n_each
    n_draws = max(_DRAWS_PER_MATCH * n_wanted, _LEAST_DRAWS)
    sizes = np.array_split(
        np.ones(n_draws), -(-n_draws * max(len(model.symbols_), 100) // _MAX_CELLS)
    )
    pool, scores, chosen = (
        empty.slice(0, 0),
        np.zeros(0),
        np.empty((len(targets), n_each), np.int64),
    )
    # Free draws end naturally. Only if they are too few, or too far, is the length forced.
    for steer in (False, True):
        for temperature in _TEMPERATURES:
            request = Request(length, length, temperature, steer)
            new = sieve(
                Corpus.concatenate([draw(predictor, start, len(s), request, rng)[0] for s in sizes])
            )
            pool, scores = (
                Corpus.concatenate([pool, new]),
                np.append(scores, model._score_codes(new)),
            )
            order = np.argsort(scores, kind="stable")[np.isinf(scores).sum() :]
            pool, scores = pool.take(order), scores[order]
            _assign(targets, scores, np.searchsorted(scores, targets), chosen)
            gaps = np.abs(np.append(scores, np.inf)[chosen] - targets[:, None])
            if gaps.max() < _CLOSE_ENOUGH:
                return pool, chosen
        if chosen.min() >= 0 and np.median(gaps) < _CLOSE_ENOUGH:
            break
    return pool, chosen


def matched_pseudowords(
    model: Any, words: Any, *, n_per_word: int = 1, exclude: Any = None, random_state: Any = None
) -> list[list[Any]]:
    """Invent non-words of each word's length, and close to its log-probability.

    No result is one of ``words`` or of ``exclude``, and none is repeated. Where a word is likelier
    than every non-word of its length, its matches are the closest that there are.

    Parameters
    ----------
    model : sequence model
        Fitted on the language.
    words : collection of sequences
        The words to match. Length is counted in the model's symbols.
    n_per_word : int, default=1
        Matches for each word.
    exclude : collection of sequences, default=None
        Real words. A model does not keep its lexicon, so pass all of it here.
    random_state : int, RandomState or Generator, default=None
        None uses the model's ``random_state``.

    Returns
    -------
    list of list
        For each word its matches, closest first. There are fewer, with a warning, where a length
        has too few non-words.

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.datasets import load_monosyllables
    >>> from sklearn_seqbm.pseudowords import matched_pseudowords
    >>> lexicon = load_monosyllables(subset="all").data
    >>> model = NGramSequenceModel(random_state=0).fit(lexicon)
    >>> matches = matched_pseudowords(model, ["brick", "moon"], n_per_word=2, exclude=lexicon)
    >>> [[len(match) for match in row] for row in matches]
    [[5, 5], [4, 4]]
    """
    if not isinstance(model, SequenceModel):
        raise TypeError(f"model must be a model of symbol sequences; got {type(model).__name__}.")
    check_values({"n_per_word": integer(1)}, locals())
    corpus = encode_argument(model, "words", words, model.handle_unknown)
    excluded = encode_excluded(model, exclude)
    sieve = Sieve(
        corpus if excluded is None else Corpus.concatenate([corpus, excluded]), unique=True
    )
    rng = generator(model.random_state if random_state is None else random_state)
    targets = model._score_codes(corpus)
    matches: list[list[Any]] = [[] for _ in range(len(corpus))]
    for length in np.unique(corpus.lengths).tolist():
        rows = np.flatnonzero(corpus.lengths == length)
        with serial_blas:
            pool, chosen = _match_length(model, length, targets[rows], n_per_word, sieve, rng)
        found = iter(model._decode(pool.take(chosen[chosen >= 0])))
        for row, count in zip(rows, (chosen >= 0).sum(axis=1), strict=True):
            matches[row] = [next(found) for _ in range(count)]
    short = [row for row, found in enumerate(matches) if len(found) < n_per_word]
    if short:
        warn(
            f"{len(short)} words have fewer than {n_per_word} matches, the first in row "
            f"{short[0]}: the model has too few non-words of their length."
        )
    return matches
