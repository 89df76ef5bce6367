"""From the features of the steps to a score for each tag, and back to the gradient.

With ``x[t]`` the features of step ``t``:

    vector[t] = x[t] @ vectors
    hidden[t] = max(0, [vector[t - r], ..., vector[t + r]] @ hidden + hidden_bias)
    scores[t] = hidden[t] @ output + sum_d x[t + d] @ direct[d] + intercept
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._compute.jit import kernel
from .._compute.simd import (
    LANES,
    add_to,
    is_less,
    load,
    maximum,
    padded,
    splat,
    store,
    uniform_lanes,
)
from .._features.pooling import FrameFeatures
from .._features.steps import Noise, SparseFeatures
from .._input.corpus import Corpus, offsets_of
from .._parts import part
from .._training.layout import Weights

Features = SparseFeatures | FrameFeatures

_STEPS_AT_ONCE = 1024
_INITIAL_DEVIATION = 0.1  # Of the vectors. A rare feature keeps much of its start.


@part
class Architecture(NamedTuple):
    """The sizes of the network."""

    n_features: int
    n_tags: int
    n_hidden: int
    embedding_size: int
    window: int
    """The steps whose vectors the hidden units see."""
    direct_window: int
    """The steps whose features are joined straight to a tag. It is at most ``window``."""

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Give the shape of each array of weights. Rows that kernels read are whole vectors."""
        width = padded(self.embedding_size) if self.n_hidden else 0
        return {
            "vectors": (self.n_features, width),
            "direct": (self.n_features, padded(self.direct_window * self.n_tags)),
            "hidden": (self.window * width, padded(self.n_hidden)),
            "hidden_bias": (1, padded(self.n_hidden)),
            "output": (padded(self.n_hidden), self.n_tags),
            "intercept": (self.n_tags,),
            "transitions": (self.n_tags, self.n_tags),
        }

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """Draw weights to start from. Padding stays at zero, since it gets no gradient."""
        weights = {name: np.zeros(shape, np.float32) for name, shape in self.shapes().items()}
        if self.n_hidden:
            hidden = weights["hidden"].reshape(self.window, -1, padded(self.n_hidden))
            used = hidden[:, : self.embedding_size, : self.n_hidden]
            used[:] = rng.normal(0, (self.window * self.embedding_size) ** -0.5, used.shape)
            used = weights["output"][: self.n_hidden]
            used[:] = rng.normal(0, self.n_hidden**-0.5, used.shape)
            used = weights["vectors"][:, : self.embedding_size]
            used[:] = rng.normal(0, _INITIAL_DEVIATION, used.shape)
        return weights


@dataclass(frozen=True)
class Stretches:
    """Stretches of sequences, each with the steps on both sides that its windows see."""

    seen: np.ndarray
    """The steps in view, stretch after stretch. One past the last step means "outside"."""
    centres: np.ndarray
    """Where in ``seen`` the stretches' own steps are."""
    offsets: np.ndarray
    """Stretch ``i`` has ``centres[offsets[i]:offsets[i + 1]]``."""

    @classmethod
    def of(cls, starts: np.ndarray, lengths: np.ndarray, bounds: np.ndarray, reach: int) -> Self:
        """Take ``lengths`` steps from each of ``starts``. ``bounds`` are the sequences' offsets."""
        sizes = lengths + 2 * reach
        view = Corpus.from_lengths(np.empty(sizes.sum(), np.int32), sizes)
        places = view.positions() - reach
        seen = view.per_symbol(starts) + places
        sequences = view.per_symbol(np.searchsorted(bounds, starts, side="right") - 1)
        is_inside = (bounds[sequences] <= seen) & (seen < bounds[sequences + 1])
        centres = np.flatnonzero((places >= 0) & (places < view.per_symbol(lengths)))
        return cls(np.where(is_inside, seen, bounds[-1]), centres, offsets_of(lengths))


class Activities(NamedTuple):
    """What each layer gave. The last three have a row for each of the batch's own steps."""

    features: Features
    windows: np.ndarray
    hidden: np.ndarray
    scores: np.ndarray


def forward(
    shape: Architecture, weights: Weights, features: Features, batch: Stretches, noise: Noise
) -> Activities:
    """Score each tag at each step of a batch."""
    features = features.take(batch.seen, noise)
    vectors = features.times(weights["vectors"])
    if noise.deviation:
        _add_noise(noise.deviation, noise.seed + 1, vectors)
    in_view = batch.centres[:, None] + np.arange(shape.window) - shape.window // 2
    windows = vectors.take(in_view, axis=0).reshape(len(in_view), -1)
    hidden = windows @ weights["hidden"]
    _rectify(weights["hidden_bias"], noise.dropout, noise.seed + 2, hidden)

    scores = hidden @ weights["output"] + weights["intercept"]
    votes = features.times(weights["direct"])
    _pass_votes(batch.centres, shape.direct_window, votes, scores, False)
    return Activities(features, windows, hidden, scores)


