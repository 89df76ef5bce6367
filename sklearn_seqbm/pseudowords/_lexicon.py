"""How close sequences are to the words of a lexicon, by edit distance."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from .._input.alphabet import case_of, encode
from .._input.corpus import Corpus
from .._input.mistakes import warn_of_unparsed_text
from .._input.reading import read
from .._parameters import SEPARATOR, check_values
from .._sequence_model.constraints import as_rows, naming

_N_NEAREST = 20
_MAX_CELLS = 2**23


def _as_text(corpus: Corpus) -> list[str]:
    """Spell each code as one character, the form on which RapidFuzz is quickest."""
    return corpus.split(corpus.codes.astype("<i4").tobytes().decode("utf-32-le", "surrogatepass"))


def _distances(texts: list[str], words: list[str], most: int | None) -> Iterator[np.ndarray]:
    """Yield the distances from a few texts at a time to all words; ``most + 1`` beyond ``most``."""
    step = max(_MAX_CELLS // max(len(words), 1), 1)
    for start in range(0, len(texts), step):
        part = texts[start : start + step]
        yield cdist(part, words, scorer=Levenshtein.distance, score_cutoff=most, dtype=np.int32)


class Lexicon:
    """The distinct words of a corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._words = sorted(set(_as_text(corpus)), key=len)
        self._lengths = np.array(list(map(len, self._words)))

    def count_neighbors(self, corpus: Corpus) -> np.ndarray:
        """Count the words at an edit distance of 1 from each sequence."""
        counts = np.zeros(len(corpus), np.int64)
        for length in np.unique(corpus.lengths):
            rows = np.flatnonzero(corpus.lengths == length)
            start, stop = self._lengths.searchsorted([length - 1, length + 2])
            chunks = _distances(_as_text(corpus.take(rows)), self._words[start:stop], most=1)
            counts[rows] = np.concatenate([(chunk == 1).sum(axis=1) for chunk in chunks])
        return counts

    def statistics(self, corpus: Corpus) -> dict[str, np.ndarray]:
        """Give the columns of ``lexical_statistics``."""
        is_word = np.zeros(len(corpus), bool)
        n_neighbors = np.zeros(len(corpus), np.int64)
        old20 = np.full(len(corpus), np.nan)
        rows = (row for chunk in _distances(_as_text(corpus), self._words, None) for row in chunk)
        for i, distances in enumerate(rows):
            counts = np.bincount(distances, minlength=2)
            is_word[i] = counts[0]
            n_neighbors[i] = counts[1]
            counts[0] = 0
            nearest = np.diff(np.minimum(counts.cumsum(), _N_NEAREST), prepend=0)
            if nearest.any():
                old20[i] = np.average(np.arange(len(nearest)), weights=nearest)
        return {"is_word": is_word, "n_neighbors": n_neighbors, "old20": old20}


def lexical_statistics(
    words: Any, lexicon: Any, separator: str | None = None
) -> dict[str, np.ndarray]:
    """Give each word's or non-word's neighbours and OLD20 in a lexicon.

    Distances are Levenshtein's, in symbols: each insertion, deletion or substitution counts 1.

    Parameters
    ----------
    words : collection of sequences
        Words or non-words. Where the lexicon has only one case, they are read in that case.
    lexicon : collection of sequences
        The real words, which may be a set. Repeats count once.
    separator : str, default=None
        How strings split into symbols, as for the models.

    Returns
    -------
    dict of ndarray of shape (n_words,)
        Columns for a ``DataFrame``. ``is_word``: whether it is in the lexicon. ``n_neighbors``: the
        words at distance 1. ``old20``: the mean distance to the 20 nearest other words, or to all
        the others in a smaller lexicon.

    References
    ----------
    Yarkoni, T., Balota, D. and Yap, M. (2008). Moving beyond Coltheart's N: a new measure of
    orthographic similarity. Psychonomic Bulletin & Review, 15(5).

    Examples
    --------
    >>> from sklearn_seqbm.pseudowords import lexical_statistics
    >>> columns = lexical_statistics(["cat", "dag"], ["cat", "cot", "cats", "dog"])
    >>> {name: column.round(2).tolist() for name, column in columns.items() if name != "is_word"}
    {'n_neighbors': [2, 1], 'old20': [1.67, 2.25]}
    """
    check_values({"separator": SEPARATOR}, locals())
    with naming("lexicon"):
        known = read(as_rows(lexicon), separator)
    if not len(known.corpus):
        raise ValueError("lexicon is empty.")
    with naming("words"):
        asked = read(words, separator, case=case_of(known.symbols))
    warn_of_unparsed_text(known, separator, "lexicon")
    warn_of_unparsed_text(asked, separator, "words")
    return Lexicon(known.corpus).statistics(encode(asked, known.symbols))
