"""Counts of the training input, by which later input is found to be unlike it.

References
----------
I. J. Good (1953). The population frequencies of species and the estimation of population
parameters. Biometrika 40, 237-264.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc

from .._parts import part
from .._warnings import warn
from .corpus import Corpus
from .reading import Reading

_CASES = ("lower case", "upper case", "mixed case")

# An event is clearly too common if it is this many times as common as foretold, and either chance
# would seldom give as many or it makes up most of the input. A tiny share never matters.
_CLEAR_RATIO = 3
_CHANCE = 0.01
_TINY_SHARE = 0.001
# A case that more than this share of the training strings have is one of their own.
_RARE_CASE = 0.01


def count_cases(reading: Reading) -> np.ndarray:
    """Count the strings of two or more symbols that are in lower, upper and mixed case."""
    texts = [symbol if isinstance(symbol, str) else "" for symbol in reading.symbols]
    bits = np.array([text.islower() + 2 * text.isupper() for text in texts], np.uint8)
    corpus = reading.corpus
    filled = corpus.lengths > 0
    cases = np.bitwise_or.reduceat(bits[corpus.codes], corpus.offsets[:-1][filled])
    return np.bincount(cases[corpus.lengths[filled] > 1], minlength=4)[1:]


def _is_clearly_commoner(count: int, total: int, past_count: int, past_total: int) -> bool:
    """Compare how often an event comes now with how often it came in training."""
    share = count / total
    if share <= max(_CLEAR_RATIO * (past_count + 1) / (past_total + 1), _TINY_SHARE):
        return False
    # Were the rates equal, each event would fall in the new input by its share of all the input.
    chance = bdtrc(count - 1, count + past_count, total / (total + past_total))
    return bool(chance < _CHANCE or share > 0.5)


@part
class Census(NamedTuple):
    """How often each code occurred in training, and how many strings were in each case."""

    code_counts: np.ndarray
    case_counts: np.ndarray

    @classmethod
    def empty(cls, n_symbols: int) -> Self:
        return cls(np.zeros(n_symbols + 2, np.int64), np.zeros(len(_CASES), np.int64))

    def including(self, corpus: Corpus, case_counts: np.ndarray) -> Self:
        code_counts = np.bincount(corpus.codes, minlength=len(self.code_counts))
        return type(self)(self.code_counts + code_counts, self.case_counts + case_counts)

    def foretells(self, n_unknown: int, n_symbols: int) -> bool:
        """Tell whether so many unknown symbols, among so many in all, are no surprise.

        By Good and Turing's estimate, new symbols are as common as those seen once in training.
        """
        total = int(self.code_counts.sum())
        n_novel = int(np.sum(self.code_counts[:-2] == 1) + self.code_counts[-1])
        return total > 0 and not _is_clearly_commoner(n_unknown, n_symbols, n_novel, total)

    def warn_of_other_case(self, case_counts: np.ndarray) -> None:
        """Warn if strings are often in a case that the training strings hardly had."""
        total = int(case_counts.sum())
        past_total = int(self.case_counts.sum())
        if not total or not past_total:
            return
        for case, count, past_count in zip(_CASES, case_counts, self.case_counts, strict=True):
            if past_count > _RARE_CASE * past_total:
                continue
            if 2 * count >= total or _is_clearly_commoner(count, total, past_count, past_total):
                warn(
                    f"X has {count:,} string(s) in {case}, so its case differs from the training "
                    f"strings', most of which are in {_CASES[self.case_counts.argmax()]}. To this "
                    "model the two cases are different symbols. Write the strings as in training, "
                    "or fit it on lower-case strings, after which case is ignored."
                )
                return
