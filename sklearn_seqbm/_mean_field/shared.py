"""Class scores from two layers of units that all classes share, which see a string's whole track.

The lower layer reads each of a few windows with the same weights, and the upper reads them all.
They learn from tracks that are shifted in time and blurred with noise, so a string scores much as
its near misses do.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._compute.device import Device
from .._compute.threads import serial_blas
from .._input.corpus import Corpus
from .._training.cpu_kernels import update
from .._training.layout import Block, Layout
from .._training.optimizer import fresh_state
from .._training.rows import Rows
from .alignment import thinned
from .kinds import sample_in_kinds
from .tracks import add_tracks, add_vector_gradient, first_vectors, windows_over

_WIDTH = 8
_BATCH_SIZE = 128
_RATE = 0.02
_WARM_UP = 30
_SHIFT = 0.4  # The spread of a shift, in points.
_NOISE = 5.3  # At most, times the fifth root of points over rows.
_STEPS = 12  # Times the root of the rows.
_MIN_STEPS, _MAX_STEPS = 100, 1200
_CHUNK_ROWS = 1024


class Network(NamedTuple):
    """A vector for each symbol, and three layers' weights. A layer's last row is its biases."""

    vectors: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    output: np.ndarray


class Batch(NamedTuple):
    """Which rows to read, how many points late, and what to add to their tracks."""

    rows: np.ndarray
    shifts: np.ndarray
    noise: np.ndarray


def _spread(vectors: np.ndarray, shares: np.ndarray) -> float:
    """Give the root mean square of the vectors, where each symbol counts for its share."""
    return math.sqrt((shares @ np.square(vectors)).mean())


def _layers(
    network: Network, windows: np.ndarray, corpus: Corpus, batch: Batch
) -> list[np.ndarray]:
    """Give what each layer reads, and then the class scores.

    The lower layer's input has a row for each window, and the others a row for each string.
    """
    tracks = batch.noise.copy()
    add_tracks(corpus.codes, corpus.offsets, batch.rows, batch.shifts, network.vectors, tracks)
    layers, activities = [], tracks.take(windows, axis=1)
    for weights in network[1:]:
        layers.append(activities.reshape(-1, len(weights) - 1))
        activities = layers[-1] @ weights[:-1]
        activities += weights[-1]
        if weights is not network.output:
            np.maximum(activities, 0, out=activities)
    return [*layers, activities]


def set_gradient(
    network: Network,
    windows: np.ndarray,
    shares: np.ndarray,
    rows: Rows,
    batch: Batch,
    gradient: Network,
) -> None:
    """Differentiate the batch's summed log loss.

    The vectors are first scaled to a spread of 1, or they would simply outgrow the noise.
    """
    spread, corpus = _spread(network.vectors, shares), rows.corpus
    network = network._replace(vectors=network.vectors / spread)
    *layers, scores = _layers(network, windows, corpus, batch)
    # The floor keeps out subnormal numbers, which are slow.
    deltas = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -25))
    deltas /= deltas.sum(axis=1, keepdims=True)
    deltas[np.arange(len(deltas)), rows.labels[batch.rows]] -= 1
    for depth in (2, 1, 0):
        deltas = deltas.reshape(len(layers[depth]), -1)
        np.matmul(layers[depth].T, deltas, out=gradient[depth + 1][:-1])
        # A product sums narrow columns more quickly than NumPy's sum does.
        np.matmul(np.ones(len(deltas), deltas.dtype), deltas, out=gradient[depth + 1][-1])
        deltas = deltas @ network[depth + 1][:-1].T
        if depth:
            deltas *= layers[depth] > 0
    pull, deltas = np.zeros_like(network.vectors), deltas.reshape(len(scores), windows.size, -1)
    reading = batch.rows, batch.shifts, windows.ravel()
    add_vector_gradient(corpus.codes, corpus.offsets, *reading, deltas, pull)
    outward = np.vdot(pull, network.vectors) / pull.shape[1]
    gradient.vectors[:] = (pull - outward * shares[:, None] * network.vectors) / spread


def _first_network(
    corpus: Corpus, shares: np.ndarray, sizes: list[tuple[int, int]], rng: np.random.Generator
) -> Network:
    vectors = first_vectors(corpus, len(shares), _WIDTH)
    vectors = vectors / (_spread(vectors, shares) or 1) + rng.normal(0, 0.03, vectors.shape)
    layers = (np.vstack([rng.normal(0, m**-0.5, (m, n)), np.zeros(n)]) for m, n in sizes)
    return Network(vectors, *layers)


def _batches(rows: Rows, n_steps: int, n_points: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Draw a string by the root of its count: new writers and speakers bring the rarer forms."""
    _, strings = np.unique(rows.corpus.fingerprints(), return_inverse=True)
    chances = rows.weights / np.sqrt(np.bincount(strings, rows.weights))[strings]
    draws = rng.choice(len(rows), (n_steps, _BATCH_SIZE), p=chances / chances.sum())
    shifts = rng.normal(0, _SHIFT, draws.shape).clip(-1, 1)
    # Fresh noise would cost as much as the step, so each takes a stretch of one pool.
    pool = rng.standard_normal((16 * _BATCH_SIZE, n_points, _WIDTH), np.float32)
    pool *= _NOISE * (n_points / max(rows.weights.sum(), 100)) ** 0.2
    # Real near misses differ much at a few points, and little at the rest.
    pool *= rng.random((len(pool), n_points, 1), np.float32) ** 3
    for step, start in enumerate(rng.integers(len(pool) - _BATCH_SIZE, size=n_steps)):
        yield Batch(draws[step], shifts[step], pool[start : start + _BATCH_SIZE])


