"""Reading sequences of vectors: real-valued frames, and binary ones."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._parts import part
from .containers import Columns, column_names, is_missing, open_rows, to_array
from .corpus import Corpus

TRANSPOSE_HINT = (
    "If the sequences are arrays of shape (n_features, length), as aeon holds them, transpose "
    "them: [x.T for x in X]."
)
_SIGNAL_LEVELS = 50  # Fewer whole numbers do well enough as symbols.
_ENOUGH_STEPS = 100_000


@part
class FrameForm(NamedTuple):
    """How the user holds frames."""

    n_features: int
    names: list[Any] | None
    """The features' names, where the sequences were DataFrames."""
    is_flat: bool
    """Whether each sequence was one-dimensional: a number for each step."""


@dataclass(frozen=True)
class Frames:
    """Sequences whose codes index the rows of ``table``, of shape (n_frames, n_features)."""

    table: np.ndarray
    corpus: Corpus
    form: FrameForm

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: np.ndarray) -> Self:
        """Give these sequences, with only their frames in the table."""
        corpus = self.corpus.take(rows)
        used, codes = np.unique(corpus.codes, return_inverse=True)
        corpus = Corpus(codes.astype(np.int32), corpus.offsets)
        return replace(self, table=self.table[used], corpus=corpus)

    def sequences(self) -> list[np.ndarray]:
        return self.corpus.split(self.table[self.corpus.codes])

    def fingerprints(self, salts: np.ndarray | None = None) -> np.ndarray:
        """Hash each sequence by its frames' values, since their codes differ from call to call."""
        bits = np.ascontiguousarray(self.table).view(np.int32)
        frames = Corpus.from_lengths(bits.ravel(), np.full(len(bits), bits.shape[1]))
        by_frame = frames.fingerprints().astype(np.int32)
        return Corpus(by_frame[self.corpus.codes], self.corpus.offsets).fingerprints(salts)


@dataclass(frozen=True)
class RealFrames(Frames):
    """Frames whose float64 table holds one sequence after another, so the codes count upward."""

    columns: Columns | None = None

    def take(self, rows: np.ndarray) -> Self:
        corpus = self.corpus.take(rows)
        return replace(self, table=self.table[corpus.codes], corpus=_counting(corpus.lengths))

    def keep(self, mask: np.ndarray) -> Self:
        """Empty the other rows, so that row numbers in messages stay the user's."""
        table = self.table[self.corpus.per_symbol(mask)]
        return replace(self, table=table, corpus=_counting(self.corpus.lengths * mask))


def _counting(lengths: np.ndarray) -> Corpus:
    return Corpus.from_lengths(np.arange(lengths.sum(), dtype=np.int32), lengths)


def holds_frames(X: Any) -> bool:
    """Tell whether sequences are of vectors, of numbers that are not all whole, or signals.

    A tuple of whole numbers is a symbol, as other hashable values are. A vector of one number
    counts as that number. ``X`` must not be an iterator: see ``rereadable``.
    """
    rows = open_rows(X)
    if isinstance(rows, np.ndarray):
        first = rows[0] if len(rows) else None
    else:
        first = next((row for row in rows if isinstance(row, Sized) and len(row)), None)
    if first is None or isinstance(first, str):
        return False
    try:
        shape = _to_numbers(first).shape
        has_tuples = isinstance(first, list | tuple) and isinstance(first[0], tuple)
        if len(shape) > 1 and shape[-1] > 1 and not has_tuples:
            return True
        sequences = [_to_numbers(row).ravel() for row in rows]
    except (TypeError, ValueError, OverflowError):
        return False
    values = np.concatenate(sequences)
    if (np.floor(values) < values).any():
        return True
    return not has_tuples and is_signal(values, np.array(list(map(len, sequences))))


