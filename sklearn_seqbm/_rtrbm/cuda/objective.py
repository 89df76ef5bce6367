"""What the two RTRBMs' objectives share on a GPU: batches that it deals for itself."""

from typing import Any, NamedTuple

import numpy as np

from ..._compute.device import Device
from ..._parameters import draw_seed
from ..._training.layout import Layout
from ..._training.rows import Rows
from ..carry import Carry
from ..objective import RecurrentObjective
from ..weights import RTRBMSettings
from .batches import Deck
from .recurrence import CudaRecurrence


class Shard(NamedTuple):
    """One batch, before it is dealt. Making one gives the GPU no work."""

    deck: Deck
    number: int
    key: int = 0
    """Chooses the shuffle, so all batches of a pass have the same."""
    dropout: float = 0.0
    dropout_seed: int = 0
    n_gibbs_steps: int = 0
    gibbs_seed: int = 0
    carry: Carry | None = None


class CudaObjective(RecurrentObjective):
    """An RTRBM's objective whose updates need no transfer, and a fixed number of calls."""

    recurrence: CudaRecurrence

    def __init__(self, settings: RTRBMSettings, layout: Layout, device: Device) -> None:
        super().__init__(settings, layout, device)
        self.recurrence = CudaRecurrence(settings, device)
        self._deck: Deck | None = None

    def shards(self, rows: Rows, rng: np.random.Generator | None, progress: float) -> list[Any]:
        settings = self.settings
        if self._deck is None or self._deck.rows is not rows:
            self._deck = None  # Frees its memory before the next is made.
            self._deck = Deck(rows, settings.bptt_steps, self.batch_size, self.device)
        deck = self._deck
        if rng is None:
            return [Shard(deck, number) for number in range(deck.n_batches)]
        first, last = settings.cd_steps or (0, 0)
        n_steps = round(first + (last - first) * min(progress, 1))
        key = draw_seed(rng)
        dropout = settings.dropout
        carry = self._carry_for(rows)
        return [
            Shard(deck, number, key, dropout, draw_seed(rng), n_steps, draw_seed(rng), carry)
            for number in range(deck.n_batches)
        ]
