"""What the terms of a class's score have in common."""

from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from .._compute.device import Device
from .._input.corpus import Corpus
from .._training.rows import Rows


class Chunk(NamedTuple):
    """Training rows, with what a coupling needs to know in order to add them."""

    rows: Rows
    class_weights: np.ndarray
    seed: int
    n_passes: float = 1.0
    """In how many calls the usual row of a stream has come."""
    is_streamed: bool = False


class Term(Protocol):
    """A fitted term. Its scores matter only up to a constant for each sequence."""

    name: ClassVar[str]
    """The key of its weight in the blend."""

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give an array of shape (n_sequences, n_classes)."""

    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each position's share of its sequence's scores: (n_positions, n_classes).

        What the shares leave over belongs to the end of the sequence.
        """


class Coupling(Term, Protocol):
    """A term among the visible units. It is a table, which rows are added to and then forgotten."""

    def learn(self, chunk: Chunk) -> Self:
        """Give the coupling with these rows too."""