def _descend(
    start: Network, windows: np.ndarray, shares: np.ndarray, rows: Rows, rng: np.random.Generator
) -> Network:
    """Run Adam, at a rate that rises briefly and then falls to 0."""
    blocks = {name: Block(weights.shape) for name, weights in start._asdict().items()}
    layout = Layout(blocks, "Lower n_shared.")
    state, gradients = fresh_state(layout.pack(start._asdict())), np.zeros((1, layout.size), "f4")
    network, gradient = Network(**layout.views(state[0])), Network(**layout.views(gradients[0]))
    n_steps = int(np.clip(_STEPS * math.sqrt(len(rows)), _MIN_STEPS, _MAX_STEPS))
    fixed = state, gradients, layout.bounds, layout.settings(), 0, 1, True
    for n, batch in enumerate(_batches(rows, n_steps, windows.max() + 1, rng), 1):
        set_gradient(network, windows, shares, rows, batch, gradient)
        rate = _RATE * min(n / _WARM_UP, 1 - (n - 1) / n_steps)
        update(*fixed, rate, 1 / _BATCH_SIZE, math.sqrt(1 - 0.999**n) / (1 - 0.9**n), 1.0, 0.001)
    return network


def fit_shared(rows: Rows, n_units: int, n_codes: int, n_classes: int) -> tuple[np.ndarray, ...]:
    """Learn from rows whose weights are counts; give the windows, then the network's arrays."""
    rows, kinds = sample_in_kinds(rows, n_codes)
    rng, n_points = np.random.default_rng(0), max(round(rows.corpus.lengths.mean()), 1)
    counts = np.bincount(rows.corpus.codes, minlength=kinds.max() + 1) + 1
    shares = (counts / counts.sum()).astype(np.float32)
    windows, n_lower = windows_over(n_points), (n_units + 1) // 2
    n_windows, n_inputs = len(windows), windows.shape[1] * _WIDTH
    sizes = [(n_inputs, n_lower), (n_windows * n_lower, n_units), (n_units, n_classes)]
    with serial_blas:
        start = _first_network(rows.corpus, shares, sizes, rng)
        vectors, *layers = _descend(start, windows, shares, rows, rng)
    return windows, (vectors / _spread(vectors, shares))[kinds], *map(np.copy, layers)


def shared_scores(arrays: Sequence[np.ndarray], corpus: Corpus, device: Device) -> np.ndarray:
    """Give each row's log-probability of each class, up to a constant for the row."""
    windows, *layers = arrays
    # In single precision, a product's last digits would depend on the other rows.
    network = Network(*(weights.astype(np.float64) for weights in layers))
    width, out = network.vectors.shape[1], np.empty((len(corpus), network.output.shape[1]))

    def work(start: int) -> None:
        part = thinned(corpus.slice(start, min(start + _CHUNK_ROWS, len(corpus))))
        clean = np.zeros((len(part), windows.max() + 1, width))
        batch = Batch(np.arange(len(part)), np.zeros(len(part)), clean)
        out[start : start + len(part)] = _layers(network, windows, part, batch)[-1]

    with device.working() as run:
        run(work, range(0, len(corpus), _CHUNK_ROWS))
    return out
