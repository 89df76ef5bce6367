"""The RTRBM's likelihood and gradient for symbols.

One visible unit is on at a time, so the hidden units sum out. With ``priors = sigmoid(biases)``
and ``gains = exp(drive) - 1``::

    logit[k] = visible[k] + sum_j log(1 + priors[j] * gains[k, j])

The machine has a visible unit for each symbol and for END. UNKNOWN stands outside it: it has a
fixed probability, and drives no hidden unit.
"""

import math

import numpy as np

from .._compute.device import Array, Device
from .._compute.simd import LANES, padded
from .._input.corpus import Corpus
from .._training.layout import Block, Weights
from .._training.objective import Scratch
from .objective import RecurrentObjective, Settings, Shard
from .recurrence import Window

MAX_WEIGHT = 10.0
_DRIVE_RATE = 2.0  # One row of the drive acts at a time, against all rows of the recurrence.
# Decay erases the random start, which would otherwise decide the scores of unseen transitions.
_DRIVE_DECAY_A_UNIT = 0.015 / 320
_PADDING_LOGIT = -1e30


class SymbolObjective(RecurrentObjective):
    """Minus the log-likelihood per symbol. ``n_symbols`` counts END, but not UNKNOWN."""

    def __init__(self, settings: Settings, n_symbols: int, device: Device) -> None:
        width, n_columns = padded(settings.n_hidden), padded(n_symbols)
        decay = min(settings.alpha / 4, _DRIVE_DECAY_A_UNIT * settings.n_hidden)
        visible = {
            "drive": Block((n_symbols + 1, width), _DRIVE_RATE, decay=decay, bound=MAX_WEIGHT),
            "visible": Block((n_columns,)),
        }
        super().__init__(settings, visible, device)
        self.n_symbols = n_symbols
        self._padding = device.floats((np.arange(n_columns) >= n_symbols) * _PADDING_LOGIT)
        self._gains = device.empty(n_symbols, width)
        self._tiles = device.zeros(n_columns // LANES, width, LANES)

    def chance_loss(self) -> float:
        return math.log(self.n_symbols)

    def prepare(self, weights: Weights) -> Weights:
        weights["drive"][-1] = 0
        self.kernels.tabulate(weights["drive"], self._gains, self._tiles)
        derived = {"gains": self._gains, "tiles": self._tiles}
        return super().prepare(weights) | derived | {"visible": weights["visible"] + self._padding}

    def log_proba(self, weights: Weights, biases: Array, scratch: Scratch) -> tuple[Array, Array]:
        """Give each node's log-probabilities, padded, and its priors."""
        priors = scratch("priors", *biases.shape)
        out = scratch("log_proba", len(biases), len(self._padding))
        live = self.recurrence.live
        self.kernels.log_proba(biases, live, weights["tiles"], weights["visible"], priors, out)
        return out, priors

    def accumulate(
        self,
        weights: Weights,
        shard: Shard,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        trie, dropout, n_gibbs_steps, seed = shard
        kernels, recurrence, drive = self.kernels, self.recurrence, weights["drive"]
        biases, activities = recurrence.unroll(weights, drive, trie, scratch, dropout, seed)
        log_probas, priors = self.log_proba(weights, biases, scratch)
        events = (trie.nodes, trie.targets, trie.weights, self.n_symbols)
        kernels.add_loss(log_probas, *events, loss)
        if gradient is None:
            return
        deltas = scratch("deltas", *log_probas.shape)
        deltas.fill(0)
        if self.settings.cd_steps:
            machine = (biases, recurrence.live, drive, weights["visible"])
            kernels.contrastive_deltas(*machine, *events, n_gibbs_steps, seed, deltas)
        else:
            kernels.exact_deltas(log_probas, *events, deltas)
        d_biases, d_drive = biases, gradient["drive"]  # The biases are no longer needed.
        kernels.output_gradient(
            deltas, priors, weights["gains"], d_biases, d_drive, gradient["visible"]
        )
        recurrence.backward(
            weights, trie, activities, d_biases, None, dropout, scratch, d_drive, gradient
        )


class SymbolPredictor:
    """A fitted RTRBM. Its states are the dynamic hidden biases, on the device."""

    def __init__(self, weights: Weights, unknown: float, device: Device) -> None:
        n_symbols, n_hidden = weights["drive"].shape
        self._model = SymbolObjective(Settings(n_hidden), n_symbols, device)
        self._device, self._recurrence = device, self._model.recurrence
        layout = self._model.layout
        self._weights = self._model.prepare(layout.views(device.floats(layout.pack(weights))))
        self._machine = (self._weights, self._weights["drive"])
        self._n_symbols, self._n_hidden = n_symbols, n_hidden
        self._log_known, self._log_unknown = math.log1p(-unknown), math.log(unknown)

    def states_after(self, prefixes: Corpus) -> Array:
        return self._recurrence.pool(*self._machine, prefixes.ended(0), "biases", "last")

    def activities(self, corpus: Corpus, pooling: str) -> np.ndarray:
        pooled = self._recurrence.pool(*self._machine, corpus.ended(0), "activities", pooling)
        return self._device.get(pooled)[:, : self._n_hidden]

    def advance(self, states: Array, rows: np.ndarray, symbols: np.ndarray) -> Array:
        rows, symbols = (self._device.put(array.astype(np.int32)) for array in (rows, symbols))
        with self._device.working():
            return self._recurrence.advance(*self._machine, states, rows, symbols)[0]

    def next_log_proba(self, states: Array) -> np.ndarray:
        out = np.full((len(states), self._n_symbols + 1), self._log_unknown)
        step, scratch = len(states) if self._device.is_gpu else 512, Scratch(self._device)
        with self._device.working():
            for start in range(0, len(states), step):
                known, _ = self._model.log_proba(
                    self._weights, states[start : start + step], scratch
                )
                out[start : start + step, :-1] = self._device.get(known)[:, : self._n_symbols]
        # Normalising again in float64 makes the probabilities sum to 1 to that precision.
        out[:, :-1] += self._log_known - np.log(np.exp(out[:, :-1]).sum(axis=1, keepdims=True))
        return out

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        out, xp = np.empty(len(ended.codes)), self._device.xp

        def visit(window: Window) -> None:
            log_probas, _ = self._model.log_proba(self._weights, window.biases, window.scratch)
            targets = xp.minimum(window.targets, self._n_symbols - 1)
            out[window.positions] = self._device.get(log_probas[window.nodes, targets])

        self._recurrence.sweep(*self._machine, ended, self._n_symbols, visit)
        return np.where(ended.codes < self._n_symbols, out + self._log_known, self._log_unknown)
