"""A model's alphabet: learning it, and turning symbols to codes and back.

With ``n`` symbols in the alphabet, code ``n`` is ``END`` and code ``n + 1`` is ``UNKNOWN``.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .._warnings import warn
from .corpus import Corpus
from .reading import Reading, read

MAX_SYMBOLS = 50_000

_BYTE_ORDER_MARK = "\ufeff"
_LINE_HINT = "lines read from a file keep their line break unless split with read().splitlines()"
_MARK_HINT = "a byte-order mark is removed by opening the file with encoding='utf-8-sig'"


def object_array(items: list[Any]) -> np.ndarray:
    """Make a 1-D array of objects, even where they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def _in_order(symbols: Iterable[Any]) -> list[Hashable]:
    symbols = list(symbols)
    try:
        return sorted(symbols)
    except TypeError:
        return sorted(symbols, key=lambda symbol: (type(symbol).__name__, repr(symbol)))


def learn_alphabet(reading: Reading, declared: Any, separator: str | None) -> list[Hashable]:
    """Give the declared symbols in their order, or else the sorted symbols of the data."""
    if declared is None:
        used = np.flatnonzero(reading.counts()).tolist()
        alphabet = [reading.symbols[code] for code in used]
    else:
        alphabet = _read_declared(declared, separator)
    if len(alphabet) > MAX_SYMBOLS:
        raise ValueError(
            f"The alphabet has {len(alphabet):,} distinct symbols; the limit is {MAX_SYMBOLS:,}. "
            "If these are real-valued features, quantise them first (KBinsDiscretizer or KMeans). "
            "Otherwise pass the commonest symbols as alphabet."
        )
    return _in_order(alphabet) if declared is None else alphabet


def _read_declared(declared: Any, separator: str | None) -> list[Hashable]:
    if isinstance(declared, set | frozenset):
        declared = _in_order(declared)
    try:
        reading = read([declared], separator)
    except (TypeError, ValueError) as error:
        raise ValueError(f"alphabet is not a sequence of symbols. Read as X: {error}") from None
    symbols = [reading.symbols[code] for code in reading.corpus.codes.tolist()]
    if not symbols:
        raise ValueError("alphabet is empty. Leave it as None to learn it from the data.")
    if len(symbols) > len(reading.symbols):
        raise ValueError(f"alphabet repeats the symbol {Counter(symbols).most_common(1)[0][0]!r}.")
    return symbols


def warn_of_file_debris(reading: Reading) -> None:
    """Warn where training strings seem to have kept line breaks or a byte-order mark."""
    if not reading.is_text:
        return
    corpus = reading.corpus
    rows = np.flatnonzero(corpus.lengths)
    for test, marks, places, what, hint in (
        (str.endswith, ("\n", "\r"), corpus.offsets[rows + 1] - 1, "ends with", _LINE_HINT),
        (str.startswith, _BYTE_ORDER_MARK, corpus.offsets[rows], "starts with", _MARK_HINT),
    ):
        suspect = np.array([test(str(symbol), marks) for symbol in reading.symbols], dtype=bool)
        found = np.flatnonzero(suspect[corpus.codes[places]])
        if len(found):
            symbol = reading.symbols[corpus.codes[places[found[0]]]]
            warn(f"X row {rows[found[0]]} {what} {symbol!r}, which is read as a symbol: {hint}.")


def encode(reading: Reading, alphabet: list[Hashable], handle_unknown: str) -> Corpus:
    """Give the sequences in the alphabet's codes."""
    index = {symbol: code for code, symbol in enumerate(alphabet)}
    unknown = len(alphabet) + 1
    table = np.array([index.get(symbol, unknown) for symbol in reading.symbols], dtype=np.int32)
    if handle_unknown != "ignore" and unknown in table:
        strangers = np.flatnonzero((table == unknown) & (reading.counts() > 0)).tolist()
        if strangers:
            message = _describe_unknown(reading, strangers, alphabet)
            if handle_unknown == "error":
                raise ValueError(message)
            warn(f"{message} They are read as UNKNOWN; handle_unknown='ignore' silences this.")
    return Corpus(table[reading.corpus.codes], reading.corpus.offsets)


def _describe_unknown(reading: Reading, codes: list[int], alphabet: list[Hashable]) -> str:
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
        _LINE_HINT: any(text.endswith(("\n", "\r")) for text in texts),
        _MARK_HINT: any(text.startswith(_BYTE_ORDER_MARK) for text in texts),
    }
    causes = "".join(f"; {hint}" for hint, applies in hints.items() if applies)
    return f"X has unknown symbols, outside the model's alphabet: {named}{more}{causes}."


def decode(corpus: Corpus, alphabet: list[Hashable], joiner: str | None) -> list[Any]:
    """Give strings joined by ``joiner``, or lists where it is None."""
    symbols = object_array(alphabet)[corpus.codes].tolist()
    bounds = corpus.offsets.tolist()
    rows = map(symbols.__getitem__, map(slice, bounds[:-1], bounds[1:]))
    return list(rows if joiner is None else map(joiner.join, rows))
