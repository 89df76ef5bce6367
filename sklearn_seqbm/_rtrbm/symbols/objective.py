"""The RTRBM's likelihood and gradient for symbols.

The machine has a visible unit for each symbol and for END. UNKNOWN stands outside it: it has a
fixed probability, and its weights to the hidden units and their gates are zero.
"""

import math

import numpy as np

from ..._compute.device import Array, Device
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..objective import RecurrentObjective, Shard
from ..weights import RTRBMSettings, symbol_layout
from .choice import Events, GibbsChain
from .classes import SymbolClasses
from .output import ClassOutput, FlatOutput


class SymbolObjective(RecurrentObjective):
    """Minus the log-likelihood per symbol. ``n_symbols`` counts END, but not UNKNOWN."""

    def __init__(
        self,
        settings: RTRBMSettings,
        n_symbols: int,
        device: Device,
        classes: SymbolClasses | None = None,
    ) -> None:
        layout = symbol_layout(settings, n_symbols, len(classes) if classes else 1)
        super().__init__(settings, layout, device)
        self.n_symbols = n_symbols
        self.classes = classes
        self._space = Scratch(device)

    def chance_loss(self) -> float:
        return math.log(self.n_symbols)

    def prepare(self, weights: Weights) -> Weights:
        weights["drive"][-1] = 0
        if self.settings.gated:
            weights["gate"][-1] = 0
        live = self.recurrence.live
        output: FlatOutput | ClassOutput
        if self.classes:
            output = ClassOutput(weights, self.classes, live, self._space, self.device)
        else:
            output = FlatOutput(weights, live, self._space)
        return super().prepare(weights) | {"output": output}

    def accumulate(
        self,
        weights: Weights,
        shard: Shard,
        scratch: Scratch,
        loss: Array,
        gradient: Weights | None,
    ) -> None:
        trie, dropout, n_gibbs_steps, seed, carry = shard
        output = weights["output"]
        trace = self.recurrence.unroll(weights, trie, scratch, dropout, seed, carry)
        if gradient is None:
            log_probas = output.log_proba_of(trace.biases, trie.nodes, trie.targets, scratch)
            is_known = trie.targets < self.n_symbols
            loss -= np.sum(trie.weights * log_probas, where=is_known, dtype=np.float64)
            return

        events = Events(trie.nodes, trie.targets, trie.weights)
        chain = GibbsChain(n_gibbs_steps, seed) if self.settings.cd_steps else None
        output.learn(trace.biases, events, chain, scratch, loss, gradient)
        d_biases = trace.biases
        self.recurrence.backward(weights, trie, trace, d_biases, None, dropout, scratch, gradient)
