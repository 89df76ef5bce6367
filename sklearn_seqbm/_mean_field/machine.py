"""The whole Boltzmann machine: a class's score is a weighted sum of its terms and its log prior.

score = w_modules * (minus the free energy of the class's module)
      + w_counts * (the log-probability under a model of the class)
      + w_features * (a linear read-out of fixed features)
      + w_prior * log prior
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._compute.device import Device
from .._input.corpus import Corpus
from .._parts import part
from .._training.layout import Weights
from .blend import Blend
from .classes import Classes
from .modules.fitted import Modules
from .terms import Chunk, Coupling, Term

_RULED_OUT = -30.0  # For a class that has had no rows, or has no weight.
_CHUNK_FLOATS = 2**22


@part
@dataclass(frozen=True)
class Machine:
    """All that a fitted classifier scores with."""

    modules: Modules
    couplings: list[Coupling]
    blend: Blend
    classes: Classes
    unknown_code: int | None
    """The code whose positions give no evidence. None for frames, and in formats 1 to 7."""

    @property
    def terms(self) -> list[Term]:
        return [self.modules, *self.couplings]

    @property
    def has_filters(self) -> bool:
        return "filters" in self.blend.weights

    def with_weights(self, weights: Weights) -> Self:
        """Give the machine with these weights in its modules."""
        return replace(self, modules=self.modules.with_weights(weights))

    def with_rows(self, chunk: Chunk) -> Self:
        """Give the machine with these rows added to its couplings."""
        return replace(self, couplings=[coupling.learn(chunk) for coupling in self.couplings])

    def with_more_symbols(self, n_old: int, n_added: int) -> Self:
        """Make room for new symbols in every term."""
        return replace(
            self,
            modules=self.modules.with_more_symbols(n_old, n_added),
            couplings=[coupling.with_more_symbols(n_old, n_added) for coupling in self.couplings],
            unknown_code=self.unknown_code and self.unknown_code + n_added,
        )

    def term_scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give an array of shape (n_terms, n_sequences, n_classes)."""
        return np.stack([term.scores(corpus, device) for term in self.terms])

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give the scores whose softmax is the class probabilities: (n_sequences, n_classes)."""
        _, first, copies = np.unique(corpus.fingerprints(), return_index=True, return_inverse=True)
        distinct = corpus.take(first)
        scores = np.tile(self.blend.prior_weight * self.classes.log_prior, (len(distinct), 1))
        for term in self.terms:
            scores += self.blend.weights[term.name] * term.scores(distinct, device)
        if self.unknown_code is not None:
            self._discount_unknown_symbols(distinct, scores, device)

        # On a long sequence that suits no class, a blank model gains more than any fixed penalty.
        has_rows = self.classes.masses > 0
        ceiling = scores[:, has_rows].max(axis=1, keepdims=True) + _RULED_OUT
        return np.where(has_rows, scores, np.minimum(scores + _RULED_OUT, ceiling))[copies]

    def explain_by_position(self, corpus: Corpus, device: Device) -> list[np.ndarray]:
        """Divide each sequence's scores among its positions, and a last row for all the rest."""
        shares = self._evidence(corpus, device)
        if self.unknown_code is not None:
            shares[corpus.codes == self.unknown_code] = 0
        return list(map(_with_remainder, corpus.split(shares), self.scores(corpus, device)))

    def explain_by_feature(self, corpus: Corpus, device: Device) -> list[np.ndarray]:
        """Divide each sequence's scores among the features of its frames, and a last row."""
        shares = np.sum(
            [
                self.blend.weights[term.name] * term.evidence_by_feature(corpus, device)
                for term in self.terms
            ],
            axis=0,
        )
        return list(map(_with_remainder, shares, self.scores(corpus, device)))

    def _evidence(self, corpus: Corpus, device: Device) -> np.ndarray:
        shares = np.zeros((len(corpus.codes), len(self.classes.totals)))
        for term in self.terms:
            shares += self.blend.weights[term.name] * term.evidence(corpus, device)
        return shares

    def _discount_unknown_symbols(self, corpus: Corpus, scores: np.ndarray, device: Device) -> None:
        """Take the evidence of the unknown symbols out of ``scores``.

        What belongs to no position counts by the share of known symbols. So a sequence with no
        known symbol gets the log prior.
        """
        unknown_places = np.flatnonzero(corpus.codes == self.unknown_code)
        affected = np.unique(np.searchsorted(corpus.offsets, unknown_places, side="right") - 1)
        for start, stop in corpus.take(affected).chunks(_CHUNK_FLOATS // scores.shape[1]):
            rows = affected[start:stop]
            some = corpus.take(rows)
            starts = some.offsets[:-1]
            is_known = (some.codes != self.unknown_code)[:, None]
            evidence = self._evidence(some, device)

            of_known = np.add.reduceat(evidence * is_known, starts)
            of_no_position = scores[rows] - np.add.reduceat(evidence, starts)
            share = np.add.reduceat(is_known, starts, dtype=float) / some.lengths[:, None]
            scores[rows] = of_known + share * of_no_position + (1 - share) * self.classes.log_prior


def _with_remainder(shares: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Add a row for what the shares leave of the scores."""
    evidence = np.vstack([shares, scores - shares.sum(axis=0)])
    # Only differences between classes matter, so each row is centred.
    return evidence - evidence.mean(axis=1, keepdims=True)
