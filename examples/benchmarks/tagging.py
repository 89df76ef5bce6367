"""The default tagger against CRFsuite and boosting, on the same splits.

    python examples/benchmarks/tagging.py --data DIR

Times are CPU seconds of one thread, once the kernels are compiled. They leave out the making of
feature dicts. On letter_sounds each fit of CRFsuite takes minutes.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from sklearn_seqbm import SequenceTagger

SETS = ["stress", "letter_sounds", "parts_of_speech", "exercises"]
PENALTIES = [{"c1": 0.1, "c2": 0.1}, {"c1": 0.0, "c2": 1.0}]


def load(folder: Path, name: str, part: str) -> tuple[list[Any], list[Any]]:
    """Give the sequences of a set, and their tags."""
    if name == "exercises":
        arrays = np.load(folder / name / f"{part}.npz")
        ends = np.cumsum(arrays["lengths"])[:-1]
        return np.split(arrays["frames"].astype(float), ends), np.split(arrays["tags"], ends)
    lines = (folder / name / f"{part}.tsv").read_text(encoding="utf-8").splitlines()[1:]
    sequences, tags = zip(*(line.split("\t") for line in lines), strict=True)
    return [text.split(" ") for text in sequences], [text.split(" ") for text in tags]


def ngram_features(symbols: list[str]) -> list[dict[str, Any]]:
    """Give each step the n-grams of up to four symbols that lie within four places of it."""
    padded = ["<"] * 4 + symbols + [">"] * 4
    places = [(start, size) for size in range(1, 5) for start in range(10 - size)]
    return [
        {
            f"{start},{size}": " ".join(padded[t + start : t + start + size])
            for start, size in places
        }
        for t in range(len(symbols))
    ]


def word_features(words: list[str]) -> list[dict[str, Any]]:
    """Give each word its affixes and its case, and those of its neighbours."""
    steps = []
    for t, word in enumerate(words):
        lower = word.lower()
        features = {"bias": 1.0, "digit": word.isdigit(), "hyphen": "-" in word}
        features |= {f"suffix{size}": lower[-size:] for size in range(1, 5)}
        features |= {f"prefix{size}": lower[:size] for size in range(1, 4)}
        for shift in (-1, 0, 1):
            if not 0 <= t + shift < len(words):
                features[f"{shift}:outside"] = True
                continue
            seen = words[t + shift]
            features[f"{shift}:lower"] = seen.lower()
            features[f"{shift}:title"] = seen.istitle()
            features[f"{shift}:upper"] = seen.isupper()
        steps.append(features)
    return steps


class SmoothedBoosting:
    """Boosted trees on rolling means and deviations, whose probabilities are then smoothed."""

    def __init__(self, seed: int) -> None:
        self.trees = HistGradientBoostingClassifier(random_state=seed)

    def features(self, frames: np.ndarray) -> np.ndarray:
        columns = []
        for width in (25, 100):
            mean = uniform_filter1d(frames, width, axis=0)
            variance = uniform_filter1d(frames**2, width, axis=0) - mean**2
            columns += [mean, np.sqrt(variance.clip(0))]
        return np.hstack(columns)

    def fit(self, X: list[np.ndarray], y: list[np.ndarray]) -> Self:
        self.trees.fit(np.vstack(list(map(self.features, X))), np.concatenate(y))
        return self

    def predict(self, X: list[np.ndarray]) -> Iterator[np.ndarray]:
        for frames in X:
            proba = uniform_filter1d(self.trees.predict_proba(self.features(frames)), 200, axis=0)
            yield self.trees.classes_[proba.argmax(axis=1)]


def crfsuite(penalties: dict[str, float]) -> Callable[[int], Any]:
    from sklearn_crfsuite import CRF

    return lambda seed: CRF(max_iterations=100, **penalties)


def models(name: str, options: argparse.Namespace) -> Iterator[tuple[str, Any, Any, int]]:
    """Yield each model's name, its maker, what it makes of a sequence, and its number of runs."""
    yield "SequenceTagger", lambda seed: SequenceTagger(random_state=seed), None, options.seeds
    yield "n_hidden=0", lambda seed: SequenceTagger(0, random_state=seed), None, options.seeds
    if name == "parts_of_speech":
        yield (
            "from dicts",
            lambda seed: SequenceTagger(random_state=seed),
            word_features,
            options.seeds,
        )
    if name == "exercises":
        yield "boosting, smoothed", SmoothedBoosting, None, min(options.peers, 1)
        return
    features = word_features if name == "parts_of_speech" else ngram_features
    for penalties in PENALTIES[: options.peers]:
        yield f"CRFsuite, {penalties}", crfsuite(penalties), features, 1


def measure(model: Any, train: Any, test: Any) -> tuple[float, float]:
    """Give the share of test steps that are tagged rightly, and the time of the fit."""
    start = time.process_time()
    model.fit(*train)
    seconds = time.process_time() - start
    predicted = np.array(list(chain.from_iterable(model.predict(test[0]))))
    return np.mean(predicted == np.concatenate(test[1])), seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, metavar="SET")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each of our models; 0 skips")
    parser.add_argument("--peers", type=int, default=2, help="settings of each peer; 0 skips")
    options = parser.parse_args()
    print("| set | model | accuracy (mean, least, most) | fit, s |\n|---|---|---|---|")
    for name in options.sets:
        parts = [load(options.data, name, part) for part in ("train", "test")]
        SequenceTagger().partial_fit(parts[0][0][:20], parts[0][1][:20])  # To compile.
        for label, make, features, n_runs in models(name, options):
            data = [(list(map(features, X)) if features else X, y) for X, y in parts]
            with threadpool_limits(1):
                runs = [measure(make(seed), *data) for seed in range(n_runs)]
            if runs:
                scores, seconds = np.transpose(runs)
                accuracy = f"{scores.mean():.4f}, {scores.min():.4f}, {scores.max():.4f}"
                print(f"| {name} | {label} | {accuracy} | {seconds.mean():.1f} |", flush=True)


if __name__ == "__main__":
    main()
