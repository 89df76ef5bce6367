"""The whole Boltzmann machine: a class's score is a weighted sum of its terms and its log prior.

score = w_modules * (minus the module's free energy) + w_counts * counts + w_pairs * pairs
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


@part
@dataclass(frozen=True)
class Machine:
    """All that a fitted classifier scores with."""

    modules: Modules
    couplings: list[Coupling]
    blend: Blend
    classes: Classes

    @property
    def terms(self) -> list[Term]:
        return [self.modules, *self.couplings]

    def with_weights(self, weights: Weights) -> Self:
        """Give the machine with these weights in its modules."""
        return replace(self, modules=self.modules.with_weights(weights))

    def with_rows(self, chunk: Chunk) -> Self:
        """Give the machine with these rows added to its couplings."""
        return replace(self, couplings=[coupling.learn(chunk) for coupling in self.couplings])

    def term_scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give an array of shape (n_terms, n_sequences, n_classes)."""
        return np.stack([term.scores(corpus, device) for term in self.terms])

    def scores(self, corpus: Corpus, device: Device) -> np.ndarray:
        """Give the scores whose softmax is the class probabilities: (n_sequences, n_classes)."""
        _, first, copies = np.unique(corpus.fingerprints(), return_index=True, return_inverse=True)
        distinct = corpus.take(first)
        scores = self.blend.prior_weight * self.classes.log_prior
        is_known = self.classes.masses > 0
        scores = np.where(is_known, scores, _RULED_OUT)
        for term in self.terms:
            scores = scores + self.blend.weights[term.name] * term.scores(distinct, device)
        # On a long sequence that suits no class, a blank model gains more than any fixed penalty.
        ceiling = scores[:, is_known].max(axis=1, keepdims=True) + _RULED_OUT
        return np.where(is_known, scores, np.minimum(scores, ceiling))[copies]

    def explain(self, corpus: Corpus, device: Device) -> list[np.ndarray]:
        """Divide each sequence's scores among its positions, and a last row for all the rest."""
        shares = np.zeros((len(corpus.codes), len(self.classes.totals)))
        for term in self.terms:
            shares += self.blend.weights[term.name] * term.evidence(corpus, device)

        explanations = []
        scores = self.scores(corpus, device)
        for by_position, totals in zip(corpus.split(shares), scores, strict=True):
            evidence = np.vstack([by_position, totals - by_position.sum(axis=0)])
            # Only differences between classes matter, so each row is centred.
            explanations.append(evidence - evidence.mean(axis=1, keepdims=True))
        return explanations
