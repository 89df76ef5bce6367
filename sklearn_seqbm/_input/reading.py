"""Reading ``X`` in any of its forms."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Number
from operator import methodcaller
from typing import Any, Self

import numpy as np

from .containers import Columns, column_names, is_missing, open_rows
from .corpus import Corpus
from .sentinels import Sentinel

_nfc = partial(unicodedata.normalize, "NFC")
_MISSING_HINT = (
    "pandas reads words such as 'null' and 'nan' as missing unless keep_default_na=False is given"
)


@dataclass(frozen=True)
class Reading:
    """Sequences whose codes index ``symbols``, the distinct symbols of this input alone."""

    symbols: list[Hashable]
    corpus: Corpus
    is_text: bool
    columns: Columns | None = None

    def first_row_with(self, code: int) -> int:
        return self.corpus.row_of(np.argmax(self.corpus.codes == code))

    def counts(self) -> np.ndarray:
        return np.bincount(self.corpus.codes, minlength=len(self.symbols))

    def keep(self, mask: np.ndarray) -> Self:
        """Empty the other rows, so that row numbers in messages stay the user's."""
        codes = self.corpus.codes[self.corpus.per_symbol(mask)]
        return replace(self, corpus=Corpus.from_lengths(codes, self.corpus.lengths * mask))


def read(X: Any, separator: str | None) -> Reading:
    """Read a collection of sequences, or refuse it, naming the cause and the row."""
    if isinstance(X, Reading):
        return X
    rows, columns = _rows(X)
    kinds = set(map(type, rows))
    is_text = all(issubclass(kind, str) for kind in kinds)
    if not is_text and not kinds <= {list, tuple}:
        rows = [_as_symbols(row, index, rows) for index, row in enumerate(rows)]

    if not is_text:
        reading = _read_tokens(rows)
    elif separator is None:
        reading = _read_characters(rows)
    else:
        reading = _read_tokens(list(map(_splitter(separator), rows)))
    return replace(reading, is_text=is_text, columns=columns)


def _rows(X: Any) -> tuple[list[Any], Columns | None]:
    rows = open_rows(X)
    if isinstance(rows, list):
        return rows, None
    if rows.ndim != 2:
        raise ValueError(f"X must have one or two dimensions; got shape {rows.shape}.")
    return rows.tolist(), Columns(rows.shape[1], column_names(X))


def _as_symbols(row: Any, index: int, rows: list[Any]) -> Any:
    """Check one row of an input whose rows are not all strings, or all lists and tuples."""
    if isinstance(row, str):
        other = next(i for i, item in enumerate(rows) if not isinstance(item, str))
        _as_symbols(rows[other], other, rows)
        raise TypeError(
            f"X mixes strings (row {index}) with lists of symbols (row {other}). "
            "Give every sequence in the same form."
        )
    if isinstance(row, bytes | bytearray):
        raise TypeError(f"X has bytes in row {index}. Decode them to str first.")
    if isinstance(row, Set | Mapping):
        raise TypeError(
            f"X has a {type(row).__name__} in row {index}, which is not an ordered sequence."
        )
    if isinstance(row, Iterable):
        if getattr(row, "ndim", 1) != 1:
            raise ValueError(f"X has an array of shape {row.shape} in row {index}; expected 1-D.")  # type: ignore[attr-defined]
        return row.tolist() if isinstance(row, np.ndarray) else list(row)
    if is_missing(row):
        raise ValueError(f"X has a missing value ({row!r}) in row {index}: {_MISSING_HINT}.")
    if isinstance(row, Number):
        raise ValueError(
            f"X has the number {row!r} in row {index}, and a number is not a sequence. Read the "
            "column with dtype=str. Reshape your data with [X] if it is one sequence of numbers."
        )
    raise TypeError(f"X has a {type(row).__name__} in row {index}, which is not a sequence.")


def _splitter(separator: str) -> Callable[[str], list[str]]:
    if separator == " ":
        return methodcaller("split")
    return lambda text: text.split(separator) if text else []


def _lengths(rows: list[Any]) -> np.ndarray:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def _read_characters(rows: list[str]) -> Reading:
    text = "".join(rows)
    if not unicodedata.is_normalized("NFC", text):
        rows = list(map(_nfc, rows))
        text = "".join(rows)
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    present = np.zeros(points.max(initial=0) + 1, dtype=bool)
    present[points] = True
    codes = (np.cumsum(present, dtype=np.int32) - 1)[points]
    symbols: list[Hashable] = list(map(chr, np.flatnonzero(present).tolist()))
    return Reading(symbols, Corpus.from_lengths(codes, _lengths(rows)), is_text=True)


def canonical(symbol: Any) -> Hashable:
    """Give the one spelling of a symbol: a builtin for a NumPy scalar, and NFC for text."""
    if isinstance(symbol, np.generic):
        symbol = symbol.item()
    return _nfc(symbol) if isinstance(symbol, str) else symbol


def _read_tokens(rows: list[Any]) -> Reading:
    try:
        spellings: dict[Any, Any] = dict.fromkeys(chain.from_iterable(rows))
    except TypeError as error:
        row = next(i for i, symbols in enumerate(rows) if not _are_hashable(symbols))
        raise TypeError(
            f"X has a symbol that is not hashable in row {row} ({error}). Each symbol of this "
            "argument must be a string, a number or another hashable value."
        ) from None
    index: dict[Hashable, int] = {}
    for spelling in spellings:
        if problem := _problem_with(spelling):
            row = next(i for i, symbols in enumerate(rows) if any(s is spelling for s in symbols))
            raise ValueError(f"X has the symbol {spelling!r} in row {row}: {problem}.")
        spellings[spelling] = index.setdefault(canonical(spelling), len(index))
    lengths = _lengths(rows)
    tokens = chain.from_iterable(rows)
    codes = np.fromiter(map(spellings.__getitem__, tokens), np.int32, lengths.sum())
    return Reading(list(index), Corpus.from_lengths(codes, lengths), is_text=False)


def _are_hashable(symbols: Iterable[Any]) -> bool:
    try:
        set(symbols)
    except TypeError:
        return False
    return True


def _problem_with(symbol: Any) -> str | None:
    if isinstance(symbol, Sentinel):
        return "END and UNKNOWN are added by the model, and cannot be part of a sequence"
    if is_missing(symbol):
        return f"a missing value (NaN) is not a symbol; {_MISSING_HINT}"
    if isinstance(symbol, float | np.floating) and np.isinf(symbol):
        return "infinity is not a symbol"
    return None
