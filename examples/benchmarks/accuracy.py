"""Our defaults against tuned peers, on the same splits.

    python examples/benchmarks/accuracy.py --data DIR

Peers are tuned on 15% of the training rows. All but the LSTM are then fitted again on every row.
"""

import argparse
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from _anomalies import anomaly_rows
from _data import Split, chorales, hold_out, labelled, sequences, signals
from _linear import one_hot, tfidf
from _signals import MiniRocket, tuned_hmms
from _suites import (
    MOTIF,
    STRING_SETS,
    Measures,
    Row,
    motif_strings,
    string_rows,
    term_variants,
    ucr_rows,
)
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from sklearn_seqbm import (
    BernoulliRTRBM,
    GaussianHMMSequenceModel,
    GenerativeClassifier,
    HMMSequenceModel,
    MeanFieldStringClassifier,
    NGramSequenceModel,
    RTRBMSequenceModel,
)
from sklearn_seqbm.datasets import (
    load_monosyllables,
    make_agreement_strings,
    make_cross_product_strings,
)


def judge_scores(split: Split, scores: np.ndarray, name: str) -> Measures:
    if name.startswith("pautomac"):
        truth = split.reference / split.reference.sum()
        return {"% above truth": 100 * np.expm1(truth @ (np.log(truth) - log_softmax(scores)))}
    if name == "daland2011":
        return {"r": np.corrcoef(scores, split.reference)[0, 1]}
    return {"nats": -scores.sum() / sum(len(row) + 1 for row in split.tokens(split.test))}


def sequence_rows(folder: Path, name: str) -> Iterator[Row]:
    split = sequences(folder, name)
    fitting, held = hold_out(split.train)
    reading = {"separator": split.separator, "handle_unknown": "ignore"}

    def best_of(models: list[Any], seed: int) -> Measures:
        best = models[0]
        if len(models) > 1:
            best = max(
                models, key=lambda m: m.set_params(random_state=seed).fit(fitting).score(held)
            )
        model = clone(best).set_params(random_state=seed).fit(split.train)
        return judge_scores(split, model.score_samples(split.test), name)

    def averaged(seed: int) -> Measures:
        models = (RTRBMSequenceModel(random_state=3 * seed + i, **reading) for i in range(3))
        scores = [model.fit(split.train).score_samples(split.test) for model in models]
        return judge_scores(split, np.mean(scores, axis=0), name)

    def lstm(seed: int) -> Measures:
        from _lstm import LSTM

        rows, held_rows, is_large = split.tokens(fitting), split.tokens(held), len(fitting) > 10_000
        models = [
            LSTM(rows, dropout=p, seed=seed) for p in ((0.15, 0.3) if is_large else (0.2, 0.4))
        ]
        size = 256 if is_large else 64
        best = min(models, key=lambda m: min(loss for _, loss in m.descend(rows, held_rows, size)))
        return judge_scores(split, best.score_samples(split.tokens(split.test)), name)

    yield "RTRBMSequenceModel()", True, partial(best_of, [RTRBMSequenceModel(**reading)])
    yield (
        "... ngram_order=0",
        True,
        partial(best_of, [RTRBMSequenceModel(ngram_order=0, **reading)]),
    )
    if name == "daland2011":
        yield "... mean score of three seeds", False, averaged
    yield (
        "Kneser-Ney",
        False,
        partial(best_of, [NGramSequenceModel(n, **reading) for n in range(2, 10)]),
    )
    hmms = [HMMSequenceModel(n, max_iter=60, **reading) for n in (10, 40)]
    yield "HMM", False, partial(best_of, hmms)
    if not name.startswith("pautomac"):
        yield "LSTM", False, lstm


def classifier_rows(folder: Path, name: str) -> Iterator[Row]:
    split = labelled(folder, name)
    fitting, held, fitting_y, held_y = hold_out(split.train, split.labels, stratify=split.labels)

    def judge(model: Any) -> Measures:
        measures = {
            "accuracy": model.fit(split.train, split.labels).score(split.test, split.reference)
        }
        if hasattr(model, "predict_proba"):
            proba = model.predict_proba(split.test)
            measures["log loss"] = log_loss(split.reference, proba, labels=model.classes_)
        return measures

    def ours(seed: int, **parameters: Any) -> Measures:
        model = MeanFieldStringClassifier(separator=split.separator, random_state=seed)
        return judge(model.set_params(**parameters))

    def validate(model: Any) -> float:
        model.fit(fitting, fitting_y)
        if hasattr(model, "predict_proba"):
            return -log_loss(held_y, model.predict_proba(held), labels=model.classes_)
        return model.score(held, held_y)

    def best_of(models: list[Any], seed: int) -> Measures:
        return judge(clone(max(models, key=validate)))

    def on_tfidf(models: list[Any]) -> list[Any]:
        return [make_pipeline(tfidf(n, split.separator), clone(m)) for n in (3, 5) for m in models]

    logistic = partial(LogisticRegression, solver="newton-cg")
    yield "MeanFieldStringClassifier()", True, ours
    for variant, parameters in term_variants("pair_span").items():
        yield variant, False, partial(ours, **parameters)
    svms = [LinearSVC(C=C, random_state=0) for C in (0.2, 0.5, 1, 3)]
    yield "TF-IDF, LinearSVC", False, partial(best_of, on_tfidf(svms))
    yield (
        "TF-IDF, logistic",
        False,
        partial(best_of, on_tfidf([logistic(C=C) for C in (10, 30, 100)])),
    )
    if split.separator is None and len(set(map(len, split.train + split.test))) == 1:
        yield (
            "one-hot, logistic",
            False,
            partial(best_of, [one_hot(logistic(C=C)) for C in (0.1, 0.3, 1, 10)]),
        )


