"""What each part of SequenceAnomalyDetector is worth, and how it does on open sessions.

python examples/benchmarks/detector.py --data DIR
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from _anomalies import Logs, load, spoilt
from threadpoolctl import threadpool_limits

from sklearn_seqbm import SequenceAnomalyDetector
from sklearn_seqbm._anomaly.calibration import combined
from sklearn_seqbm.datasets import load_place_names

Sets = dict[str, tuple[Logs, Logs, Logs]]
Row = tuple[str, list[str]]
SEEDS = range(3)
PACKAGE = "sklearn_seqbm._anomaly"
TESTS = ("overall", "step", "length", "counts", "unseen")
OTHER_PARTS = {
    "contexts of more than one symbol": (f"{PACKAGE}.detector._ORDERS", (2,)),
    "the next step's share in `step`": (f"{PACKAGE}.measures.NEXT_SHARE", 0.0),
    "fading the low levels": (f"{PACKAGE}.calibration._RARE", 0.0),
}


def load_sets(folder: Path) -> Sets:
    sets = {name: load(folder, name) for name in ("hdfs", "job_logs", "click_logs")}
    rng = np.random.default_rng(0)
    names = [list(name) for name in load_place_names().data if len(name) > 1]
    train, normal = names[:3000], names[3000:6000]
    sets["names, one fault"] = train, normal, spoilt(names[6000:7000], rng)
    sets["names, shuffled"] = train, normal, [list(rng.permutation(x)) for x in names[6000:7000]]
    return sets


def fitted(train: Logs) -> list[SequenceAnomalyDetector]:
    return [SequenceAnomalyDetector(random_state=seed).fit(train) for seed in SEEDS]


def flagged(detectors: list[SequenceAnomalyDetector], logs: Logs, finished: bool = True) -> float:
    return np.mean([detector.predict(logs, finished=finished) == -1 for detector in detectors])


def recall(
    detectors: list[SequenceAnomalyDetector], normal: Logs, abnormal: Logs, without: str = ""
) -> str:
    """Give the mean recall at the threshold that flags at most 1% of the normal logs."""
    recalls = []
    for detector in detectors:
        levels = (detector.reasons(logs) for logs in (normal, abnormal))
        usual, odd = (combined({t: by[t] for t in TESTS if t != without}) for by in levels)
        recalls.append(np.mean(odd > np.quantile(usual, 0.99, method="higher")))
    return f"{np.mean(recalls):.3f}"


def part_rows(sets: Sets) -> Iterator[Row]:
    cases = [(fitted(train), normal, abnormal) for train, normal, abnormal in sets.values()]
    for finished, kind in ((True, "finished"), (False, "open")):
        yield f"{kind}: recall", [f"{flagged(d, odd, finished):.3f}" for d, _, odd in cases]
        yield f"{kind}: false alarms", [f"{flagged(d, x, finished):.1%}" for d, x, _ in cases]
    yield "recall at exactly 1%", [recall(*case) for case in cases]
    for test in TESTS:
        yield f"without `{test}`", [recall(*case, without=test) for case in cases]
    for name, change in OTHER_PARTS.items():
        with patch(*change):
            cells = [recall(fitted(train), *rest) for train, *rest in sets.values()]
        yield f"without {name}", cells


def set_aside_rows(sets: Sets) -> Iterator[Row]:
    """Train with 0.8% of anomalies among the rows, and test on the other anomalies."""
    nothing_far = patch(f"{PACKAGE}.folds.far_out", lambda measures: np.zeros(0, int))
    for name, change in (("setting rows aside", nullcontext()), ("keeping all rows", nothing_far)):
        cells = []
        for train, normal, abnormal in sets.values():
            order = np.random.default_rng(0).permutation(len(abnormal))
            strays, others = np.split(order, [round(0.008 * len(train))])
            with change:
                detectors = fitted(train + [abnormal[row] for row in strays])
            found = flagged(detectors, [abnormal[row] for row in others])
            cells.append(f"{found:.3f}, {flagged(detectors, normal):.1%}")
        yield f"0.8% anomalies in training, {name}", cells


def seconds_for_open_sessions(train: Logs, normal: Logs) -> float:
    """Give the time to check 10,000 sessions, each cut at a random place."""
    rng = np.random.default_rng(0)
    logs = [normal[row] for row in rng.integers(len(normal), size=10_000)]
    sessions = [log[: rng.integers(1, len(log) + 1)] for log in logs]
    detector = SequenceAnomalyDetector().fit(train)
    start = time.process_time()
    detector.predict(sessions, finished=False)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    sets = load_sets(parser.parse_args().data)
    print("| | " + " | ".join(sets) + " |\n" + "|---" * (len(sets) + 1) + "|")
    with threadpool_limits(1):
        for rows in (part_rows, set_aside_rows):
            for name, cells in rows(sets):
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
        seconds = seconds_for_open_sessions(*sets["hdfs"][:2])
    print(f"\n10,000 open sessions of hdfs: {seconds:.2f} s of CPU time")


if __name__ == "__main__":
    main()
