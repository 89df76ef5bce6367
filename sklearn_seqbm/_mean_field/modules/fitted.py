"""The fitted modules, as a term of the classes' scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import entr

from ..._compute.device import Device
from ..._input.corpus import Corpus
from ..._parts import part
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..terms import Term
from .cpu_network import Activities, visible_rows
from .devices import network_for
from .objective import floats_per_position, layout_of
from .shape import Settling, Shape
from .windows import FrameWindows

_CHUNK_FLOATS = 2**18


@part
@dataclass(frozen=True)
class Modules(Term):
    """A Boltzmann module for each class, with the vectors and shared units that they read."""

    name: ClassVar[str] = "modules"

    shape: Shape
    settling: Settling
    weights: Weights
    """On the host, and without padding."""
    frame_windows: FrameWindows | None = None

    @property
    def stride(self) -> int:
        """The positions that share a slice."""
        return self.frame_windows.stride if self.frame_windows else 1

    def with_weights(self, padded_weights: Weights) -> Self:
        weights = {
            name: padded_weights[name][tuple(map(slice, size))].copy()
            for name, size in self.shape.arrays().items()
        }
        return replace(self, weights=weights)

    def with_more_symbols(self, n_old: int, n_added: int) -> Self:
        """Each new symbol starts with the weights of UNKNOWN, which it was read as until now."""
        sources = np.insert(np.arange(n_old + 2), [n_old] * n_added, n_old + 1)
        shape = replace(self.shape, n_codes=len(sources))
        layout_of(shape)  # Refuses too many weights.
        weights = dict(self.weights, vectors=self.weights["vectors"][sources])
        if shape.is_one_hot:
            name = "shared" if shape.n_shared else "inputs"
            by_code = weights[name].reshape(shape.window, n_old + 2, *weights[name].shape[1:])
            weights[name] = by_code[:, sources].reshape(shape.arrays()[name])
            weights["visible"] = weights["visible"][:, sources]
        empty = {name: size for name, size in shape.arrays().items() if 0 in size}
        weights |= {name: np.zeros(size, np.float32) for name, size in empty.items()}
        return replace(self, shape=shape, weights=weights)

    def read(self, corpus: Any) -> Corpus:
        """Give the sequences with a position for each slice of hidden units."""
        return self.frame_windows.read(corpus) if self.frame_windows else corpus

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give minus each module's free energy, times the gain: (n_sequences, n_classes)."""
        parts = self._map(lambda _, activities: activities.scores, corpus, device)
        return np.concatenate([np.zeros((0, self.shape.n_classes)), *parts])

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each slice's share of the scores, divided among its frames."""
        parts = self._map(self._slice_scores, corpus, device)
        shares = np.concatenate([np.zeros((0, self.shape.n_classes)), *parts])
        slices = self._slice_of_each_position(corpus)
        return shares[slices] / np.bincount(slices)[slices, None]

    def evidence_by_feature(self, corpus: Any, device: Device) -> np.ndarray:
        """Give each feature's terms in the energy. Biases, links and entropy belong to none."""
        n_features = corpus.table.shape[1]
        parts = self._map(partial(self._feature_scores, n_features), corpus, device)
        return np.concatenate([np.zeros((0, n_features, self.shape.n_classes)), *parts])

    def activities(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give the settled means: (n_positions, n_classes, n_hidden), a group's units adjacent."""
        shape = self.shape

        def by_chain(_: Corpus, activities: Activities) -> np.ndarray:
            return activities.means[:, :, : shape.n_chains].swapaxes(1, 2).copy()

        empty = np.zeros((0, shape.n_chains, shape.n_units), np.float32)
        means = np.concatenate([empty, *self._map(by_chain, corpus, device)])
        means = means.reshape(len(means), shape.n_classes, shape.n_groups * shape.n_units)
        return means[self._slice_of_each_position(corpus)]

    def _slice_of_each_position(self, corpus: Corpus) -> np.ndarray:
        return np.cumsum(corpus.positions() % self.stride == 0) - 1

    def _map(
        self, function: Callable[[Corpus, Activities], np.ndarray], corpus: Corpus, device: Device
    ) -> list[np.ndarray]:
        """Settle on a chunk of sequences at a time, and apply a function to it."""
        layout = layout_of(self.shape)
        weights = layout.views(device.floats(layout.pack(self.weights)))
        network = network_for(self.shape, self.settling, device)
        scratch = Scratch(device)
        # A row's correlations take about as much room as one position for each unit of a group.
        size = floats_per_position(self.shape, self.settling, device) * (
            1 + self.shape.n_units // 8
        )
        chunks = corpus.chunks(device.chunk_floats(_CHUNK_FLOATS) // size)

        def work(bounds: tuple[int, int]) -> np.ndarray:
            slices = self.read(corpus.slice(*bounds))
            return function(slices, network.forward(weights, slices, scratch))

        with device.working() as run:
            return run(work, chunks)

    def _slice_scores(self, corpus: Corpus, activities: Activities) -> np.ndarray:
        """Divide minus the mean-field free energy among the slices: (n_slices, n_classes)."""
        shape = self.shape
        means = activities.means[:, :, : shape.n_chains].astype(np.float64)
        inputs = activities.inputs[:, :, : shape.n_chains]
        shares = (means * inputs + entr(means) + entr(1 - means.clip(max=1))).sum(axis=1)

        link_terms = partial(np.einsum, "tic,ijc,tjc->tc")
        above_diagonal = 1 - np.tri(shape.n_units)[:, :, None]
        shares += link_terms(means, self.weights["within"] * above_diagonal, means)
        # A link between two slices gives half of its term to each.
        halves = link_terms(means[:-1], self.weights["between"], means[1:]) / 2
        halves[corpus.positions()[1:] == 0] = 0
        shares[:-1] += halves
        shares[1:] += halves

        shares = shares.reshape(len(shares), shape.n_classes, shape.n_groups)
        scores = shape.gain * shares.sum(axis=2)
        if self.weights["visible"].size:
            biases = self.weights["visible"].reshape(-1, shape.n_classes)
            scores += biases[visible_rows(corpus, shape)].sum(axis=1)
        return scores

    def _feature_scores(self, n_features: int, slices: Any, activities: Activities) -> np.ndarray:
        """Multiply each number in view by the score's derivative by it, and sum by feature.

        With the active shared units held fixed, a hidden unit's input is linear in those numbers.
        """
        shape = self.shape
        vectors = slices.frames
        is_active = activities.shared[:, : shape.n_shared] > 0
        means = activities.means
        rows = slices.per_symbol(np.arange(len(slices)))
        out = np.zeros((len(slices), n_features, shape.n_classes))
        for label in range(shape.n_classes):
            chains = slice(label * shape.n_groups, (label + 1) * shape.n_groups)
            inputs = self.weights["inputs"][:, :, chains]
            slopes = np.tensordot(means[:, :, chains], inputs, ([1, 2], [1, 2]))
            if shape.n_shared:
                slopes = (slopes * is_active) @ self.weights["shared"].T
            terms = (slopes * vectors).reshape(len(vectors), shape.width // n_features, n_features)
            np.add.at(out[:, :, label], rows, shape.gain * terms.sum(axis=1))
        return out
