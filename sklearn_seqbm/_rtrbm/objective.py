"""What the two RTRBMs' objectives share: the recurrent weights, and batches as tries."""

from typing import NamedTuple

import numpy as np

from .._compute.device import Device
from .._parameters import draw_seed
from .._training.layout import Layout, Weights
from .._training.objective import Objective
from .._training.rows import Rows, deal
from .carry import Carry
from .cpu_recurrence import transpose
from .recurrence import Recurrence
from .trie import Trie, build_tries, count_pieces, sort_keys, truncated
from .weights import RTRBMSettings

_FLOPS_WORTH_A_THREAD = 1e8


class Shard(NamedTuple):
    trie: Trie
    dropout: float
    n_gibbs_steps: int
    seed: int
    carry: Carry | None = None


def _deal_sorted(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal sorted pieces to random batches of these sizes, in which they stay sorted.

    Dealing neighbours in pairs would shrink the tries by a fifth, but costs 0.003 nats a symbol.
    """
    batches = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
    return np.argsort(rng.permutation(batches), kind="stable")


class RecurrentObjective(Objective):
    """The loss per step of an RTRBM. A subclass supplies the visible layer."""

    def __init__(self, settings: RTRBMSettings, layout: Layout, device: Device) -> None:
        self.settings = settings
        self.layout = layout
        self.device = device
        self.batch_size = settings.batch_size
        self.recurrence = Recurrence(settings, device)
        self._transposed = device.empty(settings.width, settings.width)
        self._carry: Carry | None = None

    def share_out(self, rows: Rows) -> None:
        """Choose the number of shards for training on rows like these."""
        n_pieces = count_pieces(rows.corpus, self.settings.bptt_steps).sum()
        steps = len(rows.corpus.codes) / n_pieces * min(self.batch_size, n_pieces)
        # A shard of few rows would make the recurrence's matrix products inefficient.
        work = min(6 * self.layout.size * steps / _FLOPS_WORTH_A_THREAD, self.batch_size / 64)
        # Each shard has its own gradient for every visible unit, so needs as many steps.
        self._share_out(min(work, steps / self.layout.blocks["drive"].shape[0]), 1)

    def n_items(self, rows: Rows) -> int:
        return int(count_pieces(rows.corpus, self.settings.bptt_steps).sum())

    def mass(self, rows: Rows) -> float:
        return float(rows.weights.astype(np.float64) @ rows.corpus.lengths)

    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Shard]:
        settings = self.settings
        codes = rows.corpus.codes
        pieces = truncated(rows.corpus, settings.bptt_steps)
        order = np.argsort(sort_keys(codes, pieces.starts, pieces.stops), kind="stable")
        n_shards = min(self.n_shards, len(order))
        bounds = deal(len(order), self.batch_size, n_shards)
        if rng is not None:
            order = order[_deal_sorted(np.diff(bounds[::n_shards]), rng)]
        pieces = pieces.take(order)
        tries = build_tries(codes, pieces, bounds, rows.weights[pieces.rows], self.device)
        if rng is None:
            return [Shard(trie, 0.0, 1, 0) for trie in tries]
        first, last = settings.cd_steps or (0, 0)
        n_steps = round(first + (last - first) * min(progress, 1))
        carry = self._carry_for(rows)
        return [Shard(trie, settings.dropout, n_steps, draw_seed(rng), carry) for trie in tries]

    def _carry_for(self, rows: Rows) -> Carry | None:
        """Give what a new pass over these rows starts its pieces from. Only gates need it."""
        settings = self.settings
        if self._carry and self._carry.rows is rows:
            self._carry = self._carry.for_next_pass()
        elif settings.gated:
            pieces = truncated(rows.corpus, settings.bptt_steps)
            self._carry = Carry.of(rows, pieces, settings.width, self.device)
        return self._carry

    def prepare(self, weights: Weights) -> Weights:
        transpose(weights["recurrent"], self._transposed)
        return weights | {"transposed": self._transposed}

    def load(self, weights: Weights) -> Weights:
        """Pad fitted weights from the host, and prepare them."""
        return self.prepare(self.layout.views(self.device.floats(self.layout.pack(weights))))
