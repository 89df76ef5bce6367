"""Sparse features of each step: a symbol, its spelling, the runs around it, or the user's own.

A feature is known by a hash, its *key*, so no feature keeps any text. A ``Vocabulary`` gives a
column to each key that it has learnt, and later keys only add columns.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction import FeatureHasher

from .._compute.jit import kernel
from .._compute.simd import LANES, add_to, load, uniform
from .._counts.tally import MAX_RARE_RUN, MIN_SHARING_ROWS
from .._input.corpus import Corpus, mix, offsets_of
from .._parts import part

_N_KEYS = 2**31 - 1  # The most that FeatureHasher allows.
_LONGEST_AFFIX = 4
_LONGEST_RUN = 4
# Runs are many and each is rare, so at full strength they would be memorised before the symbols
# were understood.
_RUN_STRENGTH = 1 / 3
_MAX_VALUE = 1000  # Times a feature's scale. A wilder value could overflow single precision.
_OUTSIDE = -1


class Entries(NamedTuple):
    """Feature ``keys[i]`` has the value ``values[i]`` at the step ``steps[i]``."""

    steps: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    least_rows: int = 1
    """How many sequences must share one of these features for it to be learnt."""
    strength: float = 1.0
    """What a feature's largest value is scaled to."""


@dataclass(frozen=True)
class HashedCorpus(Corpus):
    """Sequences whose steps have hashed features. Equal steps have equal codes."""

    entries: list[Entries]


def _entries_of(matrix: Any) -> Entries:
    """Give the entries of a CSR matrix of steps by keys."""
    steps = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    return Entries(steps, matrix.indices.astype(np.int32), matrix.data)


def _hasher(input_type: str) -> FeatureHasher:
    return FeatureHasher(_N_KEYS, input_type=input_type, alternate_sign=False)


def _shape(word: str) -> str:
    """Spell a word by kinds of characters, without repeats: "McCoy-3" gives "XxXx-9"."""
    kinds = {"Lu": "X", "Ll": "x", "Lo": "o", "Nd": "9"}
    spelt = "".join(kinds.get(unicodedata.category(letter), letter) for letter in word)
    return re.sub(r"(.)\1+", r"\1", spelt)


def spelling(symbol: Hashable) -> list[bytes]:
    """Name the features by which a word that training never saw is like others."""
    if not isinstance(symbol, str):
        return []
    lower = symbol.lower()
    names = [f"lower={lower}", f"shape={_shape(symbol)}"]
    for size in range(1, min(len(lower) - 1, _LONGEST_AFFIX) + 1):
        names += [f"prefix={lower[:size]}", f"suffix={lower[-size:]}"]
    return [name.encode("utf-8", "surrogatepass") for name in names]


def hash_symbols(corpus: Corpus, symbols: list[Hashable], spelt: np.ndarray) -> HashedCorpus:
    """Give each step the runs of codes that are centred on it, and its symbol's spelling.

    ``spelt`` has each step's index in ``symbols``, which may hold symbols that have no code.
    """
    names = [spelling(symbol) for symbol in symbols] or [[]]
    entries = [_entries_of(_hasher("string").transform(names)[spelt])]
    steps = np.arange(len(corpus.codes), dtype=np.int32)
    ones = np.ones(len(steps), np.float32)
    for length in range(1, _LONGEST_RUN + 1):
        keys = np.empty(len(steps), np.int32)
        _hash_runs(corpus.codes, corpus.offsets, length, keys)
        # A long run that few sequences share could give them away in a saved model.
        least_rows = length if length <= MAX_RARE_RUN else MIN_SHARING_ROWS
        entries.append(Entries(steps, keys, ones, least_rows, _RUN_STRENGTH if length > 1 else 1))
    return HashedCorpus(corpus.codes, corpus.offsets, entries)


