"""Drawing sequences from a model's distribution, given the constraints.

Rejection gives independent draws from exactly that distribution, so it goes first. Where it meets
a pattern too rarely, the particle filter takes over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from .._compute.threads import serial_blas
from .._estimator import SymbolEstimator
from .._input.corpus import Corpus
from .._parameters import BOOLEAN, NONE, Rule, check_values, integer
from .._warnings import warn
from .automaton import Automaton
from .constraints import Constraints
from .particles import Pool, draw_from_pool, fill_pool
from .predictor import Predictor, log_proba_of_prefix
from .sampling import draw_forward
from .tree import MAX_CELLS

# A call may spend the first amount of work on finding nothing, and the second for each symbol of
# the sequences that it keeps.
_FREE_WORK = 1_500_000
_WORK_PER_KEPT_SYMBOL = 2_000
_MAX_DRAWS = 50_000
# Rejection gives way once it has spent this many draws, and so many more for each one kept.
_TRIAL_DRAWS = 500
_DRAWS_PER_KEPT = 50
_LEAST_WIDTH = 200
_USUAL_WIDTH = 3000
_WIDTH_PER_SAMPLE = 30

ACCEPT = NONE | Rule(callable, "a function")


def is_accepted(
    estimator: SymbolEstimator, corpus: Corpus, accept: Callable[[Any], bool] | None
) -> np.ndarray:
    """Apply a user's test to each sequence, in the form that ``fit`` was given."""
    if accept is None:
        return np.ones(len(corpus), bool)
    return np.array([bool(accept(sequence)) for sequence in estimator._decode(corpus)], bool)


@dataclass(frozen=True)
class Source:
    """A distribution to draw from: the predictor's, times ``thinning`` where there is one."""

    predictor: Predictor
    thinning: Callable[[Corpus], np.ndarray] | None = None
    """Gives the probability of keeping each finished sequence."""


