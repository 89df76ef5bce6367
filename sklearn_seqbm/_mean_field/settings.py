"""The classifier's parameters: their rules, and what ``"auto"`` means."""

import math
from dataclasses import astuple
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._counts.predictor import MAX_ORDER
from .._parameters import AUTO, FRACTION, NON_NEGATIVE, NONE, Rule, auto, integer, one_of
from .._training.loop import Schedule
from .._training.rows import Rows, hold_out
from .alignment import MAX_LENGTH
from .blend import usual_blend
from .modules import MAX_EXACT_UNITS, Modules, Settling, Shape
from .objective import Settings, layout_of
from .pairs import Form
from .partition import MAX_HIDDEN, MAX_SYMBOLS, is_tractable
from .warping import repeat_share

MAX_GROUP = 128
_AUTO_GROUP = 4
_MAX_ALIGNED_LENGTH = 256
_RELATIVE_POSITIONS = 8
_ROWS_FOR_WIDE_WINDOW = 1000
_REPEATS_OF_A_SIGNAL = 0.06
_EXEMPLAR_SYMBOLS = 40_000
_EXEMPLAR_WEIGHTS = 2**21
_AUTO_SHARED = 64


def _is_schedule(value: Any) -> bool:
    if not isinstance(value, tuple | list | np.ndarray) or not len(value):
        return False
    return all(isinstance(t, Real) and 0 < float(t) < math.inf for t in value) and value[-1] == 1


RULES = {
    "n_hidden": AUTO | integer(0),
    "n_groups": AUTO | integer(1),
    "window": AUTO | integer(1),
    "n_positions": AUTO | NONE | integer(0),
    "ngram_order": integer(0, MAX_ORDER),
    "pair_span": AUTO | integer(0, 64),
    "n_exemplars": AUTO | integer(0, 4096),
    "n_shared": AUTO | integer(0, 1024),
    "inference": one_of("mean_field", "exact"),
    "temperatures": Rule(_is_schedule, "a sequence of positive numbers that ends at 1"),
    "generative_weight": AUTO | NON_NEGATIVE,
    "solver": one_of("adam", "cg"),
    "alpha": AUTO | NON_NEGATIVE,
    "dropout": AUTO | FRACTION,
    "init_scale": AUTO | NON_NEGATIVE,
    "class_weight": one_of(None, "balanced")
    | Rule(lambda value: isinstance(value, dict), "a dict"),
}


class Start(NamedTuple):
    """The spreads of the initial weights."""

    symbols: float
    between: float


