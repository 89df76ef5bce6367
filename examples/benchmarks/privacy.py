"""What saved models give back of their training rows, and what pruning costs a stream.

    PYTHONPATH=tests python examples/benchmarks/privacy.py --data DIR

The walk over the saved counts is the one that the tests use.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from _data import labelled
from support.walk import rebuilt_shares

from sklearn_seqbm import (
    MeanFieldStringClassifier,
    NGramSequenceModel,
    RTRBMSequenceModel,
    SequenceAnomalyDetector,
)
from sklearn_seqbm._training.seen import Seen

N_SEEDS = 3
CHUNK_ROWS = 400


def walks(folder: Path) -> Iterator[str]:
    """Count the training rows, and the test rows, that the walk finds."""
    cases = [
        (MeanFieldStringClassifier(random_state=0), "surnames", None),
        (RTRBMSequenceModel(random_state=0), "surnames", 3000),
        (SequenceAnomalyDetector(), "surnames", None),
        (NGramSequenceModel(6), "surnames", None),
        (MeanFieldStringClassifier(random_state=0), "surnames", 100),
        (RTRBMSequenceModel(random_state=0), "questions", None),
    ]
    for model, name, size in cases:
        split = labelled(folder, name)
        chosen = np.random.default_rng(0).permutation(len(split.train))[:size]
        rows = split.tokens([split.train[index] for index in chosen])
        model.fit(rows, split.labels[chosen])
        rebuilt, guessed = rebuilt_shares(model, rows, split.tokens(split.test))
        case = f"{type(model).__name__}, {len(rows):,} {name}"
        yield f"| training rows rebuilt; test rows found | {case} | {rebuilt:.1%}; {guessed:.1%} |"


def sketch(folder: Path) -> Iterator[str]:
    """Count the unseen rows that the sketch of distinct rows shows to be unseen."""
    fingerprints = np.random.default_rng(0).integers(2**64, size=100_000, dtype=np.uint64)
    for n_rows in (100, 1000, 14_000):
        seen = Seen().add(fingerprints[:n_rows], np.ones(n_rows))
        share = seen.are_surely_new(fingerprints[n_rows:]).mean()
        yield f"| other rows shown to be unseen | {n_rows:,} training rows | {share:.0%} |"


def stream(folder: Path) -> Iterator[str]:
    """Score a stream of place names with the rule for rare runs in its counts, and without."""
    split = labelled(folder, "place_names")
    classes = np.unique(split.labels)

    def accuracy(seed: int) -> float:
        model = MeanFieldStringClassifier(random_state=seed, handle_unknown="ignore")
        for start in range(0, len(split.train), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            model.partial_fit(split.train[chunk], split.labels[chunk], classes=classes)
        return model.score(split.test, split.reference)

    for least in (5, 1):
        with patch("sklearn_seqbm._counts.tally.MIN_SHARING_ROWS", least):
            mean = np.mean([accuracy(seed) for seed in range(N_SEEDS)])
        yield f"| a stream's accuracy | runs that {least} row(s) share are kept | {mean:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # A hundred surnames leave some classes with one row.
    print("| measure | case | result |\n|---|---|---|")
    for part in (walks, sketch, stream):
        for line in part(options.data):
            print(line, flush=True)


if __name__ == "__main__":
    main()
