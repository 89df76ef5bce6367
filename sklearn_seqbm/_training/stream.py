"""Training on a stream of chunks, each of which acts in proportion to its share of the data.

The optimiser's own weights follow the latest rows. The model is their running average, in which a
batch counts for its share of all the weight seen. So a few odd rows cannot undo a long fit, and
many rows of a new kind are learnt.

References
----------
Polyak and Juditsky (1992). Acceleration of stochastic approximation by averaging.
Malladi, Lyu, Panigrahi and Arora (2022). On the SDEs and scaling rules for adaptive gradient
algorithms.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._compute.threads import Threads
from .._parts import part
from .layout import Layout, Weights
from .objective import Objective
from .optimizer import Optimizer, fresh_state
from .rows import Rows
from .schedule import Epoch, Schedule

# Weights from early in a stream were still being learnt, so the average spans only this much of it.
_AVERAGED_SHARE = 1 / 8
_WILD_CHANGE = 5.0  # Of one weight, in one call.


@part
@dataclass(frozen=True)
class Stream:
    """What one call of ``partial_fit`` hands to the next. ``Stream()`` starts from scratch."""

    span: float = 0.0
    """The total count of the rows that the running average stands for."""
    optimizer_state: np.ndarray | None = None
    """Shape (4, n_weights): the flat weights, their average and Adam's two moments."""
    n_updates: int = 0
    n_batches: float = 0.0
    """The updates so far, with one on a part-filled batch counting for that part."""

    @classmethod
    def after_fit(cls, rows: Rows) -> Self:
        """Give the state in which a whole fit on these rows leaves a model."""
        return cls(float(rows.counts.sum()))

    def share_of(self, rows: Rows) -> float:
        """Give about the share that a chunk will have in the running average."""
        count = float(rows.counts.sum())
        return -math.expm1(-count / (self.span + count * _AVERAGED_SHARE))

    def grown(
        self, old: Layout, new: Layout, start: Weights, places: dict[str, Any] | None = None
    ) -> Self:
        """Move the optimiser's state to a layout whose blocks have grown, or that has more blocks.

        ``start`` has the model's weights in their new places. New weights begin from it, with no
        moments. An old block keeps its indices, or goes to ``new_block[places[name]]``, where the
        index may be the new number of each old row. Old rows past those, its padding, are dropped.
        """
        if self.optimizer_state is None:
            return self
        state = fresh_state(new.pack(start))
        for old_flat, new_flat in zip(self.optimizer_state, state, strict=True):
            new_blocks = new.views(new_flat)
            for name, block in old.views(old_flat).items():
                index = (places or {}).get(name, tuple(map(slice, block.shape)))
                new_blocks[name][index] = block[tuple(map(slice, new_blocks[name][index].shape))]
        return replace(self, optimizer_state=state)

    def learn(
        self,
        objective: Objective,
        schedule: Schedule,
        start: Weights,
        rows: Rows,
        run: Threads,
        rng: np.random.Generator,
    ) -> tuple[Epoch, Self]:
        """Make one pass over a chunk, from the model's weights ``start``. Give the next state."""
        state = self.optimizer_state
        if state is None:
            state = fresh_state(objective.layout.pack(start))
        n_batches = objective.n_batches(rows)
        fill = objective.n_items(rows) / (n_batches * objective.batch_size)
        optimizer = Optimizer(objective, run, state, schedule, self.n_updates, fill)

        progress = self.n_batches / n_batches / schedule.max_iter
        batches = optimizer.batches(objective.shards(rows, rng, progress))
        mass = objective.mass(rows)
        count = float(rows.counts.sum()) / len(batches)
        span = self.span
        for index, batch in enumerate(batches):
            rate = (1 + (self.n_batches + index * fill) / schedule.stream_updates) ** -0.5
            span += count * _AVERAGED_SHARE if schedule.averaging else 0
            optimizer.step(batch, mass / len(batches), rate, count / max(span, count))

        # A sound model may well find a chunk of odd rows far less likely than guessing does.
        final_state = objective.device.get(optimizer.state)
        is_steady = np.abs(final_state[0] - state[0]).max(initial=0) < _WILD_CHANGE
        loss = optimizer.take_checked_loss(mass, rows_are_to_blame=is_steady)
        weights = optimizer.averaged_weights()
        following = type(self)(
            span,
            final_state,
            optimizer.n_updates,
            self.n_batches + len(batches) * fill,
        )
        return Epoch(loss, math.nan, weights, weights), following
