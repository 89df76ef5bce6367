"""Two suites that the classifier was not built with: 43 signals of the UCR archive, and strings."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from _data import Split, labelled, signals
from _linear import tfidf
from _signals import MiniRocket
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_seqbm import MeanFieldStringClassifier

STRING_SETS = ["gene_families", "system_calls", "binding_sites", "molecules", "questions"]
MOTIF = "TGACGCAA"

Measures = dict[str, float]
Row = tuple[str, bool, Callable[[int], Measures]]
"""A model's name, whether it runs for every seed, and the function from a seed to its measures."""


def term_variants(fixed_features: str) -> dict[str, dict[str, int]]:
    """Give the parameters that leave out each term in turn."""
    return {
        "... without modules": {"n_hidden": 0},
        "... without class models": {"ngram_order": 0},
        "... without fixed features": {fixed_features: 0},
    }


def motif_strings(n_rows: int, length: int, seed: int) -> tuple[list[str], np.ndarray]:
    """Draw random bases. Every second row has the motif at a random place, and the label 1."""
    rng = np.random.default_rng(seed)
    bases = rng.choice(list("ACGT"), (n_rows, length))
    labels = np.arange(n_rows) % 2
    for row in np.flatnonzero(labels):
        start = rng.integers(length - len(MOTIF) + 1)
        bases[row, start : start + len(MOTIF)] = list(MOTIF)
    return ["".join(row) for row in bases], labels


def ucr_rows(folder: Path, name: str) -> Iterator[Row]:
    """Compare each set's accuracy with the one that was published for MiniRocket."""
    lines = (folder / "ucr" / "published.tsv").read_text(encoding="utf-8").splitlines()
    published = {fields[0]: float(fields[1]) for fields in map(str.split, lines[1:])}
    splits = {name: signals(folder, f"ucr/{name}")[0] for name in published}

    def judge(model: Any, seed: int) -> Measures:
        model = clone(model).set_params(random_state=seed)
        model.fit(*splits["Chinatown"][:2])  # Compiles the kernels, outside the timing.
        seconds = 0.0
        leads = {}
        for name, (train, labels, test, truth) in splits.items():
            start = time.perf_counter()
            model.fit(train, labels)
            seconds += time.perf_counter() - start
            leads[name] = model.score(test, truth) - published[name]
        worst = sorted(leads, key=leads.get)[:3]
        print(f"<!-- seed {seed}, worst:", *(f"{n} {leads[n]:.3f}" for n in worst), "-->")
        return {
            "accuracy": np.mean(list(leads.values())) + np.mean(list(published.values())),
            "sets over 0.10 behind": sum(lead < -0.1 for lead in leads.values()),
            "fit seconds": seconds,
        }

    ours = partial(MeanFieldStringClassifier, input_type="frames")
    yield "MeanFieldStringClassifier()", True, partial(judge, ours())
    yield "MiniRocket", False, partial(judge, MiniRocket())
    for variant, parameters in term_variants("n_filters").items():
        yield variant, False, partial(judge, ours(**parameters))


def string_rows(folder: Path, name: str) -> Iterator[Row]:
    if name == "motif":
        (train, labels), (test, truth) = motif_strings(800, 500, 0), motif_strings(400, 500, 1)
        split = Split(train, test, None, labels, truth)
    else:
        split = labelled(folder, name)

    def judge(model: Any) -> Measures:
        model.fit(split.train, split.labels)
        return {"accuracy": model.score(split.test, split.reference)}

    def ours(seed: int, **parameters: Any) -> Measures:
        reading = {"separator": split.separator, "handle_unknown": "ignore"}
        return judge(MeanFieldStringClassifier(random_state=seed, **reading, **parameters))

    def peer(seed: int) -> Measures:
        """Choose the longest n-gram by three folds of the training rows."""
        longest = (1, 2, 3, 5) if split.separator else (3, 5, 8)
        svm = LinearSVC(random_state=seed)
        models = [make_pipeline(tfidf(n, split.separator), svm) for n in longest]
        validate = partial(cross_val_score, X=split.train, y=split.labels, cv=3)
        return judge(max(models, key=lambda model: validate(model).mean()))

    yield "MeanFieldStringClassifier()", True, ours
    yield "TF-IDF, LinearSVC", False, peer
    for variant, parameters in term_variants("pair_span").items():
        yield variant, False, partial(ours, **parameters)
