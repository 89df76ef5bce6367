"""Adding visible units to a fitted machine, for the symbols that a stream meets later."""

import math

import numpy as np

from ..._training.layout import Weights
from ..._training.stream import Stream
from ..weights import RTRBMSettings, symbol_layout


def with_symbols(
    weights: Weights, classes: np.ndarray, stream: Stream, counts: np.ndarray, n_added: int
) -> tuple[Weights, np.ndarray, Stream]:
    """Give the weights, the symbols' classes and the stream, with more symbols before END.

    ``counts`` has shape (n_old,). A new symbol starts as a copy of the rarest old one, with a bias
    that makes it about as likely as a symbol that was seen once.
    """
    n_old = len(counts)
    sources = np.insert(np.arange(n_old + 1), [n_old] * n_added, counts.argmin())
    by_symbol = weights.keys() & {"drive", "gate", "visible"}
    grown = weights | {name: weights[name][sources] for name in by_symbol}
    grown["visible"][n_old:-1] -= math.log1p(counts.min())

    settings = RTRBMSettings(len(weights["hidden"]), gated="gate" in weights)
    n_classes = int(classes.max()) + 1
    old, new = (symbol_layout(settings, n, n_classes) for n in (n_old + 1, len(sources)))
    places = np.append(np.arange(n_old), n_old + n_added)
    return grown, classes[sources], stream.grown(old, new, grown, dict.fromkeys(by_symbol, places))
