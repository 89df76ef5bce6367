"""Inventing sequences of frames of a class.

The class's linear-Gaussian model turns standard normal noise into frames. Where the classifier
would give the result another class, stretches of the noise are drawn again until it does not.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._features.frames import MAX_DEVIATIONS, FrameCorpus
from ..._input.corpus import Corpus, offsets_of
from ..._parameters import BOOLEAN, NONE, POSITIVE, check_values, integer
from ..._parts import part
from ..._sequence_model.sampler import ACCEPT
from ..._warnings import warn
from ..couplings.gaussian import LinearGaussian
from ..terms import Chunk
from .lengths import Lengths

_ORDER = 5
# Scores gain from more. But a first frame drawn toward other classes leads a whole sample astray.
_POOLED_FRAMES = 1.0
_MAX_FLOATS = 2**22
_DRAWS_PER_SAMPLE = 1000
_MAX_STEPS = 500

_RULES = {
    "n_steps": NONE | integer(0),
    "min_length": integer(0),
    "max_length": NONE | integer(0),
    "temperature": POSITIVE,
    "accept": ACCEPT,
    "unique": BOOLEAN,
}


@part
@dataclass(frozen=True)
class FrameProposal:
    """What is needed to draw standardised frames."""

    model: LinearGaussian
    lengths: Lengths

    @classmethod
    def empty(cls, n_positions: int, n_features: int, n_classes: int) -> Self:
        model = LinearGaussian.empty(_ORDER, n_positions, n_features, n_classes)
        return cls(model, Lengths.empty(n_classes))

    def learn(self, chunk: Chunk) -> Self:
        return replace(self, model=self.model.learn(chunk), lengths=self.lengths.add(chunk.rows))

    def sample(
        self,
        estimator: Any,
        score: Callable[[Corpus], np.ndarray],
        shares: np.ndarray,
        n_samples: int,
        rng: np.random.Generator,
        options: dict[str, Any],
    ) -> tuple[list[Any], np.ndarray]:
        """Give sequences in the estimator's units, and their classes, which follow ``shares``."""
        for name in ("prefix", "pattern", "exclude"):
            if options[name] is not None:
                raise ValueError(f"{name} needs symbols, and this classifier was fitted on frames.")
        check_values(_RULES, options)
        accept = options["accept"] or (lambda sequence: True)

        samples: list[np.ndarray] = []
        labels: list[int] = []
        n_wanted = rng.multinomial(n_samples, shares)
        for label in np.flatnonzero(n_wanted).tolist():
            source = FrameSource(self, label, options)
            found: list[np.ndarray] = []
            n_drawn = 0
            while len(found) < n_wanted[label] and n_drawn < _DRAWS_PER_SAMPLE * (len(found) + 1):
                n_needed = (n_wanted[label] - len(found)) * (n_drawn + 1) // (len(found) + 1)
                drawn = source.draw(min(max(n_needed, 1), source.batch_size), score, rng)
                found += filter(accept, estimator._in_own_units(drawn))
                n_drawn += len(drawn)
            samples += found[: n_wanted[label]]
            labels += [label] * (len(samples) - len(labels))

        if len(samples) < n_samples:
            warn(f"Found only {len(samples)} of {n_samples} sequences: accept passes too few.")
        order = rng.permutation(len(samples))
        return [samples[i] for i in order], np.array(labels, np.int64)[order]


class FrameSource:
    """One class's proposal, under the options of ``sample``."""

    def __init__(self, proposal: FrameProposal, label: int, options: dict[str, Any]) -> None:
        self._label = label
        self._model = proposal.model
        coefficients, roots = proposal.model.regression(_POOLED_FRAMES)
        self._coefficients = coefficients[:, label]
        self._roots = roots[:, label] * math.sqrt(options["temperature"])

        shortest = options["min_length"]
        longest = options["max_length"]
        if options["n_steps"] is not None:
            if shortest or longest is not None:
                raise ValueError("n_steps sets the length, so leave out min_length and max_length.")
            shortest = longest = options["n_steps"]
        if longest is not None and shortest > longest:
            raise ValueError(f"min_length={shortest} is greater than max_length={longest}.")
        # The class's lengths within the limits or, if it has none there, the nearest limit.
        self._lengths = proposal.lengths.values.clip(shortest, longest)
        counts = proposal.lengths.counts[:, label]
        within = counts * (self._lengths == proposal.lengths.values)
        counts = within if within.any() else counts
        self._shares = counts / counts.sum()
        width = self._model.n_features + self._model.n_cosines
        self.batch_size = 1 + _MAX_FLOATS // (width * (self._lengths.max() + 1))

    def draw(
        self, n_draws: int, score: Callable[[Corpus], np.ndarray], rng: np.random.Generator
    ) -> FrameCorpus:
        """Draw sequences, and move each until ``score`` puts the class first or the steps end."""
        lengths = rng.choice(self._lengths, n_draws, p=self._shares)
        noise = rng.standard_normal((n_draws, lengths.max(), self._model.n_features), np.float32)
        margins = self._margins(score(self._frames(noise, lengths)))
        times = np.arange(noise.shape[1])[:, None]
        for _ in range(_MAX_STEPS):
            rows = np.flatnonzero(margins <= 0)
            if not len(rows):
                break
            # What marks a class may be brief or long, and smoother or rougher than the model is.
            ends = lengths[rows, None, None]
            centres = ends * rng.random(ends.shape)
            reaches = (ends / 2) ** rng.random(ends.shape)
            spreads = rng.lognormal(size=ends.shape)
            fresh = spreads * rng.standard_normal((len(rows), *noise.shape[1:]))
            moved = np.where(np.abs(times - centres) <= reaches, fresh, noise[rows])

            new_margins = self._margins(score(self._frames(moved, lengths[rows])))
            is_better = new_margins > margins[rows]
            noise[rows[is_better]] = moved[is_better]
            margins[rows[is_better]] = new_margins[is_better]
        return self._frames(noise, lengths)

    def _margins(self, scores: np.ndarray) -> np.ndarray:
        """Give the log-odds of the class against the best of the others."""
        return scores[:, self._label] - np.delete(scores, self._label, axis=1).max(axis=1)

    def _frames(self, noise: np.ndarray, lengths: np.ndarray) -> FrameCorpus:
        """Run the model on ``noise``, of shape (n_sequences, max_length, n_features)."""
        model = self._model
        n_draws, longest, n_features = noise.shape
        of_cosines, of_lags = np.split(self._coefficients, [model.n_cosines], axis=1)
        # All that does not depend on earlier frames is worked out at once.
        positions = np.tile(np.arange(longest), n_draws)
        cosines = model.cosines(positions, np.repeat(np.maximum(lengths, 1), longest))
        cosines = cosines.reshape(n_draws, longest, model.n_cosines)
        frames = cosines @ of_cosines[1] + noise @ self._roots[1].T
        frames[:, :1] = cosines[:, :1] @ of_cosines[0] + noise[:, :1] @ self._roots[0].T

        lags = np.arange(1, model.n_lags + 1)
        for t in range(1, longest):
            lagged = frames[:, np.maximum(t - lags, 0)].reshape(n_draws, len(lags) * n_features)
            frames[:, t] = (frames[:, t] + lagged @ of_lags[1]).clip(
                -MAX_DEVIATIONS, MAX_DEVIATIONS
            )
        table = frames[np.arange(longest) < lengths[:, None]]
        return FrameCorpus.of(table.astype(np.float32), offsets_of(lengths))
