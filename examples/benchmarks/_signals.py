"""The peers on real-valued frames: a Gaussian HMM for each class, and MiniRocket.

Both take a list of arrays of shape (length, n_features).
"""

import numpy as np
from _data import hold_out
from hmmlearn.hmm import GaussianHMM
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def _with_deltas(frames: np.ndarray) -> np.ndarray:
    """Put each feature's rate of change beside it."""
    frames = np.asarray(frames, dtype=np.float64)
    deltas = np.gradient(frames, axis=0) if len(frames) > 1 else np.zeros_like(frames)
    return np.hstack([frames, deltas])


class GaussianHMMs(ClassifierMixin, BaseEstimator):
    """hmmlearn's ``GaussianHMM`` for each class, on standardised frames and their deltas."""

    def __init__(self, n_states: int = 5, random_state: int = 0) -> None:
        self.n_states = n_states
        self.random_state = random_state

    def fit(self, X: list[np.ndarray], y: np.ndarray) -> "GaussianHMMs":
        X = [_with_deltas(frames) for frames in X]
        self.scaler_ = StandardScaler().fit(np.vstack(X))
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_prior_ = np.log(counts / counts.sum())
        self.models_ = []
        for label in self.classes_:
            members = [X[row] for row in np.flatnonzero(y == label)]
            # The priors keep a state that loses all its frames from turning into NaN.
            model = GaussianHMM(
                self.n_states,
                transmat_prior=1.01,
                startprob_prior=1.01,
                means_weight=1e-3,
                n_iter=20,
                random_state=self.random_state,
            )
            model.fit(self.scaler_.transform(np.vstack(members)), list(map(len, members)))
            self.models_.append(model)
        return self

    def predict(self, X: list[np.ndarray]) -> np.ndarray:
        X = [(_with_deltas(frames) - self.scaler_.mean_) / self.scaler_.scale_ for frames in X]
        scores = np.array([[model.score(frames) for model in self.models_] for frames in X])
        return self.classes_[np.argmax(scores + self.log_prior_, axis=1)]


def _padded(frames: np.ndarray, length: int) -> np.ndarray:
    """Repeat the last frame, or cut the sequence short."""
    return frames[np.minimum(np.arange(length), len(frames) - 1)]


def _stretched(frames: np.ndarray, length: int) -> np.ndarray:
    """Interpolate linearly between the frames."""
    places = np.linspace(0, len(frames) - 1, length)
    before = places.astype(int)
    after = np.minimum(before + 1, len(frames) - 1)
    shares = (places - before)[:, None]
    return (1 - shares) * frames[before] + shares * frames[after]


class MiniRocket(ClassifierMixin, BaseEstimator):
    """aeon's MiniRocket with its usual ridge classifier, on standardised frames.

    It takes one length only, so each sequence is brought to that of the longest in training:
    ``unequal`` is "stretch" or "pad".
    """

    def __init__(self, unequal: str = "stretch", random_state: int = 0) -> None:
        self.unequal = unequal
        self.random_state = random_state

    def fit(self, X: list[np.ndarray], y: np.ndarray) -> "MiniRocket":
        from aeon.transformations.collection import convolution_based

        self.scaler_ = StandardScaler().fit(np.vstack(X))
        self.length_ = max(map(len, X))
        self.pipeline_ = make_pipeline(
            convolution_based.MiniRocket(random_state=self.random_state),
            StandardScaler(with_mean=False),
            RidgeClassifierCV(alphas=np.logspace(-3, 3, 10)),
        )
        self.pipeline_.fit(self._block(X), y)
        self.classes_ = self.pipeline_[-1].classes_
        return self

    def predict(self, X: list[np.ndarray]) -> np.ndarray:
        return self.pipeline_.predict(self._block(X))

    def _block(self, X: list[np.ndarray]) -> np.ndarray:
        """Give aeon's array of shape (n_sequences, n_features, length)."""
        resize = {"stretch": _stretched, "pad": _padded}[self.unequal]
        block = np.array([resize(frames, self.length_) for frames in X])
        block = (block - self.scaler_.mean_) / self.scaler_.scale_
        return np.ascontiguousarray(block.transpose(0, 2, 1), dtype=np.float32)


def tuned_hmms(X: list[np.ndarray], y: np.ndarray, random_state: int = 0) -> GaussianHMMs:
    """Give the unfitted HMMs whose states do best on held-out rows; of equals, the first."""
    train, held_out, labels, truth = hold_out(X, y, stratify=y)
    candidates = [GaussianHMMs(n_states, random_state) for n_states in (5, 3, 8)]
    return max(candidates, key=lambda model: clone(model).fit(train, labels).score(held_out, truth))
