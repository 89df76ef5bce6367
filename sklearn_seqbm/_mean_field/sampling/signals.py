"""Proposing sequences of frames of a class, from its linear-Gaussian model and its lengths."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._features.frames import MAX_DEVIATIONS, FrameCorpus
from ..._input.corpus import offsets_of
from ..._parameters import NONE, POSITIVE, check_values, integer
from ..._parts import part
from ..couplings.gaussian import LinearGaussian
from ..terms import Chunk
from .lengths import Lengths

_ORDER = 5
# Scores gain from more. But a first frame drawn toward other classes leads a whole sample astray.
_POOLED_FRAMES = 1.0
_MAX_FLOATS = 2**22

_RULES = {
    "n_steps": NONE | integer(0),
    "min_length": integer(0),
    "max_length": NONE | integer(0),
    "temperature": POSITIVE,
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


class FrameSource:
    """One class's proposal, under the options of ``sample``."""

    def __init__(self, proposal: FrameProposal, label: int, options: dict[str, Any]) -> None:
        check_values(_RULES, options)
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
        self.batch_size = 1 + _MAX_FLOATS // (self._model.n_features * (self._lengths.max() + 1))

    def draw(self, n_draws: int, rng: np.random.Generator) -> FrameCorpus:
        """Draw a length for each sequence, and then its frames in turn."""
        model = self._model
        lengths = rng.choice(self._lengths, n_draws, p=self._shares)
        offsets = offsets_of(lengths)
        table = np.empty((offsets[-1], model.n_features), np.float32)
        for t in range(lengths.max()):
            live = np.flatnonzero(lengths > t)
            places = offsets[live] + t
            regressors = [model.cosines(t, lengths[live])]
            if t:
                regressors += [table[places - min(lag + 1, t)] for lag in range(model.n_lags)]
            design = np.hstack(regressors)
            kind = min(t, 1)
            frames = design @ self._coefficients[kind, : design.shape[1]]
            frames += rng.standard_normal(frames.shape) @ self._roots[kind].T
            table[places] = frames.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        return FrameCorpus.of(table, offsets)