def backward(
    shape: Architecture,
    weights: Weights,
    batch: Stretches,
    dropout: float,
    activities: Activities,
    d_scores: np.ndarray,
    gradient: Weights,
) -> None:
    """Add the gradient of ``sum(d_scores * scores)``."""
    d_votes = np.zeros((len(batch.seen), weights["direct"].shape[1]), np.float32)
    _pass_votes(batch.centres, shape.direct_window, d_votes, d_scores, True)
    activities.features.add_gradient(d_votes, gradient["direct"])
    gradient["intercept"] += d_scores.sum(axis=0)
    gradient["output"] += activities.hidden.T @ d_scores

    d_hidden = d_scores @ weights["output"].T
    _unrectify(activities.hidden, dropout, d_hidden, gradient["hidden_bias"])
    gradient["hidden"] += activities.windows.T @ d_hidden

    d_windows = d_hidden @ weights["hidden"].T
    d_vectors = np.zeros((len(batch.seen), weights["vectors"].shape[1]), np.float32)
    _add_windows(batch.centres, shape.window, d_windows, d_vectors)
    activities.features.add_gradient(d_vectors, gradient["vectors"])


def score_steps(
    shape: Architecture, weights: Weights, features: Features, offsets: np.ndarray
) -> np.ndarray:
    """Score each tag at every step of whole sequences, a few steps at a time."""
    scores = np.empty((offsets[-1], shape.n_tags), np.float32)
    for start in range(0, len(scores), _STEPS_AT_ONCE):
        stop = min(start + _STEPS_AT_ONCE, len(scores))
        inner = offsets[slice(*np.searchsorted(offsets, [start, stop]))]
        cuts = np.union1d([start, stop], inner)
        batch = Stretches.of(cuts[:-1], np.diff(cuts), offsets, shape.window // 2)
        scores[start:stop] = forward(shape, weights, features, batch, Noise()).scores
    return scores


@kernel
def _add_noise(deviation: float, seed: int, vectors: np.ndarray) -> None:
    """Add uniform noise, which is quicker to draw than Gaussian noise."""
    for t in range(len(vectors)):
        for k in range(0, vectors.shape[1], LANES):
            draws = uniform_lanes(seed, t * vectors.shape[1] + k)
            add_to(vectors, (t, k), (draws - 0.5) * (deviation * 12**0.5))


@kernel
def _rectify(bias: np.ndarray, dropout: float, seed: int, hidden: np.ndarray) -> None:
    """Turn the units' inputs into their activities, and silence a share ``dropout`` of them."""
    for t in range(len(hidden)):
        for unit in range(0, hidden.shape[1], LANES):
            activity = maximum(load(hidden, (t, unit)) + load(bias, (0, unit)), 0.0)
            draws = uniform_lanes(seed, t * hidden.shape[1] + unit)
            is_kept = 1.0 - is_less(draws, dropout)
            store(hidden, (t, unit), activity * is_kept * (1 / (1 - dropout)))


@kernel
def _unrectify(
    hidden: np.ndarray, dropout: float, d_hidden: np.ndarray, d_bias: np.ndarray
) -> None:
    """Turn the gradient by the units' activities into that by their inputs."""
    for t in range(len(hidden)):
        for unit in range(0, hidden.shape[1], LANES):
            is_active = is_less(splat(0.0), load(hidden, (t, unit)))
            slope = load(d_hidden, (t, unit)) * is_active * (1 / (1 - dropout))
            store(d_hidden, (t, unit), slope)
            add_to(d_bias, (0, unit), slope)


@kernel
def _add_windows(
    centres: np.ndarray, window: int, d_windows: np.ndarray, d_vectors: np.ndarray
) -> None:
    """Carry the gradient by the windows back to the vectors that they held."""
    width = d_vectors.shape[1]
    for t in range(len(centres)):
        for tap in range(window):
            seen = centres[t] + tap - window // 2
            for k in range(0, width, LANES):
                add_to(d_vectors, (seen, k), load(d_windows, (t, tap * width + k)))


@kernel
def _pass_votes(
    centres: np.ndarray, window: int, votes: np.ndarray, scores: np.ndarray, is_backward: bool
) -> None:
    """Add to each step's scores the votes of its neighbours; or copy a gradient the other way.

    A row of ``votes`` holds ``n_tags`` numbers for each place that its step can have in a window.
    """
    n_tags = scores.shape[1]
    for t in range(len(centres)):
        for tap in range(window):
            seen = centres[t] + tap - window // 2
            for tag in range(n_tags):
                if is_backward:
                    votes[seen, tap * n_tags + tag] = scores[t, tag]
                else:
                    scores[t, tag] += votes[seen, tap * n_tags + tag]
