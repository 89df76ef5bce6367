"""What ``"auto"`` means for the two RTRBMs. The rules were fitted on validation splits."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._compute.device import Device
from .._parameters import auto
from .._training.rows import Rows
from .._training.schedule import Schedule
from .._training.seen import Seen
from .cuda.batches import largest_batch_size
from .trie import count_pieces
from .weights import RTRBMSettings

DEFAULT_NGRAM_ORDER = 6
_TYPICAL_SYMBOLS = 30_000
_TYPICAL_FRAMES = 14_000
_FEW_SYMBOLS = 1_500
_REPEATS = 1.25
_MAX_COPIES = 3
_OFTEN = 64
_MOST_IN_ONE_CLASS = 500
_SMALL_ALPHABET = 100
_LONG_ROW = 24
_MOST_UNITS_TO_WHITEN = 512  # The cost grows as their cube.


class DataSize(NamedTuple):
    """How much distinct data there is, and how often it repeats. Regularisation follows both."""

    n_steps: float
    """The symbols or frames in the distinct rows."""
    repetition: float
    """About how many times a distinct row occurs, from 1 up."""
    mean_length: float

    @classmethod
    def of(cls, rows: Rows, seen: Seen) -> Self:
        """Measure all that has been seen, of which ``rows`` are the latest."""
        # That most rows come two or three times may only mean that the data was copied.
        n_copies = seen.count_unit * np.clip(
            np.median(rows.counts) / seen.count_unit, 1, _MAX_COPIES
        )
        repetition = max(round(float(seen.weight / seen.n_brought / n_copies), 2), 1.0)
        mean_length = float(rows.corpus.lengths.mean())
        return cls(seen.n_distinct * mean_length, repetition, mean_length)

    @property
    def has_long_rows(self) -> bool:
        """Whether rows are long and distinct, and have enough symbols to validate on."""
        is_ample = self.n_steps >= _TYPICAL_SYMBOLS
        return self.mean_length >= _LONG_ROW and is_ample and not self.has_repeats

    @property
    def has_repeats(self) -> bool:
        return self.repetition > _REPEATS

    @property
    def excess(self) -> float:
        """How many times over the rows count as often repeated, from 1 up.

        The rarest of such rows are well attested, yet have a tiny share of the gradient. Noise from
        dropout or from small batches would drown it.
        """
        return max(self.repetition / _OFTEN, 1.0)


def _eased(dropout: float, size: DataSize) -> float:
    """Lower the dropout as rows repeat, and drop it once they do so often."""
    return 0.0 if size.excess > 1 else dropout / size.repetition**0.25


def _for_repeats(schedule: Schedule, size: DataSize) -> Schedule:
    """Train for longer as rows repeat, so as to reach the rarest."""
    if not size.has_repeats:
        return schedule
    doublings = math.log2(size.repetition)
    return replace(
        schedule,
        min_final_epochs=round(10.5 * doublings),
        min_total_updates=round(schedule.min_total_updates * max(doublings / 2, 1)),
        # Batches are larger by the excess.
        min_updates=max(round(schedule.min_updates / size.excess), 10),
        # Once the common rows are learnt, Adam must forget their far larger gradients. It must
        # also notice a rise in them quickly, or the high rate makes the loss spike.
        forgetting=0.01,
    )


def _for_whitening(model: Any, schedule: Schedule) -> Schedule:
    """Search only while the loss falls fast, and spend most epochs on lowering the rate to zero.

    Whitened steps are noisy, so most of what is left to gain comes as the rate falls.
    """
    return replace(
        schedule,
        patience=auto(model.n_iter_no_change, 2),
        relative_tol=0.02 if model.tol == "auto" else 0.0,
        cuts_rate=False,
        warm_up_updates=100,
        final_share=2.0,
        min_final_epochs=16,  # The search may end on a plateau that a falling rate gets past.
        final_rate=0.0,
        forgetting=0.01,  # The whitened gradient's scale changes with each epoch's roots.
    )


def _is_worth_whitening(model: Any, n_hidden: int, n_classes: int, size: DataSize) -> bool:
    """Say whether a fit's time goes on the recurrence, and dwarfs that of whitening."""
    is_small = n_hidden <= _MOST_UNITS_TO_WHITEN and n_classes == 1
    return size.has_long_rows and is_small and model.solver == "adam"


def width_for_symbols(size: DataSize) -> int:
    """Choose the number of hidden units."""
    steps = (5_000, 50_000, 10**6 if size.has_long_rows else 100_000)
    if size.has_repeats:
        steps = (5_000, 500_000, 10**6)
    return 128 + 64 * sum(size.n_steps >= least for least in steps)


def default_n_classes(n_symbols: int) -> int:
    """Choose the number of classes of symbols that makes a step cheapest, where that matters."""
    return 1 if n_symbols <= _MOST_IN_ONE_CLASS else math.isqrt(n_symbols)


