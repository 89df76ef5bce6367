"""Inventing strings of a class: its n-grams propose them, and the classifier thins them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit, softmax

from ..._counts.estimate import Grams, kneser_ney
from ..._counts.table import contexts_of, next_log_gains
from ..._counts.tally import Tally, max_rare_run_for, max_size_for
from ..._input.corpus import Corpus
from ..._parts import part
from ..._sequence_model.sampler import Sampler, Source
from ..._sequence_model.sampling import draw_from_rows
from ..terms import Chunk
from .lengths import Lengths

ORDER = 5
MAX_PLACES = 256
# Pruned counts forget the long runs that keep a name on track, so their own samples wander. Light
# discounts, and a power on each symbol's probability, make them as typical as real strings are.
_smoothing = partial(kneser_ney, discounts=np.array([0.2, 0.3, 0.4]))
_POWER = 1.2
# Of keeping a string that the classifier would give another class. It bounds the cost of sampling
# a class that is seldom the likeliest.
_LEAST_CHANCE = 1 / 256
# Leaves every length possible, for a pattern or a prefix that asks for one that was never seen.
_LEAST_HAZARD = 1e-12
_N_FOLLOWED = 200
_MAX_FOLLOWED_STEPS = 100  # The last correction holds from there on.


@part
@dataclass(frozen=True)
class StringProposal:
    """Each class's n-grams and lengths."""

    n_codes: int
    tally: Tally
    places: Tally
    """Each symbol's count at each position, which stands as its context, while ``is_aligned``."""
    lengths: Lengths
    n_copies: float = 1.0

    @classmethod
    def empty(cls, n_codes: int, n_classes: int) -> Self:
        size = max_size_for(n_classes)
        return cls(
            n_codes, Tally.empty(ORDER, size), Tally.empty(2, size), Lengths.empty(n_classes)
        )

    @property
    def is_aligned(self) -> bool:
        """Whether all the strings have had one length."""
        return len(self.lengths.values) == 1

    def learn(self, chunk: Chunk) -> Self:
        rows = chunk.rows
        corpus = rows.corpus
        ended = corpus.ended(self.n_codes - 2)
        tally = self.tally.add(ended, rows.counts, rows.labels, max_rare_run_for(self.n_codes))
        learnt = replace(self, tally=tally, lengths=self.lengths.add(rows), n_copies=chunk.n_copies)
        if not learnt.is_aligned:
            return replace(learnt, places=Tally.empty(2))
        positions = np.minimum(corpus.positions(), MAX_PLACES).astype(np.int32)[:, None]
        labels = corpus.per_symbol(rows.labels)
        grams = Grams(positions, corpus.codes, labels, corpus.per_symbol(rows.counts))
        return replace(learnt, places=self.places.add_grams(grams))

    def with_more_symbols(self, n_old: int, n_added: int) -> Self:
        tally = self.tally.with_symbols(n_old, n_added)
        return replace(self, n_codes=self.n_codes + n_added, tally=tally)

    def sample(
        self,
        estimator: Any,
        score: Callable[[Corpus], np.ndarray],
        shares: np.ndarray,
        n_samples: int,
        rng: np.random.Generator,
        options: dict[str, Any],
    ) -> tuple[list[Any], np.ndarray]:
        """Give strings as the estimator spells them, and their classes, which follow ``shares``."""

        def chances(label: int, corpus: Corpus) -> np.ndarray:
            return np.where(score(corpus).argmax(axis=1) == label, 1, _LEAST_CHANCE)

        labels = np.flatnonzero(shares)
        sources = [
            Source(StringPredictor(self, label, rng), partial(chances, label))
            for label in labels.tolist()
        ]
        sampler = Sampler(estimator, int(self.lengths.values[-1]), rng, **options)
        samples, indices = sampler.sample_classes(sources, shares[labels], n_samples)
        return samples, labels[indices]

    def log_lifts(self, label: int) -> np.ndarray:
        """Give log p(code | position) / p(code) in a class: (n_positions, n_codes)."""
        grams = self.places.of_class(label).grams
        positions = grams.contexts[:, 0]
        counts = np.zeros((positions.max(initial=0) + 1, self.n_codes))
        np.add.at(counts, (positions.clip(0), grams.targets), grams.counts / self.n_copies)
        overall = (counts.sum(axis=0) + 1) / (counts.sum() + self.n_codes)
        lifts = (counts / overall + 1) / (counts.sum(axis=1, keepdims=True) + 1)
        lifts[:, -2] = 1  # The lengths say where a string ends.
        return np.log(lifts)


