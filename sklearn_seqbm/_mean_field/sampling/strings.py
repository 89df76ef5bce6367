"""Proposing strings of a class, from its trigrams and its lengths."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit, softmax

from ..._counts.estimate import Grams, build_table, kneser_ney
from ..._counts.table import contexts_of, next_log_gains
from ..._counts.tally import Tally, max_size_for
from ..._input.corpus import Corpus
from ..._parts import part
from ..._sequence_model.sampling import draw_from_rows
from ..terms import Chunk
from .lengths import Lengths

_N_LAGS = 2
# Leaves every length possible, for a pattern or a prefix that asks for one that was never seen.
_LEAST_HAZARD = 1e-12
_N_FOLLOWED = 200
_MAX_FOLLOWED_STEPS = 100  # The last correction holds from there on.


def _contexts(ended: Corpus, is_aligned: bool) -> np.ndarray:
    """Give each code's position and the codes before it. Unaligned strings all have position 0."""
    positions = ended.positions() * is_aligned
    return np.column_stack([positions, contexts_of(ended, _N_LAGS)]).astype(np.int32)


@part
@dataclass(frozen=True)
class StringProposal:
    """Each class's trigrams; by position, where the training strings had one length."""

    n_codes: int
    is_aligned: bool
    tally: Tally
    lengths: Lengths
    n_passes: float = 1.0

    @classmethod
    def empty(cls, n_codes: int, is_aligned: bool, n_classes: int) -> Self:
        tally = Tally.empty(_N_LAGS + 2, max_size_for(n_classes))
        return cls(n_codes, is_aligned, tally, Lengths.empty(n_classes))

    def learn(self, chunk: Chunk) -> Self:
        rows = chunk.rows
        ended = rows.corpus.ended(self.n_codes - 2)
        grams = Grams(
            _contexts(ended, self.is_aligned),
            ended.codes,
            ended.per_symbol(rows.labels),
            ended.per_symbol(rows.counts),
        )
        tally = self.tally.add_grams(grams)
        return replace(self, tally=tally, lengths=self.lengths.add(rows), n_passes=chunk.n_passes)


class StringPredictor:
    """One class's proposal, a symbol at a time. A state is the position and the latest codes.

    The trigrams say in which contexts strings end. Their odds of ending are then scaled at each
    position, so that as many strings end there as do in the class.
    """

    def __init__(self, proposal: StringProposal, label: int, rng: np.random.Generator) -> None:
        everything = proposal.tally.grams
        grams = Grams(*(column[everything.labels == label] for column in everything))
        grams = grams._replace(labels=0 * grams.labels, counts=grams.counts / proposal.n_passes)
        self._table = build_table(grams, proposal.n_codes, kneser_ney)
        self._n_codes = proposal.n_codes
        self._is_aligned = proposal.is_aligned

        hazards = np.append(proposal.lengths.hazards(label), 1)
        self._log_odds = logit(hazards.clip(_LEAST_HAZARD, 1 - _LEAST_HAZARD))
        if not self._is_aligned:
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
        """Give the trigrams' log-probability of each next code, less the uniform one."""
        contexts = states.copy()
        contexts[:, 0] *= self._is_aligned
        return next_log_gains(*self._table, contexts, self._n_codes)

    def states_after(self, prefixes: Corpus) -> np.ndarray:
        ended = prefixes.ended(0)
        return _contexts(ended, is_aligned=True)[ended.offsets[1:] - 1]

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
        log_proba = self.next_log_proba(_contexts(ended, is_aligned=True))
        return log_proba[np.arange(len(log_proba)), ended.codes]
