"""Reading sequences of binary vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .corpus import Corpus
from .reading import check_collection


@dataclass(frozen=True)
class Frames:
    """Sequences whose codes index ``table``, the distinct frames, as float32."""

    table: np.ndarray
    corpus: Corpus

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: np.ndarray) -> "Frames":
        """Give these sequences, with only their frames in the table."""
        corpus = self.corpus.take(rows)
        used, codes = np.unique(corpus.codes, return_inverse=True)
        return Frames(self.table[used], Corpus(codes.astype(np.int32), corpus.offsets))

    def sequences(self) -> list[np.ndarray]:
        return self.corpus.split(self.table[self.corpus.codes])


def _read_sequence(sequence: Any, index: int) -> np.ndarray:
    if sparse.issparse(sequence):
        raise TypeError(f"Sequence {index} is a sparse matrix. Pass its toarray().")
    try:
        array = np.asarray(sequence)
        if array.dtype.kind in "cSU":
            raise TypeError(f"it has dtype {array.dtype}")
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Sequence {index} is not an array of real numbers, frames by features: {error}."
        ) from None
    if array.shape == (0,):
        return array.reshape(0, 0)
    if array.ndim != 2:
        hint = " If X is one sequence, wrap it in a list: [X]." * (array.ndim == 1)
        raise ValueError(
            f"Sequence {index} has shape {array.shape}, but must be frames by features.{hint}"
        )
    if not ((array >= 0) & (array <= 1)).all():
        frame, feature = np.argwhere(~((array >= 0) & (array <= 1)))[0]
        value = "NaN" if np.isnan(array[frame, feature]) else array[frame, feature]
        raise ValueError(
            f"Sequence {index} has {value} in frame {frame}, feature {feature}. "
            "Values must be 0 or 1, or probabilities between them."
        )
    if len(array) and not array.shape[1]:
        raise ValueError(f"Sequence {index} has 0 features.")
    return array.astype(np.float32) + np.float32(0)  # Adding zero turns -0.0 into 0.0.


def read_frames(X: Any, n_features: int | None = None) -> Frames:
    """Read a collection of arrays of frames by features, or refuse it, naming the sequence."""
    check_collection(X)
    if len(getattr(X, "shape", ())) == 2:
        raise ValueError(
            f"X is a single 2-D array of shape {X.shape}, not a collection of sequences. "
            "Wrap it in a list: [X]."
        )
    arrays = [_read_sequence(sequence, index) for index, sequence in enumerate(X)]
    for index, array in enumerate(arrays):
        n_features = n_features or array.shape[1]
        if array.shape[1] not in (0, n_features):
            raise ValueError(
                f"Sequence {index} has {array.shape[1]} features, but {n_features} are expected."
            )
    width = n_features or 1
    frames = np.concatenate([np.zeros((0, width), np.float32), *filter(len, arrays)])
    rows = np.ascontiguousarray(frames).view(np.dtype((np.void, 4 * width)))[:, 0]
    _, first, codes = np.unique(rows, return_index=True, return_inverse=True)
    return Frames(frames[first], Corpus.from_lengths(codes, np.array(list(map(len, arrays)), int)))