def _default_batch_size(
    rows: Rows, bptt_steps: int, n_hidden: int, size: DataSize, device: Device, whitened: bool
) -> int:
    """Aim at about 100 updates an epoch, within what keeps the device's matrix products busy."""
    n_pieces = int(count_pieces(rows.corpus, bptt_steps).sum())
    most = min(512, 2**13 * n_pieces // len(rows.corpus.codes))
    if device.is_gpu:
        most = largest_batch_size(n_hidden, len(rows.corpus.codes) / n_pieces)
    if size.has_repeats:
        # The noise of small batches regularises, until it would drown the rarest rows.
        return max(min(max(n_pieces // 200, round(size.repetition)), most), 32)
    least = 12 if whitened else 32 if n_pieces < 2000 else 64
    return max(min(n_pieces // 100, most), least)


def resolve_for_symbols(
    model: Any,
    rows: Rows,
    n_hidden: int,
    n_used: int,
    n_classes: int,
    size: DataSize,
    device: Device,
    streaming: bool,
) -> tuple[RTRBMSettings, Schedule]:
    """Regularise more where distinct data is scarce, and less, without limit, as rows repeat.

    Repeats pin probabilities down closely enough for the bias of dropout, of decay and of a high
    last rate to show. The noise of a high first rate regularises instead, and leaves none, except
    in a stream, which has no last passes to remove it.

    ``n_used`` is the number of symbols that have occurred, in these rows or earlier ones.
    """
    # Each symbol has weights of its own, so a large alphabet spreads the data thinner.
    spread = max(n_used / _SMALL_ALPHABET, 1) ** 0.5
    scarcity = _TYPICAL_SYMBOLS * spread / size.n_steps
    repetition = size.repetition
    decay = min(0.1 * scarcity ** (0.7 if scarcity > 1 else 0.25), 2.0) / repetition**0.75
    decay *= (n_hidden / 192) ** 0.7  # More units need smaller weights for the same effect.
    dropout = _eased(min(0.14 * scarcity**0.5, 0.45), size)
    if model.gated:  # The units remember more, and dropout leaves their memories whole.
        dropout *= 1.4

    # The rate and the search answer to repeats only so far: steps must stay stable.
    boost = min(repetition, 4)
    rate = 0.025 * min(256 / n_hidden, 1) * boost**0.25 / max(scarcity, 1) ** 0.2
    if not streaming:
        # Too little data to stop early on would be learnt by heart, so steps shrink with it.
        # A handful of sequences should still leave their mark.
        n_symbols = float(rows.counts @ rows.corpus.lengths)
        rate *= min(max(n_symbols / _FEW_SYMBOLS, 0.2), 1.0)
    if size.has_repeats and not streaming:
        rate *= 3
        decay /= 2
        dropout /= 2
    whitened = not streaming and _is_worth_whitening(model, n_hidden, n_classes, size)
    if whitened:
        rate *= 2
        decay *= 0.6
        dropout *= 0.65

    is_adam = model.solver == "adam"
    batch_size = _default_batch_size(rows, model.bptt_steps, n_hidden, size, device, whitened)
    settings = RTRBMSettings(
        n_hidden,
        auto(model.batch_size, batch_size),
        model.bptt_steps,
        auto(model.dropout, dropout),
        auto(model.alpha, decay if is_adam else 0.0),
        _step_range(model.cd_steps) if model.gradient == "cd" else None,
        bool(model.gated),
        whitened,
    )
    schedule = Schedule(
        model.solver,
        auto(model.learning_rate, rate if is_adam else 0.3),
        model.max_iter,
        auto(model.n_iter_no_change, round(3 * boost**0.5)),
        auto(model.tol, 5e-4 / boost),
        model.averaging,
        model.early_stopping,
        final_share=0.6,
        final_rate=0.5 if model.averaging and not size.has_repeats else 0.0,
    )
    return settings, _for_whitening(model, schedule) if whitened else _for_repeats(schedule, size)


def resolve_for_frames(
    model: Any, rows: Rows, n_hidden: int, size: DataSize, device: Device
) -> tuple[RTRBMSettings, Schedule]:
    """Regularise more where distinct data is scarce, and less as rows repeat."""
    n_pieces = count_pieces(rows.corpus, model.bptt_steps).sum()
    most = 128
    if device.is_gpu:
        most = largest_batch_size(n_hidden, len(rows.corpus.codes) / n_pieces)
    batch_size = int(min(max(n_pieces // 50, 8 * size.excess), most))
    strength = min(0.1 * (_TYPICAL_FRAMES / size.n_steps) ** 0.5, 0.3)
    decay = strength / size.repetition**0.75
    settings = RTRBMSettings(
        n_hidden,
        auto(model.batch_size, batch_size),
        model.bptt_steps,
        auto(model.dropout, _eased(strength, size)),
        auto(model.alpha, decay if model.solver == "adam" else 0.0),
        _step_range(model.cd_steps),
    )
    schedule = Schedule(
        model.solver,
        auto(model.learning_rate, 0.01),
        model.max_iter,
        auto(model.n_iter_no_change, 4),
        model.tol,
        model.averaging,
        model.early_stopping,
        min_updates=25,
    )
    return settings, _for_repeats(schedule, size)


def resolved_params(settings: RTRBMSettings, schedule: Schedule) -> dict[str, Any]:
    """Give the value in use of each parameter of both RTRBMs that may be ``"auto"``."""
    return {
        "n_hidden": settings.n_hidden,
        "learning_rate": schedule.learning_rate,
        "batch_size": settings.batch_size,
        "dropout": settings.dropout,
        "alpha": settings.alpha,
        "n_iter_no_change": schedule.patience,
        "tol": schedule.tol,
    }


def _step_range(cd_steps: Any) -> tuple[int, int]:
    first, last = np.broadcast_to(cd_steps, 2).tolist()
    return first, last
