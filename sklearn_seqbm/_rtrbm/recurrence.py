"""The deterministic recurrence that both RTRBMs share, and its gradient through time.

For each node, ``activities`` are the hidden units' means after its input, and ``biases`` is the
dynamic hidden bias that they give the next step::

    activities = sigmoid(biases[parent] + drive[input])
    biases     = hidden + activities @ recurrent          (``initial`` at the root)

Hidden units are padded to whole vectors; ``live`` is 1 for the real ones and 0 for the rest.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._compute.device import Array, Device
from .._compute.simd import padded
from .._input.corpus import Corpus
from .._training.layout import Weights
from .._training.objective import Scratch
from .trie import Trie, build_tries, sort_keys, whole


class Window(NamedTuple):
    """Some levels of a trie: the states of their nodes, and the events that those predict."""

    biases: Array
    activities: Array
    nodes: Array
    targets: Array
    positions: np.ndarray
    scratch: Scratch


class Recurrence:
    """The recurrence for one number of hidden units on one device."""

    def __init__(self, n_hidden: int, device: Device) -> None:
        self.device, self.kernels = device, device.kernels(__package__)
        self.width = padded(n_hidden)
        self.live = device.floats(np.arange(self.width) < n_hidden)

    def forward(
        self,
        weights: Weights,
        drive: Array,
        given: Array,
        levels: np.ndarray,
        parents: Array,
        inputs: Array,
        scratch: Scratch,
        dropout: float = 0.0,
        seed: int = 0,
    ) -> tuple[Array, Array]:
        """Give the biases and activities of these levels. The first has the biases ``given``."""
        shape = (int(levels[-1] - levels[0]), self.width)
        biases, activities = scratch("biases", *shape), scratch("activities", *shape)
        biases[: len(given)], activities[: len(given)] = given, 0
        self.kernels.forward(
            biases,
            activities,
            levels,
            parents,
            inputs,
            drive,
            weights["recurrent"],
            weights["hidden"],
            self.live,
            float(dropout),
            seed,
        )
        return biases, activities

    def unroll(
        self,
        weights: Weights,
        drive: Array,
        trie: Trie,
        scratch: Scratch,
        dropout: float,
        seed: int,
    ) -> tuple[Array, Array]:
        """Run a whole trie from its root."""
        tree = (trie.levels, trie.parents, trie.inputs)
        return self.forward(weights, drive, weights["initial"], *tree, scratch, dropout, seed)

    def backward(
        self,
        weights: Weights,
        trie: Trie,
        activities: Array,
        d_biases: Array,
        d_activities: Array | None,
        dropout: float,
        scratch: Scratch,
        d_drive: Array,
        gradient: Weights,
    ) -> None:
        """Carry each node's own gradients back through time, into ``d_drive`` and ``gradient``."""
        self.kernels.backward(
            d_biases,
            activities,
            activities[:0] if d_activities is None else d_activities,
            trie.levels,
            trie.parents,
            trie.inputs,
            weights["transposed"],
            float(dropout),
            scratch("carried", *activities.shape),
            d_drive,
            gradient["hidden"],
            gradient["recurrent"],
        )
        gradient["initial"][...] = d_biases[:1]

    def advance(
        self, weights: Weights, drive: Array, biases: Array, rows: Array, inputs: Array
    ) -> tuple[Array, Array]:
        """Give the biases and activities after ``biases[rows]`` each read an input."""
        shape = (len(rows), self.width)
        following, activities = self.device.empty(*shape), self.device.empty(*shape)
        self.kernels.step(
            biases,
            rows,
            inputs,
            drive,
            weights["recurrent"],
            weights["hidden"],
            self.live,
            0.0,
            0,
            following,
            activities,
        )
        return following, activities

    def _windows(
        self, weights: Weights, drive: Array, trie: Trie, n_nodes: int, scratch: Scratch
    ) -> Iterator[Window]:
        """Run a trie about ``n_nodes`` at a time, so that memory does not depend on its depth."""
        levels, given = trie.levels, weights["initial"]
        firsts = np.flatnonzero(np.diff(levels[:-1] // n_nodes, prepend=-1)).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(levels) - 1], strict=True):
            span = levels[max(first - 1, 0) : stop + 1]
            biases, activities = self.forward(
                weights, drive, given, span, trie.parents, trie.inputs, scratch
            )
            given = biases[int(span[-2] - span[0]) :].copy()
            skipped = int(levels[first] - span[0])
            events = slice(int(trie.event_levels[first]), int(trie.event_levels[stop]))
            yield Window(
                biases[skipped:],
                activities[skipped:],
                trie.nodes[events] - int(levels[first]),
                trie.targets[events],
                trie.positions[events],
                scratch,
            )

    def sweep(
        self,
        weights: Weights,
        drive: Array,
        corpus: Corpus,
        n_outputs: int,
        visit: Callable[[Window], Any],
    ) -> None:
        """Call ``visit`` on windows that cover every position of a corpus with no empty row.

        One thread visits all the windows of a sequence, in order.
        """
        if not len(corpus):
            return
        floats = 2**26 if self.device.is_gpu else 2**18
        n_nodes = max(floats // max(self.width, n_outputs // 4), 32)
        pieces = whole(corpus)
        pieces = pieces.take(np.argsort(sort_keys(corpus.codes, pieces.starts, pieces.stops)))
        # Tries are cut at the same rows whatever the number of threads, so rounding is the same.
        lot_size = n_nodes * -(-len(corpus) // (n_nodes * 4 * self.device.n_threads))
        lots = np.split(np.arange(len(corpus)), range(lot_size, len(corpus), lot_size))

        def work(lot: np.ndarray) -> None:
            scratch = Scratch(self.device)
            bounds = np.append(np.arange(0, len(lot), n_nodes), len(lot))
            ones = np.ones(len(lot), np.float32)
            for trie in build_tries(corpus.codes, pieces.take(lot), bounds, ones, self.device):
                for window in self._windows(weights, drive, trie, n_nodes, scratch):
                    visit(window)

        with self.device.working() as run:
            run(work, lots)

    def pool(
        self, weights: Weights, drive: Array, ended: Corpus, field: str, pooling: str
    ) -> Array:
        """Give the ``"last"`` or ``"mean"`` of a field of ``Window`` over each row's inputs."""
        device = self.device
        rows = ended.per_symbol(np.arange(len(ended), dtype=np.int32))
        if pooling == "mean":  # The root's activities are zero.
            shares = ended.per_symbol(1 / np.maximum(ended.lengths - 1, 1)).astype(np.float32)
        else:
            shares = np.zeros(len(rows), np.float32)
            shares[ended.offsets[1:] - 1] = 1
        pooled = device.zeros(len(ended), self.width)

        def visit(window: Window) -> None:
            into, by = device.put(rows[window.positions]), device.put(shares[window.positions])
            self.kernels.pool(getattr(window, field), window.nodes, into, by, pooled)

        self.sweep(weights, drive, ended, 0, visit)
        return pooled
