"""The recurrence on a GPU. One launch runs all the steps of many sequences."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._compute.cuda import multiply
from ..._compute.device import Array, Device
from ..._input.corpus import Corpus, offsets_of
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..carry import Carry
from ..cpu_recurrence import Trace
from ..recurrence import Recurrence, States, Window
from ..weights import RTRBMSettings
from .launching import in_tiles, kernels

_ROWS_A_NODE = 8  # Its states, their copies and its priors, with room for the buffers to grow.
# A card that drives a display ends any launch after two seconds. A block's steps follow one
# another, so they are bounded apart from the memory: by their number, and by the weights they read.
_MOST_STEPS = 1024
_MOST_WEIGHTS_READ = 2**28


class CudaRecurrence(Recurrence):
    """Sequences lie end to end, and ``offsets`` gives the first node of each.

    Where ``inputs`` is None, ``drive`` and ``gate`` have a row for each node's own target.
    """

    def __init__(self, settings: RTRBMSettings, device: Device) -> None:
        super().__init__(settings, device)
        self.visible_floats = 0
        """What the visible layer needs for each node of a window."""

    def window_size(self) -> int:
        """Give how many nodes fit the free memory."""
        floats_a_node = _ROWS_A_NODE * self.width + self.visible_floats
        return max(self.device.chunk_floats(0) // floats_a_node, 1)

    def _run(
        self,
        weights: Weights,
        n_slots: int,
        offsets: Array | None,
        inputs: Array | None,
        parents: Array | None,
        earlier: States | None,
        trace: Trace,
        dropout: float = 0.0,
        seed: int = 0,
        positions: Array | None = None,
        carry: Carry | None = None,
    ) -> None:
        """Fill a trace: from the root, or from the states ``earlier[parents]``."""
        in_tiles(
            kernels().unroll,
            n_slots,
            self.width,
            offsets,
            inputs,
            parents,
            None if earlier is None else earlier.biases,
            None if earlier is None else earlier.activities,
            self.width,
            weights["drive"],
            weights.get("gate"),
            weights.get("gate_bias"),
            weights["recurrent"],
            weights["hidden"],
            weights["initial"],
            self._n_hidden,
            self._n_slow,
            dropout,
            seed,
            trace.biases,
            trace.activities,
            trace.means,
            trace.kept,
            positions,
            carry.cuts if carry else None,
            carry.previous if carry else None,
            carry.current if carry else None,
        )

    def unroll_batch(
        self,
        weights: Weights,
        offsets: Array,
        inputs: Array | None,
        n_nodes: int,
        scratch: Scratch,
        dropout: float,
        seed: int,
        positions: Array | None = None,
        carry: Carry | None = None,
    ) -> Trace:
        """Run pieces from their roots, keeping what ``pass_back`` needs."""
        activities = scratch("activities", n_nodes, self.width)
        trace = Trace(
            biases=scratch("biases", n_nodes, self.width),
            activities=activities,
            means=scratch("means", n_nodes, self.width) if self.gated else activities,
            kept=scratch("kept", n_nodes, self.width) if dropout else activities,
        )
        n_slots = len(offsets) - 1
        self._run(
            weights, n_slots, offsets, inputs, None, None, trace, dropout, seed, positions, carry
        )
        return trace

    def pass_back(
        self,
        weights: Weights,
        offsets: Array,
        inputs: Array | None,
        trace: Trace,
        d_biases: Array,
        d_kept: Array | None,
        scratch: Scratch,
        dropout: float,
        seed: int,
        gradient: Weights,
    ) -> None:
        """Carry each node's own gradients back through time, into ``gradient``.

        The last row of the drive and the gate gets none: it is UNKNOWN's, or the last node's.
        """
        n_slots = len(offsets) - 1
        in_tiles(
            kernels().pass_back,
            n_slots,
            self.width,
            offsets,
            inputs,
            len(gradient["drive"]) - 1,
            self.width,
            weights.get("gate"),
            weights.get("gate_bias"),
            weights["transposed"],
            self._n_slow,
            dropout,
            seed,
            trace.activities,
            trace.means,
            d_kept,
            scratch("carried", n_slots, self.width),
            d_biases,
            gradient["drive"],
            gradient.get("gate"),
            gradient.get("gate_bias"),
            gradient["hidden"],
            gradient["initial"],
        )
        multiply(trace.kept.T, d_biases, gradient["recurrent"])

    def advance(self, weights: Weights, states: States, rows: Array, inputs: Array) -> States:
        biases = self.device.empty(len(rows), self.width)
        activities = self.device.empty(len(rows), self.width)
        trace = Trace(biases, activities, activities, activities)
        self._run(weights, len(rows), None, inputs, rows, states, trace)
        return States(biases, activities)

    def _windows_of(
        self, weights: Weights, corpus: Corpus, rows: np.ndarray, n_nodes: int, scratch: Scratch
    ) -> Iterator[Window]:
        """Run these rows, longest first, for as many steps at a time as make ``n_nodes``."""
        put = self.device.put
        starts = corpus.offsets[rows]
        n_left = corpus.lengths[rows]
        parents = earlier = None
        most_steps = min(_MOST_STEPS, _MOST_WEIGHTS_READ // self.width**2)
        while len(starts):
            lengths = np.minimum(n_left, min(n_nodes // len(starts), most_steps))
            offsets = offsets_of(lengths)
            positions = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
            inputs = put(corpus.codes[positions - 1])  # A root's is not read.
            biases = scratch("biases", len(positions), self.width)
            activities = scratch("activities", len(positions), self.width)
            trace = Trace(biases, activities, activities, activities)
            self._run(weights, len(starts), put(offsets), inputs, parents, earlier, trace)
            nodes = self.device.xp.arange(len(positions), dtype=np.int32)
            targets = put(corpus.codes[positions])
            yield Window(biases, activities, nodes, targets, positions, scratch)

            goes_on = n_left > lengths
            starts = (starts + lengths)[goes_on]
            n_left = (n_left - lengths)[goes_on]
            earlier = States(biases, activities)[put(offsets[1:][goes_on] - 1)]
            parents = nodes[: len(starts)]

    def sweep(
        self,
        weights: Weights,
        corpus: Corpus,
        visit: Callable[[Window], Any],
        n_nodes: int | None = None,
    ) -> None:
        """As on the CPU, but each event has a node of its own, and windows fit the free memory."""
        n_nodes = n_nodes or self.window_size()
        n_rows = -(-n_nodes // 4)
        order = np.argsort(-corpus.lengths, kind="stable")
        scratch = Scratch(self.device)
        with self.device.working():
            for start in range(0, len(corpus), n_rows):
                rows = order[start : start + n_rows]
                for window in self._windows_of(weights, corpus, rows, n_nodes, scratch):
                    visit(window)

    def _add_states(
        self, window: Window, rows: np.ndarray, shares: np.ndarray, out: States
    ) -> None:
        kernels().pool(
            window.biases.size,
            self.width,
            window.biases,
            window.activities,
            self.device.put(rows),
            self.device.put(shares),
            out.biases,
            out.activities,
        )

    def pooled_activities(self, weights: Weights, corpus: Corpus, pooling: str) -> np.ndarray:
        pooled = np.empty((len(corpus), self._n_hidden), np.float32)
        n_rows = self.window_size()
        for start in range(0, len(corpus), n_rows):
            part = corpus.slice(start, start + n_rows)
            pooled[start : start + n_rows] = super().pooled_activities(weights, part, pooling)
        return pooled
