"""Packing sequences by time step, with shared prefixes computed once.

A *node* is a prefix, and holds one hidden state. Nodes are numbered level by level, so each step
of the recurrence is one matrix product and nothing is padded. An *event* is one position of one
sequence, predicted from the node before it.
"""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from .._compute.device import Array, Device
from .._compute.jit import kernel
from .._input.corpus import Corpus


class Pieces(NamedTuple):
    """Stretches of a corpus's codes. Codes before ``counted`` only warm the state up."""

    rows: np.ndarray
    starts: np.ndarray
    counted: np.ndarray
    stops: np.ndarray

    def take(self, order: np.ndarray) -> "Pieces":
        return Pieces(*(array[order] for array in self))


class Trie(NamedTuple):
    """One shard. The two level arrays stay on the host; the rest is on the device."""

    levels: np.ndarray
    """The first node of each level, then the number of nodes."""
    event_levels: np.ndarray
    parents: Array
    inputs: Array
    """The code that leads to each node from its parent."""
    nodes: Array
    """The node that predicts each event."""
    targets: Array
    weights: Array
    positions: np.ndarray
    """Each event's index in the corpus's codes; on the host."""
    roots: np.ndarray
    """For each node of the first level, the index of the first code that it predicts."""


def whole(corpus: Corpus) -> Pieces:
    starts = corpus.offsets[:-1]
    return Pieces(np.arange(len(corpus)), starts, starts, corpus.offsets[1:])


def count_pieces(corpus: Corpus, n_steps: int) -> np.ndarray:
    return -(-corpus.lengths // n_steps)


def truncated(corpus: Corpus, n_steps: int) -> Pieces:
    """Cut long sequences to ``n_steps``, each piece with a quarter as many codes of lead-in."""
    if corpus.lengths.max() <= n_steps:
        return whole(corpus)
    counts = count_pieces(corpus, n_steps)
    rows = np.repeat(np.arange(len(corpus)), counts)
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    firsts = corpus.offsets[rows]
    lengths = corpus.lengths[rows]
    counts = counts[rows]
    counted = firsts + lengths * ranks // counts
    starts = np.maximum(counted - max(n_steps // 4, 1), firsts)
    return Pieces(rows, starts, counted, firsts + lengths * (ranks + 1) // counts)


def sort_keys(codes: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Pack each piece's first codes into an integer, so that like prefixes sort together."""
    keys = np.zeros(len(starts), np.int64)
    _pack(codes, starts, stops, (int(codes.max(initial=0)) + 1).bit_length(), keys)
    return keys


@kernel
def _pack(
    codes: np.ndarray, starts: np.ndarray, stops: np.ndarray, bits: int, keys: np.ndarray
) -> None:
    for piece in range(len(starts)):
        for index in range(starts[piece], starts[piece] + 63 // bits):
            keys[piece] = (keys[piece] << bits) | (codes[index] + 1 if index < stops[piece] else 0)


@kernel
def _count(
    codes: np.ndarray,
    starts: np.ndarray,
    counted: np.ndarray,
    stops: np.ndarray,
    bounds: np.ndarray,
    firsts: np.ndarray,
    sizes: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Fill the nodes each piece shares with the one before, and each level's two sizes."""
    for shard in range(len(bounds) - 1):
        for piece in range(bounds[shard], bounds[shard + 1]):
            start = starts[piece]
            length = stops[piece] - starts[piece]
            common = 0
            # A piece with a lead-in goes on from a state of its own, so it shares nothing.
            is_cut = start < counted[piece] or starts[piece - 1] < counted[piece - 1]
            if piece > bounds[shard] and not is_cut:
                before = starts[piece - 1]
                most = min(length, stops[piece - 1] - before)
                common = 1
                while common < most and codes[start + common - 1] == codes[before + common - 1]:
                    common += 1
            shared[piece] = common
            for depth in range(length):
                sizes[0, firsts[shard] + depth + 1] += depth >= common
                sizes[1, firsts[shard] + depth + 1] += start + depth >= counted[piece]


@kernel
def _fill(
    codes: np.ndarray,
    starts: np.ndarray,
    counted: np.ndarray,
    stops: np.ndarray,
    bounds: np.ndarray,
    firsts: np.ndarray,
    cursors: np.ndarray,
    shared: np.ndarray,
    links: np.ndarray,
    events: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Fill each node's parent and input, and each event's node, target and piece."""
    for shard in range(len(bounds) - 1):
        root = cursors[0, firsts[shard]]
        for piece in range(bounds[shard], bounds[shard + 1]):
            parent = 0
            for depth in range(stops[piece] - starts[piece]):
                level = firsts[shard] + depth
                index = starts[piece] + depth
                if depth >= shared[piece]:
                    links[0, cursors[0, level]] = parent
                    links[1, cursors[0, level]] = codes[index - 1] if depth else 0
                    cursors[0, level] += 1
                parent = cursors[0, level] - 1 - root
                if index >= counted[piece]:
                    event = cursors[1, level]
                    events[0, event] = parent
                    events[1, event] = codes[index]
                    events[2, event] = piece
                    positions[event] = index
                    cursors[1, level] += 1


def build_tries(
    codes: np.ndarray, pieces: Pieces, bounds: np.ndarray, weights: np.ndarray, device: Device
) -> list[Trie]:
    """Give a trie for each non-empty range of pieces. ``weights`` has a value per piece.

    Only neighbouring pieces share nodes, so sort each range by ``sort_keys`` first.
    """
    bounds = np.unique(bounds)
    depths = np.maximum.reduceat(pieces.stops - pieces.starts, bounds[:-1])
    firsts = np.concatenate([[0], np.cumsum(depths)])
    sizes = np.zeros((2, firsts[-1] + 1), np.int64)
    shared = np.empty(bounds[-1], np.int64)
    arguments = (codes, pieces.starts, pieces.counted, pieces.stops, bounds, firsts)
    _count(*arguments, sizes, shared)
    edges = sizes.cumsum(axis=1)
    links = np.empty((2, edges[0, -1]), np.int32)
    events = np.empty((3, edges[1, -1]), np.int32)
    positions = np.empty(edges[1, -1], np.int64)
    _fill(*arguments, edges.copy(), shared, links, events, positions)

    event_weights = device.put(weights.astype(np.float32, copy=False).take(events[2]))
    parents = device.put(links[0])
    inputs = device.put(links[1])
    nodes = device.put(events[0])
    targets = device.put(events[1])
    # Each trie has its own copy of the edge it shares with the next, and counts from zero.
    shard_of = np.repeat(np.arange(len(depths)), depths + 1)
    own = np.arange(len(shard_of)) - shard_of
    first = firsts[shard_of]
    levels, event_levels = edges.take(own, axis=1) - edges.take(first, axis=1)
    has_root = np.flatnonzero(shared == 0)
    roots = pieces.starts[has_root]
    cuts = (firsts + np.arange(len(firsts)), *edges[:, firsts], has_root.searchsorted(bounds))
    spans = (starmap(slice, pairwise(cut.tolist())) for cut in cuts)
    return [
        Trie(
            levels[d],
            event_levels[d],
            parents[n],
            inputs[n],
            nodes[e],
            targets[e],
            event_weights[e],
            positions[e],
            roots[r],
        )
        for d, n, e, r in zip(*spans, strict=True)
    ]
