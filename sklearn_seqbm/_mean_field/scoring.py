"""A fitted classifier's state, and the scores that it gives."""

from dataclasses import replace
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
from .exemplars import Exemplars, exemplar_scores, fit_exemplars
from .modules import Modules
from .objective import layout_of
from .pairs import Form, Pairs, fit_pairs, pair_scores

_STREAM_HELD_OUT = 1000
_STALE_SHARE = 0.02
_STALE_PAIRS_SHARE = 0.05
_LEAST_PRIOR = 1e-12


class Scorer:
    """Reads and replaces entries of the estimator's ``_state``, which is what gets saved.

    ``weights`` are the modules'; ``memory`` and ``keys`` the remembered rows; ``table`` their
    counted couplings; ``pairs`` and ``exemplars`` what is learnt from them; ``class_totals`` and
    ``class_weights`` make the prior; ``blend`` weighs the five.
    """

    def __init__(self, state: dict[str, Any], modules: Modules) -> None:
        self.state, self.modules = state, modules
        self.shape, self.order = modules.shape, state["structure"]["ngram_order"]
        self.form = Form(*state["pair_form"])
        self.n_exemplars = state["n_exemplars"]

    @property
    def is_blended(self) -> bool:
        return bool(self.order or self.form.span or self.n_exemplars)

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

    def _pair_scores(self, pairs: list[np.ndarray] | None, corpus: Corpus) -> np.ndarray:
        if pairs is None:
            return np.zeros((len(corpus), self.shape.n_classes))
        return pair_scores(Pairs(*pairs), self.form, corpus, self.device)

    def _exemplar_scores(self, exemplars: list[np.ndarray] | None, corpus: Corpus) -> np.ndarray:
        if exemplars is None:
            return np.zeros((len(corpus), self.shape.n_classes))
        return exemplar_scores(Exemplars(*exemplars), corpus, self.device)

    def _weighted_counts(self, rows: Rows) -> Rows:
        """Apply the class weights to remembered rows, whose weights are counts."""
        return replace(rows, weights=self.weighted(rows).weights * rows.weights.mean())

    def _fit_pairs(self, rows: Rows) -> list[np.ndarray] | None:
        if not self.form.span or not len(rows):
            return None
        return list(fit_pairs(self._weighted_counts(rows), self.form, self.shape.n_classes))

    def _fit_exemplars(self, rows: Rows) -> list[np.ndarray] | None:
        if not self.n_exemplars or not len(rows):
            return None
        sizes = (self.n_exemplars, self.shape.n_codes, self.shape.n_classes)
        return list(fit_exemplars(self._weighted_counts(rows), *sizes))

    def scores(self, corpus: Corpus) -> np.ndarray:
        """Give the scores whose softmax is the class probabilities."""
        _, first, copies = np.unique(corpus.fingerprints(), return_index=True, return_inverse=True)
        return self._blended(corpus.take(first))[copies]

    def _blended(self, corpus: Corpus) -> np.ndarray:
        for_modules, for_couplings, for_prior, for_pairs, for_exemplars = self.state["blend"]
        scores = self.modules.score_corpus(self.device_weights(), corpus)
        scores *= for_modules
        scores += for_prior * self._log_prior()
        if self.order:
            scores += for_couplings * self._coupling_scores(Table(*self.state["table"]), corpus)
        if for_pairs:
            scores += for_pairs * self._pair_scores(self.state.get("pairs"), corpus)
        if for_exemplars:
            scores += for_exemplars * self._exemplar_scores(self.state.get("exemplars"), corpus)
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

    def _learn_pairs(self) -> None:
        self.state.update(pairs=self._fit_pairs(self._unreserved()), pending_for_pairs=0)

    def _learn_exemplars(self) -> None:
        self.state["exemplars"] = self._fit_exemplars(self._unreserved())

    def coupling_jobs(self) -> list[Job]:
        """Give jobs that learn from the whole memory, so no row can be reserved later."""
        release_reserved(self.state)
        return [self._count, self._learn_pairs, self._learn_exemplars]

    def count_if_stale(self) -> bool:
        """Count again if a class's memory has changed by 2%; give whether it had.

        Waiting makes a stream of small chunks cost time in proportion to its length.
        """
        is_stale = bool((self.state["pending"] > _STALE_SHARE * self._class_sizes()).any())
        if is_stale:
            self._count()
        return is_stale

    def learn_if_stale(self) -> None:
        """Fit the pairs and exemplars again if 5% of the memory is new, or most of one class."""
        pending, sizes = self.state["pending_for_pairs"], self._class_sizes()
        if pending.sum() > _STALE_PAIRS_SHARE * sizes.sum() or (pending > sizes / 2).any():
            self._learn_pairs()
            self._learn_exemplars()
            if "reserved" in self.state:
                self.state["reserved"] = self.state["reserved"][:2]

    def _scores_without(self, held: Corpus, others: Rows) -> np.ndarray:
        """Give the coupling scores of held-out rows, as counted from the others."""
        if not self.order:
            return np.zeros((len(held), self.shape.n_classes))
        return self._coupling_scores(count_couplings(others, self.order, self.shape.n_codes), held)

    def calibrate(self, held: Rows, weights: Weights, scores: list[np.ndarray]) -> None:
        """Fit the blend on rows unseen by these weights, and by the parts that gave ``scores``."""
        counted, paired, aligned = scores
        modules = self.modules.score_corpus(self.device_weights(weights), held.corpus)
        prior = np.broadcast_to(self._log_prior(), modules.shape)
        parts = np.stack([modules, counted, prior, paired, aligned])
        self.state["blend"] = fit_blend(parts, held.labels, held.weights, self.state["usual_blend"])

    def blend_jobs(self, fitting: Rows, held: Rows) -> list[Job]:
        """Give jobs that make ``calibrate``'s ``scores`` from ``fitting`` alone."""
        # Class weights bear on the loss, and must not pass for counts.
        counts = fitting.weights / np.maximum(self.state["class_weights"], 1e-12)[fitting.labels]
        fitting = replace(fitting, weights=np.maximum(counts, 1e-12))
        others, _ = remember(fitting, self.shape.n_classes)
        return [
            lambda: self._scores_without(held.corpus, others),
            lambda: self._pair_scores(self._fit_pairs(others), held.corpus),
            lambda: self._exemplar_scores(self._fit_exemplars(others), held.corpus),
        ]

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
            self._pair_scores(state.get("pairs"), held.corpus),
            self._exemplar_scores(state.get("exemplars"), held.corpus),
        ]
        state["reserved"] = [arrays, counted, *learnt]
        self.calibrate(held, state["weights"], [counted, *learnt])
