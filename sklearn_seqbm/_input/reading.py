"""Reading sequences of symbols, in any of their forms."""

import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Number
from operator import methodcaller
from typing import Any, Self

import numpy as np

from .containers import Columns, column_names, is_missing, open_rows, to_array
from .corpus import Corpus
from .sentinels import Sentinel

MAX_SYMBOLS = 50_000
BYTE_ORDER_MARK = "\ufeff"
FRAMES_HINT = (
    "For real-valued frames, put a FrameQuantizer before this model, or use "
    "GaussianHMMSequenceModel or MeanFieldStringClassifier."
)

_HEAD_SIZE = 100
# U+3000 is the last white space in Unicode.
_PADDING = BYTE_ORDER_MARK + "".join(filter(str.isspace, map(chr, range(0x3001))))
_CASES = {"lower": str.lower, "upper": str.upper}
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
    head: Sequence[str] = ()
    """The first strings, as they were given."""

    def first_row_with(self, code: int) -> int:
        return self.corpus.row_of(np.argmax(self.corpus.codes == code))

    def counts(self) -> np.ndarray:
        return np.bincount(self.corpus.codes, minlength=len(self.symbols))

    def keep(self, mask: np.ndarray) -> Self:
        """Empty the other rows, so that row numbers in messages stay the user's."""
        codes = self.corpus.codes[self.corpus.per_symbol(mask)]
        return replace(self, corpus=Corpus.from_lengths(codes, self.corpus.lengths * mask))


def read(
    X: Any, separator: str | None, *, strip: bool = True, case: str | None = None, kept: str = ""
) -> Reading:
    """Read a collection of sequences, or refuse it, naming the cause and the row.

    ``strip`` drops padding from the ends of whole strings, except the characters ``kept`` at the
    right end. ``case`` is "lower" or "upper" to put text in that case.
    """
    if isinstance(X, Reading):
        return X
    rows, columns = _rows(X, strip)
    kinds = set(map(type, rows))
    is_text = all(issubclass(kind, str) for kind in kinds)
    if not is_text:
        if not kinds <= {list, tuple}:
            rows = [_as_symbols(row, index, rows) for index, row in enumerate(rows)]
        if columns is None:
            rows = _without_padding(rows, _is_blank)
        return replace(_read_tokens(rows, case), columns=columns)

    if separator is None:
        reading = _read_cleaned_characters(rows, strip, case, kept)
    else:
        texts = _stripped(rows, kept) if strip else rows
        reading = _read_tokens(list(map(_splitter(separator), texts)), case)
    return replace(reading, is_text=True, head=rows[:_HEAD_SIZE])


def _read_cleaned_characters(rows: list[str], strip: bool, case: str | None, kept: str) -> Reading:
    # The distinct characters show, at little cost, that most input needs no cleaning.
    reading = _read_characters(rows)
    characters = "".join(map(str, reading.symbols))
    cleaned = rows
    if strip and not set(characters).isdisjoint(_PADDING):
        cleaned = _stripped(cleaned, kept)
    if case and _CASES[case](characters) != characters:
        cleaned = list(map(_CASES[case], cleaned))
    return reading if cleaned is rows or cleaned == rows else _read_characters(cleaned)


def _rows(X: Any, strip: bool) -> tuple[list[Any], Columns | None]:
    """Give the sequences, and the columns if they are the rows of a table."""
    table = open_rows(X)
    if isinstance(table, list):
        return table, None
    if table.shape[2:] == (1,):
        table = table[:, :, 0]
    if table.ndim != 2:
        raise ValueError(
            f"X must have one or two dimensions; got shape {table.shape}. {FRAMES_HINT}"
        )
    rows = _without_padding(table.tolist(), _is_empty_cell if strip else _is_blank)
    is_padded = any(len(row) < table.shape[1] for row in rows)
    return rows, Columns(table.shape[1], column_names(X), is_padded)


def _is_blank(cell: Any) -> bool:
    return getattr(cell, "ndim", 0) == 0 and is_missing(cell)


def _is_empty_cell(cell: Any) -> bool:
    return not cell if isinstance(cell, str) else _is_blank(cell)


