"""What ``"auto"`` means for the symbol RTRBM. The rules were fitted on validation splits."""

from typing import Any

import numpy as np

from .._compute.device import Device
from .._parameters import auto
from .._training.rows import Rows
from .._training.schedule import Schedule
from .objective import Settings
from .trie import count_pieces

_TYPICAL_SYMBOLS = 30_000
_REPEATS = 1.25


def _repetition(rows: Rows) -> float:
    """Give about how many times the usual distinct row occurs, from 1 to 4."""
    return float(np.clip(1 / np.median(rows.weights), 1, 4).round(2))


def usual_width(rows: Rows, n_symbols: float) -> int:
    """Choose the number of hidden units, given the symbols in distinct sequences."""
    steps = (5_000, 500_000, 10**6) if _repetition(rows) > _REPEATS else (5_000, 50_000, 100_000)
    return 128 + 64 * sum(n_symbols >= least for least in steps)


def ngram_order_for(model: Any) -> int:
    """Leave the machine alone for those who study it, by naming a size or the paper's training."""
    is_default = (model.n_hidden, model.gradient, model.solver) == ("auto", "exact", "adam")
    return int(auto(model.ngram_order, 6 if is_default and model.early_stopping else 0))


def _usual_batch_size(rows: Rows, bptt_steps: int, repeats: bool, device: Device) -> int:
    """Aim at about 100 updates an epoch, within what keeps the device's matrix products busy."""
    n_pieces = int(count_pieces(rows.corpus, bptt_steps).sum())
    most_rows, most_steps = (4096, 2**17) if device.is_gpu else (512, 2**13)
    most = min(most_rows, most_steps * n_pieces // len(rows.corpus.codes))
    return max(min(n_pieces // 100, most), 32 if n_pieces < 2000 and not repeats else 64)


def resolve(
    model: Any, rows: Rows, n_hidden: int, n_symbols: float, device: Device, streaming: bool
) -> tuple[Settings, Schedule]:
    """Regularise more where distinct data is scarce, and end more finely where rows repeat.

    Repeats pin probabilities down closely enough for the bias of dropout, of decay and of a high
    last rate to show. The noise of a high first rate regularises instead, and leaves none, except
    in a stream, which has no last passes to remove it.
    """
    scarcity, is_adam = _TYPICAL_SYMBOLS / n_symbols, model.solver == "adam"
    repetition = _repetition(rows)
    repeats = repetition > _REPEATS
    decay = min(0.1 * scarcity ** (0.7 if scarcity > 1 else 0.25), 2.0) / repetition**0.75
    decay *= (n_hidden / 192) ** 0.7  # More units need smaller weights for the same effect.
    rate = 0.025 * min(256 / n_hidden, 1) * repetition**0.25 / max(scarcity, 1) ** 0.2
    dropout = min(0.14 * scarcity**0.5 / repetition**0.25, 0.45)
    if repeats and not streaming:
        rate, decay, dropout = rate * 3, decay / 2, dropout / 2
    settings = Settings(
        n_hidden,
        auto(model.batch_size, _usual_batch_size(rows, model.bptt_steps, repeats, device)),
        model.bptt_steps,
        auto(model.dropout, dropout),
        auto(model.alpha, decay if is_adam else 0.0),
        model._step_range() if model.gradient == "cd" else None,
    )
    schedule = Schedule(
        model.solver,
        auto(model.learning_rate, rate if is_adam else 0.3),
        model.max_iter,
        auto(model.n_iter_no_change, round(3 * repetition**0.5)),
        auto(model.tol, 5e-4 / repetition),
        model.averaging,
        final_share=0.6,
        min_final_epochs=round(7 * (repetition - 1)),
        final_rate=0.5 if model.averaging and not repeats else 0.0,
    )
    return settings, schedule
