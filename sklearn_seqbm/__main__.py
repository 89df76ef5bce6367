"""``python -m sklearn_seqbm compile``: compile the CPU kernels ahead of their first use."""

import argparse
import inspect
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

import sklearn_seqbm

_N_ROWS = 120
_LENGTH = 12
_QUICK = {"max_iter": 2, "random_state": 0}
# Parameters that lead to kernels which the defaults do not reach. Each is tried where it exists.
_VARIANTS: list[dict[str, Any]] = [
    {},
    {"gradient": "cd"},
    {"n_symbol_classes": 2},
    {"inference": "exact"},
    {
        "inference": "exact",
        "generative_weight": 1.0,
        "window": 1,
        "embedding_size": 0,
        "n_shared": 0,
    },
]
_QUERIES = ("predict", "predict_proba", "score_samples", "transform", "explain", "decode")
_DRAWS: list[tuple[str, dict[str, Any]]] = [
    ("sample", {}),
    ("sample", {"n_steps": 2}),
    ("sample", {"unique": True, "exclude": ["a"]}),
    ("sample", {"pattern": "*gattaca*"}),
    ("most_likely", {}),
]


def _examples() -> Iterator[tuple[Any, Any]]:
    """Yield each kind of sequence with each kind of target."""
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=(_N_ROWS, _LENGTH))
    strings = ["".join(row) for row in np.array(list("acgt"))[codes]]
    frames = rng.normal(size=(_N_ROWS, _LENGTH, 2)) + codes[..., None]
    labels = codes[:, 0] % 2
    for X in (strings, list(frames), list(frames > 1)):
        for y in (labels, (codes % 2).tolist()):
            yield X, y


def _estimators() -> Iterator[Any]:
    """Yield each public estimator, in each variant that it has."""
    for name in sklearn_seqbm.__all__:
        kind = getattr(sklearn_seqbm, name)
        if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
            continue
        known = inspect.signature(kind).parameters
        if any(parameter.default is parameter.empty for parameter in known.values()):
            continue  # It wraps another estimator, whose kernels it uses.
        quick = {key: value for key, value in _QUICK.items() if key in known}
        for variant in _VARIANTS:
            if variant.keys() <= known.keys():
                yield kind(**quick, **variant)


def _exercise(model: Any, X: Any, y: Any) -> None:
    """Call the methods of a fitted model that may have kernels of their own."""
    for method in _QUERIES:
        if hasattr(model, method):
            getattr(model, method)(X[:8])
    for method, options in _DRAWS:
        # Not every model has the method or takes the options.
        with suppress(AttributeError, TypeError, ValueError):
            getattr(model, method)(2, **options)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y)


def compile_kernels() -> None:
    """Fit and use each public estimator on each small example that it accepts."""
    for estimator in _estimators():
        print(f"Compiling for {estimator!r}", flush=True)
        for X, y in _examples():
            try:
                model = clone(estimator).fit(X, y)
            except (ImportError, TypeError, ValueError):  # Another kind of data, or no hmmlearn.
                continue
            _exercise(model, X, y)
    # Only much data in long rows has its gradient whitened.
    long_rows = np.random.default_rng(0).integers(4, size=(1000, 32))
    sklearn_seqbm.RTRBMSequenceModel(16, ngram_order=0, max_iter=1).fit(long_rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sklearn_seqbm")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compile", help="compile the CPU kernels into Numba's cache on disk")
    parser.parse_args()
    warnings.simplefilter("ignore")  # The examples are too small to learn from.
    compile_kernels()


if __name__ == "__main__":
    main()
