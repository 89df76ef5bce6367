"""A model's alphabet: learning it, and turning symbols to codes and back.

With ``n`` symbols in the alphabet, code ``n`` is ``END`` and code ``n + 1`` is ``UNKNOWN``.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .corpus import Corpus, offsets_of
from .reading import BYTE_ORDER_MARK, FRAMES_HINT, Reading, read, refuse_measurements

_MANY_FRACTIONS = 1000


def object_array(items: list[Any]) -> np.ndarray:
    """Make a 1-D array of objects, even where they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def _in_order(symbols: Iterable[Any]) -> list[Hashable]:
    symbols = list(symbols)
    try:
        return sorted(symbols)
    except TypeError:
        return sorted(symbols, key=lambda symbol: (type(symbol).__name__, repr(symbol)))


def learn_alphabet(reading: Reading, known: list[Hashable], limit: int) -> list[Hashable]:
    """Give the symbols that are already known, and then the data's other symbols, sorted."""
    old = set(known)
    present = [reading.symbols[code] for code in np.flatnonzero(reading.counts()).tolist()]
    new = [symbol for symbol in present if symbol not in old]
    refuse_measurements(known + new, _MANY_FRACTIONS)
    _check_size(known + new, limit)
    return known + _in_order(new)


def _check_size(alphabet: list[Hashable], limit: int) -> None:
    if len(alphabet) > limit:
        raise ValueError(
            f"The alphabet has {len(alphabet):,} distinct symbols; the limit is {limit:,}. "
            f"Pass the commonest symbols as alphabet. {FRAMES_HINT}"
        )


def read_alphabet(declared: Any, separator: str | None, limit: int) -> list[Hashable]:
    """Give the declared symbols, in their order."""
    if isinstance(declared, set | frozenset):
        declared = _in_order(declared)
    try:
        reading = read([declared], separator, strip=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"alphabet is not a sequence of symbols. Read as X: {error}") from None
    symbols = [reading.symbols[code] for code in reading.corpus.codes.tolist()]
    if not symbols:
        raise ValueError("alphabet is empty. Leave it as None to learn it from the data.")
    if len(symbols) > len(reading.symbols):
        raise ValueError(f"alphabet repeats the symbol {Counter(symbols).most_common(1)[0][0]!r}.")
    _check_size(symbols, limit)
    return symbols


def case_of(alphabet: list[Hashable]) -> str | None:
    """Give "lower" or "upper" if all the alphabet's letters are in that case."""
    text = "".join(symbol for symbol in alphabet if isinstance(symbol, str))
    if text.islower():
        return "lower"
    return "upper" if text.isupper() else None


def encode(reading: Reading, alphabet: list[Hashable]) -> Corpus:
    """Give the sequences in the alphabet's codes."""
    index = {symbol: code for code, symbol in enumerate(alphabet)}
    unknown = len(alphabet) + 1
    table = np.array([index.get(symbol, unknown) for symbol in reading.symbols], dtype=np.int32)
    strangers = [symbol for symbol in reading.symbols if symbol not in index]
    refuse_measurements(strangers, _MANY_FRACTIONS)
    return Corpus(table[reading.corpus.codes], reading.corpus.offsets)


def describe_unknown(reading: Reading, corpus: Corpus, alphabet: list[Hashable]) -> str:
    """Name the symbols that ``encode`` found unknown, with their rows and the likely causes."""
    codes = np.unique(reading.corpus.codes[corpus.codes > len(alphabet)]).tolist()
    named = ", ".join(
        f"{reading.symbols[code]!r:.40} (row {reading.first_row_with(code)})" for code in codes[:5]
    )
    more = f" and {len(codes) - 5:,} more" if len(codes) > 5 else ""
    texts = [text for code in codes if isinstance(text := reading.symbols[code], str)]
    folded = {symbol.casefold() for symbol in alphabet if isinstance(symbol, str)}
    hints = {
        "the case differs from that of the training data": any(
            text.casefold() in folded for text in texts
        ),
        "strip=True drops line breaks and a byte-order mark, from whole strings only": any(
            text.endswith(("\n", "\r")) or text.startswith(BYTE_ORDER_MARK) for text in texts
        ),
    }
    causes = "".join(f"; {hint}" for hint, applies in hints.items() if applies)
    return f"X has unknown symbols, outside the model's alphabet: {named}{more}{causes}."


def describe_unknown_rows(corpus: Corpus, n_symbols: int) -> str:
    """Name the rows that have symbols, but no known one. Their scores mean nothing."""
    n_known = np.diff(offsets_of(corpus.codes < n_symbols)[corpus.offsets])
    rows = np.flatnonzero((n_known == 0) & (corpus.lengths > 0))
    if not len(rows):
        return ""
    more = f", nor do {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f" Row {rows[0]} has no known symbol at all{more}."


def decode(corpus: Corpus, alphabet: list[Hashable], joiner: str | None) -> list[Any]:
    """Give strings joined by ``joiner``, or lists where it is None."""
    rows = corpus.split(object_array(alphabet)[corpus.codes].tolist())
    return rows if joiner is None else list(map(joiner.join, rows))
