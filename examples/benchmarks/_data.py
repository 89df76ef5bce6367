"""Reading the benchmark sets. docs/benchmarks.md gives their sources and layout."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit, train_test_split

_SPACED_SETS = {"spoken_digits", "questions", "system_calls"}


class Split(NamedTuple):
    """``reference`` is what the test set is judged against, where that is not its likelihood."""

    train: list[str]
    test: list[str]
    separator: str | None = None
    labels: np.ndarray | None = None
    reference: np.ndarray | None = None

    def tokens(self, strings: list[str]) -> list[list[str]]:
        return [text.split() if self.separator else list(text) for text in strings]


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def _columns(path: Path) -> tuple[list[str], np.ndarray]:
    first, second = zip(*(line.split("\t") for line in _lines(path)[1:]), strict=True)
    return list(first), np.array(second)


def sequences(folder: Path, name: str) -> Split:
    """Load a set for the sequence models. A name ending in ``:N`` keeps N training rows."""
    name, _, size = name.partition(":")
    if name == "daland2011":
        words, ratings = _columns(folder / name / "judgments.tsv")
        return Split(_lines(folder / name / "lexicon.txt"), words, " ", None, ratings.astype(float))
    if name.startswith("pautomac"):
        train, test, truth = (
            _lines(folder / f"{name}.{part}.txt") for part in ("train", "test", "solution")
        )
        return Split(train, test, " ", None, np.array(truth, dtype=float))
    train, test = (_lines(folder / name / f"{part}.txt") for part in ("train", "test"))
    if size:
        train = np.random.default_rng(0).choice(train, int(size), replace=False).tolist()
    return Split(train, test)


def labelled(folder: Path, name: str) -> Split:
    """Load a set for the classifiers. A name ending in ``:N`` keeps N training rows a class."""
    name, _, size = name.partition(":")
    (train, labels), (test, truth) = (
        _columns(folder / name / f"{part}.tsv") for part in ("train", "test")
    )
    if size:
        rng = np.random.default_rng(0)
        members = (rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels))
        rows = np.concatenate([rows[: int(size)] for rows in members])
        train, labels = [train[row] for row in rows], labels[rows]
    return Split(train, test, " " if name in _SPACED_SETS else None, labels, truth)


class Signals(NamedTuple):
    """Sequences of shape (length, n_features), and their labels."""

    train: list[np.ndarray]
    labels: np.ndarray
    test: list[np.ndarray]
    truth: np.ndarray


def _recordings(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    with np.load(path) as arrays:
        frames = arrays["frames"].astype(np.float64)
        return np.split(frames, np.cumsum(arrays["lengths"])[:-1]), arrays["labels"]


def signals(folder: Path, name: str) -> list[Signals]:
    """Load a set of real-valued frames: its one split, or a split for each of its folds."""
    path = folder / name / "all.npz"
    if not path.exists():
        train = _recordings(folder / name / "train.npz")
        test = _recordings(folder / name / "test.npz")
        return [Signals(*train, *test)]
    X, y = _recordings(path)
    with np.load(path) as arrays:
        folds = PredefinedSplit(arrays["folds"])
    return [
        Signals([X[row] for row in train], y[train], [X[row] for row in test], y[test])
        for train, test in folds.split()
    ]


def chorales(folder: Path, part: str) -> list[np.ndarray]:
    """Load piano rolls of 88 keys."""
    rolls = []
    for piece in json.loads((folder / "jsb_chorales" / f"{part}.json").read_text(encoding="utf-8")):
        rolls.append(np.array([np.isin(np.arange(21, 109), notes) for notes in piece], dtype=float))
    return rolls


def hold_out(*arrays: object, stratify: np.ndarray | None = None) -> list:
    """Give the split on which every peer is tuned."""
    return train_test_split(*arrays, test_size=0.15, random_state=0, stratify=stratify)
