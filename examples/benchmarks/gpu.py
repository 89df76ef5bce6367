"""The GPU path against our CPU path on all cores, and against a cuDNN LSTM, on generated data.

    python examples/benchmarks/gpu.py --tests

``--tests`` runs the GPU tests first.
"""

import argparse
import subprocess
import sys
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from _timing import random_strings, seconds
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from sklearn_seqbm import MeanFieldStringClassifier, RTRBMSequenceModel

N_HELD = 2000
Curve = list[tuple[float, float]]
"""The training time so far, and the held-out loss, after each epoch."""


def our_curve(model: Any, X: list[str], y: np.ndarray) -> Curve:
    curve, start = [], time.perf_counter()

    def monitor(model: Any) -> None:
        nonlocal start
        now = time.perf_counter()
        if hasattr(model, "perplexity"):
            loss = np.log(model.perplexity(X[:N_HELD]))
        else:
            loss = log_loss(y[:N_HELD], model.predict_proba(X[:N_HELD]))
        curve.append((now - start, loss))
        start += time.perf_counter() - now

    model.fit(X[N_HELD:], y[N_HELD:], monitor=monitor)
    return curve


def lstm_curve(X: list[str], n_hidden: int, batch_size: int, n_epochs: int) -> Curve:
    """Give an empty curve where PyTorch is missing, or has no GPU."""
    if not find_spec("torch"):
        return []
    import torch
    from _lstm import LSTM

    if not torch.cuda.is_available():
        return []
    lstm = LSTM(X, n_hidden, dropout=0.0, device="cuda")
    batches, curve, total = lstm.batches(X[N_HELD:], batch_size, by_length=True), [], 0.0
    lstm.epoch(batches[:2])
    for _ in range(n_epochs):
        total += seconds(lambda: (lstm.epoch(batches), torch.cuda.synchronize()))
        curve.append((total, lstm.loss(X[:N_HELD])))
    return curve


def report(work: str, curves: dict[str, Curve], n_symbols: int) -> None:
    """Print each curve's speed after its first epoch, and its time to a loss that all reach."""
    curves = {name: curve for name, curve in curves.items() if curve}
    goal = max(min(loss for _, loss in curve) for curve in curves.values())
    epochs = {name: np.median(np.diff([t for t, _ in curve])) for name, curve in curves.items()}
    for name, curve in curves.items():
        reached = next(t for t, loss in curve if loss <= goal)
        speed = f"{n_symbols / epochs[name]:,.0f} | {epochs['CPU'] / epochs[name]:.1f}"
        print(f"| {work} | {name} | {speed} | {reached:.1f} s to {goal:.3f} |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--tests", action="store_true", help="run pytest -m gpu first")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--hidden", type=int, default=1024)
    parser.add_argument("--batch", type=int, default=4096)
    parser.add_argument("--epochs", type=int, default=2, help="at least 2")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", ConvergenceWarning)
    RTRBMSequenceModel(4, max_iter=1, device="cuda").fit(["a"])  # Fails at once without a GPU.
    if options.tests:
        tests = Path(__file__).parents[2] / "tests"
        subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu", tests], check=True)

    X, y = random_strings(options.rows + N_HELD, 8, 26, 8)
    n_symbols = sum(map(len, X[N_HELD:])) + options.rows
    common = {"max_iter": options.epochs, "early_stopping": False, "n_jobs": -1, "random_state": 0}
    makers = {
        "RTRBM": partial(RTRBMSequenceModel, options.hidden, **common),
        "classifier": partial(MeanFieldStringClassifier, **common),
    }
    devices = {"CPU": "cpu", "GPU": "cuda"}
    print(
        "| model | on | symbols a second | times the CPU | time to a loss |\n|---|---|---|---|---|"
    )
    for work, make in makers.items():
        for device in devices.values():
            make(device=device, max_iter=1).fit(X[:200], y[:200]).predict(X[:1])
        curves = {
            name: our_curve(make(device=d, batch_size=options.batch), X, y)
            for name, d in devices.items()
        }
        if work == "RTRBM":
            curves["GPU, cuDNN LSTM"] = lstm_curve(X, options.hidden, options.batch, options.epochs)
        report(work, curves, n_symbols)

    for work, make in makers.items():
        verdict = f"the CPU wins at every size up to {options.rows:,} sequences"
        for size in np.unique(np.geomspace(min(300, options.rows), options.rows, 8).astype(int)):
            fits = (
                partial(make(device=d).set_params(n_hidden="auto").fit, X[:size], y[:size])
                for d in devices.values()
            )
            on_cpu, on_gpu = map(seconds, fits)
            if on_gpu < on_cpu:
                verdict = f"the GPU wins from {size:,} sequences"
                break
        print(f"{work}, at its default size: {verdict}.")


if __name__ == "__main__":
    main()
