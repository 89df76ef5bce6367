"""Turning real-valued frames into symbols, and back."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from ._estimator import FrameEstimator
from ._input.alphabet import object_array
from ._input.containers import column_names
from ._input.frames import RealFrames
from ._input.mistakes import check_unlabelled_table
from ._input.reading import MAX_SYMBOLS, read
from ._input.wild import without_wild_frames
from ._mixins import SequenceTransformerMixin
from ._parameters import Rule, draw_seed, generator, integer
from ._public import public

# More frames than this for each code would move the centres little.
_FRAMES_PER_CODE = 1000
# Standardised values are clipped here, so that distances neither overflow nor round to a tie.
_FARTHEST = 1e9


@public
class FrameQuantizer(SequenceTransformerMixin, FrameEstimator):
    """Replace each real-valued frame by the number of its nearest k-means centre.

    This opens every model of symbols to signals. The features are standardised first, so their
    units do not matter. A training frame that lies far beyond all the others gets no centre.

    Parameters
    ----------
    n_codes : int, default=64
        The number of centres, or fewer if there are fewer distinct frames. At most 50,000.
    random_state : int, RandomState or Generator, default=None
        Seeds k-means.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_codes, n_features)
        The frame that each code stands for, in the data's units.
    {frames}

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_seqbm import FrameQuantizer, NGramSequenceModel
    >>> from sklearn_seqbm.datasets import load_japanese_vowels
    >>> quantizer = FrameQuantizer(16, random_state=0)
    >>> model = NGramSequenceModel(random_state=0)
    >>> pipeline = make_pipeline(quantizer, model).fit(load_japanese_vowels().data)
    >>> invented = quantizer.inverse_transform(model.sample(3, n_steps=10))
    >>> invented[0].shape
    (10, 12)
    """

    _rules: ClassVar[dict[str, Rule]] = {"n_codes": integer(1, MAX_SYMBOLS)}

    def __init__(self, n_codes: int = 64, *, random_state: Any = None) -> None:
        self.n_codes = n_codes
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres, from at most 1,000 frames for each.

        Parameters
        ----------
        {fit_frames}

        Returns
        -------
        self
            The fitted transformer.
        """
        with self._fitting():
            frames, weights = self._read_training_frames(X, sample_weight)
            if frames is not X:
                check_unlabelled_table(frames, y)
            frames, self._scaling_ = without_wild_frames(frames, weights)

            # Sorted and distinct, the frames give one result for any order, repeats or weights.
            table = self._scaling_.apply(frames.table)
            table, groups = np.unique(table, axis=0, return_inverse=True)
            counts = np.bincount(groups.ravel(), frames.corpus.per_symbol(weights))
            rng = generator(self.random_state)
            most = _FRAMES_PER_CODE * self.n_codes
            if len(table) > most:
                # Points evenly spaced along the total weight miss no run of sorted frames.
                points = (np.arange(most) + rng.random()) / most * counts.sum()
                rows = np.searchsorted(np.cumsum(counts)[:-1], points)
                rows, counts = np.unique(rows, return_counts=True)
                table = table[rows]

            if len(table) > self.n_codes:
                k_means = KMeans(self.n_codes, n_init=1, random_state=draw_seed(rng))
                # Several threads would add their sums in order of arrival, which no seed fixes.
                with threadpool_limits(1, user_api="openmp"):
                    table = k_means.fit(table, sample_weight=counts).cluster_centers_
            self.cluster_centers_ = self._scaling_.undo(table)
        return self

    def transform(self, X: Any) -> Any:
        """Give each frame's code.

        Parameters
        ----------
        X : list of arrays of shape (length, n_features), or one 3-D array
            Sequences of frames.

        Returns
        -------
        list of lists of int
            Rows of ``cluster_centers_``. A 2-D array with no padding gives an array of its shape.
            A table of one column gives one column of lists, as does any other input under
            ``set_output(transform="pandas")``.
        """
        frames = self._read_frames(X)
        codes = self._codes(frames)
        gives_tables = self._container != "default"
        if frames.columns and not frames.columns.is_padded and not gives_tables:
            return codes.reshape(len(frames), frames.columns.width)
        sequences = [sequence.tolist() for sequence in frames.corpus.split(codes)]
        if gives_tables or len(column_names(X) or ()) == 1:
            return self._indexed(object_array(sequences)[:, None], X)
        return sequences

    def inverse_transform(self, X: Any) -> list[np.ndarray]:
        """Give the frame that each code stands for.

        Parameters
        ----------
        X : collection of sequences of int
            Codes, such as the samples of a model that was fitted on them.

        Returns
        -------
        list of ndarray of shape (length, n_features)
            Or of shape (length,), if ``fit`` was given those.
        """
        check_is_fitted(self)
        reading = read(X, None)
        n_codes = len(self.cluster_centers_)
        for index, symbol in enumerate(reading.symbols):
            if symbol not in range(n_codes):
                raise ValueError(
                    f"X has {symbol!r:.40} in row {reading.first_row_with(index)}, but the codes "
                    f"are the integers from 0 to {n_codes - 1}."
                )
        codes = np.array(reading.symbols, dtype=np.int64)[reading.corpus.codes]
        return self._frames_as_given(reading.corpus.split(self.cluster_centers_[codes]))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the one column of a table of results, which holds each sequence's list of codes.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (1,), of objects
            ``["codes"]``.
        """
        check_is_fitted(self)
        return object_array(["codes"])

    def _codes(self, frames: RealFrames) -> np.ndarray:
        if not len(frames.table):
            return np.zeros(0, np.int64)
        centres = self._scaling_.apply(self.cluster_centers_)
        table = self._scaling_.apply(frames.table).clip(-_FARTHEST, _FARTHEST)
        return pairwise_distances_argmin(table, centres)