def shape_for(model: Any, rows: Rows, n_classes: int, n_codes: int) -> Shape:
    exact, lengths = model.inference == "exact", rows.corpus.lengths
    groups_given = auto(model.n_groups, 1)
    n_hidden = int(auto(model.n_hidden, -(-(6 if exact else 16) // groups_given) * groups_given))
    group = max(size for size in range(1, _AUTO_GROUP + 1) if n_hidden % size == 0)
    n_groups = int(auto(model.n_groups, n_hidden // group)) if n_hidden else 0
    if n_hidden and n_hidden % n_groups:
        raise ValueError(
            f"n_hidden={n_hidden} cannot be split into n_groups={n_groups} equal groups."
        )
    n_units = n_hidden // n_groups if n_hidden else 0
    plain = Shape(n_classes, n_codes, n_groups, n_units, int(auto(model.window, 1)), 0)
    if exact and is_tractable(plain):
        window, n_positions = 1, 0
    else:
        is_aligned = np.ptp(lengths) == 0 and lengths[0] <= _MAX_ALIGNED_LENGTH
        window = 7 if len(rows) >= _ROWS_FOR_WIDE_WINDOW else 5
        n_positions = lengths[0] if is_aligned else _RELATIVE_POSITIONS
    window, n_positions = auto(model.window, window), auto(model.n_positions, n_positions) or 0
    return Shape(n_classes, n_codes, n_groups, n_units, int(window), int(n_positions))


def generative_weight_for(model: Any, shape: Shape) -> float:
    return auto(model.generative_weight, float(model.inference == "exact" and is_tractable(shape)))


def is_exact_model(model: Any, shape: Shape) -> bool:
    """Whether each module is trained as an exactly normalised model of its class."""
    is_generative = generative_weight_for(model, shape) > 0
    return model.inference == "exact" and is_tractable(shape) and is_generative


def has_counts(model: Any, shape: Shape) -> bool:
    """Whether the counted couplings have a say, and so whether ``"auto"`` adds the other parts."""
    return model.ngram_order > 0 and not is_exact_model(model, shape)


def pair_form_for(model: Any, shape: Shape, rows: Rows) -> Form:
    is_aligned = bool(np.ptp(rows.corpus.lengths) == 0)
    span = auto(model.pair_span, (8 if is_aligned else 16) if has_counts(model, shape) else 0)
    return Form(int(span), shape.n_positions, is_aligned)


def _suits_signal_parts(model: Any, shape: Shape, rows: Rows) -> bool:
    return has_counts(model, shape) and repeat_share(rows.corpus) >= _REPEATS_OF_A_SIGNAL


def n_exemplars_for(model: Any, shape: Shape, rows: Rows) -> int:
    if not _suits_signal_parts(model, shape, rows):
        return int(auto(model.n_exemplars, 0))
    # The regression costs their number squared, and should keep in step with the modules' cost.
    length = np.minimum(rows.corpus.lengths, MAX_LENGTH).mean()
    most = min(_EXEMPLAR_SYMBOLS / length, _EXEMPLAR_WEIGHTS / shape.n_classes)
    return int(auto(model.n_exemplars, min(100 * length, 400 * math.sqrt(length), most)))


def n_shared_for(model: Any, shape: Shape, rows: Rows) -> int:
    lengths = rows.corpus.lengths
    is_worth_trying = (
        np.ptp(lengths) == 0
        and lengths[0] <= MAX_LENGTH
        and _suits_signal_parts(model, shape, rows)
        # Where place says nothing they do harm, and only held-out rows can show that.
        and model.early_stopping
        and hold_out(rows, model.validation_fraction, np.random.default_rng(0))[1] is not None
    )
    return int(auto(model.n_shared, _AUTO_SHARED if is_worth_trying else 0))


def first_state(model: Any, rows: Rows, n_classes: int, n_codes: int) -> dict[str, Any]:
    """Give what the first rows fix: the sizes of the parts, and their usual blend."""
    shape = shape_for(model, rows, n_classes, n_codes)
    # These two refuse what is too large, before any work.
    settling_for(model, shape)
    layout_of(shape)
    form = pair_form_for(model, shape, rows)
    n_exemplars, n_shared = n_exemplars_for(model, shape, rows), n_shared_for(model, shape, rows)
    are_on = has_counts(model, shape), form.span > 0, n_exemplars > 0, n_shared > 0
    usual = usual_blend(rows.corpus, *are_on)
    return {
        "shape": list(astuple(shape)),
        "pair_form": list(form),
        "n_exemplars": n_exemplars,
        "n_shared": n_shared,
        "usual_blend": usual,
        "blend": usual,
    }


def start_for(model: Any, shape: Shape) -> Start:
    # With a window of 1 all order lies in the couplings, and small weights are a saddle point.
    scale = auto(model.init_scale, 1.0 if shape.window == 1 else 0.2)
    return Start(scale, scale / 2 if shape.window == 1 else 0.0)


def settling_for(model: Any, shape: Shape) -> Settling:
    exact = model.inference == "exact"
    limit = MAX_EXACT_UNITS if exact else MAX_GROUP
    if shape.n_units > limit:
        raise ValueError(
            f"A group has {shape.n_units} units, and the limit for inference={model.inference!r} "
            f"is {limit}. Raise n_groups or lower n_hidden"
            + ", or use inference='mean_field'" * exact
            + "."
        )
    temperatures = tuple(map(float, model.temperatures))
    if model.solver == "cg":  # A line search needs a smooth loss, so the units must settle fully.
        return Settling(exact, temperatures, tol=1e-4, max_sweeps=200)
    return Settling(exact, temperatures)


def settings_for(model: Any, modules: Modules, n_rows: int, mean_length: float) -> Settings:
    shape, is_gpu = modules.shape, modules.device.is_gpu
    generative_weight = generative_weight_for(model, shape)
    if model.solver == "cg" and generative_weight and not is_tractable(shape):
        raise ValueError(
            "solver='cg' needs an exact loss, and the generative term has one only with window=1, "
            f"n_hidden of at most {MAX_HIDDEN} and at most {MAX_SYMBOLS} symbols. Set "
            "generative_weight=0 or solver='adam'."
        )
    is_exact = is_exact_model(model, shape)
    # An update touches every symbol's weights, so a large alphabet needs large batches.
    least = max(64 if is_exact else 32, min(shape.n_codes / (mean_length + 1), n_rows / 16))
    usual = (
        4096 if model.solver == "cg" else max(min(n_rows // 128, 8192 if is_gpu else 1024), least)
    )
    most = modules.rows_within(2 ** (28 if is_gpu else 25), mean_length)
    batch_size = auto(model.batch_size, int(min(usual, most)))
    strength = 0.7 if is_exact else 0.05 if shape.window == 1 else 0.4
    alpha = auto(model.alpha, strength / max(n_rows, 300))
    dropout = auto(model.dropout, 0.0 if shape.window == 1 else 0.15)
    return Settings(batch_size, alpha, dropout, generative_weight)


def schedule_for(model: Any, shape: Shape, mean_length: float, has_shared: bool) -> Schedule:
    # A score is a sum over slices, so a step moves it further on longer strings.
    rate = (0.06 if shape.window == 1 else 0.03) / math.sqrt(max(mean_length / 20, 1))
    patience = 15 if model.solver == "cg" else 4 if shape.window == 1 else 2
    return Schedule(
        model.solver,
        auto(model.learning_rate, rate),
        model.max_iter,
        auto(model.n_iter_no_change, patience),
        model.tol,
        model.averaging,
        final_share=0.25 if has_shared else 0.8,
        # The exact model starts near an optimum, so its best validation loss comes early.
        min_final_epochs=30 if is_exact_model(model, shape) else 0,
        stream_updates=200,
    )
