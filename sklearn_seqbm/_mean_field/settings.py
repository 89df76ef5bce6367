"""The classifier's parameters: their rules, and what ``"auto"`` means.

Each ``"auto"`` follows the data's size and shape alone, by rules chosen on validation splits.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._compute.device import Device
from .._counts.predictor import MAX_ORDER
from .._features.frames import FrameCorpus
from .._input.corpus import Corpus
from .._parameters import AUTO, FRACTION, NON_NEGATIVE, NONE, Rule, auto, integer, one_of
from .modules.fitted import Modules
from .modules.objective import floats_per_position
from .modules.partition import MAX_HIDDEN, MAX_SYMBOLS, is_tractable
from .modules.shape import Shape

Params = dict[str, Any]
"""An estimator's parameters, with ``"auto"`` resolved."""

_PLAIN_READING = {"window": 1, "embedding_size": 0, "n_shared": 0}
_MAX_ALIGNED_LENGTH = 256
RELATIVE_POSITIONS = 8
_LONG_STRING = 15
_FEW_FEATURES = 8
_FEW_ROWS = 1500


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
    "inference": one_of("mean_field", "exact"),
    "temperatures": Rule(_is_schedule, "a sequence of positive numbers that ends at 1"),
    "generative_weight": AUTO | NON_NEGATIVE,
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
    "input_type",
)
"""The parameters that shape the model, and so cannot change while it goes on learning."""


def has_one_length(corpus: Corpus) -> bool:
    return bool(np.ptp(corpus.lengths) == 0)


def _resolved(params: Params, usual: Params) -> Params:
    return {name: auto(params[name], value) for name, value in usual.items()}


def resolve_structure(params: Params, corpus: Corpus, n_codes: int) -> Params:
    """Resolve the parameters that the first rows fix. ``n_codes`` is 0 for frames."""
    usual = (
        _usual_for_frames(corpus) if isinstance(corpus, FrameCorpus) else _usual_for_symbols(corpus)
    )
    is_exact = params["inference"] == "exact"
    multiple = auto(params["n_groups"], 1)
    usual["n_hidden"] = math.ceil((6 if is_exact else usual["n_hidden"]) / multiple) * multiple
    n_hidden = auto(params["n_hidden"], usual["n_hidden"])

    is_small = n_hidden <= MAX_HIDDEN and 0 < n_codes <= MAX_SYMBOLS + 2
    is_plain = all(auto(params[name], value) == value for name, value in _PLAIN_READING.items())
    if is_exact and is_small and is_plain:  # The exact model.
        usual |= _PLAIN_READING | {"n_positions": 0, "generative_weight": 1.0}
    elif auto(params["generative_weight"], 0):  # A module can only generate what it reads itself.
        usual |= {"embedding_size": 0, "n_shared": 0}

    # Small groups settle quickly. Units that read one-hot symbols lean more on each other.
    is_one_hot = n_codes and not auto(params["embedding_size"], usual["embedding_size"])
    group = max(size for size in range(1, 5 if is_one_hot else 3) if n_hidden % size == 0)
    usual["n_groups"] = max(n_hidden // group, 1)
    return _resolved(params, usual)


def _usual_for_symbols(corpus: Corpus) -> Params:
    length = int(corpus.lengths[0])
    has_places = has_one_length(corpus) and length <= _MAX_ALIGNED_LENGTH
    # In long strings of unequal length, a pattern comes at several scales.
    may_stretch = not has_one_length(corpus) and corpus.typical_length >= _LONG_STRING
    return {
        "input_type": "symbols",
        "n_hidden": 16 if may_stretch else 8,
        "window": 11 if may_stretch else 7,
        "stride": 1,
        "n_positions": length if has_places else RELATIVE_POSITIONS,
        "embedding_size": 12,
        "n_shared": 64,
        "pair_span": 8 if has_one_length(corpus) else 16,
        "generative_weight": 0.0,
    }


def _usual_for_frames(corpus: FrameCorpus) -> Params:
    # A few features need more spans and shared units to tell much. With many, those only overfit.
    has_few = corpus.table.shape[1] < _FEW_FEATURES
    return {
        "input_type": "frames",
        "n_hidden": 16,
        "window": 15 if has_few else 9,
        "stride": max(round(math.sqrt(corpus.typical_length) / 4), 1),
        "n_positions": RELATIVE_POSITIONS,
        "embedding_size": 0,
        "n_shared": 64 if has_few else 0,
        "pair_span": 0,
        "generative_weight": 0.0,
    }


def is_exact_model(params: Params, shape: Shape) -> bool:
    """Whether each module is trained as an exactly normalised model of its class."""
    is_generative = params["generative_weight"] > 0
    return params["inference"] == "exact" and is_tractable(shape) and is_generative


class _Descent(NamedTuple):
    """The usual parameters of descent. The penalty is ``alpha`` times the number of rows."""

    learning_rate: float
    penalty: float
    noise: float
    dropout: float
    init_scale: float
    n_iter_no_change: int


def _usual_descent(params: Params, shape: Shape, mean_length: float) -> _Descent:
    if not shape.n_codes:
        # Noise averages out over a wide vector, and would drown a narrow one.
        return _Descent(0.03, 0.1, min(0.075 * math.sqrt(shape.width), 0.6), 0.15, 3.0, 2)
    if not shape.is_one_hot:
        return _Descent(0.02, 0.1, 0.3, 0.1, 2.0, 1)
    # The paper's score is a plain sum over slices, so a step moves it further on longer strings.
    rate = 0.03 / math.sqrt(max(mean_length / 20, 1))
    if shape.window > 1:
        return _Descent(rate, 0.4, 0.0, 0.15, 0.5, 2)
    return _Descent(2 * rate, 0.7 if is_exact_model(params, shape) else 0.05, 0.0, 0.0, 1.0, 4)


def resolve_training(
    params: Params, modules: Modules, n_rows: float, mean_length: float, device: Device
) -> Params:
    """Resolve the parameters of descent, for this many distinct rows in all calls so far."""
    usual = _usual_descent(params, modules.shape, mean_length)._asdict()
    usual["alpha"] = usual.pop("penalty") / max(n_rows, 300)
    n_slices = mean_length / modules.stride
    usual["batch_size"] = _usual_batch_size(params, modules, n_rows, n_slices, device)
    if n_rows < _FEW_ROWS:  # Their epochs are short, and their validation loss is noisy.
        usual["n_iter_no_change"] = max(usual["n_iter_no_change"], 3)
    if params["solver"] == "cg":  # A line search gains far less than an epoch.
        usual["n_iter_no_change"] = 15
    return _resolved(params, usual)


def _usual_batch_size(
    params: Params, modules: Modules, n_rows: float, n_slices: float, device: Device
) -> int:
    shape = modules.shape
    least = 64 if is_exact_model(params, shape) else np.clip(800 / (n_slices + 1), 8, 32)
    # An update passes over every symbol's weights, so a large alphabet needs large batches.
    least = max(least, min(shape.n_codes / (n_slices + 1), n_rows / 16))
    wanted = max(min(n_rows // 128, 8192 if device.is_gpu else 1024), least)
    if params["solver"] == "cg":
        wanted = 4096
    row_size = (n_slices + 1) * floats_per_position(shape, modules.settling, device)
    return max(int(min(wanted, 2 ** (28 if device.is_gpu else 25) / row_size)), 1)
