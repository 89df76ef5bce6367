"""The weights from which training starts. They are on the host, and have no padding."""

import math

import numpy as np
from scipy.special import expit, logit

from .._training.layout import Weights
from .symbols.classes import SymbolClasses
from .weights import MAX_WEIGHT, RTRBMSettings

# Mostly-off units generalise better, but their gradients are too small for plain descent.
_HIDDEN_BIASES = {"adam": -3.0, "sgd": -1.0}
# Slow units start nearly shut, with memories of about 20 to 400 steps, and symbols differ widely
# in how far they open them. So for any symbol, some units record it and little else.
_SLOW_GATE_BIASES = (-6.0, -3.0)
_SLOW_GATE_SCALE = 4.0
_FAST_GATE_BIAS = 2.0
_FAST_GATE_SCALE = 2.0


def _draw_rows(n_rows: int, scales: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw weights within their bound, with a standard deviation for each column."""
    weights = rng.standard_normal((n_rows, len(scales)), np.float32)
    weights *= scales
    return weights.clip(-MAX_WEIGHT, MAX_WEIGHT, out=weights)


def _start_recurrence(
    n_visible: int, settings: RTRBMSettings, scale: float, solver: str, rng: np.random.Generator
) -> Weights:
    n_hidden = settings.n_hidden
    is_slow = np.arange(n_hidden) < settings.n_slow
    # A slow unit starts in the middle of its range, where its activity is zero.
    hidden = np.where(is_slow, 0, _HIDDEN_BIASES[solver]).astype(np.float32)
    return {
        "drive": _draw_rows(n_visible, np.full(n_hidden, scale), rng),
        "recurrent": _draw_rows(n_hidden, np.full(n_hidden, scale / math.sqrt(n_hidden)), rng),
        "hidden": hidden,
        "initial": hidden[None],
    }


def _biases_for(counts: np.ndarray, drive: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Give the visible biases that cancel ``drive``, so that a choice starts from its counts."""
    offsets = np.log1p(expit(hidden) * np.expm1(drive)).sum(axis=1)
    return np.log(counts) - offsets + offsets.mean()


def start_for_symbols(
    counts: np.ndarray,
    classes: SymbolClasses | None,
    settings: RTRBMSettings,
    scale: float,
    solver: str,
    rng: np.random.Generator,
) -> Weights:
    """Start near the symbols' frequencies. ``counts`` has one for each, END included."""
    counts = counts + 0.5
    weights = _start_recurrence(len(counts), settings, scale, solver, rng)
    weights["visible"] = _biases_for(counts, weights["drive"], weights["hidden"])
    if settings.gated:
        is_slow = np.arange(settings.n_hidden) < settings.n_slow
        scales = scale * np.where(is_slow, _SLOW_GATE_SCALE, _FAST_GATE_SCALE)
        weights["gate"] = _draw_rows(len(counts), scales, rng)
        weights["gate_bias"] = np.full(settings.n_hidden, _FAST_GATE_BIAS)
        weights["gate_bias"][is_slow] = np.linspace(*_SLOW_GATE_BIASES, settings.n_slow)
    if classes:
        class_counts = np.bincount(classes.class_of, counts)
        class_drive = _draw_rows(len(classes), np.full(settings.n_hidden, scale), rng)
        weights["class_drive"] = class_drive
        weights["class_visible"] = _biases_for(class_counts, class_drive, weights["hidden"])
    return weights


def start_for_frames(
    means: np.ndarray, settings: RTRBMSettings, scale: float, solver: str, rng: np.random.Generator
) -> Weights:
    """Start near independent features that are on with the frequencies ``means``."""
    weights = _start_recurrence(len(means), settings, scale, solver, rng)
    weights["visible"] = logit(means)
    weights["feedback"] = np.zeros((settings.n_hidden, len(means)))
    return weights
