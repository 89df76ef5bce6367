"""How to descend, and what an epoch of descent reports."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .layout import Weights


@dataclass(frozen=True)
class Schedule:
    """How to descend. Spans are in epochs."""

    solver: str
    learning_rate: float
    max_iter: int
    patience: int
    tol: float
    averaging: float
    early_stopping: bool = True
    """Whether held-out rows decide when to cut the rate and stop. If not, they are only scored."""
    relative_tol: float = 0.0
    """A gain must pass this share of the loss, as well as ``tol``."""
    cuts_rate: bool = True
    """Whether the search goes on at a lower rate after its first stall."""
    warm_up_updates: int = 0
    """The rate rises from zero over this many updates."""
    final_share: float = 0.35
    """The length of the last passes, over all rows, as a share of the epochs before them."""
    min_final_epochs: int = 0
    """Their least length, for data whose best validation loss may come early by chance."""
    max_final_share: float = math.inf
    """The most that this least length may be, as a share of the epochs up to the best one."""
    final_rate: float = 0.0
    """The share of the rate at which those passes end. Above 0, their weights are averaged."""
    min_updates: int = 50
    """An epoch of small data repeats its pass until it has about this many updates."""
    min_total_updates: int = 600
    """Without early stopping, passes repeat only until the whole fit has about this many."""
    forgetting: float = 0.001
    """The weight of the latest gradient in Adam's mean square: 1 less its ``beta_2``."""
    stream_updates: int = 1000
    """In a stream, the rate falls as one over the square root of updates in units of this."""

    @property
    def max_held_out_epochs(self) -> int:
        """The most epochs that leave the held-out rows out, so that the last passes fit in."""
        return math.ceil(self.max_iter / (1 + self.final_share))

    def n_final_epochs(self, n_done: int, n_useful: int) -> int:
        """Give the length of the last passes, where the best of ``n_done`` was ``n_useful``."""
        least = min(self.min_final_epochs, self.max_final_share * n_useful)
        wanted = math.ceil(max(self.final_share * n_useful, least))
        return min(wanted, self.max_iter - n_done)


class Epoch(NamedTuple):
    """The state of training after an epoch. Weights are on the host, with their padding."""

    loss: float
    validation_loss: float
    """NaN if the epoch held no rows out."""
    weights: Weights
    best: Weights
    """The weights to keep, should training end here."""
    unexposed: Weights | None = None
    """The best weights that have not been trained on the held-out rows, if there are any."""
    is_cut_short: bool = False
    """Whether ``max_iter`` came while the validation loss was still falling."""