def signal_rows(folder: Path, name: str) -> Iterator[Row]:
    splits = signals(folder, name)

    def judge(make: Callable[..., Any], seed: int) -> Measures:
        """``make`` takes the training rows and a seed, and gives an unfitted model."""
        scores = [
            make(train, labels, seed).fit(train, labels).score(test, truth)
            for train, labels, test, truth in splits
        ]
        return {"accuracy": np.mean(scores)}

    def as_given(model: Any) -> Callable[[int], Measures]:
        return partial(judge, lambda X, y, seed: clone(model).set_params(random_state=seed))

    yield "MeanFieldStringClassifier()", True, as_given(MeanFieldStringClassifier())
    for variant, parameters in term_variants("n_filters").items():
        yield variant, False, as_given(MeanFieldStringClassifier(**parameters))
    yield "hmmlearn, with deltas", False, partial(judge, tuned_hmms)
    yield "MiniRocket, padded", False, as_given(MiniRocket("pad"))
    yield "MiniRocket, stretched", False, as_given(MiniRocket("stretch"))


def signal_sample_rows(folder: Path, name: str) -> Iterator[Row]:
    ((train, labels, _, _),) = signals(folder, "japanese_vowels")

    def ours(seed: int) -> Measures:
        model = MeanFieldStringClassifier(random_state=seed).fit(train, labels)
        judge = GenerativeClassifier(GaussianHMMSequenceModel(), random_state=0).fit(train, labels)
        samples = model.sample(900)
        return {"class kept": model.score(*samples), "class agreed": judge.score(*samples)}

    yield "MeanFieldStringClassifier()", True, ours


def agreement_rows(folder: Path, name: str) -> Iterator[Row]:
    """Ask the classifier whether a string's halves agree, where one bit in ten may not."""
    train, test = (
        make_agreement_strings(violations=0.5, subset=subset, return_X_y=True, random_state=0)
        for subset in ("train", "test")
    )

    def ours(seed: int, **parameters: Any) -> Measures:
        model = MeanFieldStringClassifier(random_state=seed, **parameters)
        return {"accuracy": model.fit(*train).score(*test)}

    yield "MeanFieldStringClassifier()", True, ours
    yield "... pair_span=10", True, partial(ours, pair_span=10)


def sample_rows(folder: Path, name: str) -> Iterator[Row]:
    split = labelled(folder, "place_names")

    def ours(seed: int) -> Measures:
        model = MeanFieldStringClassifier(random_state=seed).fit(split.train, split.labels)
        samples, asked = model.sample(4000)
        judge = make_pipeline(tfidf(5), LinearSVC(random_state=0)).fit(split.train, split.labels)
        leads = []
        for label in model.classes_:
            five_gram = NGramSequenceModel(5, handle_unknown="ignore")
            five_gram.fit(np.array(split.train)[split.labels == label])
            made = np.array(samples)[asked == label]
            real = np.array(split.test)[split.reference == label]
            leads.append(lowest_tenth(five_gram, made) - lowest_tenth(five_gram, real))
        return {
            "class kept": model.score(samples, asked),
            "class agreed": judge.score(samples, asked),
            "new": 1 - np.isin(samples, split.train).mean(),
            "distinct": len(set(samples)) / len(samples),
            "least lead of the lowest tenth": min(leads),
        }

    def lowest_tenth(model: NGramSequenceModel, names: np.ndarray) -> float:
        """Give the tenth percentile of the names' log-probability for each symbol."""
        return np.quantile(model.score_samples(names) / (np.char.str_len(names) + 1), 0.1)

    def with_motif(seed: int) -> Measures:
        model = MeanFieldStringClassifier(random_state=seed).fit(*motif_strings(800, 60, 0))
        samples, asked = model.sample(200, y=1)
        has_motif = [MOTIF in sample for sample in samples]
        return {"class kept": model.score(samples, asked), "with the motif": np.mean(has_motif)}

    yield "MeanFieldStringClassifier()", True, ours
    yield "... of bases with a motif", True, with_motif