class StringPredictor:
    """One class's proposal, a symbol at a time. A state is the position and the latest codes.

    The n-grams say in which contexts strings end. Their odds of ending are then scaled at each
    position, so that as many strings end there as do in the class. Where all strings have one
    length, each symbol's probability is also scaled by how much commoner it is at that position.
    """

    def __init__(self, proposal: StringProposal, label: int, rng: np.random.Generator) -> None:
        tally = proposal.tally.of_class(label)
        self._table = tally.table(proposal.n_codes, _smoothing, n_copies=proposal.n_copies)
        self._n_lags = tally.order - 1
        self._n_codes = proposal.n_codes
        self._log_lifts = proposal.log_lifts(label)

        hazards = np.append(proposal.lengths.hazards(label), 1)
        self._log_odds = logit(hazards.clip(_LEAST_HAZARD, 1 - _LEAST_HAZARD))
        if not proposal.is_aligned:
            self._correct_odds(rng)

    def _correct_odds(self, rng: np.random.Generator) -> None:
        """Follow some strings that have not ended, and make each step's mean hazard the class's."""
        wanted = self._log_odds.copy()
        states = self.states_after(Corpus.from_lengths(np.zeros(0), np.zeros(_N_FOLLOWED, int)))
        for t in range(min(len(wanted) - 1, _MAX_FOLLOWED_STEPS)):
            gains = self._gains(states)
            correction = 0.0
            for _ in range(5):
                hazard = expit(wanted[t] + correction + gains[:, -2]).mean()
                correction += wanted[t] - logit(np.clip(hazard, 1e-300, 1 - 1e-15))
            self._log_odds[t:] = wanted[t:] + correction

            survival = softmax(log_expit(-self._log_odds[t] - gains[:, -2]))
            rows = rng.choice(_N_FOLLOWED, _N_FOLLOWED, p=survival)
            weights = softmax(gains[:, :-2], axis=1)
            states = self.advance(
                states, rows, draw_from_rows(weights, rows, rng.random(len(rows)))
            )

    def _gains(self, states: np.ndarray) -> np.ndarray:
        """Give the log-probability of each next code, up to a constant."""
        gains = next_log_gains(*self._table, states[:, 1:].copy(), self._n_codes)
        gains[:, :-2] *= _POWER
        return gains + self._log_lifts.take(states[:, 0], axis=0, mode="clip")

    def _states_along(self, ended: Corpus) -> np.ndarray:
        contexts = contexts_of(ended, self._n_lags)
        return np.column_stack([ended.positions(), contexts]).astype(np.int32)

    def states_after(self, prefixes: Corpus) -> np.ndarray:
        ended = prefixes.ended(0)
        return self._states_along(ended)[ended.offsets[1:] - 1]

    def advance(self, states: np.ndarray, rows: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        states = states[rows]
        return np.column_stack([states[:, 0] + 1, symbols, states[:, 1:-1]]).astype(np.int32)

    def next_log_proba(self, states: np.ndarray) -> np.ndarray:
        gains = self._gains(states)
        log_odds = self._log_odds.take(states[:, 0], mode="clip") + gains[:, -2]

        log_proba = np.full_like(gains, -np.inf)
        log_proba[:, :-2] = log_softmax(gains[:, :-2], axis=1) + log_expit(-log_odds)[:, None]
        log_proba[:, -2] = log_expit(log_odds)
        return log_proba

    def log_proba_along(self, ended: Corpus) -> np.ndarray:
        log_proba = self.next_log_proba(self._states_along(ended))
        return log_proba[np.arange(len(log_proba)), ended.codes]
