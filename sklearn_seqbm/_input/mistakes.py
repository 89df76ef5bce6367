"""Input that can be read, but most likely not as its user meant it."""

import re
from collections.abc import Hashable, Iterable
from numbers import Number
from typing import Any

import numpy as np

from .._warnings import warn
from .frames import TRANSPOSE_HINT, RealFrames, is_signal
from .reading import BYTE_ORDER_MARK, FRAMES_HINT, Reading
from .targets import SPLIT_CODE, refuse_lengths

# With fewer rows, a column of symbols may well have no repeats.
_MANY_ROWS = 20
_MANY_PAIRS = 4
_SHORT_SERIES = 8  # No usual data set of signals has fewer steps.
_SHORT_TOKEN = 3  # Phonemes and event numbers are this short on average, and words are longer.

_FASTA = re.compile(r">.*\n[A-Za-z*-]{4}")
_ITEM = r"""(?:'[^']*'|"[^"]*"|-?\d[\d.]*+)"""
_PRINTED_LIST = re.compile(rf"[\[(] *{_ITEM}(?:[,\s]+{_ITEM})*[, ]*[\])]")


def check_first_training_set(reading: Reading, weights: np.ndarray, has_labels: bool) -> None:
    """Refuse or warn of the mistakes that would otherwise give a model of nonsense."""
    if not len(reading.corpus.codes):
        raise ValueError("Every sequence in X is empty, so there is nothing to learn from.")
    if reading.is_text:
        _warn_of_blank_lines(reading, weights)
        return
    if not has_labels:
        _refuse_column(reading)
    refuse_records(reading)
    _warn_of_wrapped_strings(reading)
    _warn_of_file_debris(reading)


def _refuse_column(reading: Reading) -> None:
    if reading.columns and reading.columns.width == 1 and len(reading.corpus) > 1:
        raise ValueError(
            "X is one column of numbers (n_features=1), so each number would be a sequence of its "
            "own. If it holds sequences one after another, as hmmlearn takes them, split it: "
            f"{SPLIT_CODE}. Pass [X] if it is one sequence, or X.tolist() if each number is one."
        )


def _are_whole_strings(cells: list[Hashable]) -> bool:
    """Tell whether a column's cells are words that seldom repeat, as symbols would."""
    words = [cell for cell in cells if isinstance(cell, str) and not _is_number(cell)]
    return 2 * len(set(words)) > len(cells) and max(map(len, words)) > 1


def _is_number(cell: Hashable) -> bool:
    if isinstance(cell, str):
        return cell.replace(".", "", 1).isdecimal()
    return isinstance(cell, Number)


def refuse_records(reading: Reading) -> None:
    """Refuse a table whose columns are fields, such as an id and a name, and not steps.

    Such a table has a column of whole strings, which the other columns do not share. In a small
    table that can happen by chance, so there it must stand beside a column of numbers.
    """
    if reading.columns is None:
        return
    if not any(isinstance(symbol, str) and len(symbol) > 1 for symbol in reading.symbols):
        return
    codes = reading.corpus.codes
    positions = reading.corpus.positions()
    totals = reading.counts()
    by_column = np.split(codes[np.argsort(positions)], np.cumsum(np.bincount(positions))[:-1])
    columns = [[reading.symbols[code] for code in column.tolist()] for column in by_column]
    # The last columns of a padded table hold too few cells to judge by.
    columns = [cells for cells in columns if 2 * len(cells) > len(columns[0])]
    has_numbers = any(all(map(_is_number, cells)) for cells in columns)
    enough_rows = _MANY_PAIRS if reading.columns.width == 2 else _MANY_ROWS

    for index, cells in enumerate(columns):
        if not _are_whole_strings(cells):
            continue
        distinct, counts = np.unique(by_column[index], return_counts=True)
        is_unshared = np.mean(counts == totals[distinct]) > 0.9
        are_long = np.mean([len(str(cell)) for cell in cells]) >= 3
        if is_unshared and (has_numbers or (are_long and len(cells) >= enough_rows)):
            name = reading.columns.names[index] if reading.columns.names else index
            raise ValueError(
                f"X has {reading.columns.width} columns, and column {name!r} seems to hold whole "
                f"sequences, such as {cells[0]!r:.40}. Pass one column, and any counts as "
                "sample_weight. If each cell really is one symbol, pass np.asarray(X).tolist()."
            )


def refuse_words_as_letters(reading: Reading, alphabet: list[Hashable]) -> None:
    """Refuse strings that were split into characters, for a model of other symbols."""
    if not reading.is_text or not len(reading.corpus.codes):
        return
    for symbol in alphabet:
        if not (isinstance(symbol, str) and len(symbol) == 1):
            raise TypeError(
                f"X has a string in row {reading.corpus.row_of(0)}, but the model was fitted on "
                f"lists of symbols such as {symbol!r:.40}. Pass lists, such as text.split(), or "
                "set separator."
            )