def _without_padding(rows: list[Any], is_blank: Callable[[Any], bool]) -> list[Any]:
    """Drop the blanks that end the rows, if they bring all the rows to one length."""
    width = len(rows[0]) if rows else 0
    if width < 2 or any(len(row) != width for row in rows):
        return rows
    if not any(is_blank(row[-1]) for row in rows):
        return rows
    trimmed = []
    for row in rows:
        length = width
        while length and is_blank(row[length - 1]):
            length -= 1
        trimmed.append(row[:length])
    # Padding with NaN makes floats of integers.
    if all(isinstance(cell, float) and cell.is_integer() for cell in chain.from_iterable(trimmed)):
        return [list(map(int, row)) for row in trimmed]
    return trimmed


def _stripped(rows: list[str], kept: str) -> list[str]:
    if not kept and BYTE_ORDER_MARK not in "".join(rows):
        return list(map(str.strip, rows))  # Several times as fast as naming the characters.
    trailing = "".join(set(_PADDING) - set(kept))
    return [row.lstrip(_PADDING).rstrip(trailing) for row in rows]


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
    if hasattr(row, "__array__"):
        array = to_array(row)
        if array.shape[1:] == (1,):
            array = array[:, 0]
        if array.ndim > 1 and len(array):
            raise ValueError(
                f"X has an array of shape {array.shape} in row {index}; expected 1-D. {FRAMES_HINT}"
            )
        row = array.tolist()
    if isinstance(row, Iterable):
        return list(row)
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


def canonical(symbol: Any, case: str | None = None) -> Hashable:
    """Give the one spelling of a symbol: a builtin for a scalar of an array, and NFC for text."""
    if hasattr(symbol, "__array__") and getattr(symbol, "ndim", 0) == 0:
        symbol = np.asarray(symbol).item()
    if not isinstance(symbol, str):
        return symbol
    return _nfc(_CASES[case](symbol) if case else symbol)


def _read_tokens(rows: list[Any], case: str | None) -> Reading:
    try:
        spellings: dict[Any, Any] = dict.fromkeys(chain.from_iterable(rows))
    except TypeError as error:
        row = next(i for i, symbols in enumerate(rows) if not _are_hashable(symbols))
        raise TypeError(
            f"X has a symbol that is not hashable in row {row} ({error}). Each symbol of this "
            f"argument must be a string, a number or another hashable value. If X is a table with "
            f"a column of sequences, pass that one column. {FRAMES_HINT}"
        ) from None
    # No alphabet could hold so many, so there is no need to go through them one by one.
    refuse_measurements(spellings, MAX_SYMBOLS + 1)
    index: dict[Hashable, int] = {}
    for spelling in spellings:
        if problem := _problem_with(spelling):
            row = next(i for i, symbols in enumerate(rows) if any(s is spelling for s in symbols))
            raise ValueError(f"X has the symbol {spelling!r} in row {row}: {problem}.")
        spellings[spelling] = index.setdefault(canonical(spelling, case), len(index))
    lengths = _lengths(rows)
    tokens = chain.from_iterable(rows)
    codes = np.fromiter(map(spellings.__getitem__, tokens), np.int32, lengths.sum())
    return Reading(list(index), Corpus.from_lengths(codes, lengths), is_text=False)


def refuse_measurements(symbols: Collection[Hashable], limit: int) -> None:
    """Refuse distinct symbols of which ``limit`` or more are fractional numbers."""
    if len(symbols) < limit:
        return
    count = sum(isinstance(symbol, float) and not symbol.is_integer() for symbol in symbols)
    if count >= limit:
        raise ValueError(
            f"X has {count:,} distinct fractional numbers, which are measurements and not "
            f"symbols. {FRAMES_HINT}"
        )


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
        return (
            "a missing value (NaN) is not a symbol, and may only pad the ends of rows to one "
            f"length. If it was text, {_MISSING_HINT}"
        )
    if isinstance(symbol, float | np.floating) and np.isinf(symbol):
        return "infinity is not a symbol"
    return None
