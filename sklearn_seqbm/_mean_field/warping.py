"""Noise in time, for strings that are signals sampled at a steady rate."""

import numpy as np

from .._input.corpus import Corpus, offsets_of


def repeat_share(corpus: Corpus) -> float:
    """Give how often a symbol repeats the one before, from 0 at chance to 1 for always."""
    if corpus.lengths.max() < 2:
        return 0.0
    follows = np.ones(len(corpus.codes) + 1, bool)
    follows[corpus.offsets] = False
    repeats = (corpus.codes[1:] == corpus.codes[:-1])[follows[1:-1]].mean()
    chance = np.square(np.bincount(corpus.codes) / len(corpus.codes)).sum()
    return float((repeats - chance) / (1 - chance)) if repeats > chance else 0.0


def run_share(corpus: Corpus) -> float:
    """Give ``repeat_share``, or 0 for strings of one length, whose places may have meanings."""
    return repeat_share(corpus) if np.ptp(corpus.lengths) else 0.0


def warped(corpus: Corpus, rate: float, rng: np.random.Generator) -> Corpus:
    """Skip or double a share ``rate`` of the symbols, as often the one as the other."""
    draws = rng.random(len(corpus.codes), np.float32)
    copies = 1 - (draws < rate / 2) + (draws >= 1 - rate / 2)
    return Corpus(np.repeat(corpus.codes, copies), offsets_of(copies)[corpus.offsets])
