"""Carrying the gated units' memory from one piece of a long sequence to the next.

Training cuts long sequences into pieces, and shuffles those. If every piece started from zero, the
slow units would never reach the activities that they have late in a sequence, and the model would
score such steps badly. So a piece starts from the activities that the piece before it reached in
the previous pass. Its lead-in then brings them up to date with the weights.
"""

from typing import NamedTuple, Self

import numpy as np

from .._compute.device import Array, Device
from .._training.rows import Rows
from .trie import Pieces


class Carry(NamedTuple):
    """The activities at each cut, as of two passes. The tables' first rows stay zero.

    A pass reads one table and writes the other, so the order of its shards does not matter.
    """

    rows: Rows
    cuts: Array
    """For each of the rows' codes, its row in the tables if a later piece starts there, else 0."""
    previous: Array
    """Shape ``(1 + n_cuts, width)``."""
    current: Array

    @classmethod
    def of(cls, rows: Rows, pieces: Pieces, width: int, device: Device) -> Self | None:
        """Start from zeros. Give None where no row is cut."""
        starts = pieces.starts[pieces.starts > rows.corpus.offsets[pieces.rows]]
        if not len(starts):
            return None
        cuts = np.zeros(len(rows.corpus.codes), np.int32)
        cuts[starts] = 1 + np.arange(len(starts))
        return cls(rows, device.put(cuts), *device.zeros(2, 1 + len(starts), width))

    def for_next_pass(self) -> Self:
        return self._replace(previous=self.current, current=self.previous)

    def record(self, positions: np.ndarray, nodes: np.ndarray, activities: np.ndarray) -> None:
        """Keep the activities of the nodes that predict the codes at cuts, on the CPU."""
        cuts = self.cuts[positions]
        at_cuts = np.flatnonzero(cuts)
        self.current[cuts[at_cuts]] = activities[nodes[at_cuts]]
