"""Drawing labelled sequences: a class's proposal, thinned by the machine's belief in the class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from ..._compute.device import Device
from ..._estimator import SymbolEstimator
from ..._features.frames import FrameCorpus
from ..._input.corpus import Corpus
from ..._parameters import BOOLEAN, NONE, Rule, check_values
from ..._sequence_model.sampler import Sampler, Source
from ..._warnings import warn
from ..machine import Machine
from .signals import FrameProposal, FrameSource
from .strings import StringPredictor, StringProposal

_LEAST_CHANCE = 1 / 16  # Bounds the cost of sampling a class that is seldom the likeliest.
_DRAWS_PER_SAMPLE = 1000


def _chances(machine: Machine, device: Device, label: int, corpus: Corpus) -> np.ndarray:
    """Give the probability of keeping each proposed sequence."""
    return np.maximum(softmax(machine.scores(corpus, device), axis=1)[:, label], _LEAST_CHANCE)


def draw_strings(
    estimator: SymbolEstimator,
    machine: Machine,
    proposal: StringProposal,
    device: Device,
    shares: np.ndarray,
    n_samples: int,
    rng: np.random.Generator,
    options: dict[str, Any],
) -> tuple[list[Any], np.ndarray]:
    """Give strings, as the estimator spells them, and their classes, which follow ``shares``."""
    labels = np.flatnonzero(shares)
    sources = [
        Source(StringPredictor(proposal, label, rng), partial(_chances, machine, device, label))
        for label in labels.tolist()
    ]
    sampler = Sampler(estimator, int(proposal.lengths.values[-1]), rng, **options)
    samples, indices = sampler.sample_classes(sources, shares[labels], n_samples)
    return samples, labels[indices]


def draw_frames(
    in_own_units: Callable[[FrameCorpus], list[np.ndarray]],
    machine: Machine,
    proposal: FrameProposal,
    device: Device,
    shares: np.ndarray,
    n_samples: int,
    rng: np.random.Generator,
    options: dict[str, Any],
) -> tuple[list[Any], np.ndarray]:
    """Do the same for sequences of frames, which are all unique."""
    for name in ("prefix", "pattern", "exclude"):
        if options[name] is not None:
            raise ValueError(f"{name} needs symbols, and this classifier was fitted on frames.")
    check_values({"accept": NONE | Rule(callable, "a function"), "unique": BOOLEAN}, options)
    accept = options["accept"] or (lambda sequence: True)

    samples: list[np.ndarray] = []
    labels: list[int] = []
    n_wanted = rng.multinomial(n_samples, shares)
    for label in np.flatnonzero(n_wanted).tolist():
        source = FrameSource(proposal, label, options)
        found: list[np.ndarray] = []
        n_drawn = 0
        while len(found) < n_wanted[label] and n_drawn < _DRAWS_PER_SAMPLE * (len(found) + 1):
            n_needed = (n_wanted[label] - len(found)) * (n_drawn + 1) // (len(found) + 1)
            drawn = source.draw(min(n_needed + 4, source.batch_size), rng)
            is_kept = rng.random(len(drawn)) < _chances(machine, device, label, drawn)
            found += filter(accept, in_own_units(drawn.take(np.flatnonzero(is_kept))))
            n_drawn += len(drawn)
        samples += found[: n_wanted[label]]
        labels += [label] * (len(samples) - len(labels))

    if len(samples) < n_samples:
        warn(f"Found only {len(samples)} of {n_samples} sequences: accept passes too few.")
    order = rng.permutation(len(samples))
    return [samples[i] for i in order], np.array(labels, np.int64)[order]