def warn_of_unparsed_text(reading: Reading, separator: str | None, name: str = "X") -> None:
    """Warn of strings that hold more than their sequences: headers, fields or list syntax."""
    lines = [line for text in reading.head if (line := text.lstrip(BYTE_ORDER_MARK).strip())]
    n_tabs = [line.count("\t") for line in lines]
    if _FASTA.match("\n".join(lines[:2])):
        warn(
            f"{name} seems to be the lines of a FASTA file, headers and all. Read it with "
            'Biopython: [str(record.seq) for record in SeqIO.parse(path, "fasta")].'
        )
    elif separator != "\t" and _most(n == n_tabs[0] > 0 for n in n_tabs):
        warn(
            f"The lines of {name} hold tabs, as in {lines[0]!r:.40}, so their fields are read as "
            'one sequence. Pass one field: [line.split("\\t")[0] for line in lines].'
        )
    elif _most(_PRINTED_LIST.fullmatch(line) for line in lines):
        warn(
            f"{name} holds printed lists, such as {lines[0]!r:.40}, whose brackets and commas are "
            "read as symbols. Parse them: [ast.literal_eval(text) for text in texts]."
        )
    elif separator is None and _are_spaced_symbols(lines):
        warn(
            f"{name} seems to hold symbols with spaces between them, such as {lines[0]!r:.40}, but "
            'is read as characters. Set separator=" ", or pass list(text) to keep the characters.'
        )


def _most(truths: Iterable[Any]) -> bool:
    votes = list(map(bool, truths))
    return 2 * sum(votes) > len(votes)


def _are_spaced_symbols(lines: list[str]) -> bool:
    tokens = " ".join(lines).split()
    return len(tokens) > 2 * len(lines) and sum(map(len, tokens)) <= _SHORT_TOKEN * len(tokens)


def warn_of_signal(reading: Reading) -> None:
    """Warn of measurements in whole numbers, given to a model that has only symbols."""
    if not all(
        isinstance(symbol, int | float) and abs(symbol) < 2**53 for symbol in reading.symbols
    ):
        return
    if is_signal(np.array(reading.symbols)[reading.corpus.codes], reading.corpus.lengths):
        warn(
            "X looks like a signal in whole numbers, but each number is read as an unrelated "
            f"symbol. {FRAMES_HINT} If they are symbols, pass them as alphabet."
        )


def _warn_of_blank_lines(reading: Reading, weights: np.ndarray) -> None:
    lengths = reading.corpus.lengths
    blank = np.flatnonzero((lengths == 0) & (weights > 0)).tolist()
    if blank and not (lengths == 1).any():
        rows = ", ".join(f"row {row}" for row in blank[:5])
        more = f" and {len(blank) - 5:,} more" if len(blank) > 5 else ""
        warn(
            f"X is blank in {rows}{more}, and each blank is learnt as an empty sequence. If they "
            "are blank lines of a file, drop them: [line for line in X if line.strip()]."
        )


def _warn_of_wrapped_strings(reading: Reading) -> None:
    corpus = reading.corpus
    if corpus.lengths.max() > 1 or len(corpus.codes) < _MANY_ROWS:
        return
    cells = [reading.symbols[code] for code in corpus.codes.tolist()]
    if _are_whole_strings(cells):
        warn(
            f"Each row of X is a list of one string, such as [{cells[0]!r:.40}], which is read as "
            "one symbol. To read the strings as sequences, pass [row[0] for row in X]."
        )


def _warn_of_file_debris(reading: Reading) -> None:
    """Warn where lists were split from lines that still had a line break or a byte-order mark."""
    for code in np.flatnonzero(reading.counts()).tolist():
        symbol = reading.symbols[code]
        if not isinstance(symbol, str) or symbol.isspace():
            continue
        if symbol.endswith(("\n", "\r")) or symbol.startswith(BYTE_ORDER_MARK):
            warn(
                f"X has the symbol {symbol!r:.40} in row {reading.first_row_with(code)}, with a "
                "line break or a byte-order mark in it. Pass the lines whole, and set separator."
            )
            return


def warn_if_transposed(frames: RealFrames) -> None:
    """Warn where sequences of one length have more features than frames, and no names for them."""
    lengths = frames.corpus.lengths
    n_features = frames.form.n_features
    is_wide = n_features > lengths.max() and n_features >= _SHORT_SERIES
    if is_wide and np.ptp(lengths[lengths > 0]) == 0 and not frames.form.names:
        warn(
            f"Every sequence in X is read as {lengths.max()} frame(s) of {n_features} features. "
            f"{TRANSPOSE_HINT}"
        )


def check_unlabelled_table(frames: RealFrames, y: Any) -> None:
    """Question a 2-D array that no labels show to have a sequence in each row."""
    refuse_lengths(y, len(frames))
    if y is None and frames.columns and not frames.columns.is_padded and len(frames) > 1:
        warn(
            f"X is one 2-D array, and is read as {len(frames):,} sequences, each of "
            f"{frames.columns.width:,} step(s) of one feature. Pass [X] if it is one sequence, "
            "with a frame in each row. Otherwise list(np.asarray(X)) silences this."
        )
