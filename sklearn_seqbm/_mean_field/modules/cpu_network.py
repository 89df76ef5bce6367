"""The way up from a batch of sequences to its scores, and the way down to the gradient; on the CPU.

    vectors -> windows -> [shared units] -> the hidden units' inputs -> settling -> scores

At the settled state the free energy is at a minimum, so the derivative of a module's score by a
unit's input is that unit's activity, and by a weight it is the correlation of the two units that it
joins. Nothing goes back through the settling. Below it, the gradient is a few matrix products.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._compute.products import multiply_by_slim_tiles
from ..._compute.simd import padded
from ..._input.corpus import Corpus
from ..._training.layout import Weights
from ..._training.objective import Scratch
from . import cpu_kernels as kernels
from .cpu_exact import sum_exactly
from .cpu_settling import settle
from .shape import Settling, Shape
from .windows import vectors_of


class Activities(NamedTuple):
    """What each layer did with a batch. The arrays are padded, and lie in a ``Scratch``."""

    windows: np.ndarray
    """Shape (n_positions, window * width)."""
    shared: np.ndarray
    """Shape (n_positions, n_shared); the windows themselves if there are no shared units."""
    inputs: np.ndarray
    """Shape (n_positions, n_units, n_chains): each hidden unit's input from below, and its bias."""
    means: np.ndarray
    """The same shape: the settled activities."""
    correlations: np.ndarray
    """Shape (n_sequences, 2, n_units, n_units, n_chains): within slices, and between them."""
    scores: np.ndarray
    """Shape (n_sequences, n_classes), in float64."""


def _flat(array: np.ndarray) -> np.ndarray:
    """View all axes but the first as one."""
    return array.reshape(len(array), math.prod(array.shape[1:]))


def visible_rows(corpus: Corpus, shape: Shape) -> np.ndarray:
    """Give the rows of the flattened ``visible`` that each position uses: (n_positions, 1 or 2)."""
    if not shape.n_positions:
        return corpus.codes[:, None]
    lengths = corpus.per_symbol(corpus.lengths)
    bins = (2 * corpus.positions() + 1) * shape.n_positions // (2 * lengths)
    return np.column_stack([corpus.codes, (1 + bins) * shape.n_codes + corpus.codes])


class Network:
    """The computations of one shape of modules. Weights are padded, as ``Layout`` holds them."""

    def __init__(self, shape: Shape, settling: Settling) -> None:
        self.shape = shape
        self.settling = settling
        self._n_chains = padded(shape.n_chains)

    def forward(
        self, weights: Weights, corpus: Corpus, scratch: Scratch, noise: float = 0.0, seed: int = 0
    ) -> Activities:
        """Score a batch, with this much noise on its vectors."""
        shape = self.shape
        offsets = corpus.offsets
        n_positions = len(corpus.codes)

        vectors = vectors_of(corpus, weights["vectors"])
        windows = scratch("windows", n_positions, shape.window, shape.width)
        kernels.read_windows(corpus.codes, offsets, vectors, float(noise), seed, windows)
        shared = windows = _flat(windows)

        # Unlike BLAS, these products give a row the same result whatever rows are beside it.
        if shape.n_shared:
            shared = scratch("shared", n_positions, padded(shape.n_shared))
            multiply_by_slim_tiles(windows, weights["shared"], shared)
            kernels.add_fields(offsets, weights["shared_fields"], 0.0, shared)
        inputs = scratch("inputs", n_positions, shape.n_units, self._n_chains)
        multiply_by_slim_tiles(shared, _flat(weights["inputs"]), _flat(inputs))
        kernels.add_fields(offsets, _flat(weights["fields"]), -math.inf, _flat(inputs))

        means, correlations, chain_scores = self._infer(weights, offsets, inputs, scratch)
        by_class = chain_scores[:, : shape.n_chains].reshape(len(corpus), shape.n_classes, -1)
        scores = shape.gain * by_class.sum(axis=2, dtype=np.float64) + weights["intercept"]
        if weights["visible"].size:
            scores += self._visible_counts(corpus) @ weights["visible"].reshape(-1, shape.n_classes)
        return Activities(windows, shared, inputs, means, correlations, scores)

    def backward(
        self,
        weights: Weights,
        corpus: Corpus,
        activities: Activities,
        deltas: np.ndarray,
        scratch: Scratch,
        gradient: Weights,
    ) -> None:
        """Add the gradient of ``sum(deltas * scores)``. This uses the activities up."""
        shape = self.shape
        offsets = corpus.offsets

        gradient["intercept"] += deltas.sum(axis=0)
        if weights["visible"].size:
            d_visible = self._visible_counts(corpus).T @ deltas
            gradient["visible"] += d_visible.reshape(gradient["visible"].shape)

        chain_deltas = np.zeros((len(corpus), self._n_chains), np.float32)
        chain_deltas[:, : shape.n_chains] = np.repeat(shape.gain * deltas, shape.n_groups, axis=1)
        kernels.add_hidden_gradient(
            offsets,
            chain_deltas,
            activities.correlations,
            activities.means,
            gradient["within"],
            gradient["between"],
        )
        d_inputs = _flat(activities.means)
        d_fields = _flat(gradient["fields"])
        kernels.add_field_gradient(offsets, _flat(activities.inputs), -math.inf, d_inputs, d_fields)
        _flat(gradient["inputs"])[:] += activities.shared.T @ d_inputs

        # What the windows feed: the shared units, or else the hidden units.
        d_above = d_inputs
        upward = _flat(weights["inputs"])
        if shape.n_shared:
            d_above = scratch("d_shared", *activities.shared.shape)
            np.matmul(d_inputs, upward.T, out=d_above)
            d_above[:, shape.n_shared :] = 0  # Or Adam would grow rounding errors in the padding.
            kernels.add_field_gradient(
                offsets, activities.shared, 0.0, d_above, gradient["shared_fields"]
            )
            gradient["shared"] += activities.windows.T @ d_above
            upward = weights["shared"]

        if gradient["vectors"].size:
            d_windows = np.matmul(d_above, upward.T, out=activities.windows)
            d_windows = d_windows.reshape(-1, shape.window, shape.width)
            kernels.add_vector_gradient(corpus.codes, offsets, d_windows, gradient["vectors"])

    def _infer(
        self, weights: Weights, offsets: np.ndarray, inputs: np.ndarray, scratch: Scratch
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the means, the correlations, and minus the free energy of each chain."""
        n_rows = len(offsets) - 1
        n_units = self.shape.n_units
        within = weights["within"]
        between = weights["between"]
        means = scratch("means", *inputs.shape)
        correlations = scratch("correlations", n_rows, 2, n_units, n_units, self._n_chains)
        scores = scratch("chain_scores", n_rows, self._n_chains)
        if n_units and self.settling.exact:
            sum_exactly(offsets, inputs, within, between, means, correlations, scores)
        elif n_units:
            settle(
                offsets,
                inputs,
                within,
                between,
                self.settling,
                scratch,
                means,
                correlations,
                scores,
            )
        return means, correlations, scores

    def _visible_counts(self, corpus: Corpus) -> csr_array:
        """Count how often each sequence uses each row of the flattened ``visible``."""
        rows = visible_rows(corpus, self.shape)
        size = (len(corpus), (1 + self.shape.n_positions) * self.shape.n_codes)
        return csr_array((np.ones(rows.size), rows.ravel(), corpus.offsets * rows.shape[1]), size)
