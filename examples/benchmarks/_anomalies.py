"""Detectors of anomalous logs: ours, a DeepLog-style LSTM, and two on count vectors.

Each is fitted on normal logs. Recall is compared at equal false alarms: the threshold is the one
that flags at most that share of the normal test logs.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from _data import hold_out
from sklearn.ensemble import IsolationForest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import NearestNeighbors

from sklearn_seqbm import RTRBMSequenceModel, SequenceAnomalyDetector

Logs = list[list[str]]
Oddness = Callable[[Logs], np.ndarray]
RATES = (0.005, 0.01, 0.05)


def job_logs(n_logs: int, rng: np.random.Generator) -> Logs:
    """Simulate jobs of three kinds, each with up to three workers whose events interleave."""
    logs = []
    for kind in rng.choice(3, n_logs, p=[0.6, 0.3, 0.1]):
        workers = []
        for _ in range(rng.integers(1, 4)):
            retry = ["timeout", "retry"] * (rng.random() < 0.05)
            workers.append(["start", *["fetch", "ack"] * rng.geometric(0.5), *retry, "done"])
        log = [f"submit{kind}"]
        while workers:
            if rng.random() < 0.25:
                rng.shuffle(workers)
            log.append(workers[0].pop(0))
            workers = list(filter(None, workers))
        logs.append([*log, f"commit{kind}"])
    return logs


def click_logs(n_logs: int, rng: np.random.Generator) -> Logs:
    """Simulate walks over 150 pages of six links each, by hasty and by curious visitors."""
    links = np.random.default_rng(0).integers(150, size=(150, 6))
    habits = [[0.9, 0.06, 0.02, 0.01, 0.007, 0.003], [0.3, 0.25, 0.2, 0.1, 0.1, 0.05]]
    logs = []
    for habit in rng.choice(2, n_logs, p=[0.7, 0.3]):
        pages = [0]
        for link in rng.choice(6, 3 + int(rng.lognormal(3.3, 0.8)), p=habits[habit]):
            pages.append(links[pages[-1], link])
        logs.append([*map(str, pages), "leave"])
    return logs


def spoilt(logs: Logs, rng: np.random.Generator) -> Logs:
    """In turn replace, drop, insert or move one event, or cut the log short."""
    events = sorted({event for log in logs for event in log})
    out = []
    for number, log in enumerate(logs):
        place = rng.integers(1, len(log))
        before, event, after = log[:place], log[place], log[place + 1 :]
        other = str(rng.choice([name for name in events if name != event]))
        faults = [
            [*before, other, *after],
            [*before, *after],
            [*before, other, event, *after],
            [event, *before, *after],
            before,
        ]
        out.append(faults[number % len(faults)])
    return out


def load(folder: Path, name: str) -> tuple[Logs, Logs, Logs]:
    """Give the training logs, the normal test logs and the anomalous ones."""
    if name == "hdfs":
        paths = (
            folder / name / f"{part}.txt" for part in ("train", "test_normal", "test_abnormal")
        )
        return tuple(list(map(str.split, path.read_text().splitlines())) for path in paths)
    simulate = {"job_logs": job_logs, "click_logs": click_logs}[name]
    rng = np.random.default_rng(1)
    return simulate(2000, rng), simulate(2000, rng), spoilt(simulate(1000, rng), rng)


def top_k_lstm(train: Logs, seed: int) -> Oddness:
    """Score a log by its worst event's rank among the predictions, which tries every top k."""
    import torch
    from _lstm import LSTM, UNKNOWN

    torch.set_num_threads(1)
    lstm = LSTM(train, n_hidden=64, dropout=0.1, seed=seed)
    for _ in lstm.descend(*hold_out(train), batch_size=64):
        pass
    lstm.eval()

    @torch.inference_mode()
    def worst_ranks(logs: Logs) -> np.ndarray:
        worst = np.empty(len(logs))
        for codes, lengths, rows in lstm.batches(logs, 512, by_length=True):
            logits = lstm.read_out(lstm.cell(lstm.embed(codes[:-1]))[0])
            ranks = (logits > logits.gather(2, codes[1:, :, None])).sum(2)
            ranks[codes[1:] == UNKNOWN] = logits.shape[2]
            worst[rows] = (ranks * (torch.arange(len(ranks))[:, None] < lengths)).amax(0)
        return worst

    return worst_ranks


def count_vectors(train: Logs) -> Callable[[Logs], np.ndarray]:
    """Count each known event, and in a last column all the others."""
    vectorizer = CountVectorizer(analyzer=list).fit(train)

    def transform(logs: Logs) -> np.ndarray:
        counts = vectorizer.transform(logs).toarray()
        return np.column_stack([counts, list(map(len, logs)) - counts.sum(axis=1)])

    return transform


def isolation_forest(train: Logs, seed: int) -> Oddness:
    count = count_vectors(train)
    forest = IsolationForest(max_samples=1.0, random_state=seed).fit(count(train))
    return lambda logs: -forest.score_samples(count(logs))


def nearest_neighbor(train: Logs, seed: int) -> Oddness:
    count = count_vectors(train)
    index = NearestNeighbors(n_neighbors=1, metric="manhattan").fit(count(train))
    return lambda logs: index.kneighbors(count(logs))[0][:, 0]


def anomaly_rows(folder: Path, name: str) -> Iterator[tuple[str, bool, Callable[[int], Any]]]:
    """Yield a model's name, whether it is ours, and the function from a seed to its measures."""
    train, normal, abnormal = load(folder, name)

    def recalls(oddness: Oddness) -> dict[str, float]:
        limits = np.quantile(oddness(normal), 1 - np.array(RATES), method="higher")
        found = (oddness(abnormal)[:, None] > limits).mean(axis=0)
        return {f"recall at {rate:.1%}": share for rate, share in zip(RATES, found, strict=True)}

    def peer(fit: Callable[[Logs, int], Oddness], seed: int) -> dict[str, float]:
        start = time.perf_counter()
        oddness = fit(train, seed)
        return {"fit seconds": time.perf_counter() - start} | recalls(oddness)

    def ours(estimator: Any, seed: int) -> dict[str, float]:
        start = time.perf_counter()
        detector = SequenceAnomalyDetector(estimator, random_state=seed).fit(train)
        return {
            "fit seconds": time.perf_counter() - start,
            **recalls(lambda logs: -detector.score_samples(logs)),
            "own recall": np.mean(detector.predict(abnormal) == -1),
            "own false alarms": np.mean(detector.predict(normal) == -1),
        }

    yield "SequenceAnomalyDetector()", True, partial(ours, None)
    yield "... of an RTRBMSequenceModel()", False, partial(ours, RTRBMSequenceModel())
    yield "LSTM, top k", False, partial(peer, top_k_lstm)
    yield "counts, IsolationForest", False, partial(peer, isolation_forest)
    yield "counts, nearest neighbour", False, partial(peer, nearest_neighbor)