class Sampler:
    """The draws of one call of ``sample``. ``unique`` holds across all of them.

    ``estimator`` reads the options and spells the results. ``longest`` is the length of its longest
    training sequence. The other options are those of ``Constraints.read``.
    """

    def __init__(
        self,
        estimator: SymbolEstimator,
        longest: int,
        rng: np.random.Generator,
        *,
        accept: Callable[[Any], bool] | None = None,
        unique: bool = False,
        **options: Any,
    ) -> None:
        check_values({"accept": ACCEPT, "unique": BOOLEAN}, locals())
        self._constraints = Constraints.read(estimator, longest, **options)
        self._estimator = estimator
        self._rng = rng
        self._accept = accept
        self._unique = unique
        self._has_pattern = options.get("pattern") is not None
        self._longest = options.get("n_steps") or longest
        self._free_work = max(_FREE_WORK, 100 * self._longest)
        self._n_codes = len(estimator._alphabet) + 2

    def sample_classes(
        self, sources: list[Source], priors: np.ndarray, n_samples: int
    ) -> tuple[list[Any], np.ndarray]:
        """Draw sequences from a source for each class. Give them, and their classes' indices.

        A prefix, a pattern or ``accept`` is evidence of the class, so the classes then follow
        Bayes' rule. Otherwise they follow ``priors``. A source whose prior is zero is not used.
        The sequences have the form that ``fit`` was given. If there are too few, it warns.
        """
        check_values({"n_samples": integer(0)}, {"n_samples": n_samples})
        used = np.flatnonzero(priors)
        sources = [sources[i] for i in used]
        priors = priors[used] / priors.sum()
        is_evidence = self._has_pattern or self._accept or len(self._constraints.prefix.codes)
        with serial_blas:
            if len(sources) == 1:
                found, labels = self._draw(sources, priors, n_samples)
            elif is_evidence:
                found, labels = self._draw(sources, self._shares(sources, priors), n_samples)
            else:
                found, labels = self._draw_by_prior(sources, priors, n_samples)
        if len(found) < n_samples:
            warn(
                f"Found only {len(found)} of {n_samples} sequences: the model meets the "
                "constraints too rarely. Relax them, or change temperature. For a model of long "
                "recordings, give n_steps in place of the lengths."
            )
        return self._estimator._decode(found), used[labels]

    def _draw_by_prior(
        self, sources: list[Source], priors: np.ndarray, n_wanted: int
    ) -> tuple[Corpus, np.ndarray]:
        counts = self._rng.multinomial(n_wanted, priors)
        parts = [
            self._draw([source], np.ones(1), count)[0]
            for source, count in zip(sources, counts, strict=True)
        ]
        return self._shuffled(parts)

    def _shuffled(self, parts: list[Corpus]) -> tuple[Corpus, np.ndarray]:
        """Give the rows of all the parts in random order, and the part that each came from."""
        labels = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        order = self._rng.permutation(len(labels))
        return Corpus.concatenate(parts).take(order), labels[order]

    def _shares(self, sources: list[Source], priors: np.ndarray) -> np.ndarray:
        """Give each source's share of the proposals: its posterior, given the prefix."""
        log_shares = np.log(priors)
        anything = Automaton.of_everything(self._n_codes - 2)
        for i, source in enumerate(sources):
            log_shares[i] += log_proba_of_prefix(source.predictor, self._constraints.prefix)
            if source.thinning is not None:
                # Thinning drops more of some classes' draws, which says nothing of the class.
                free = Constraints(anything, 0, self._longest)
                n_draws = min(_TRIAL_DRAWS, MAX_CELLS // self._n_codes)
                trial, _ = draw_forward(source.predictor, free, n_draws, self._rng)
                log_shares[i] -= np.log((source.thinning(trial).sum() + 1) / (n_draws + 1))
        return softmax(log_shares) if np.isfinite(log_shares).any() else priors

    def _draw(
        self, sources: list[Source], shares: np.ndarray, n_wanted: int
    ) -> tuple[Corpus, np.ndarray]:
        """Draw batches from the mixture until there are enough, or the allowed work is done."""
        batches = [self._constraints.prefix.slice(0, 0)]
        batch_labels = [np.zeros(0, np.int64)]
        allowed = self._free_work
        n_drawn = n_found = 0
        work_done = 0.0
        is_rare = False
        while n_found < n_wanted and work_done < allowed:
            n_left = n_wanted - n_found
            if is_rare:
                batch, labels, work = self._by_particles(sources, shares, n_left, 2 * allowed)
            else:
                needed = 1.1 * n_left * (n_drawn + 1) / (n_found + 1)
                # The first batch is small: it tells what a draw costs, which bounds the next.
                affordable = (allowed - work_done) * n_drawn / work_done if n_drawn else 32
                most = min(_MAX_DRAWS, MAX_CELLS // self._n_codes, affordable + 1)
                patience = _TRIAL_DRAWS + _DRAWS_PER_KEPT * n_found - n_drawn
                if self._has_pattern:
                    most = min(most, patience, affordable / 10 + 1)
                n_draws = int(min(max(needed, 4), most))
                batch, labels, work = self._by_rejection(sources, shares, n_draws, n_left, allowed)
                n_drawn += n_draws

            if self._unique:
                self._constraints.barred.add(batch)
            batches.append(batch)
            batch_labels.append(labels)
            n_found += len(batch)
            work_done += work
            allowed += _WORK_PER_KEPT_SYMBOL * (len(batch.codes) + len(batch))
            is_slow = (
                n_drawn >= _TRIAL_DRAWS + _DRAWS_PER_KEPT * n_found or 10 * work_done > allowed
            )
            is_rare = is_rare or (self._has_pattern and is_slow)
        return Corpus.concatenate(batches), np.concatenate(batch_labels)

    def _by_rejection(
        self, sources: list[Source], shares: np.ndarray, n_draws: int, n_wanted: int, allowed: float
    ) -> tuple[Corpus, np.ndarray, float]:
        """Give the valid ones of ``n_draws`` draws, their sources, and the work done."""
        parts = []
        work_done = 0
        for source, count in zip(sources, self._rng.multinomial(n_draws, shares), strict=True):
            part, work = draw_forward(
                source.predictor, self._constraints, count, self._rng, 2 * allowed
            )
            work_done += work
            if source.thinning is not None and len(part):
                is_kept = self._rng.random(len(part)) < source.thinning(part)
                part = part.take(np.flatnonzero(is_kept))
            parts.append(part)
        drawn, labels = self._shuffled(parts)
        rows = np.flatnonzero(~self._constraints.barred.holds(drawn.fingerprints()))
        rows = self._distinct(drawn, rows)
        rows = rows[is_accepted(self._estimator, drawn.take(rows), self._accept)][:n_wanted]
        return drawn.take(rows), labels[rows], work_done

    def _by_particles(
        self, sources: list[Source], shares: np.ndarray, n_wanted: int, most_work: float
    ) -> tuple[Corpus, np.ndarray, float]:
        """Give draws from one pool, their sources, and the work done: infinite if none is left."""
        width = min(
            max(_USUAL_WIDTH, _WIDTH_PER_SAMPLE * n_wanted) // len(sources),
            _MAX_DRAWS,
            MAX_CELLS // self._n_codes,
            self._free_work // (4 * self._longest + 1),
        )
        pools = []
        work_done = 0.0
        used = np.flatnonzero(shares)
        for i in used:
            predictor = sources[i].predictor
            pool, work = fill_pool(
                predictor, self._constraints, max(width, _LEAST_WIDTH), self._rng, most_work
            )
            work_done += work
            chances = shares[i] * is_accepted(self._estimator, pool.corpus, self._accept)
            if (thinning := sources[i].thinning) is not None and len(pool.corpus):
                chances *= thinning(pool.corpus)
            with np.errstate(divide="ignore"):
                pools.append(pool._replace(log_weights=pool.log_weights + np.log(chances)))

        merged = Pool(
            Corpus.concatenate([pool.corpus for pool in pools]),
            np.concatenate([pool.log_weights for pool in pools]),
            np.concatenate([pool.families for pool in pools]),
        )
        labels = np.repeat(used, [len(pool.corpus) for pool in pools])
        rows = draw_from_pool(merged, n_wanted, self._unique, self._rng)
        rows = self._distinct(merged.corpus, rows)
        return merged.corpus.take(rows), labels[rows], work_done if len(merged.corpus) else np.inf

    def _distinct(self, corpus: Corpus, rows: np.ndarray) -> np.ndarray:
        """Under ``unique``, drop the rows that repeat an earlier one."""
        if not self._unique:
            return rows
        return rows[np.sort(np.unique(corpus.fingerprints()[rows], return_index=True)[1])]
