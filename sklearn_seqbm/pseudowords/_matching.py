"""Choosing, among the non-words of a word's template, those closest to it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._compute.threads import serial_blas
from .._input.corpus import Corpus
from .._parameters import BOOLEAN, FRACTION, NONE, check_values, generator, integer, one_of
from .._sequence_model.automaton import Automaton
from .._sequence_model.base import SequenceModel
from .._sequence_model.constraints import Barred, Constraints, as_rows, encode_excluded, naming
from .._sequence_model.particles import fill_pool
from .._sequence_model.sampler import ACCEPT, is_accepted
from .._sequence_model.tree import MAX_CELLS
from .._warnings import warn
from ._lexicon import Lexicon
from ._templates import Template

_RULES = {
    "n_per_word": integer(1),
    "keep": one_of(None, "onset", "rime"),
    "overlap": NONE | FRACTION,
    "match_neighbors": BOOLEAN,
    "accept": ACCEPT,
}
# Distances between a word and a match are in nats of log-probability.
_CLOSE_ENOUGH = 0.1
_NATS_PER_NEIGHBOR = 0.25
# Cool pools reach the likeliest words' probabilities, and hot ones the rarest words'.
_TEMPERATURES = (1.0, 0.5, 1.7, 3.0, 1.0)
_LEAST_WIDTH = 300
_WIDTH_PER_MATCH = 20
_MAX_GROUP = 500


def matched_pseudowords(
    model: Any,
    words: Any,
    *,
    exclude: Any,
    n_per_word: int = 1,
    vowels: Any = None,
    keep: str | None = None,
    overlap: float | None = None,
    match_neighbors: bool = False,
    accept: Callable[[Any], bool] | None = None,
    random_state: Any = None,
) -> list[list[Any]]:
    """Invent non-words of each word's length and shape, and close to its log-probability.

    No result is one of ``words`` or of ``exclude``, and none is repeated. Where a word is likelier
    than every non-word of its shape, its matches are the closest that there are.

    Parameters
    ----------
    model : sequence model
        Fitted on the language, in letters or in phonemes.
    words : collection of sequences
        The words to match. Length is counted in the model's symbols.
    exclude : collection of sequences
        The lexicon. A model finds real words likeliest, so pass as full a list as you have.
    n_per_word : int, default=1
        Matches for each word.
    vowels : collection of symbols, default=None
        The language's vowels; a string is split as the words are. Each match then has its word's
        template of consonants and vowels, and so its syllables.
    keep : {"onset", "rime"}, default=None
        Keep the consonants before the word's first vowel, or everything from that vowel on.
        Needs ``vowels``.
    overlap : float, default=None
        The share of the word's segments, its runs of consonants or of vowels, that a match has in
        the same place, to the nearest segment. The other segments differ. Needs ``vowels``.
    match_neighbors : bool, default=False
        Whether to match the number of neighbours in ``exclude`` too. A neighbour more or fewer
        then counts as much as 0.25 nats.
    accept : callable, default=None
        Takes a non-word, and says whether it may be used.
    random_state : int, RandomState or Generator, default=None
        None uses the model's ``random_state``.

    Returns
    -------
    list of list
        For each word its matches, closest first. There are fewer, with a warning, where the
        options leave too few non-words.

    References
    ----------
    Keuleers, E. and Brysbaert, M. (2010). Wuggy: a multilingual pseudoword generator. Behavior
    Research Methods, 42(3).

    Examples
    --------
    >>> from sklearn_seqbm import NGramSequenceModel
    >>> from sklearn_seqbm.datasets import load_monosyllables
    >>> from sklearn_seqbm.pseudowords import matched_pseudowords
    >>> lexicon = load_monosyllables(subset="all").data
    >>> model = NGramSequenceModel(random_state=0).fit(lexicon)
    >>> matches = matched_pseudowords(
    ...     model, ["brick", "moon"], exclude=lexicon, n_per_word=2, vowels="aeiouy", keep="onset"
    ... )
    >>> [[(match[0], len(match)) for match in row] for row in matches]
    [[('b', 5), ('b', 5)], [('m', 4), ('m', 4)]]
    """
    if not isinstance(model, SequenceModel):
        raise TypeError(f"model must be a model of symbol sequences; got {type(model).__name__}.")
    check_is_fitted(model)
    check_values(_RULES, locals())
    if exclude is None:
        raise TypeError("exclude must be the lexicon: without it, most matches are real words.")
    if vowels is None and (keep is not None or overlap is not None):
        raise ValueError("keep and overlap need vowels, such as vowels='aeiouy', to find segments.")
    with naming("words"):
        reading = model._read(words)
        corpus = model._encode(reading)
    lexicon = encode_excluded(model, exclude)
    vowel_set = _read_vowels(model, vowels)

    is_vowel = _are_among(reading.symbols, vowel_set)[reading.corpus.codes]
    groups = defaultdict(list)
    for row, (codes, marks) in enumerate(
        zip(corpus.split(corpus.codes), corpus.split(is_vowel), strict=True)
    ):
        groups[Template.of(codes.tolist(), marks.tolist(), keep, overlap)].append(row)

    matcher = _Matcher(
        model,
        Corpus.concatenate([corpus, lexicon]),
        Lexicon(lexicon) if match_neighbors else None,
        accept,
        generator(model.random_state if random_state is None else random_state),
    )
    symbol_is_vowel = _are_among(model._alphabet, vowel_set)
    matches: list[list[Any]] = [[] for _ in range(len(corpus))]
    with serial_blas:
        for template, group in groups.items():
            automaton = template.automaton(symbol_is_vowel)
            for start in range(0, len(group), _MAX_GROUP):
                rows = np.array(group[start : start + _MAX_GROUP])
                found = matcher.match(corpus.take(rows), automaton, n_per_word)
                for row, own in zip(rows, found, strict=True):
                    matches[row] = own

    short = [row for row, found in enumerate(matches) if len(found) < n_per_word]
    if short:
        warn(
            f"{len(short)} words have fewer than {n_per_word} matches, the first in row "
            f"{short[0]}: too few non-words have their length and meet the options."
        )
    return matches


def _read_vowels(model: SequenceModel, vowels: Any) -> set[Any]:
    if vowels is None:
        return set()
    with naming("vowels"):
        symbols = set(model._read([as_rows(vowels)]).symbols)
    if symbols.isdisjoint(model._alphabet):
        raise ValueError(
            f"None of vowels={vowels!r:.60} is in the model's alphabet, {model._alphabet!r:.200}."
        )
    return symbols


def _are_among(symbols: list[Any], members: set[Any]) -> np.ndarray:
    return np.array([symbol in members for symbol in symbols], bool)


class _Matcher:
    """Gives out non-words, each at most once. With a ``lexicon`` it matches neighbours too."""

    def __init__(
        self,
        model: SequenceModel,
        real: Corpus,
        lexicon: Lexicon | None,
        accept: Callable[[Any], bool] | None,
        rng: np.random.Generator,
    ) -> None:
        self._model = model
        self._predictor = model._predictor()
        self._lexicon = lexicon
        self._accept = accept
        self._rng = rng
        self._barred = Barred(real)

    def match(self, words: Corpus, automaton: Automaton, n_each: int) -> list[list[Any]]:
        """Give the matches of words that share a template, from a pool that grows as needed."""
        length = int(words.lengths[0])
        constraints = Constraints(automaton, length, length, barred=self._barred)
        width = max(_LEAST_WIDTH, _WIDTH_PER_MATCH * n_each * len(words))
        width = min(width, MAX_CELLS // (len(automaton.classes) + 2))
        targets = self._measure(words)
        pool = words.slice(0, 0)
        measures = targets[:0]
        chosen, distances = _assign(targets, measures, n_each)

        for temperature in _TEMPERATURES:
            # Any pool helps a word that is short of matches. Otherwise it must lie on the side
            # of a word whose matches are still far.
            if chosen.min() >= 0:
                is_far = distances.max(axis=1) > _CLOSE_ENOUGH
                sides = np.sign(np.median(measures[:, 0]) - targets[is_far, 0])
                if np.sign(temperature - 1) not in sides:
                    continue
            tempered = replace(constraints, temperature=temperature)
            drawn, _ = fill_pool(self._predictor, tempered, width, self._rng)
            is_new = ~np.isin(drawn.corpus.fingerprints(), pool.fingerprints())
            new = drawn.corpus.take(np.flatnonzero(is_new))
            new = new.take(np.flatnonzero(is_accepted(self._model, new, self._accept)))
            pool = Corpus.concatenate([pool, new])
            measures = np.concatenate([measures, self._measure(new)])
            chosen, distances = _assign(targets, measures, n_each)

        self._barred.add(pool.take(chosen[chosen >= 0]))
        return [self._model._decode(pool.take(rows[rows >= 0])) for rows in chosen]

    def _measure(self, corpus: Corpus) -> np.ndarray:
        """Give what is matched, of shape (n_sequences, 2): log-probability, and neighbours."""
        measures = np.zeros((len(corpus), 2))
        if len(corpus):
            ended = corpus.ended(len(self._model._alphabet))
            steps = self._predictor.log_proba_along(ended)
            # A word that a look-up table rules out is matched with the least likely non-words.
            measures[:, 0] = np.add.reduceat(np.maximum(steps, -1e3), ended.offsets[:-1])
        if self._lexicon is not None:
            measures[:, 1] = _NATS_PER_NEIGHBOR * self._lexicon.count_neighbors(corpus)
        return measures


def _assign(targets: np.ndarray, pool: np.ndarray, n_each: int) -> tuple[np.ndarray, np.ndarray]:
    """Let the targets take turns at the nearest free row of the pool.

    Give the rows, -1 for none, and their distances, both of shape (n_targets, n_each).
    """
    chosen = np.full((len(targets), n_each), -1)
    distances = np.full(chosen.shape, np.inf)
    scores, neighbors = pool.T.copy()
    for pick in range(min(chosen.size, len(pool))):
        turn, word = divmod(pick, len(targets))
        gaps = np.abs(scores - targets[word, 0]) + np.abs(neighbors - targets[word, 1])
        best = gaps.argmin()
        chosen[word, turn] = best
        distances[word, turn] = gaps[best]
        scores[best] = np.inf
    return chosen, distances
