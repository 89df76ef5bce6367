"""The GPU path against our CPU path on all cores, and against a cuDNN LSTM, on generated data.

    python examples/benchmarks/gpu.py --tests     the GPU tests, and then the timings
    python examples/benchmarks/gpu.py --counts    what an update asks of a GPU; needs none

Each contestant trains for two epochs, on as many of the rows as it can in ``--seconds``.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from _timing import random_strings, seconds
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from sklearn_seqbm import MeanFieldStringClassifier, RTRBMSequenceModel
from sklearn_seqbm._compute.device import open_device

TESTS = Path(__file__).parents[2] / "tests"
N_HELD = 2000
N_LETTERS = 26
N_CLASSES = 8
MODELS = {"RTRBM": RTRBMSequenceModel, "classifier": MeanFieldStringClassifier}
TWO_EPOCHS = {"max_iter": 2, "early_stopping": False, "n_jobs": -1, "random_state": 0}


class Data(NamedTuple):
    X: list[str]
    y: np.ndarray

    def head(self, n_rows: int) -> "Data":
        return Data(self.X[:n_rows], self.y[:n_rows])


class Result(NamedTuple):
    epoch_seconds: float
    """Of the second epoch, which has no reading, uploading or compiling."""
    held_loss: float


def train_ours(model: Any, held: Data, data: Data) -> Result:
    ends = []
    model.fit(data.X, data.y, monitor=lambda _: ends.append(time.perf_counter()))
    if hasattr(model, "perplexity"):
        loss = np.log(model.perplexity(held.X))
    else:
        loss = log_loss(held.y, model.predict_proba(held.X), labels=model.classes_)
    return Result(ends[1] - ends[0], loss)


def train_lstm(n_hidden: int, batch_size: int, held: Data, data: Data) -> Result:
    import torch
    from _lstm import LSTM

    lstm = LSTM(data.X, n_hidden, dropout=0.0, device="cuda")
    batches = lstm.batches(data.X, batch_size, by_length=True)

    def epoch() -> None:
        lstm.epoch(batches)
        torch.cuda.synchronize()

    epoch()
    return Result(seconds(epoch), lstm.loss(held.X))


def has_cudnn() -> bool:
    if not find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def within(budget: float, train: Callable[[Data], Result], data: Data) -> tuple[Data, Result]:
    """Train on four times as many rows each time, while the budget of seconds would allow it."""
    train(data.head(200))  # Compiles.
    n_rows = min(16_000, len(data.X))
    while True:
        start = time.perf_counter()
        result = train(data.head(n_rows))
        spent = time.perf_counter() - start
        budget -= spent
        if n_rows == len(data.X) or 4 * spent > budget:
            return data.head(n_rows), result
        n_rows = min(4 * n_rows, len(data.X))


def compare_speeds(data: Data, held: Data, options: argparse.Namespace) -> None:
    print("| model | on | rows | symbols a second | times the CPU | held-out loss |")
    print("|---|---|---|---|---|---|")
    for name, make in MODELS.items():
        sizes = {"n_hidden": options.hidden} if name == "RTRBM" else {}
        make = partial(make, batch_size=options.batch, **sizes, **TWO_EPOCHS)
        contestants = {
            "CPU": partial(train_ours, make(device="cpu"), held),
            "GPU": partial(train_ours, make(device="cuda"), held),
        }
        if name == "RTRBM" and has_cudnn():
            contestants["GPU, cuDNN LSTM"] = partial(
                train_lstm, options.hidden, options.batch, held
            )
        speeds = {}
        for place, train in contestants.items():
            used, result = within(options.seconds, train, data)
            speeds[place] = (sum(map(len, used.X)) + len(used.X)) / result.epoch_seconds
            print(
                f"| {name} | {place} | {len(used.X):,} | {speeds[place]:,.0f} "
                f"| {speeds[place] / speeds['CPU']:.1f} | {result.held_loss:.3f} |",
                flush=True,
            )


def find_crossover(make: Callable[..., Any], data: Data, budget: float) -> str:
    """Say from what size a GPU fits the default model sooner than the CPU."""
    n_rows = min(250, len(data.X))
    while True:
        on_cpu, on_gpu = (
            seconds(partial(make(device=device, **TWO_EPOCHS).fit, *data.head(n_rows)))
            for device in ("cpu", "cuda")
        )
        if on_gpu < on_cpu:
            return f"the GPU wins from {n_rows:,} sequences"
        budget -= on_cpu + on_gpu
        if n_rows == len(data.X) or 4 * (on_cpu + on_gpu) > budget:
            return f"the CPU wins at every size up to {n_rows:,} sequences"
        n_rows = min(4 * n_rows, len(data.X))


def print_counts(n_symbols: int) -> None:
    """Count on the tests' stand-in for CuPy, with about this much data.

    Settings are the defaults, but for the counts and pairs, which are the host's work.
    """
    with patch.object(sys, "path", [str(TESTS), *sys.path]):
        from support.counting import count_updates

    print("| model | length | rows | calls | launches | transfers | waits | threads by kernel |")
    print("|---|---|---|---|---|---|---|---|")
    for name, make in MODELS.items():
        for length in (8, 200):
            X, y = random_strings(n_symbols // length, length, N_LETTERS, N_CLASSES)
            model = make(ngram_order=0, random_state=0)
            if name == "classifier":
                model.set_params(pair_span=0)
            update = count_updates(model, X, y)
            threads = ", ".join(f"{kernel} {n:,}" for kernel, n in update.threads.items())
            print(
                f"| {name} | {length} | {len(X):,} | {update.calls} | {update.launches} "
                f"| {update.transfers} | {update.synchronisations} | {threads} |",
                flush=True,
            )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--tests", action="store_true", help="run pytest -m gpu first")
    parser.add_argument("--counts", action="store_true", help="count calls and threads instead")
    parser.add_argument("--symbols", type=int, default=16_000_000, help="for --counts")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--hidden", type=int, default=1024, help="of the RTRBM and the LSTM")
    parser.add_argument("--batch", type=int, default=4096)
    parser.add_argument("--seconds", type=float, default=40, help="for each contestant")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", ConvergenceWarning)
    if options.counts:
        print_counts(options.symbols)
        return

    open_device("cuda", None)  # Fails at once without a GPU.
    if options.tests:
        subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu", TESTS], check=True)
    X, y = random_strings(options.rows + N_HELD, 8, N_LETTERS, N_CLASSES)
    data = Data(X[N_HELD:], y[N_HELD:])
    compare_speeds(data, Data(X, y).head(N_HELD), options)
    for name, make in MODELS.items():
        print(f"{name}, at its default size: {find_crossover(make, data, options.seconds / 2)}.")


if __name__ == "__main__":
    main()
