"""The classifier's parameters: their rules, and the settling and descent that they ask for."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._compute.device import Device
from .._counts.predictor import MAX_ORDER
from .._input.corpus import Corpus
from .._parameters import AUTO, FRACTION, NON_NEGATIVE, NONE, Rule, auto, integer, one_of
from .._training.schedule import Schedule
from .machine import Machine
from .modules.fitted import Modules
from .modules.objective import LossSettings, floats_per_position
from .modules.partition import MAX_HIDDEN, MAX_SYMBOLS, is_tractable
from .modules.shape import Settling, Shape
from .modules.training import Trainer

Params = dict[str, Any]
"""An estimator's parameters, with ``"auto"`` resolved."""

MAX_GROUP = 128
MAX_EXACT_GROUP = 8
MAX_FILTERS = 50_000
_FEW_ROWS = 1500
_LEAST_FINAL_SLICES = 300_000


def _is_schedule(value: Any) -> bool:
    if not isinstance(value, tuple | list | np.ndarray) or not len(value):
        return False
    return all(isinstance(t, Real) and 0 < float(t) < math.inf for t in value) and value[-1] == 1


RULES = {
    "n_hidden": AUTO | integer(0),
    "n_groups": AUTO | integer(1),
    "window": AUTO | integer(1),
    "stride": AUTO | integer(1),
    "n_positions": AUTO | NONE | integer(0),
    "embedding_size": AUTO | integer(0, 1024),
    "n_shared": AUTO | integer(0, 1024),
    "ngram_order": integer(0, MAX_ORDER),
    "pair_span": AUTO | integer(0, 64),
    "n_filters": AUTO | integer(0, MAX_FILTERS),
    "inference": one_of("mean_field", "exact"),
    "temperatures": Rule(_is_schedule, "a sequence of positive numbers that ends at 1"),
    "generative_weight": NON_NEGATIVE,
    "solver": one_of("adam", "cg"),
    "alpha": AUTO | NON_NEGATIVE,
    "noise": AUTO | NON_NEGATIVE,
    "dropout": AUTO | FRACTION,
    "init_scale": AUTO | NON_NEGATIVE,
    "class_weight": one_of(None, "balanced")
    | Rule(lambda value: isinstance(value, dict), "a dict"),
    "input_type": one_of("auto", "symbols", "frames"),
}

STRUCTURE = (
    "n_hidden",
    "n_groups",
    "window",
    "stride",
    "n_positions",
    "embedding_size",
    "n_shared",
    "ngram_order",
    "pair_span",
    "n_filters",
    "input_type",
)
"""The parameters that shape the model, and so cannot change while it goes on learning."""


class Descent(NamedTuple):
    """The usual parameters of descent, for one kind of modules."""

    learning_rate: float
    noise: float
    dropout: float
    init_scale: float
    patience: int
    penalty: float = 0.1
    """``alpha`` times the number of rows."""


def resolved(params: Params, usual: Params) -> Params:
    """Give the parameters that ``usual`` names, with its value in place of each ``"auto"``."""
    return {name: auto(params[name], value) for name, value in usual.items()}


def resolve_training(
    params: Params,
    descent: Descent,
    modules: Modules,
    n_rows: float,
    mean_length: float,
    device: Device,
) -> Params:
    """Resolve the parameters of descent, for this many distinct rows in all calls so far."""
    patience = descent.patience
    if n_rows < _FEW_ROWS:  # Their epochs are short, and their validation loss is noisy.
        patience = max(patience, 3)
    if params["solver"] == "cg":  # A line search gains far less than an epoch.
        patience = 15
    n_slices = mean_length / modules.stride
    usual = {
        "learning_rate": descent.learning_rate,
        "noise": descent.noise,
        "dropout": descent.dropout,
        "init_scale": descent.init_scale,
        "n_iter_no_change": patience,
        "alpha": descent.penalty / max(n_rows, 300),
        "batch_size": _usual_batch_size(params, modules, n_rows, n_slices, device),
    }
    return resolved(params, usual)


def _usual_batch_size(
    params: Params, modules: Modules, n_rows: float, n_slices: float, device: Device
) -> int:
    shape = modules.shape
    least = 64 if params["generative_weight"] else np.clip(800 / (n_slices + 1), 8, 32)
    # An update passes over every symbol's weights, so a large alphabet needs large batches.
    least = max(least, min(shape.n_codes / (n_slices + 1), n_rows / 16))
    wanted = max(min(n_rows // 128, 8192 if device.is_gpu else 1024), least)
    if params["solver"] == "cg":
        wanted = 4096
    row_size = (n_slices + 1) * floats_per_position(shape, modules.settling, device)
    return max(int(min(wanted, 2 ** (28 if device.is_gpu else 25) / row_size)), 1)


def settling_for(params: Params, shape: Shape, earlier: Settling | None = None) -> Settling:
    """Give the way to infer that the parameters ask for, with the tolerance of ``earlier``."""
    is_exact = params["inference"] == "exact"
    limit = MAX_EXACT_GROUP if is_exact else MAX_GROUP
    if shape.n_units > limit:
        raise ValueError(
            f"A group has {shape.n_units} units, and the limit for "
            f"inference={params['inference']!r} is {limit}. Raise n_groups or lower n_hidden"
            + ", or use inference='mean_field'" * is_exact
            + "."
        )
    earlier = earlier or Settling()
    temperatures = tuple(map(float, params["temperatures"]))
    return Settling(is_exact, temperatures, earlier.tol, earlier.max_sweeps)


def trainer_for(params: Params, machine: Machine, corpus: Corpus, device: Device) -> Trainer:
    """Give the way to train the machine's modules. Refuse a generative term that cannot be had."""
    shape = machine.modules.shape
    generative_weight = float(params["generative_weight"])
    if generative_weight and not is_tractable(shape):
        raise ValueError(
            "generative_weight needs modules whose partition function can be summed: window=1, "
            f"embedding_size=0, n_shared=0 and n_hidden of at most {MAX_HIDDEN}, on sequences "
            f"of at most {MAX_SYMBOLS} different symbols. Otherwise set generative_weight=0."
        )
    settings = LossSettings(
        params["batch_size"], params["alpha"], params["dropout"], params["noise"], generative_weight
    )
    schedule = _schedule_for(params, shape, corpus.lengths / machine.modules.stride)
    return Trainer(settings, schedule, params["init_scale"], machine.classes, device)


def _schedule_for(params: Params, shape: Shape, n_slices: np.ndarray) -> Schedule:
    # The validation loss of small data stalls early by chance, and more passes over it cost little.
    n_rows = max(len(n_slices), Schedule.min_updates * params["batch_size"])
    min_final_epochs = min(round(_LEAST_FINAL_SLICES / n_rows / (n_slices.mean() + 1)), 15)
    # A generative model starts near an optimum, so its best validation loss comes early.
    is_generative = params["generative_weight"] > 0
    return Schedule(
        params["solver"],
        params["learning_rate"],
        params["max_iter"],
        params["n_iter_no_change"],
        params["tol"],
        params["averaging"],
        params["early_stopping"],
        final_share=0.8 if shape.is_one_hot else 0.5,
        min_final_epochs=30 if is_generative else min_final_epochs,
        max_final_share=math.inf if is_generative else 4,
        stream_updates=200,
    )
