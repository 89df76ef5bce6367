"""What a caller asks of the sequences to be drawn or searched for."""

from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._estimator import SymbolEstimator
from .._input.corpus import Corpus
from .._input.mistakes import warn_of_unparsed_text
from .._parameters import NONE, POSITIVE, check_values, integer
from .automaton import Automaton
from .pattern import compile_pattern

_RULES = {
    "n_steps": NONE | integer(0),
    "min_length": integer(0),
    "max_length": NONE | integer(0),
    "temperature": POSITIVE,
}


@contextmanager
def naming(argument: str) -> Iterator[None]:
    """Make errors in reading sequences name this argument in place of X."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("X ", f"{argument} ", 1)) from None


def as_rows(collection: Any) -> Any:
    """List a set, or a dict's keys. X cannot be one, but an argument whose order is free can."""
    return list(collection) if isinstance(collection, Set | Mapping) else collection


def encode_excluded(estimator: SymbolEstimator, exclude: Any) -> Corpus:
    with naming("exclude"):
        reading = estimator._read([] if exclude is None else as_rows(exclude))
        corpus = estimator._encode(reading, "ignore")
    if (corpus.codes > len(estimator._alphabet)).any():  # Such rows exclude nothing.
        warn_of_unparsed_text(reading, estimator._input_settings.separator, "exclude")
    return corpus


class Barred:
    """A growing set of sequences, held as sorted fingerprints."""

    def __init__(self, corpus: Corpus | None = None) -> None:
        self._prints = np.zeros(0, np.uint64) if corpus is None else np.sort(corpus.fingerprints())

    def add(self, corpus: Corpus) -> None:
        new = np.unique(corpus.fingerprints())
        self._prints = np.insert(self._prints, self._prints.searchsorted(new), new)

    def holds(self, prints: np.ndarray) -> np.ndarray:
        """Say of each fingerprint whether it is in the set."""
        return self._prints.searchsorted(prints, "right") > self._prints.searchsorted(prints)


@dataclass(frozen=True)
class Constraints:
    """The sequences that are wanted. The lengths count the symbols after the prefix."""

    automaton: Automaton
    min_length: int
    max_length: int
    prefix: Corpus = field(default_factory=lambda: Corpus.from_lengths(np.zeros(0), np.array([0])))
    """A corpus of one sequence."""
    barred: Barred = field(default_factory=Barred)
    temperature: float = 1.0
    is_timed: bool = False
    """Whether the model runs for exactly ``max_length`` steps, whatever its chance of ending."""

    @classmethod
    def read(
        cls,
        estimator: SymbolEstimator,
        longest: int,
        *,
        prefix: Any = None,
        pattern: Any = None,
        min_length: int = 0,
        max_length: int | None = None,
        exclude: Any = None,
        n_steps: int | None = None,
        temperature: float = 1.0,
    ) -> Self:
        """Check a caller's options. ``longest`` is the length of the longest training sequence."""
        check_values(_RULES, locals())
        check_is_fitted(estimator)
        with naming("prefix"):
            head = estimator._encode([[] if prefix is None else prefix], "error", prefixes=True)
        given = len(head.codes)
        if pattern is None:
            automaton = Automaton.of_everything(len(estimator._alphabet))
        else:
            automaton = compile_pattern(pattern, estimator)
        start = automaton.state_after(head.codes)
        if np.isinf(automaton.distances[start]):
            raise ValueError(f"No sequence that starts with {prefix!r:.60} can match the pattern.")

        if n_steps is not None:
            if min_length or max_length is not None:
                raise ValueError("n_steps sets the length, so leave out min_length and max_length.")
            min_length = max_length = given + n_steps
        if max_length is None:
            shortest = max(min_length, given + int(automaton.distances[start]))
            max_length = shortest + max(1000, 10 * longest)
        if min_length > max_length:
            raise ValueError(f"min_length={min_length} is greater than max_length={max_length}.")
        if given > max_length:
            raise ValueError(f"prefix has {given} symbols, more than max_length={max_length}.")
        fewest = max(min_length - given, 0)
        most = max_length - given
        if not automaton.can_finish(start, fewest, most):
            raise ValueError(
                f"No sequence of {min_length} to {max_length} symbols can match the pattern."
            )

        barred = Barred(encode_excluded(estimator, exclude))
        return cls(automaton, fewest, most, head, barred, temperature, n_steps is not None)

    def adjust(self, log_proba: np.ndarray, length: int) -> np.ndarray:
        """Apply the temperature and ``n_steps`` to one step's log-probabilities."""
        if self.temperature == 1 and not self.is_timed:
            return log_proba
        logits = log_proba / self.temperature
        if self.is_timed:
            logits[:, -2:] = -np.inf
            if length == self.max_length:
                logits[:, :-2] = -np.inf
                logits[:, -2] = 0
        # The floors let a state that could only have ended keep a row of zero probabilities.
        logits -= logits.max(axis=1, keepdims=True, initial=np.finfo(float).min)
        return logits - np.log(np.maximum(np.exp(logits).sum(axis=1, keepdims=True), 1))

    def with_prefix(self, corpus: Corpus) -> Corpus:
        """Put the prefix before each sequence."""
        places = np.repeat(corpus.offsets[:-1], len(self.prefix.codes))
        codes = np.insert(corpus.codes, places, np.tile(self.prefix.codes, len(corpus)))
        return Corpus.from_lengths(codes, corpus.lengths + len(self.prefix.codes))
