"""What the terms of a class's score have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .._compute.device import Device
from .._input.corpus import Corpus
from .._training.rows import Rows

Split = tuple[Rows, Rows]
"""Rows to fit, and rows to score."""


class Chunk(NamedTuple):
    """Training rows, with what a coupling needs to know in order to add them."""

    rows: Rows
    class_weights: np.ndarray
    seed: int
    n_copies: float = 1.0
    """How many times over a stream has counted its usual row. It is 1 in a whole fit."""
    is_streamed: bool = False


class Term(ABC):
    """A fitted term. Its scores matter only up to a constant for each sequence."""

    name: ClassVar[str]
    """The key of its weight in the blend."""

    @abstractmethod
    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give an array of shape (n_sequences, n_classes)."""

    @abstractmethod
    def evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each position's share of its sequence's scores: (n_positions, n_classes).

        What the shares leave over belongs to the end of the sequence.
        """

    def evidence_by_feature(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give each feature's share, in a term for frames: (n_sequences, n_features, n_classes)."""
        raise NotImplementedError

    def with_more_symbols(self, n_old: int, n_added: int) -> Self:
        """Make room for new symbols. They follow the old ones, so END and UNKNOWN move up."""
        return self


class Coupling(Term):
    """A term that needs no descent. Rows are added to it, and are then forgotten."""

    @abstractmethod
    def learn(self, chunk: Chunk) -> Self:
        """Give the coupling with these rows too."""

    def learn_and_try(
        self, chunk: Chunk, splits: list[Split], device: Device
    ) -> tuple[Self, list[np.ndarray]]:
        """Learn the rows. Also score each split's held-out rows as if they had not been learnt."""
        scores = [
            self.learn(chunk._replace(rows=fitting)).scores(held.corpus, device)
            for fitting, held in splits
        ]
        return self.learn(chunk), scores
