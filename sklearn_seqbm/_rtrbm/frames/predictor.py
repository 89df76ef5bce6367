"""A fitted RTRBM's scores, predictions and samples of binary frames."""

import numpy as np

from ..._compute.device import Device
from ..._input.corpus import Corpus
from ..._input.frames import Frames
from ..._training.layout import Weights
from ..recurrence import Window
from ..weights import RTRBMSettings
from .objective import FrameObjective, event_keys

_SETTLING_SWEEPS = 20


def _keys_of(frames: Frames, ended: Corpus, seed: int) -> np.ndarray:
    """Give each position a key from its sequence's content, so that batches do not matter."""
    n_distinct, width = frames.table.shape
    cells = Corpus.from_lengths(frames.table.view(np.int32).ravel(), np.full(n_distinct, width))
    hashes = Corpus(
        cells.fingerprints().astype(np.int32)[frames.corpus.codes], frames.corpus.offsets
    )
    starts = hashes.fingerprints(np.full(len(frames), seed)).astype(np.uint32)
    return event_keys(ended.positions(), ended.per_symbol(starts))


class FramePredictor:
    """A fitted RTRBM, applied to one set of sequences."""

    objective_type = FrameObjective

    def __init__(
        self, weights: Weights, frames: Frames, means: np.ndarray, seed: int, device: Device
    ) -> None:
        settings = RTRBMSettings(len(weights["hidden"]))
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
        device = self._device
        out = np.zeros(len(self._ended.codes))

        def visit(window: Window) -> None:
            is_frame = self._ended.codes[window.positions] < len(self._model.table) - 1
            if not is_frame.any():
                return
            events = device.put(np.flatnonzero(is_frame))
            positions = window.positions[is_frame]
            nodes = window.nodes[events]
            keys = device.put(self._keys[positions])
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
        device = self._device
        model = self._model
        out = np.empty((n_samples, n_frames, model.n_features), np.float32)
        first = device.xp.zeros(n_samples, dtype=np.int32)
        rows = device.xp.arange(n_samples, dtype=np.int32)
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