@kernel
def _hash_runs(codes: np.ndarray, offsets: np.ndarray, length: int, keys: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        for t in range(offsets[row], offsets[row + 1]):
            state = mix(np.uint64(0), length)
            for seen in range(t - length // 2, t - length // 2 + length):
                is_inside = offsets[row] <= seen < offsets[row + 1]
                state = mix(state, np.int64(codes[seen]) if is_inside else _OUTSIDE)
            keys[t] = state >> np.uint64(33)


def is_feature_set(step: Any) -> bool:
    """Tell whether a step is a dict of features, or a list or set of their names."""
    if isinstance(step, list | set):
        return bool(step) and all(isinstance(name, str) for name in step)
    return isinstance(step, Mapping)


def _flattened(features: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Give the names and values in one step's features, nested as python-crfsuite allows."""
    if not isinstance(features, Mapping | list | tuple | Set):
        raise TypeError(f"{features!r:.40} is not a dict of features")
    if not isinstance(features, Mapping):
        features = dict.fromkeys(features, 1)
    for name, value in features.items():
        if isinstance(value, str | Real | np.bool_):
            yield f"{prefix}{name}", value
        elif isinstance(value, Mapping | list | tuple | Set):
            yield from _flattened(value, f"{prefix}{name}=")
        else:
            raise TypeError(f"the feature {name!r} has the value {value!r:.40}")


def _flattened_rows(rows: list[Sequence[Any]]) -> Iterator[list[tuple[str, Any]]]:
    for index, row in enumerate(rows):
        try:
            yield from (list(_flattened(step)) for step in row)
        except TypeError as error:
            raise TypeError(
                f"In row {index} of X, {error}. Each step must be a dict whose values are "
                "strings, numbers, booleans, lists of strings, or such dicts."
            ) from None


def hash_dicts(rows: list[Sequence[Any]]) -> HashedCorpus:
    """Hash a list of feature dicts for each sequence. A string value is part of the name."""
    offsets = offsets_of(np.array([len(row) for row in rows], dtype=np.int64))
    try:  # A last, empty step keeps the hasher from refusing an input that has no steps.
        matrix = _hasher("dict").transform(chain(chain.from_iterable(rows), [{}]))
    except (TypeError, AttributeError, ValueError):  # Not all are flat dicts, which is slower.
        matrix = _hasher("pair").transform(chain(_flattened_rows(rows), [[]]))
    matrix.eliminate_zeros()
    entries = _entries_of(matrix)
    if not np.isfinite(entries.values).all():
        step = entries.steps[np.argmin(np.isfinite(entries.values))]
        row = np.searchsorted(offsets, step, side="right") - 1
        raise ValueError(
            f"X has a feature that is NaN or infinite in row {row}, step {step - offsets[row]}. "
            "Leave a missing feature out of its dict."
        )

    # A sum of pseudo-random numbers, one for each key and value, tells equal steps from others.
    digests = np.bincount(entries.steps, np.sin(entries.keys + entries.values), offsets[-1])
    _, codes = np.unique(digests, return_inverse=True)
    return HashedCorpus(codes.astype(np.int32), offsets, [entries])


class Noise(NamedTuple):
    """How a batch is disturbed in training. ``Noise()`` leaves it alone."""

    dropout: float = 0.0
    """The share of the features, and of the hidden units, that are left out."""
    deviation: float = 0.0
    """The standard deviation of what is added to the steps' vectors."""
    seed: int = 0


class SparseFeatures(NamedTuple):
    """Some rows of a matrix of steps by features, whose last row is for outside the sequences."""

    matrix: csr_array
    steps: np.ndarray
    noise: Noise = Noise()

    def take(self, steps: np.ndarray, noise: Noise) -> Self:
        """Give the features of these steps, less those that dropout leaves out."""
        return type(self)(self.matrix, self.steps[steps], noise)

    def times(self, table: np.ndarray) -> np.ndarray:
        """Give ``features @ table``, where the table's rows are whole vectors."""
        out = np.zeros((len(self.steps), table.shape[1]), np.float32)
        self._multiply(table, out, is_backward=False)
        return out

    def add_gradient(self, d_product: np.ndarray, d_table: np.ndarray) -> None:
        """Add ``features.T @ d_product`` to ``d_table``."""
        self._multiply(d_table, d_product, is_backward=True)

    def _multiply(self, table: np.ndarray, product: np.ndarray, is_backward: bool) -> None:
        arrays = self.matrix.indptr, self.matrix.indices, self.matrix.data
        dropout, _, seed = self.noise
        _multiply(*arrays, self.steps, dropout, seed, table, product, is_backward)


@kernel
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    steps: np.ndarray,
    dropout: float,
    seed: int,
    table: np.ndarray,
    product: np.ndarray,
    is_backward: bool,
) -> None:
    n_draws = 0
    for i in range(len(steps)):
        for entry in range(indptr[steps[i]], indptr[steps[i] + 1]):
            feature = indices[entry]
            value = data[entry]
            if feature:  # The feature for outside is never left out.
                n_draws += 1
                if uniform(seed, n_draws) < dropout:
                    continue
                value /= 1 - dropout
            for k in range(0, table.shape[1], LANES):
                if is_backward:
                    add_to(table, (feature, k), load(product, (i, k)) * value)
                else:
                    add_to(product, (i, k), load(table, (feature, k)) * value)


@part
@dataclass(frozen=True)
class Vocabulary:
    """The features that have weights. The first is on outside the sequences, and only there."""

    keys: np.ndarray = field(default_factory=lambda: np.array([_OUTSIDE], np.int32))
    scales: np.ndarray = field(default_factory=lambda: np.ones(1))
    """What each feature's values are divided by. The call that brings a feature sets it."""

    @property
    def n_features(self) -> int:
        return len(self.keys)

    def including(self, corpus: HashedCorpus) -> Self:
        """Add the new features that enough distinct sequences share."""
        _, sequences = np.unique(corpus.fingerprints(), return_inverse=True)
        sequence_of_step = corpus.per_symbol(sequences)
        keys = self.keys
        scales = self.scales
        for entries in corpus.entries:
            found, columns = np.unique(entries.keys, return_inverse=True)
            peaks = np.zeros(len(found))
            np.maximum.at(peaks, columns, np.abs(entries.values, dtype=np.float64))
            is_added = ~np.isin(found, keys)
            if entries.least_rows > 1:
                pairs = np.unique(columns * len(corpus) + sequence_of_step[entries.steps])
                is_added &= np.bincount(pairs // len(corpus)) >= entries.least_rows
            keys = np.append(keys, found[is_added])
            scales = np.append(scales, peaks[is_added] / entries.strength)
        return type(self)(keys, scales)

    def read(self, corpus: HashedCorpus) -> SparseFeatures:
        """Give the steps' features. Those that were never learnt are left out."""
        n_steps = len(corpus.codes)
        outside = Entries(np.array([n_steps], np.int32), self.keys[:1], np.ones(1))
        steps, keys, values = (
            np.concatenate([entries[i] for entries in [*corpus.entries, outside]]) for i in range(3)
        )
        order = np.argsort(self.keys).astype(np.int32)
        columns = order[np.searchsorted(self.keys[order], keys).clip(max=len(order) - 1)]
        is_known = self.keys[columns] == keys
        values = (values / self.scales[columns]).clip(-_MAX_VALUE, _MAX_VALUE).astype(np.float32)
        places = steps[is_known], columns[is_known]
        matrix = csr_array((values[is_known], places), (n_steps + 1, self.n_features))
        return SparseFeatures(matrix, np.arange(n_steps + 1))