def is_signal(values: np.ndarray, lengths: np.ndarray) -> bool:
    """Tell whether sequences of whole numbers, one after another, measure something.

    A signal takes many values, and moves both up and down. In ranks, its moves are under half as
    large as between two random steps of a sequence. Ids jump about, or mostly count upward.
    """
    rows = np.repeat(np.arange(len(lengths)), lengths)[:_ENOUGH_STEPS]
    values = values[:_ENOUGH_STEPS].astype(float)
    rows, values = rows[np.isfinite(values)], values[np.isfinite(values)]
    levels, ranks = np.unique(values, return_inverse=True)
    if len(levels) < _SIGNAL_LEVELS:
        return False
    shuffled = ranks[np.lexsort((np.random.default_rng(0).random(len(rows)), rows))]
    moves, jumps = (np.diff(order)[np.diff(rows) == 0] for order in (ranks, shuffled))
    moves, jumps = moves[moves != 0], jumps[jumps != 0]
    if not len(moves):
        return False
    return bool(0.25 < np.mean(moves > 0) < 0.75 and abs(moves).mean() < abs(jumps).mean() / 2)


def read_real_frames(
    X: Any, n_features: int | None = None, names: list[Any] | None = None
) -> RealFrames:
    """Read a collection of sequences of real vectors, or refuse it, naming the row.

    The columns of DataFrames are put in the order of ``names``, or else in that of the first one.
    """
    if isinstance(X, RealFrames):
        return X
    rows = open_rows(X)
    if isinstance(rows, np.ndarray):
        frames = _read_block(rows, n_features, column_names(X))
    else:
        frames = _read_list(rows, n_features, names)
    _check_values(
        frames,
        np.isfinite(frames.table),
        "Values must be finite. Only whole frames at the end of a padded array may be NaN. To fill "
        'gaps: [pd.DataFrame(x).interpolate(limit_direction="both") for x in X].',
    )
    return frames


def read_frames(X: Any, n_features: int | None = None, names: list[Any] | None = None) -> Frames:
    """Read sequences of binary vectors. The table holds the distinct frames, as float32."""
    frames = read_real_frames(X, n_features, names)
    if frames.form.is_flat:
        raise ValueError(
            "X row 0 is one-dimensional, but must be frames by features. "
            "If X is one sequence, wrap it in a list: [X]."
        )
    _check_values(
        frames,
        (frames.table >= 0) & (frames.table <= 1),
        "Values must be 0 or 1, or probabilities between them.",
    )
    table = frames.table.astype(np.float32) + np.float32(0)  # Adding zero turns -0.0 into 0.0.
    as_bytes = table.view(np.dtype((np.void, 4 * table.shape[1])))[:, 0]
    _, first, codes = np.unique(as_bytes, return_index=True, return_inverse=True)
    return Frames(table[first], Corpus.from_lengths(codes, frames.corpus.lengths), frames.form)


def _to_numbers(values: Any) -> np.ndarray:
    """Convert to an array of real numbers, with NaN for what is missing. Text is no number."""
    if sparse.issparse(values):
        raise TypeError("it is a sparse matrix; pass its toarray()")
    array = to_array(values)
    if array.dtype == object and array.ndim == 1:  # Arrow and polars nest arrays in arrays.
        array = np.array(array.tolist())
    if array.dtype.kind in "biuf":
        return array
    cells = array.ravel().tolist()
    if array.dtype != object or any(isinstance(cell, str | bytes) for cell in cells):
        text = (cell for cell in cells if isinstance(cell, str | bytes))
        raise ValueError(f"it holds {next(text, array.dtype)!r:.40}")
    numbers = [np.nan if is_missing(cell) else float(cell) for cell in cells]
    return np.reshape(numbers, array.shape)


def _read_sequence(row: Any, index: int) -> np.ndarray:
    """Give an array of shape (length, n_features) or (length,)."""
    try:
        array = _to_numbers(row)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"X row {index} is not an array of real numbers, frames by features: {error}."
        ) from None
    if array.ndim == 0:
        raise ValueError(
            f"X has {row!r} in row {index}, which is not a sequence. "
            "Reshape your data with [X] if it is one sequence of numbers."
        )
    if array.ndim > 2 or (len(array) and not array.size):
        raise ValueError(f"X row {index} has shape {array.shape}, but must be frames by features.")
    return array


