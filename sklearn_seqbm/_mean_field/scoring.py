"""A fitted classifier's state, and the scores that it gives."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._compute.device import Device
from .._compute.threads import Job
from .._counts.table import Table
from .._input.corpus import Corpus
from .._training.layout import Weights
from .._training.memory import (
    add_to_memory,
    are_reserved,
    lower_key_limit,
    release_reserved,
    remember,
    row_keys,
    split_reserved,
)
from .._training.rows import Rows
from .blend import fit_blend
from .couplings import count_couplings, coupling_scores
from .learnt import Arrays, learnt_parts
from .modules import Modules
from .objective import layout_of

_STREAM_HELD_OUT = 1000
_STALE_SHARE = 0.02
_STALE_LEARNT_SHARE = 0.05
_LEAST_PRIOR = 1e-12


class Scorer:
    """Reads and replaces entries of the estimator's ``_state``, which is what gets saved.

    ``weights`` are the modules'; ``memory`` and ``keys`` the remembered rows; ``table`` their
    counted couplings; the entries named in ``learnt`` what is learnt from them; ``class_totals``
    and ``class_weights`` make the prior; ``blend`` weighs them all.
    """

    def __init__(self, state: dict[str, Any], modules: Modules, order: int) -> None:
        self.state, self.modules = state, modules
        self.shape, self.order = modules.shape, order
        self.learnt = learnt_parts(state, self.shape, self.device)

    @property
    def is_blended(self) -> bool:
        return self.order > 0 or any(part.is_on for part in self.learnt.values())

    @property
    def device(self) -> Device:
        return self.modules.device

    def memory(self) -> Rows:
        return Rows.from_arrays(self.state["memory"])

    def device_weights(self, weights: Weights | None = None) -> Weights:
        layout = layout_of(self.shape)
        return layout.views(self.device.floats(layout.pack(weights or self.state["weights"])))

    def weighted(self, rows: Rows) -> Rows:
        """Apply the class weights."""
        weights = rows.weights * self.state["class_weights"][rows.labels]
        return replace(rows, weights=(weights / (weights.mean() or 1)).astype(np.float32))

    def _log_prior(self) -> np.ndarray:
        totals = self.state["class_totals"] * self.state["class_weights"]
        return np.log(np.maximum(totals / totals.sum(), _LEAST_PRIOR))

    def _coupling_scores(self, table: Table, corpus: Corpus) -> np.ndarray:
        sizes = (self.shape.n_codes, self.shape.n_classes)
        return coupling_scores(table, self.order, corpus, *sizes, self.device)

    def _learnt_scores(self, name: str, arrays: Arrays | None, corpus: Corpus) -> np.ndarray:
        if arrays is None:
            return np.zeros((len(corpus), self.shape.n_classes))
        return self.learnt[name].scores(arrays, corpus)

    def _fit_part(self, name: str, rows: Rows) -> Arrays | None:
        """Learn from remembered rows, whose weights stay counts under the class weights."""
        if not self.learnt[name].is_on or not len(rows):
            return None
        counts = self.weighted(rows).weights * rows.weights.mean()
        return list(self.learnt[name].fit(replace(rows, weights=counts)))

    def scores(self, corpus: Corpus) -> np.ndarray:
        """Give the scores whose softmax is the class probabilities."""
        _, first, copies = np.unique(corpus.fingerprints(), return_index=True, return_inverse=True)
        return self._blended(corpus.take(first))[copies]

    def _blended(self, corpus: Corpus) -> np.ndarray:
        for_modules, for_couplings, for_prior, *for_learnt = self.state["blend"]
        scores = self.modules.score_corpus(self.device_weights(), corpus)
        scores *= for_modules
        scores += for_prior * self._log_prior()
        if self.order:
            scores += for_couplings * self._coupling_scores(Table(*self.state["table"]), corpus)
        for name, weight in zip(self.learnt, for_learnt, strict=True):
            if weight:
                scores += weight * self._learnt_scores(name, self.state.get(name), corpus)
        return scores

    def _class_sizes(self) -> np.ndarray:
        return np.bincount(self.memory().labels, minlength=self.shape.n_classes)

    def memorise(self, rows: Rows) -> None:
        """Add rows to the memory, and note how many of each class are new."""
        state, n_classes = self.state, self.shape.n_classes
        memory, is_new = add_to_memory(state, rows, n_classes)
        for name in ("pending", "pending_for_pairs"):
            state[name] = state.get(name, 0) + np.bincount(
                memory.labels[is_new], minlength=n_classes
            )

    def _count(self) -> None:
        self.state["pending"] = 0
        if self.order:
            self.state["table"] = list(
                count_couplings(self.memory(), self.order, self.shape.n_codes)
            )

    def _unreserved(self) -> Rows:
        return self.memory().where(~are_reserved(self.state, self.state["keys"]))

    def _learn(self, name: str) -> None:
        self.state.update({name: self._fit_part(name, self._unreserved()), "pending_for_pairs": 0})

    def coupling_jobs(self) -> list[Job]:
        """Give jobs that learn from the whole memory, so no row can be reserved later."""
        release_reserved(self.state)
        return [self._count, *(partial(self._learn, name) for name in self.learnt)]

    def count_if_stale(self) -> bool:
        """Count again if a class's memory has changed by 2%; give whether it had.

        Waiting makes a stream of small chunks cost time in proportion to its length.
        """
        is_stale = bool((self.state["pending"] > _STALE_SHARE * self._class_sizes()).any())
        if is_stale:
            self._count()
        return is_stale

    def learn_if_stale(self) -> None:
        """Fit the learnt parts again if 5% of the memory is new, or most of one class."""
        pending, sizes = self.state["pending_for_pairs"], self._class_sizes()
        if pending.sum() > _STALE_LEARNT_SHARE * sizes.sum() or (pending > sizes / 2).any():
            for name in self.learnt:
                self._learn(name)
            if "reserved" in self.state:
                self.state["reserved"] = self.state["reserved"][:2]

    def _scores_without(self, held: Corpus, others: Rows) -> np.ndarray:
        """Give the coupling scores of held-out rows, as counted from the others."""
        if not self.order:
            return np.zeros((len(held), self.shape.n_classes))
        return self._coupling_scores(count_couplings(others, self.order, self.shape.n_codes), held)

    def calibrate(self, held: Rows, weights: Weights, scores: list[np.ndarray]) -> None:
        """Fit the blend on rows unseen by these weights, and by the parts that gave ``scores``."""
        counted, *learnt = scores
        modules = self.modules.score_corpus(self.device_weights(weights), held.corpus)
        prior = np.broadcast_to(self._log_prior(), modules.shape)
        parts = np.stack([modules, counted, prior, *learnt])
        self.state["blend"] = fit_blend(parts, held.labels, held.weights, self.state["usual_blend"])

    def blend_jobs(self, fitting: Rows, held: Rows) -> list[Job]:
        """Give jobs that make ``calibrate``'s ``scores`` from ``fitting`` alone."""
        # Class weights bear on the loss, and must not pass for counts.
        counts = fitting.weights / np.maximum(self.state["class_weights"], 1e-12)[fitting.labels]
        fitting = replace(fitting, weights=np.maximum(counts, 1e-12))
        others, _ = remember(fitting, self.shape.n_classes)

        def learnt_scores(name: str) -> np.ndarray:
            return self._learnt_scores(name, self._fit_part(name, others), held.corpus)

        counted = partial(self._scores_without, held.corpus, others)
        return [counted, *(partial(learnt_scores, name) for name in self.learnt)]

    def reserve(self, rows: Rows, fraction: float, recounted: bool) -> np.ndarray:
        """Keep a stream's rows of lowest key from all but the counts; give which may train."""
        state = self.state
        lower_key_limit(state, fraction, _STREAM_HELD_OUT)
        if recounted and (split := split_reserved(state)):
            held, others = split
            state["reserved"] = [held.arrays(), self._scores_without(held.corpus, others)]
        return ~are_reserved(state, row_keys(rows))

    def calibrate_on_reserved(self) -> None:
        """Fit a stream's blend. The reserved rows keep their scores until a part is refitted."""
        state = self.state
        if "reserved" not in state:
            return
        arrays, counted, *learnt = state["reserved"]
        held = self.weighted(Rows.from_arrays(arrays))
        learnt = learnt or [
            self._learnt_scores(name, state.get(name), held.corpus) for name in self.learnt
        ]
        state["reserved"] = [arrays, counted, *learnt]
        self.calibrate(held, state["weights"], [counted, *learnt])
