"""The RTRBM's likelihood and contrastive-divergence gradient for binary frames.

Before each frame the recurrence sets an RBM's hidden biases, and its visible biases are
``visible + activities @ feedback``.
"""

import math

import numpy as np
from scipy.special import logit

from ..._compute.device import Array, Device
from ..._compute.simd import padded
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..cpu_recurrence import pool
from ..objective import RecurrentObjective, Shard
from ..weights import RTRBMSettings, frame_layout
from .machines import Layer, Machines

VALIDATION_STEPS = 100
FROM_NOISE_ONE_IN = 8
_ODD = 0x2545F491


def event_keys(events: Array, seed: int | Array) -> Array:
    """Give each numbered event a 32-bit key for its random draws."""
    return ((events.astype(np.int64) * _ODD + seed) % 2**32).astype(np.uint32)


class FrameObjective(RecurrentObjective):
    """Minus the log-likelihood per frame, where codes index the frames in ``table``.

    ``means`` are the features' frequencies in the training data, from which annealing starts.

    The training loss that it reports is the cross-entropy of a one-step reconstruction. The
    validation loss comes from one chain of reverse annealed importance sampling for each frame.
    """

    def __init__(
        self, settings: RTRBMSettings, table: np.ndarray, means: np.ndarray, device: Device
    ) -> None:
        self.n_features = table.shape[1]
        n_columns = padded(self.n_features)
        super().__init__(settings, frame_layout(settings, self.n_features), device)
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
        return weights | {"drive": frames @ weights["drive"]}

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
        trie, dropout, n_gibbs_steps, seed, _ = shard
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
            log_likelihoods = machines.cautious_log_likelihood(frames, VALIDATION_STEPS)
            loss -= (trie.weights * log_likelihoods).sum()
            return

        # Chains from the data alone never find a false mode far from it, such as the blank frame.
        from_noise = (keys % FROM_NOISE_ONE_IN == 0)[:, None]
        samples = frames + from_noise * (machines.draw_from_base() - frames)
        for _ in range(n_gibbs_steps):
            samples = machines.sweep(samples)
        # Chains from noise also end in true but rare modes, and would unlearn them if all counted.
        samples = xp.where(from_noise & ~machines.accepts(samples, frames), frames, samples)
        positive = machines.respond(machines.hidden, frames, draw=False)
        negative = machines.respond(machines.hidden, samples, draw=False)

        shares = trie.weights[:, None]
        guesses = machines.respond(machines.visible, positive, draw=False)
        agreement = guesses * frames + (1 - guesses) * (1 - frames)
        loss -= (shares * xp.log(agreement + 1e-20)).sum(dtype=np.float64)

        d_biases = xp.zeros_like(trace.biases)
        d_visible = xp.zeros_like(inputs)
        pool(negative - positive, events, trie.nodes, trie.weights, d_biases)
        pool(samples - frames, events, trie.nodes, trie.weights, d_visible)
        d_kept = d_visible @ weights["feedback"].T
        d_drive = xp.zeros_like(d_biases)
        d_reading = gradient | {"drive": d_drive}
        self.recurrence.backward(
            reading, trie, trace, d_biases, d_kept, dropout, scratch, d_reading
        )
        gradient["visible"] += d_visible.sum(axis=0)
        gradient["feedback"] += trace.kept.T @ d_visible
        gradient["drive"] += (samples * shares).T @ negative - (frames * shares).T @ positive
        gradient["drive"] += inputs.T @ d_drive
