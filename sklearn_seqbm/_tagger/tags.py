"""Reading a tag for each step, and giving tags back."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain
from typing import Any

import numpy as np

from .._input.alphabet import decode, object_array
from .._input.containers import is_missing, open_rows, to_array
from .._input.corpus import Corpus
from .._input.reading import read
from .chain import UNLABELLED

_WRAP_HINT = "If X is one sequence, pass [X] and [y]."


class TagLists(list[list[Any]]):
    """A list of lists of tags, which ``cross_val_predict`` can join although they are ragged."""

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.concatenate and all(isinstance(part, TagLists) for part in args[0]):
            return object_array(list(chain.from_iterable(args[0])))
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)


def _split(strings: list[str], separator: str | None, strip: bool) -> list[list[Any]]:
    reading = read(strings, separator, strip=strip)
    return decode(reading.corpus, reading.symbols, None)


def _as_list(row: Any, index: int) -> list[Any]:
    if hasattr(row, "__array__") and np.ndim(row):
        array = to_array(row)
        return (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    if isinstance(row, bytes | Set | Mapping) or not isinstance(row, Iterable):
        raise TypeError(
            f"y has {row!r:.40} in row {index}, which is not a list of tags. {_WRAP_HINT} For "
            "one label for each sequence, use MeanFieldStringClassifier."
        )
    return list(row)


def tag_lists(y: Any, separator: str | None = None, strip: bool = True) -> list[list[Any]]:
    """Give a list of tags for each row of ``y``. A string is split as sequences are."""
    if y is None:
        raise ValueError("A tagger requires y to be passed, but the target y is None.")
    try:
        rows = open_rows(y)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"y must hold a list of tags for each sequence. Read as X: {error}"
        ) from None
    split = iter(_split([row for row in rows if isinstance(row, str)], separator, strip))
    return [next(split) if isinstance(row, str) else _as_list(row, i) for i, row in enumerate(rows)]


def _aligned(rows: list[list[Any]], lengths: np.ndarray, weights: np.ndarray) -> list[list[Any]]:
    """Check that each step has a tag. Drop padding, and the tags of rows of weight zero."""
    if len(rows) != len(lengths):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {len(lengths)} and {len(rows)}. "
            "y needs a list of tags for each sequence."
        )
    is_padded = len(set(map(len, rows))) == 1 and len(rows[0]) == lengths.max()
    aligned = []
    for index, (row, length) in enumerate(zip(rows, lengths.tolist(), strict=True)):
        if not weights[index]:
            row = [None] * length
        elif is_padded and all(is_missing(tag) or tag == "" for tag in row[length:]):
            row = row[:length]
        if len(row) != length:
            raise ValueError(
                f"Row {index} has {length:,} step(s) in X, but {len(row):,} tag(s) in y. Each step "
                "needs one tag, which is None if it is not known. A string of tags is split on "
                f"separator, or else into characters. {_WRAP_HINT}"
            )
        aligned.append(row)
    return aligned


def _problem_with(tag: Any) -> str | None:
    if not isinstance(tag, str | int | float | np.number | np.bool_):
        return "a tag must be a string, a whole number or a boolean"
    if isinstance(tag, float | np.floating) and not float(tag).is_integer():
        return "tags are classes, not continuous values"
    return None


def read_tags(
    rows: list[list[Any]], lengths: np.ndarray, weights: np.ndarray
) -> tuple[list[Any], Corpus]:
    """Give the distinct tags, and each step's index among them, or ``UNLABELLED``."""
    rows = _aligned(rows, lengths, weights)
    index: dict[Any, int] = {}
    tags: list[Any] = []
    for number, row in enumerate(rows):
        try:
            new = [tag for tag in dict.fromkeys(row) if tag not in index]
        except TypeError:
            raise TypeError(f"y has a list in place of a tag in row {number}.") from None
        for tag in new:
            index[tag] = UNLABELLED if is_missing(tag) else len(tags)
            if is_missing(tag):
                continue
            if problem := _problem_with(tag):
                raise ValueError(f"y has the tag {tag!r:.40} in row {number}: {problem}.")
            if tags and isinstance(tag, str) != isinstance(tags[0], str):
                raise ValueError(
                    f"y mixes strings with numbers: {tags[0]!r}, and {tag!r} in row {number}."
                )
            tags.append(tag)
    codes = np.fromiter(map(index.__getitem__, chain.from_iterable(rows)), np.int32, lengths.sum())
    return tags, Corpus.from_lengths(codes, lengths)


def class_indices(tags: list[Any], corpus: Corpus, classes: np.ndarray) -> np.ndarray:
    """Give each step's index in ``classes``: ``UNLABELLED``, or their number for another tag."""
    index = {tag: i for i, tag in enumerate(classes.tolist())}
    table = [index.get(tag, len(classes)) for tag in tags]
    return np.array([*table, UNLABELLED], np.int32)[corpus.codes]
