"""The classes' Boltzmann modules: their weights, inference, scores and gradient.

Given the string, each group of each class is an independent *chain* of slices. Chain
``class * n_groups + group`` is the last axis of the hidden weights, so one vector instruction, or
one warp, serves many chains. With ``units`` to a group:

=========  ================================  ====================================================
symbols    window, codes, units, chains      from each symbol in view; END is "beyond the string"
fields     3 + n_positions, units, chains    the bias; at the start; at the end; by position
within     units, units, chains              inside a slice, above the diagonal
between    units, units, chains              from one slice to the next
visible    1 + n_positions, codes, classes   the symbols' own biases: anywhere; by position
intercept  classes
=========  ================================  ====================================================
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._compute.device import Array, Device
from .._compute.simd import padded
from .._input.corpus import Corpus
from .._training.layout import Weights
from .._training.objective import Scratch

MAX_EXACT_UNITS = 8
HIDDEN_BLOCKS = ("symbols", "fields", "within", "between")


@dataclass(frozen=True)
class Shape:
    """The sizes of a set of modules. ``n_codes`` counts END and UNKNOWN."""

    n_classes: int
    n_codes: int
    n_groups: int
    n_units: int
    window: int
    n_positions: int

    def arrays(self, *, pad: bool = False) -> dict[str, tuple[int, ...]]:
        n_chains, n_classes, units = self.n_classes * self.n_groups, self.n_classes, self.n_units
        if pad:
            n_chains, n_classes = padded(n_chains), padded(n_classes)
        return {
            "symbols": (self.window, self.n_codes, units, n_chains),
            "fields": (3 + self.n_positions, units, n_chains),
            "within": (units, units, n_chains),
            "between": (units, units, n_chains),
            "visible": (1 + self.n_positions, self.n_codes, n_classes),
            "intercept": (n_classes,),
        }


@dataclass(frozen=True)
class Settling:
    """How to infer the hidden units. At T = 1, sweeps go on until no unit moves by ``tol``."""

    exact: bool = False
    temperatures: tuple[float, ...] = (1.0,)
    tol: float = 0.03
    max_sweeps: int = 30


class Strings(NamedTuple):
    """Some rows on the device. Row ``i`` starts at ``codes[offsets[i] - offsets[0]]``."""

    codes: Array
    offsets: Array

    @classmethod
    def of(cls, corpus: Corpus, device: Device) -> "Strings":
        return cls(device.put(corpus.codes), device.put(corpus.offsets))


class Settled(NamedTuple):
    """The result of inference."""

    means: Array
    """Positions by units by chains."""
    pairs: Array
    """Rows by 2 by units by units by chains: summed correlations, within and between slices."""
    chain_scores: Array
    """Rows by chains: minus the free energy."""


class Modules:
    """The computations of one shape of modules on one device."""

    def __init__(self, shape: Shape, settling: Settling, device: Device) -> None:
        self.shape, self.settling, self.device = shape, settling, device
        self.kernels = device.kernels(__package__)
        self.n_chains = padded(shape.n_classes * shape.n_groups)
        self._temperatures = device.put(np.array(settling.temperatures, dtype=np.float32))
        self._every_class = device.put(np.zeros(0, np.int32))
        # A tuple's length is part of its type, so the CPU kernels are compiled for this size.
        self._units = (0,) * shape.n_units

    def floats_per_symbol(self) -> int:
        """Give about how much memory inference takes."""
        states = 2**self.shape.n_units if self.settling.exact and self.device.is_gpu else 0
        return max(self.n_chains * (2 * self.shape.n_units + states), padded(self.shape.n_classes))

    def rows_within(self, floats: int, mean_length: float) -> int:
        """Give how many rows can be worked on at once in this many floats, and at least one."""
        return max(int(floats / ((mean_length + 1) * self.floats_per_symbol())), 1)

    def infer(
        self, weights: Weights, strings: Strings, scratch: Scratch, only: Array | None = None
    ) -> Settled:
        """Settle every chain on each row, or only those of the row's class in ``only``."""
        n_rows, units, settling = len(strings.offsets) - 1, self.shape.n_units, self.settling
        settled = Settled(
            scratch("means", len(strings.codes), units, self.n_chains),
            scratch("pairs", n_rows, 2, units, units, self.n_chains),
            scratch("chain_scores", n_rows, self.n_chains),
        )
        if units:
            rows = (*strings, self._every_class if only is None else only, self.shape.n_groups)
            common = (*rows, *(weights[name] for name in HIDDEN_BLOCKS), self._units, *settled)
            if settling.exact:
                self.kernels.sum_exactly(*common)
            else:
                self.kernels.settle(*common, self._temperatures, settling.tol, settling.max_sweeps)
        return settled

    def scores(
        self, weights: Weights, strings: Strings, settled: Settled, scratch: Scratch
    ) -> Array:
        """Give each module's score: rows by padded classes."""
        out = scratch("scores", len(strings.offsets) - 1, len(weights["intercept"]))
        self.kernels.class_scores(
            *strings,
            settled.chain_scores,
            self.shape.n_classes,
            self.shape.n_groups,
            weights["visible"],
            weights["intercept"],
            out,
        )
        return out

    def add_gradient(
        self, strings: Strings, settled: Settled, deltas: Array, gradient: Weights
    ) -> None:
        """Add the gradient of ``sum(deltas * scores)``: the correlations that the weights join."""
        self.kernels.visible_gradient(*strings, deltas, gradient["visible"], gradient["intercept"])
        if self.shape.n_units:
            self.kernels.hidden_gradient(
                *strings,
                deltas,
                self.shape.n_classes,
                self.shape.n_groups,
                self._units,
                settled.means,
                settled.pairs,
                *(gradient[name] for name in HIDDEN_BLOCKS),
            )

    def gibbs(
        self, weights: Weights, strings: Strings, labels: Array, n_sweeps: int, seed: int
    ) -> Strings:
        """Give where a Gibbs chain from each row gets to, in the module of its label."""
        moved = Strings(strings.codes.copy(), strings.offsets)
        blocks = (weights[name] for name in (*HIDDEN_BLOCKS, "visible"))
        self.kernels.gibbs(*moved, labels, self.shape.n_groups, *blocks, n_sweeps, seed)
        return moved

    def _each_chunk(self, weights: Weights, corpus: Corpus, visit: Callable[..., None]) -> None:
        floats = 2**27 if self.device.is_gpu else 2**20
        per_row = 1 + self.shape.n_units // 4
        chunks = corpus.chunks(floats // self.floats_per_symbol() // per_row)
        n_lots = min(len(chunks), 4 * self.device.n_threads)

        def work(lot: int) -> None:
            scratch = Scratch(self.device)
            for start, stop in chunks[lot::n_lots]:
                strings = Strings.of(corpus.slice(start, stop), self.device)
                visit(start, stop, strings, self.infer(weights, strings, scratch), scratch)

        with self.device.working() as run:
            run(work, range(n_lots))

    def score_corpus(self, weights: Weights, corpus: Corpus) -> np.ndarray:
        """Give each module's score on the host: rows by classes."""
        out = np.empty((len(corpus), self.shape.n_classes))

        def visit(
            start: int, stop: int, strings: Strings, settled: Settled, scratch: Scratch
        ) -> None:
            scores = self.device.get(self.scores(weights, strings, settled, scratch))
            out[start:stop] = scores[:, : self.shape.n_classes]

        self._each_chunk(weights, corpus, visit)
        return out

    def activities(self, weights: Weights, corpus: Corpus) -> np.ndarray:
        """Give the units' means on the host: positions by classes by hidden units."""
        shape = self.shape
        out = np.empty(
            (len(corpus.codes), shape.n_classes * shape.n_groups, shape.n_units), np.float32
        )

        def visit(
            start: int, stop: int, strings: Strings, settled: Settled, scratch: Scratch
        ) -> None:
            means = self.device.get(settled.means)[:, :, : out.shape[1]]
            out[corpus.offsets[start] : corpus.offsets[stop]] = means.transpose(0, 2, 1)

        self._each_chunk(weights, corpus, visit)
        return out.reshape(len(out), shape.n_classes, shape.n_groups * shape.n_units)
