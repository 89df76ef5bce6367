"""The deterministic recurrence that both RTRBMs share, and its gradient through time.

For each node, ``activities`` are the hidden units' state after its input, and ``biases`` is the
dynamic hidden bias that they give the next step::

    means      = sigmoid(biases[parent] + drive[input])
    opening    = sigmoid(gate_bias + gate[input])
    proposal   = floor + (1 - floor) * means
    activities = activities[parent] + opening * (proposal - activities[parent])
    biases     = hidden + dropout(activities) @ recurrent

At a root, the biases are ``initial``, and the activities are zero unless ``carry`` gives them.
``floor`` is -1 for the slow units and 0 for the rest. Without gates, ``opening`` is 1 and no unit
is slow, so the activities are the means.

Hidden units are padded to whole vectors; ``live`` is 1 for the real ones and 0 for the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._compute.device import Array, Device
from .._input.corpus import Corpus
from .._training.layout import Weights
from .._training.objective import Scratch
from . import cpu_recurrence as kernels
from .carry import Carry
from .cpu_recurrence import Cell, Trace
from .trie import Trie, build_tries, sort_keys, whole
from .weights import RTRBMSettings

_WINDOW_FLOATS = 2**18


@dataclass(frozen=True)
class States:
    """All that the past passes on, for some sequences. Both have the shape ``(n, width)``."""

    biases: Array
    activities: Array

    def __len__(self) -> int:
        return len(self.biases)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.biases[rows], self.activities[rows])


class Window(NamedTuple):
    """Some levels of a trie: the states of their nodes, and the events that those predict."""

    biases: Array
    activities: Array
    nodes: Array
    targets: Array
    positions: np.ndarray
    scratch: Scratch


class Recurrence:
    """The recurrence for one set of hidden units.

    In the ``weights`` that its methods take, ``drive`` and ``gate`` have a row for each input code.
    """

    def __init__(self, settings: RTRBMSettings, device: Device) -> None:
        self.device = device
        self.width = settings.width
        self.gated = settings.gated
        self._n_hidden = settings.n_hidden
        self._n_slow = settings.n_slow
        self.live = device.floats(np.arange(self.width) < settings.n_hidden)
        self.floor = device.floats(np.where(np.arange(self.width) < settings.n_slow, -1, 0))

    def _cell(self, weights: Weights) -> Cell:
        drive = weights["drive"]
        hidden = weights["hidden"]
        if self.gated:
            return Cell(drive, weights["gate"], weights["gate_bias"], weights["recurrent"], hidden)
        return Cell(drive, drive[:0], hidden[:0], weights["recurrent"], hidden)

    def unroll(
        self,
        weights: Weights,
        trie: Trie,
        scratch: Scratch,
        dropout: float,
        seed: int,
        carry: Carry | None = None,
    ) -> Trace:
        """Run a whole trie from its roots, keeping what ``backward`` needs."""
        shape = (int(trie.levels[-1]), self.width)
        activities = scratch("activities", *shape)
        trace = Trace(
            biases=scratch("biases", *shape),
            activities=activities,
            means=scratch("means", *shape) if self.gated else activities,
            kept=scratch("kept", *shape) if dropout else activities,
        )
        roots = slice(len(trie.roots))
        trace.biases[roots] = weights["initial"]
        trace.kept[roots] = 0
        trace.activities[roots] = carry.previous[carry.cuts[trie.roots]] if carry else 0
        kernels.forward(
            self._cell(weights),
            self.live,
            self.floor,
            trie.levels,
            trie.parents,
            trie.inputs,
            float(dropout),
            seed,
            trace,
        )
        if carry:
            carry.record(trie.positions, trie.nodes, trace.activities)
        return trace

    def backward(
        self,
        weights: Weights,
        trie: Trie,
        trace: Trace,
        d_biases: Array,
        d_kept: Array | None,
        dropout: float,
        scratch: Scratch,
        gradient: Weights,
    ) -> None:
        """Carry each node's own gradients back through time, into ``gradient``."""
        n_nodes = len(d_biases)
        d_activities = scratch("d_activities", n_nodes if self.gated else 0, self.width)
        d_activities.fill(0)
        kernels.backward(
            self._cell(weights),
            weights["transposed"],
            self.floor,
            trie.levels,
            trie.parents,
            trie.inputs,
            float(dropout),
            trace,
            d_biases,
            d_biases[:0] if d_kept is None else d_kept,
            d_activities,
            scratch("carried", n_nodes, self.width),
            self._cell(gradient),
            gradient["initial"],
        )

    def advance(self, weights: Weights, states: States, rows: Array, inputs: Array) -> States:
        """Give the states after ``states[rows]`` each read an input."""
        biases = self.device.empty(len(rows), self.width)
        activities = self.device.empty(len(rows), self.width)
        kernels.step(
            self._cell(weights),
            self.live,
            self.floor,
            states.biases,
            states.activities,
            rows,
            inputs,
            0.0,
            0,
            Trace(biases, activities, activities, activities),
            0,
        )
        return States(biases, activities)

    def _windows(
        self, weights: Weights, trie: Trie, n_nodes: int, scratch: Scratch
    ) -> Iterator[Window]:
        """Run a trie about ``n_nodes`` at a time, so that memory does not depend on its depth."""
        cell = self._cell(weights)
        levels = trie.levels
        given = States(weights["initial"], np.zeros((1, self.width), np.float32))
        firsts = np.flatnonzero(np.diff(levels[:-1] // n_nodes, prepend=-1)).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(levels) - 1], strict=True):
            # A window starts from the last level of the one before, and numbers nodes from there.
            base = int(levels[max(first - 1, 0)])
            span = levels[max(first - 1, 0) : stop + 1] - base
            parents = trie.parents[base : levels[stop]] - base
            inputs = trie.inputs[base : levels[stop]]
            biases = scratch("biases", len(inputs), self.width)
            activities = scratch("activities", len(inputs), self.width)
            biases[: len(given)] = given.biases
            activities[: len(given)] = given.activities
            trace = Trace(biases, activities, activities, activities)
            kernels.forward(cell, self.live, self.floor, span, parents, inputs, 0.0, 0, trace)
            given = States(biases[span[-2] :].copy(), activities[span[-2] :].copy())

            own = slice(int(levels[first]) - base, None)
            events = slice(int(trie.event_levels[first]), int(trie.event_levels[stop]))
            yield Window(
                biases[own],
                activities[own],
                trie.nodes[events] - int(levels[first]),
                trie.targets[events],
                trie.positions[events],
                scratch,
            )

    def sweep(
        self,
        weights: Weights,
        corpus: Corpus,
        visit: Callable[[Window], Any],
        n_nodes: int | None = None,
    ) -> None:
        """Call ``visit`` on windows that cover every position of a corpus with no empty row.

        A window has about ``n_nodes``; by default, as many as stay in the cache. One thread visits
        all the windows of a sequence, in order.
        """
        if not len(corpus):
            return
        n_nodes = n_nodes or window_size(self.width)
        pieces = whole(corpus)
        pieces = pieces.take(np.argsort(sort_keys(corpus.codes, pieces.starts, pieces.stops)))
        # Tries are cut at the same rows whatever the number of threads, so rounding is the same.
        job_size = n_nodes * -(-len(corpus) // (n_nodes * 4 * self.device.n_threads))
        jobs = np.split(np.arange(len(corpus)), range(job_size, len(corpus), job_size))

        def work(rows: np.ndarray) -> None:
            scratch = Scratch(self.device)
            bounds = np.append(np.arange(0, len(rows), n_nodes), len(rows))
            ones = np.ones(len(rows), np.float32)
            for trie in build_tries(corpus.codes, pieces.take(rows), bounds, ones, self.device):
                for window in self._windows(weights, trie, n_nodes, scratch):
                    visit(window)

        with self.device.working() as run:
            run(work, jobs)

    def pool(self, weights: Weights, ended: Corpus, pooling: str) -> States:
        """Give the ``"last"`` or the ``"mean"`` of the states after each row's inputs."""
        rows = ended.per_symbol(np.arange(len(ended), dtype=np.int32))
        if pooling == "mean":
            shares = ended.per_symbol(1 / np.maximum(ended.lengths - 1, 1)).astype(np.float32)
            shares[ended.offsets[:-1]] = 0
        else:
            shares = np.zeros(len(rows), np.float32)
            shares[ended.offsets[1:] - 1] = 1
        biases = self.device.zeros(len(ended), self.width)
        pooled = States(biases, self.device.zeros(len(ended), self.width))

        def visit(window: Window) -> None:
            self._add_states(window, rows[window.positions], shares[window.positions], pooled)

        self.sweep(weights, ended, visit)
        return pooled

    def _add_states(
        self, window: Window, rows: np.ndarray, shares: np.ndarray, out: States
    ) -> None:
        """Add a share of each event's states to those of a row."""
        kernels.pool(window.biases, window.nodes, rows, shares, out.biases)
        kernels.pool(window.activities, window.nodes, rows, shares, out.activities)

    def _as_means(self, activities: Array) -> np.ndarray:
        """Put activities on the host, unpadded, with those of the slow units in [0, 1] too."""
        means = self.device.get(activities)[:, : self._n_hidden].copy()
        means[:, : self._n_slow] = (means[:, : self._n_slow] + 1) / 2
        return means.clip(0, 1, out=means)

    def pooled_activities(self, weights: Weights, corpus: Corpus, pooling: str) -> np.ndarray:
        """Give activities in [0, 1], sequences by units. Those of an empty sequence are zero."""
        pooled = self._as_means(self.pool(weights, corpus.ended(0), pooling).activities)
        pooled[corpus.lengths == 0] = 0
        return pooled

    def activities_along(self, weights: Weights, corpus: Corpus) -> list[np.ndarray]:
        """Give the activities after each input, in [0, 1]: positions by units, a sequence each."""
        ended = corpus.ended(0)
        # The event at a position reads the state after the input before it, if there is one.
        inputs = np.arange(len(ended.codes)) - ended.per_symbol(np.arange(len(ended)) + 1)
        inputs[ended.offsets[:-1]] = -1
        out = np.empty((len(corpus.codes) + 1, self._n_hidden), np.float32)

        def visit(window: Window) -> None:
            out[inputs[window.positions]] = self._as_means(window.activities[window.nodes])

        self.sweep(weights, ended, visit)
        return corpus.split(out[:-1])


def window_size(n_columns: int) -> int:
    """Give how many nodes fit the cache, where each has this many floats."""
    return max(_WINDOW_FLOATS // n_columns, 32)