def _read_block(block: np.ndarray, n_features: int | None, names: list[Any] | None) -> RealFrames:
    """Read an array of shape (n_sequences, length, n_features) or (n_sequences, length)."""
    is_flat = block.ndim == 2
    if is_flat and n_features not in (None, 1):
        raise ValueError(
            f"X is a single 2-D array of shape {block.shape}, but sequences of {n_features} "
            "features are expected. Wrap it in a list: [X]."
        )
    frames = _read_list(list(block), n_features, None)
    if not is_flat:
        return frames
    is_padded = bool((frames.corpus.lengths < block.shape[1]).any())
    return replace(frames, columns=Columns(block.shape[1], names, is_padded))


def _read_list(rows: list[Any], n_features: int | None, names: list[Any] | None) -> RealFrames:
    arrays = [_read_sequence(row, index) for index, row in enumerate(rows)]
    names = _align_columns(rows, arrays, names)
    lengths = np.array([len(array) for array in arrays], dtype=np.int64)
    filled = [array for array in arrays if len(array)]
    is_flat = bool(filled) and all(array.ndim == 1 for array in filled)
    n_features = _common_width(arrays, n_features)

    table = np.empty((lengths.sum(), n_features))
    if filled:
        np.concatenate([array.reshape(-1, n_features) for array in filled], out=table)
    if filled and np.ptp(lengths) == 0 and np.isnan(table).any():
        block = table.reshape(len(arrays), -1, n_features)
        is_padding = np.logical_and.accumulate(np.isnan(block[:, ::-1]).all(axis=2), axis=1)
        # A row of nothing but NaN is missing, so it keeps a frame and is refused.
        lengths = np.maximum(lengths - is_padding.sum(axis=1), 1)
        table = block[np.arange(block.shape[1]) < lengths[:, None]]
    return RealFrames(table, _counting(lengths), FrameForm(n_features, names, is_flat))


def _align_columns(
    rows: list[Any], arrays: list[np.ndarray], names: list[Any] | None
) -> list[Any] | None:
    """Put the arrays of DataFrames that have named columns in one order, and give the names."""
    for index, row in enumerate(rows):
        own = None if isinstance(row, np.ndarray) else column_names(row)
        if not own or not all(isinstance(name, str) for name in own):
            continue
        names = names or own
        if own == names:
            continue
        if sorted(own) != sorted(names) or len(set(own)) < len(own):
            raise ValueError(
                "The feature names should match in every sequence, and those passed during fit: "
                f"X row {index} has {own}, but {names} are expected."
            )
        arrays[index] = arrays[index][:, [own.index(name) for name in names]]
    return names


def _common_width(arrays: list[np.ndarray], expected: int | None) -> int:
    """Give the number of features, which every sequence that has frames must share."""
    for index, array in enumerate(arrays):
        if not len(array):
            continue
        width = array.size // len(array)
        expected = expected or width
        if width == expected:
            continue
        hint = ""
        if array.ndim == 1:
            hint = " If X is one sequence, wrap it in a list: [X]."
        elif len({len(other) for other in arrays}) == 1:
            hint = f" {TRANSPOSE_HINT}"
        raise ValueError(f"X row {index} has {width} features, but {expected} are expected.{hint}")
    return expected or 1


def _check_values(frames: RealFrames, is_valid: np.ndarray, rule: str) -> None:
    if is_valid.all():
        return
    index, feature = np.argwhere(~is_valid)[0]
    row = frames.corpus.row_of(index)
    value = frames.table[index, feature]
    raise ValueError(
        f"X row {row} has {'NaN' if np.isnan(value) else value} in frame "
        f"{index - frames.corpus.offsets[row]}, feature {feature}. {rule}"
    )
