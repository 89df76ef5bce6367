"""What each ``"auto"`` of the tagger stands for."""

import math
from typing import Any

import numpy as np

from .._input.corpus import Corpus
from .._parameters import auto
from .._training.schedule import Schedule
from .chain import UNLABELLED
from .network import Architecture

Params = dict[str, Any]

# By what a step is. A letter says little by itself, and a dict already describes its neighbours.
_SIZES = {
    "symbols": {"n_hidden": 256, "embedding_size": 16, "window": 19},
    "words": {"n_hidden": 128, "embedding_size": 32, "window": 5},
    "frames": {"n_hidden": 128, "embedding_size": 32, "window": 5},
    "dicts": {"n_hidden": 128, "embedding_size": 32, "window": 3},
}
_DIRECT_WINDOWS = {"symbols": 5, "words": 3, "frames": 1, "dicts": 1}


def _mean_duration(tags: Corpus) -> float:
    """Give the mean number of steps from the first to the last of a stretch of one known tag."""
    known = np.flatnonzero(tags.codes != UNLABELLED)
    rows = tags.per_symbol(np.arange(len(tags)))[known]
    continues = (np.diff(tags.codes[known]) == 0) & (np.diff(rows) == 0)
    return 1 + np.diff(known)[continues].sum() / (len(known) - continues.sum())


def resolve_structure(params: Params, earlier: Params, kind: str, tags: Corpus) -> Params:
    """Give the values of the parameters that shape the model. Those of an earlier call stay."""
    span = auto(params["span"], int(np.clip(_mean_duration(tags) / 4, 1, 1024)))
    # Where tags last only a few frames, filters add little but noise.
    defaults = _SIZES[kind] | {"span": span, "n_filters": min(8 * span, 1024)}
    return {name: auto(params[name], earlier.get(name, value)) for name, value in defaults.items()}


def architecture(params: Params, kind: str, n_features: int, n_tags: int) -> Architecture:
    n_hidden = params["n_hidden"]
    window = params["window"]
    direct_window = min(window, _DIRECT_WINDOWS[kind]) if n_hidden else window
    return Architecture(
        n_features, n_tags, n_hidden, params["embedding_size"], window, direct_window
    )


def resolve_training(params: Params, shape: Architecture, n_pieces: int) -> Params:
    """Give the values of the parameters of descent."""
    # An update visits every weight, so a large model should make few.
    n_weights = sum(map(math.prod, shape.shapes().values()))
    batch_size = int(np.clip(max(n_pieces // 256, n_weights // 2**15), 32, 256))
    defaults = {
        "batch_size": batch_size,
        "learning_rate": 0.005 * math.sqrt(auto(params["batch_size"], batch_size) / 32),
        # The validation loss of little data is noisy, and its epochs are short.
        "n_iter_no_change": min(1 + 1000 // n_pieces, 4),
    }
    return {name: auto(params[name], value) for name, value in defaults.items()}


def schedule_for(params: Params) -> Schedule:
    return Schedule(
        solver="adam",
        learning_rate=params["learning_rate"],
        max_iter=params["max_iter"],
        patience=params["n_iter_no_change"],
        tol=params["tol"],
        averaging=params["averaging"],
        early_stopping=params["early_stopping"],
        final_share=0.6,
        min_updates=10,  # So few that early stopping can end a fit to little data in time.
    )
