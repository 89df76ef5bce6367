"""Sequences on the GPU, and what a batch of them holds there. ``layers.cu`` gives the terms."""

from typing import NamedTuple, Self

import numpy as np

from ...._compute.device import Array, Device
from ...._input.corpus import Corpus
from ...._training.cuda_batches import Slots, slots_for
from ...._training.rows import Rows
from ..windows import vectors_of


class Deck:
    """Rows that go to the device once, and that it deals into batches of one shape."""

    def __init__(self, rows: Rows, slots: Slots, device: Device) -> None:
        corpus = rows.corpus
        self.source = rows
        self.n_batches = slots.n_batches
        self.batch_mass = float(rows.weights.sum(dtype=np.float64)) / slots.n_batches
        self.n_slots = len(slots.offsets) - 1
        self.n_positions = int(slots.offsets[-1])
        self.offsets = device.put(slots.offsets)
        self.codes = device.put(corpus.codes)
        table = vectors_of(corpus, learnt=None)
        self.table = None if table is None else device.put(table)
        columns = [corpus.offsets[:-1], corpus.lengths, rows.labels]
        self.rows = device.put(np.column_stack(columns)[slots.order])
        self.weights = device.put(rows.weights[slots.order].astype(np.float32))

    @classmethod
    def shuffled(cls, rows: Rows, batch_size: int, device: Device) -> Self:
        return cls(rows, slots_for(rows.corpus.lengths, batch_size), device)

    @classmethod
    def in_order(cls, corpus: Corpus, device: Device) -> Self:
        """Make one batch of all the sequences, with no padding."""
        rows = Rows(corpus, np.ones(len(corpus), np.float32), np.zeros(len(corpus), np.int32))
        return cls(rows, Slots(np.arange(len(corpus)), 1, corpus.offsets), device)


class Shard(NamedTuple):
    """One batch, before it is dealt. Making one gives the GPU no work."""

    deck: Deck
    number: int = 0
    key: int = 0
    """Chooses the shuffle, so all batches of a pass have the same."""
    dropout: float = 0.0
    noise: float = 0.0
    seed: int = 0


class Batch(NamedTuple):
    """A dealt batch, and its activities, whose shapes are those of ``Activities`` flattened."""

    offsets: Array
    slots: Array
    """Shape (n_slots, 2): the length and the label."""
    weights: Array
    places: Array
    """Shape (n_positions, 4): the code, the index in the sequence, its length, and the bin."""
    windows: Array
    shared: Array
    inputs: Array
    means: Array
    chain_scores: Array