def count_cost_rows(folder: Path, name: str) -> Iterator[Row]:
    """Fit the shipped pronunciations, each of which has one vowel."""
    words = sorted(set(load_monosyllables().pronunciations))

    def ours(seed: int, **parameters: Any) -> Measures:
        model = RTRBMSequenceModel(separator=" ", random_state=seed, **parameters).fit(words)
        n_vowels = [sum(p[0] in "AEIOU" for p in word.split()) for word in model.sample(50_000)]
        return {
            "share": model.ngram_share_,
            "% without one vowel": 100 * np.mean(np.not_equal(n_vowels, 1)),
            "saved MB": len(pickle.dumps(model)) / 1e6,
        }

    yield "RTRBMSequenceModel()", True, ours
    yield "... ngram_order=0", True, partial(ours, ngram_order=0)


def cross_product_rows(folder: Path, name: str) -> Iterator[Row]:
    def errors(_: int, **parameters: Any) -> Measures:
        ours = bayes = 0
        for seed in range(5):
            train, test = (
                make_cross_product_strings(subset=s, random_state=seed) for s in ("train", "test")
            )
            model = MeanFieldStringClassifier(random_state=seed, **parameters).fit(
                train.data, train.target
            )
            ours += (model.predict(test.data) != test.target).sum()
            bayes += (test.bayes_prediction != test.target).sum()
        return {"errors in 5 draws": ours, "Bayes": bayes, "ratio": ours / bayes}

    yield "MeanFieldStringClassifier()", False, errors
    exact = {"n_hidden": 6, "window": 1, "n_positions": 0, "embedding_size": 0, "n_shared": 0}
    exact |= {"generative_weight": 1.0, "inference": "exact"}
    yield "... the exact generative model", False, partial(errors, **exact)


def chorale_rows(folder: Path, name: str) -> Iterator[Row]:
    train, test = chorales(folder, "train"), chorales(folder, "test")
    frames, test_frames = np.concatenate(train), np.concatenate(test)

    def per_frame(model: BernoulliRTRBM, X: Any) -> Measures:
        steps = (model.ais_steps, 4 * model.ais_steps)
        return {
            f"nats at {n} steps": model.set_params(ais_steps=n).score_samples(X).sum()
            / len(test_frames)
            for n in steps
        }

    def ours(seed: int) -> Measures:
        start = time.perf_counter()
        model = BernoulliRTRBM(random_state=seed).fit(train)
        return {"fit seconds": time.perf_counter() - start} | per_frame(model, test)

    def static(seed: int) -> Measures:
        """Sequences of one frame leave the recurrence unused."""
        model = BernoulliRTRBM(batch_size=256, random_state=seed).fit(frames[:, None])
        return per_frame(model, test_frames[:, None])

    def independent(seed: int) -> Measures:
        p = (frames.sum(axis=0) + 0.5) / (len(frames) + 1)
        return {"nats": (test_frames @ np.log(p) + (1 - test_frames) @ np.log1p(-p)).mean()}

    yield "BernoulliRTRBM()", True, ours
    yield "static RBM", False, static
    yield "independent notes", False, independent


SETS = {
    **dict.fromkeys(
        ["monosyllables", "monosyllables:300", "first_names", "daland2011"], sequence_rows
    ),
    **dict.fromkeys([f"pautomac/{n}" for n in (5, 7, 12, 24)], sequence_rows),
    **dict.fromkeys(
        ["place_names", "surnames", "pen_digits", "spoken_digits", "splice"], classifier_rows
    ),
    **dict.fromkeys(["place_names:30", "surnames:30", "pen_digits:30"], classifier_rows),
    **dict.fromkeys(["spoken_digit_frames", "japanese_vowels"], signal_rows),
    "ucr": ucr_rows,
    **dict.fromkeys([*STRING_SETS, "motif"], string_rows),
    **dict.fromkeys(["hdfs", "job_logs", "click_logs"], anomaly_rows),
    "samples": sample_rows,
    "signal_samples": signal_sample_rows,
    "agreement": agreement_rows,
    "count_costs": count_cost_rows,
    "cross_product": cross_product_rows,
    "jsb_chorales": chorale_rows,
}


def summary(runs: list[Measures]) -> str:
    columns = {key: [run[key] for run in runs] for key in runs[0]}
    return "; ".join(
        f"{key} {np.mean(values):.4g}"
        + (f" ± {np.std(values, ddof=1):.2g}" if len(runs) > 1 else "")
        for key, values in columns.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS), metavar="SET")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each of our models; 0 skips")
    parser.add_argument(
        "--peer-seeds", type=int, default=1, help="runs of every other row; 0 skips"
    )
    parser.add_argument("--models", default="", help="run only the rows whose name has this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| set | model | test measures (mean ± standard deviation) |\n|---|---|---|")
    for name in options.sets:
        for model, is_ours, run in SETS[name](options.data, name):
            if options.models not in model:
                continue
            with threadpool_limits(1):
                runs = [
                    run(seed) for seed in range(options.seeds if is_ours else options.peer_seeds)
                ]
            if runs:
                print(f"| {name} | {model} | {summary(runs)} |", flush=True)


if __name__ == "__main__":
    main()
