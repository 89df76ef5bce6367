"""Looking up an n-gram table.

An interpolated model is a sum in the log domain. Starting from the uniform distribution, each
suffix of the context that a class has seen adds that suffix's log back-off weight, and a gain for
the symbol if the class has seen the symbol after it. One table serves any number of classes.
"""

from typing import NamedTuple

import numpy as np

from .._compute.jit import kernel
from .._input.corpus import Corpus
from .._parts import part

START = -1
"""In a context: the start of the sequence."""
ABSENT = -2
"""In a context: before the start."""
BACK_OFF = -1
"""As an entry's symbol: the entry applies to every symbol."""


@part
class Table(NamedTuple):
    """A trie of contexts, read from the latest symbol back, with sorted entries at each node."""

    child_starts: np.ndarray
    node_symbols: np.ndarray
    entry_starts: np.ndarray
    entry_symbols: np.ndarray
    entry_classes: np.ndarray
    entry_values: np.ndarray

    def with_symbols(self, n_old: int, n_added: int) -> "Table":
        """Make room for symbols that are appended to an alphabet of ``n_old``.

        They are scored as symbols that were never seen. That serves to compare classes, but
        probabilities sum to 1 only in a table that is built again.
        """
        return self._replace(
            node_symbols=renumbered(self.node_symbols, n_old, n_added),
            entry_symbols=renumbered(self.entry_symbols, n_old, n_added),
        )


def renumbered(codes: np.ndarray, n_old: int, n_added: int) -> np.ndarray:
    """Move the codes of END and UNKNOWN up, past symbols appended to an alphabet of ``n_old``."""
    return np.where(codes >= n_old, codes + n_added, codes)


def contexts_of(corpus: Corpus, width: int) -> np.ndarray:
    """Give the ``width`` codes before each position, latest first."""
    contexts = np.empty((len(corpus.codes), width), np.int32)
    for lag in range(width):
        contexts[lag + 1 :, lag] = corpus.codes[: -lag - 1]
    # Then mend the few that reach back past the start of their sequence.
    for place in range(width):
        indices = corpus.offsets[:-1][corpus.lengths > place] + place
        contexts[indices, place] = START
        contexts[indices, place + 1 :] = ABSENT
    return contexts


@kernel
def _first_at_least(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if values[np.uint64(middle)] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _child(child_starts: np.ndarray, node_symbols: np.ndarray, node: int, symbol: int) -> int:
    stop = child_starts[node + 1]
    child = _first_at_least(node_symbols, child_starts[node], stop, symbol)
    return child if child < stop and node_symbols[child] == symbol else -1


@kernel
def add_log_gains(
    child_starts: np.ndarray,
    node_symbols: np.ndarray,
    entry_starts: np.ndarray,
    entry_symbols: np.ndarray,
    entry_classes: np.ndarray,
    entry_values: np.ndarray,
    contexts: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each target's log-probability, less the uniform one, to ``out[rows]``, by class."""
    width = contexts.shape[1]
    for i in range(len(targets)):
        node, row = np.int64(0), rows[i]
        for depth in range(width + 1):
            entry, stop = entry_starts[node], entry_starts[node + 1]
            for symbol in (np.int32(BACK_OFF), targets[i]):
                if symbol != BACK_OFF:
                    entry = _first_at_least(entry_symbols, entry, stop, symbol)
                while entry < stop and entry_symbols[entry] == symbol:
                    out[row, entry_classes[entry]] += entry_values[entry]
                    entry += 1
            if depth == width:
                break
            node = _child(child_starts, node_symbols, node, contexts[i, depth])
            if node < 0:
                break


@kernel
def next_log_gains(
    child_starts: np.ndarray,
    node_symbols: np.ndarray,
    entry_starts: np.ndarray,
    entry_symbols: np.ndarray,
    entry_classes: np.ndarray,
    entry_values: np.ndarray,
    contexts: np.ndarray,
    n_symbols: int,
) -> np.ndarray:
    """Give every symbol's log-probability after each context, less the uniform one; one class."""
    out = np.zeros((len(contexts), n_symbols))
    for i in range(len(contexts)):
        node, shared = np.int64(0), 0.0
        for depth in range(contexts.shape[1] + 1):
            for entry in range(entry_starts[node], entry_starts[node + 1]):
                if entry_symbols[entry] == BACK_OFF:
                    shared += entry_values[entry]
                else:
                    out[i, entry_symbols[entry]] += entry_values[entry]
            if depth == contexts.shape[1]:
                break
            node = _child(child_starts, node_symbols, node, contexts[i, depth])
            if node < 0:
                break
        for symbol in range(out.shape[1]):
            out[i, symbol] += shared
    return out
