"""What ``"auto"`` means for the symbol RTRBM. The rules were fitted on validation splits."""

from typing import Any

import numpy as np

from .._compute.device import Device
from .._parameters import auto
from .._training.loop import Schedule
from .._training.rows import Rows
from .objective import Settings
from .trie import count_pieces

_TYPICAL_SYMBOLS = 30_000


def usual_width(n_symbols: float) -> int:
    """Choose the number of hidden units for this many symbols of distinct sequences."""
    return 128 if n_symbols < 5_000 else 192 if n_symbols < 100_000 else 256


def _usual_batch_size(rows: Rows, bptt_steps: int, repetition: float, device: Device) -> int:
    """Aim at about 100 updates an epoch, within what keeps the device's matrix products busy."""
    n_pieces = int(count_pieces(rows.corpus, bptt_steps).sum())
    most_rows, most_steps = (4096, 2**17) if device.is_gpu else (512, 2**13)
    most = min(most_rows, most_steps * n_pieces // len(rows.corpus.codes))
    least = round((32 if n_pieces < 2000 else 64) * repetition**0.5)
    return max(min(n_pieces // 100, most), least)


def resolve(
    model: Any, rows: Rows, n_hidden: int, n_symbols: float, device: Device
) -> tuple[Settings, Schedule]:
    """Regularise more where distinct data is scarce, and descend more finely where rows repeat."""
    scarcity, is_adam = _TYPICAL_SYMBOLS / n_symbols, model.solver == "adam"
    repetition = float(np.clip(1 / np.median(rows.weights), 1, 4).round(2))
    decay = min(0.13 * scarcity ** (0.7 if scarcity > 1 else 0.25), 1.0) / repetition**0.75
    settings = Settings(
        n_hidden,
        auto(model.batch_size, _usual_batch_size(rows, model.bptt_steps, repetition, device)),
        model.bptt_steps,
        auto(model.dropout, min(0.1 * scarcity**0.5, 0.45)),
        auto(model.alpha, decay if is_adam else 0.0),
        model._step_range() if model.gradient == "cd" else None,
    )
    schedule = Schedule(
        model.solver,
        auto(model.learning_rate, 0.015 * min(256 / n_hidden, 1) if is_adam else 0.3),
        model.max_iter,
        auto(model.n_iter_no_change, round(3 * repetition**0.5)),
        auto(model.tol, 5e-4 / repetition),
        model.averaging,
    )
    return settings, schedule
