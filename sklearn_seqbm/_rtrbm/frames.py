"""The RTRBM's likelihood and contrastive-divergence gradient for binary frames.

Before each frame the recurrence sets an RBM's hidden biases, and its visible biases are
``visible + activities @ feedback``.
"""

import math

import numpy as np
from scipy.special import logit

from .._compute.device import Array, Device
from .._compute.simd import padded
from .._input.corpus import Corpus
from .._input.frames import Frames
from .._training.layout import Weights
from .._training.objective import Scratch
from .cpu_recurrence import pool
from .machines import Layer, Machines
from .objective import RecurrentObjective, Shard
from .recurrence import Window
from .weights import Settings, frame_layout

VALIDATION_STEPS = 100
_SETTLING_SWEEPS = 20
ONE_SCOUT_IN = 8
_ODD = 0x2545F491


def event_keys(events: Array, seed: int) -> Array:
    """Give each numbered event a 32-bit key for its random draws."""
    return ((events.astype(np.int64) * _ODD + seed) % 2**32).astype(np.uint32)


class FrameObjective(RecurrentObjective):
    """Minus the log-likelihood per frame, where codes index the frames in ``table``.

    ``means`` are the features' frequencies in the training data, from which annealing starts.

    The training loss that it reports is the cross-entropy of a one-step reconstruction. The
    validation loss comes from one chain of reverse annealed importance sampling for each frame.
    """

    def __init__(
        self, settings: Settings, table: np.ndarray, means: np.ndarray, device: Device
    ) -> None:
        self.n_features = table.shape[1]
        n_columns = padded(self.n_features)
        super().__init__(settings, frame_layout(settings, self.n_features), device)
        self._input_blocks = ["drive", "gate"] if settings.gated else ["drive"]
        self._live = device.floats(np.arange(n_columns) < self.n_features)
        self._base = device.floats(np.pad(logit(means), (0, n_columns - self.n_features)))
        # A spare row serves as the code that follows a sequence's last frame.
        self.table = device.floats(np.pad(table, [(0, 1), (0, n_columns - self.n_features)]))

    def chance_loss(self) -> float:
        return self.n_features * math.log(2)

    def prepare(self, weights: Weights) -> Weights:
        return super().prepare(weights) | {"reverse": weights["drive"].T.copy()}

    def reading(self, weights: Weights, frames: Array) -> Weights:
        """Give the weights of a recurrence whose input codes are the rows of ``frames``."""
        return weights | {name: frames @ weights[name] for name in self._input_blocks}

    def machines(self, weights: Weights, biases: Array, activities: Array, keys: Array) -> Machines:
        fed_back = weights["visible"] + activities @ weights["feedback"]
        visible = Layer(fed_back, self._live, self.n_features, weights["reverse"])
        hidden = Layer(biases, self.recurrence.live, self.settings.n_hidden, weights["drive"])
        return Machines(visible, hidden, self._base, keys, self.device)

    def accumulate(
        self,
        weights: Weights,
        shard: Shard,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        trie, dropout, n_gibbs_steps, seed = shard
        xp = self.device.xp
        inputs = self.table[trie.inputs]
        frames = self.table[trie.targets]
        events = xp.arange(len(frames), dtype=np.int32)
        trie = trie._replace(inputs=xp.arange(len(inputs), dtype=np.int32))
        reading = self.reading(weights, inputs)
        trace = self.recurrence.unroll(reading, trie, scratch, dropout, seed)
        keys = event_keys(events, seed)
        machines = self.machines(weights, trace.biases[trie.nodes], trace.kept[trie.nodes], keys)
        if gradient is None:
            loss -= (
                trie.weights * machines.cautious_log_likelihood(frames, VALIDATION_STEPS)
            ).sum()
            return

        # Chains from the data alone never find a false mode far from it, such as the blank frame.
        is_scout, shares = (keys % ONE_SCOUT_IN == 0)[:, None], trie.weights[:, None]
        dreams = frames + is_scout * (machines.draw_from_base() - frames)
        for _ in range(n_gibbs_steps):
            dreams = machines.sweep(dreams)
        awake, asleep = (machines.respond(machines.hidden, x, draw=False) for x in (frames, dreams))
        guesses = machines.respond(machines.visible, awake, draw=False)
        agreement = guesses * frames + (1 - guesses) * (1 - frames)
        loss -= (shares * xp.log(agreement + 1e-20)).sum(dtype=np.float64)

        d_biases = xp.zeros_like(trace.biases)
        d_visible = xp.zeros_like(inputs)
        pool(asleep - awake, events, trie.nodes, trie.weights, d_biases)
        pool(dreams - frames, events, trie.nodes, trie.weights, d_visible)
        d_kept = d_visible @ weights["feedback"].T
        d_reading = gradient | {name: xp.zeros_like(d_biases) for name in self._input_blocks}
        self.recurrence.backward(
            reading, trie, trace, d_biases, d_kept, dropout, scratch, d_reading
        )
        gradient["visible"] += d_visible.sum(axis=0)
        gradient["feedback"] += trace.kept.T @ d_visible
        gradient["drive"] += (dreams * shares).T @ asleep - (frames * shares).T @ awake
        for name in self._input_blocks:
            gradient[name] += inputs.T @ d_reading[name]


def _keys_of(frames: Frames, ended: Corpus, seed: int) -> np.ndarray:
    """Give each position a key from its sequence's content, so that batches do not matter."""
    n_distinct, width = frames.table.shape
    cells = Corpus.from_lengths(frames.table.view(np.int32).ravel(), np.full(n_distinct, width))
    hashes = Corpus(
        cells.fingerprints().astype(np.int32)[frames.corpus.codes], frames.corpus.offsets
    )
    starts = hashes.fingerprints(np.full(len(frames), seed)).astype(np.uint32)
    return (ended.per_symbol(starts) + ended.positions() * _ODD).astype(np.uint32)


class FramePredictor:
    """A fitted RTRBM, applied to one set of sequences."""

    objective_type = FrameObjective

    def __init__(
        self, weights: Weights, frames: Frames, means: np.ndarray, seed: int, device: Device
    ) -> None:
        settings = Settings(len(weights["hidden"]), gated="gate" in weights)
        self._device = device
        self._model = self.objective_type(settings, frames.table, means, device)
        self._recurrence = self._model.recurrence
        self._weights = self._model.load(weights)
        self._reading = self._model.reading(self._weights, self._model.table)
        self._corpus = frames.corpus
        self._ended = frames.corpus.ended(len(frames.table))
        self._keys = _keys_of(frames, self._ended, seed)

    def log_likelihoods(
        self, n_chains: int, n_steps: int, *, may_enumerate: bool = True
    ) -> np.ndarray:
        """Give each sequence's log-likelihood."""
        steps = self._log_likelihoods_along(n_chains, n_steps, may_enumerate)
        return np.add.reduceat(steps, self._ended.offsets[:-1])

    def surprisals(self, n_chains: int, n_steps: int) -> list[np.ndarray]:
        """Give minus each frame's log-likelihood."""
        steps = self._log_likelihoods_along(n_chains, n_steps, may_enumerate=True)
        return self._corpus.split(-np.delete(steps, self._ended.offsets[1:] - 1))

    def _log_likelihoods_along(
        self, n_chains: int, n_steps: int, may_enumerate: bool
    ) -> np.ndarray:
        """Give each frame's log-likelihood, with a zero after each sequence."""
        device, out = self._device, np.zeros(len(self._ended.codes))

        def visit(window: Window) -> None:
            is_frame = self._ended.codes[window.positions] < len(self._model.table) - 1
            if not is_frame.any():
                return
            events, positions = device.put(np.flatnonzero(is_frame)), window.positions[is_frame]
            nodes, keys = window.nodes[events], device.put(self._keys[positions])
            machines = self._model.machines(
                self._weights, window.biases[nodes], window.activities[nodes], keys
            )
            exact = may_enumerate and machines.is_enumerable
            log_partitions, _ = machines.normalise(n_chains, n_steps, exact=exact)
            log_weights = machines.log_weight(self._model.table[window.targets[events]])
            out[positions] = device.get(log_weights - log_partitions)

        self._recurrence.sweep(self._reading, self._ended, visit)
        return out

    def activities(self) -> list[np.ndarray]:
        """Give the hidden activities after each frame."""
        return self._recurrence.activities_along(self._reading, self._corpus)

    def pooled(self, pooling: str) -> np.ndarray:
        return self._recurrence.pooled_activities(self._reading, self._corpus, pooling)

    def next_means(self, n_chains: int, n_steps: int) -> np.ndarray:
        """Give each feature's probability in the frame after each sequence."""
        if not len(self._corpus):
            return np.zeros((0, self._model.n_features))
        keys = self._device.put(self._keys[self._ended.offsets[1:] - 1])
        states = self._recurrence.pool(self._reading, self._ended, "last")
        with self._device.working():
            machines = self._model.machines(self._weights, states.biases, states.activities, keys)
            _, means = machines.normalise(
                n_chains, n_steps, exact=machines.is_enumerable, with_means=True
            )
            return self._device.get(means)[:, : self._model.n_features].clip(0, 1)

    def continue_first(
        self, n_samples: int, n_frames: int, n_steps: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw continuations of the first sequence: samples by frames by features."""
        device, model, xp = self._device, self._model, self._device.xp
        out = np.empty((n_samples, n_frames, model.n_features), np.float32)
        first, rows = xp.zeros(n_samples, dtype=np.int32), xp.arange(n_samples, dtype=np.int32)
        states = self._recurrence.pool(self._reading, self._ended, "last")[first]
        with device.working():
            for t in range(n_frames if n_samples else 0):
                keys = device.put(rng.integers(2**32, size=n_samples, dtype=np.uint32))
                machines = model.machines(self._weights, states.biases, states.activities, keys)
                frames, _ = machines.anneal(n_steps)
                for _ in range(_SETTLING_SWEEPS):
                    frames = machines.sweep(frames)
                out[:, t] = device.get(frames)[:, : model.n_features]
                reading = model.reading(self._weights, frames)
                states = self._recurrence.advance(reading, states, rows, rows)
        return out
