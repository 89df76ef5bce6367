"""Reading a pattern, and compiling it to an automaton."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from .._estimator import SymbolEstimator
from .automaton import Automaton

_RUN = ...
_GLOB_ITEM = re.compile(r"\[(!?+)(.[^\]]*)\]|.", re.DOTALL)
_RANGE_OR_LETTER = re.compile(r"(.)-(.)|.", re.DOTALL)


class _Choice(NamedTuple):
    """One symbol: any of ``symbols`` or, if negated, any other."""

    symbols: list[Hashable]
    is_negated: bool = False


_BLANK = _Choice([], is_negated=True)
_WILDCARDS = {"?": _BLANK, "*": _RUN}


def compile_pattern(pattern: Any, estimator: SymbolEstimator) -> Automaton:
    """Give the automaton of a glob or a list of items, in a fitted estimator's codes.

    This is the subset construction. A state is the set of the items that could come next, as the
    bits of an integer; the bit after the last item's means that the pattern is complete.
    """
    items = _read_items(pattern, estimator)
    runs = sum(1 << place for place, item in enumerate(items) if item is _RUN)
    # For each symbol, the items that it fits.
    fits, classes = np.unique(_items_fitted(items, estimator), return_inverse=True)

    def settle(state: int) -> int | None:
        # A run may be empty. And once a run is reached, the items before it no longer matter.
        state |= (state & runs) << 1
        last_run = max((state & runs).bit_length() - 1, 0)
        return (state >> last_run << last_run) or None

    return Automaton.explore(
        classes.astype(np.int32),
        start=settle(1),
        step=lambda state, i: settle((state & fits[i]) << 1 | (state & runs)),
        accepts=lambda state: bool(state >> len(items)),
    )


def _read_items(pattern: Any, estimator: SymbolEstimator) -> list[Any]:
    """Give a ``_Choice`` or ``_RUN`` for each item, with no two runs in a row."""
    separator = estimator._input_settings.separator
    if isinstance(pattern, str):
        text = unicodedata.normalize("NFC", pattern)
        if separator is None:
            items = _read_letters(text, estimator._alphabet, estimator._case_ is not None)
        else:
            items = _read_tokens(text, separator, estimator._alphabet)
    elif isinstance(pattern, Iterable) and not isinstance(pattern, bytes | Set | Mapping):
        items = list(map(_read_list_item, pattern))
    else:
        raise TypeError(f"pattern must be a string or a list; got {type(pattern).__name__}.")
    return [
        item
        for item, before in zip(items, [None, *items], strict=False)
        if not (item is _RUN and before is _RUN)
    ]


def _read_list_item(item: Any) -> Any:
    if item is None:
        return _BLANK
    if item is _RUN:
        return _RUN
    return _Choice(list(item) if isinstance(item, Set | list) else [item])


def _read_letters(text: str, alphabet: list[Hashable], ignore_case: bool) -> list[Any]:
    """Read a glob as ``fnmatch`` does, ranges such as ``[a-f]`` included."""
    letters = [symbol for symbol in alphabet if isinstance(symbol, str) and len(symbol) == 1]
    if len(letters) < len(alphabet):
        raise TypeError(
            "pattern is a string, but the model's symbols are not letters and it has no "
            "separator. Give a list, with None for one symbol and ... for any run."
        )
    items = []
    for item in _GLOB_ITEM.finditer(text):
        if item[2] is None:
            items.append(_WILDCARDS.get(item[0], _Choice([item[0]])))
            continue
        _refuse_caret(item[0], "^" in letters)
        symbols: list[Hashable] = []
        for part in _RANGE_OR_LETTER.finditer(item[2]):
            if part[1] is None:
                symbols.append(part[0])
            else:
                symbols.extend(_letters_between(part[1], part[2], letters, ignore_case))
        items.append(_Choice(symbols, is_negated=bool(item[1])))
    return items


def _letters_between(low: str, high: str, letters: list[str], ignore_case: bool) -> list[str]:
    return [
        letter
        for letter in letters
        if low <= letter <= high or (ignore_case and low <= letter.swapcase() <= high)
    ]


def _refuse_caret(choice: str, is_symbol: bool) -> None:
    """Refuse a regular expression's way to negate a choice, which would here do the opposite."""
    if choice.startswith("[^") and not is_symbol:
        raise ValueError(
            f"pattern has {choice!r}, but '^' is not one of the model's symbols. A pattern is a "
            "glob, which rules symbols out with '!', as in '[!abc]'."
        )


def _read_tokens(text: str, separator: str, alphabet: list[Hashable]) -> list[Any]:
    """Read a glob whose items, and the symbols within brackets, are split as the data is."""
    tokens = iter(text.split(None if separator == " " else separator) if text else [])
    known = set(alphabet)
    items = []
    for token in tokens:
        if token in _WILDCARDS:
            items.append(_WILDCARDS[token])
        elif token in known or not token.startswith("["):
            items.append(_Choice([token]))
        else:
            _refuse_caret(token, not known.isdisjoint([token[1:], token[1:-1]]))
            is_negated = token.startswith("[!")
            inside = [token[1 + is_negated :]]
            while inside[-1] in known or not inside[-1].endswith("]"):
                following = next(tokens, None)
                if following is None:
                    raise ValueError(f"pattern has no ']' to close {token!r}.")
                inside.append(following)
            inside[-1] = inside[-1][:-1]
            items.append(_Choice(list(filter(None, inside)), is_negated))
    return items


def _items_fitted(items: list[Any], estimator: SymbolEstimator) -> np.ndarray:
    """Give, for each symbol of the alphabet, an integer with a bit for each choice that it fits."""
    n_symbols = len(estimator._alphabet)
    choices = {place: item for place, item in enumerate(items) if item is not _RUN}
    try:
        named = estimator._encode([choice.symbols for choice in choices.values()], "ignore")
    except (TypeError, ValueError) as error:
        raise type(error)(f"pattern has an item that is not a symbol. Read as X: {error}") from None
    negated = sum(1 << place for place, choice in choices.items() if choice.is_negated)
    fitted = np.full(n_symbols, negated, dtype=object)
    for (place, choice), codes in zip(choices.items(), named.split(named.codes), strict=True):
        known = np.unique(codes[codes < n_symbols])
        if len(known) == (n_symbols if choice.is_negated else 0):
            cause = "rules out every symbol of" if choice.is_negated else "is not in"
            shown = choice.symbols[0] if len(choice.symbols) == 1 else choice.symbols
            raise ValueError(
                f"No sequence can match the pattern: its item {shown!r:.60} {cause} the model's "
                "alphabet."
            )
        fitted[known] ^= 1 << place
    return fitted
