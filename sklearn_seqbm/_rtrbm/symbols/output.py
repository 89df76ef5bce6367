"""The probability of a symbol given the hidden biases: that of its class, times its share of that.

Each factor is a ``Choice``, so the probabilities are exact and sum to 1. An event costs as many
rows of weights as there are classes, and symbols in its own class. With one class, there is only
the choice of the symbol.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._compute.device import Device
from ..._training.layout import Weights
from ..._training.objective import Scratch
from ..cpu_recurrence import pool
from ..recurrence import window_size
from .choice import Choice, Events, GibbsChain
from .classes import SymbolClasses

_EVENTS_A_CLASS = 64  # In a window. Fewer would leave the time to Python's loop over the classes.


class FlatOutput:
    """One choice among all the symbols, under one set of weights.

    A target past the last symbol is UNKNOWN: it adds no loss, and its log-probability is arbitrary.
    """

    def __init__(self, weights: Weights, live: np.ndarray, space: Scratch) -> None:
        self._n_symbols = len(weights["drive"]) - 1
        symbols = np.arange(self._n_symbols, dtype=np.int32)
        self._choice = Choice(weights["drive"], weights["visible"], symbols, live, space)
        self.window_size = window_size(max(len(live), self._n_symbols // 4))

    def log_proba(self, biases: np.ndarray, scratch: Scratch) -> np.ndarray:
        """Give the log-probabilities of all symbols, of shape ``(n_nodes, n_symbols)``."""
        return self._choice.log_proba(biases, scratch)[:, : self._n_symbols]

    def log_proba_of(
        self, biases: np.ndarray, nodes: np.ndarray, targets: np.ndarray, scratch: Scratch
    ) -> np.ndarray:
        """Give the log-probability of each target, under its node's biases."""
        return self.log_proba(biases, scratch)[nodes, np.minimum(targets, self._n_symbols - 1)]

    def learn(
        self,
        biases: np.ndarray,
        events: Events,
        chain: GibbsChain | None,
        scratch: Scratch,
        loss: np.ndarray,
        gradient: Weights,
    ) -> None:
        """Add to the loss and to the weights' gradients, and replace ``biases`` by their own."""
        self._choice.learn(
            biases, events, chain, scratch, loss, gradient["drive"], gradient["visible"]
        )


class ClassOutput:
    """A choice of a class, and then of a symbol in it. The methods are those of ``FlatOutput``."""

    def __init__(
        self,
        weights: Weights,
        classes: SymbolClasses,
        live: np.ndarray,
        space: Scratch,
        device: Device,
    ) -> None:
        self._weights = weights
        self._classes = classes
        self._live = live
        self._device = device
        numbers = np.arange(len(classes), dtype=np.int32)
        self._top = Choice(weights["class_drive"], weights["class_visible"], numbers, live, space)
        self._kept: dict[int, Choice] = {}
        self.window_size = max(window_size(len(live)), _EVENTS_A_CLASS * len(classes))

    def _choice_in(self, number: int, space: Scratch) -> Choice:
        members = self._classes.members_of(number)
        return Choice(self._weights["drive"], self._weights["visible"], members, self._live, space)

    def _kept_choice_in(self, number: int) -> Choice:
        """Tabulate a class only once, for scoring, in which the weights stay as they are."""
        if number not in self._kept:
            self._kept[number] = self._choice_in(number, Scratch(self._device))
        return self._kept[number]

    def _classes_of(self, targets: np.ndarray) -> np.ndarray:
        """Give each target's class, and for UNKNOWN the number of classes."""
        class_of = self._classes.class_of
        found = class_of.take(targets, mode="clip")
        return np.where(targets < len(class_of), found, np.int32(len(self._classes)))

    def _by_class(self, numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each class that has events and a choice to make, with the indices of those."""
        order = np.argsort(numbers, kind="stable")
        edges = np.searchsorted(numbers[order], np.arange(len(self._classes) + 1)).tolist()
        sizes = np.diff(self._classes.starts).tolist()
        for number, (start, stop) in enumerate(pairwise(edges)):
            if start < stop and sizes[number] > 1:
                yield number, order[start:stop]

    def log_proba(self, biases: np.ndarray, scratch: Scratch) -> np.ndarray:
        classes = self._classes
        out = self._top.log_proba(biases, scratch).take(classes.class_of, axis=1)
        for number in np.flatnonzero(np.diff(classes.starts) > 1).tolist():
            members = classes.members_of(number)
            within = self._kept_choice_in(number).log_proba(biases, scratch)
            out[:, members] += within[:, : len(members)]
        return out

    def log_proba_of(
        self, biases: np.ndarray, nodes: np.ndarray, targets: np.ndarray, scratch: Scratch
    ) -> np.ndarray:
        numbers = self._classes_of(targets)
        out = self._top.log_proba(biases, scratch)[nodes, numbers % len(self._classes)]
        for number, own in self._by_class(numbers):
            within = self._kept_choice_in(number).log_proba(biases[nodes[own]], scratch)
            out[own] += within[np.arange(len(own)), self._classes.rank[targets[own]]]
        return out

    def learn(
        self,
        biases: np.ndarray,
        events: Events,
        chain: GibbsChain | None,
        scratch: Scratch,
        loss: np.ndarray,
        gradient: Weights,
    ) -> None:
        numbers = self._classes_of(events.targets)
        ranks = self._classes.rank.take(events.targets, mode="clip")
        counting = np.arange(len(numbers), dtype=np.int32)
        ones = np.ones(len(numbers), np.float32)
        d_biases = scratch("d_biases", *biases.shape)
        d_biases.fill(0)
        for number, own in self._by_class(numbers):
            nodes = events.nodes[own]
            own_biases = biases[nodes]
            own_events = Events(counting[: len(own)], ranks[own], events.weights[own])
            own_chain = chain and GibbsChain(chain.n_steps, chain.seed + 1 + number)
            self._choice_in(number, scratch).learn(
                own_biases,
                own_events,
                own_chain,
                scratch,
                loss,
                gradient["drive"],
                gradient["visible"],
            )
            pool(own_biases, own_events.nodes, nodes, ones, d_biases)
        self._top.learn(
            biases,
            events._replace(targets=numbers),
            chain,
            scratch,
            loss,
            gradient["class_drive"],
            gradient["class_visible"],
        )
        biases += d_biases
