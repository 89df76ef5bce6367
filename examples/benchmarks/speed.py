"""Our CPU path against each peer, as ratios of times taken in one run.

    python examples/benchmarks/speed.py --data DIR

Everything runs on one thread, unless a row says otherwise, and after a warm-up.
"""

import argparse
import compileall
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numba
import numpy as np
import torch
from _data import hold_out, labelled, sequences, signals
from _first_fit import PEER, first_fit_seconds
from _linear import tfidf
from _lstm import LSTM
from _signals import GaussianHMMs, MiniRocket
from _timing import Job, in_turn, peak_megabytes, random_strings, seconds
from hmmlearn.hmm import CategoricalHMM
from long_sequences import SETS as LONG_SETS
from nltk.lm import KneserNeyInterpolated
from nltk.lm.preprocessing import pad_both_ends, padded_everygram_pipeline
from nltk.util import ngrams
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sklearn_seqbm
from sklearn_seqbm import MeanFieldStringClassifier, NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._compute.products import multiply_by_best_tiles, multiply_by_blas
from sklearn_seqbm.datasets import make_cross_product_strings

QUIET = {"random_state": 0, "handle_unknown": "ignore"}


def row(work: str, peer: str, ours: float, theirs: float, note: str = "") -> str:
    return f"| {work} | {peer} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.3g} | {note} |"


def race(work: str, peer: str, ours: Job, theirs: Job, repeats: int = 3, share: float = 1) -> str:
    """Time both. A slow peer may do only ``share`` of the work, and its time is scaled up."""
    peak = peak_megabytes(ours)  # This is the warm-up too.
    mine, other = in_turn([ours, theirs], repeats)
    return row(work, peer, mine, other / share, f"our peak {peak:.0f} MB")


def product_rate() -> float:
    """Give the floating-point operations a second of a large float32 matrix product."""
    a = np.ones((1024, 1024), np.float32)
    return 2 * 1024**3 / in_turn([lambda: a @ a], 15)[0]


@numba.njit
def _repeat(product: Callable, a: np.ndarray, b: np.ndarray, out: np.ndarray, n_times: int) -> None:
    for _ in range(n_times):
        product(a, b, out)


def products(folder: Path) -> Iterator[str]:
    """Time the recurrence's products from inside a kernel: a step's, and the weights' gradient."""
    zeros = open_device("cpu", 1).zeros
    for width in (128, 320):
        cases = {f"{n} rows": (zeros(n, width), zeros(width, width)) for n in (4, 32, 512)}
        cases["4,096 rows, transposed"] = (zeros(4096, width).T, zeros(4096, width))
        for name, (a, b) in cases.items():
            arguments = (a, b, zeros(len(a), width), 10**9 // (a.size * width))
            jobs = [
                partial(_repeat, f, *arguments) for f in (multiply_by_best_tiles, multiply_by_blas)
            ]
            yield row(f"products of width {width}, {name}", "SciPy's BLAS", *in_turn(jobs, 7))


def rtrbm_training(folder: Path) -> Iterator[str]:
    words = sequences(folder, "monosyllables").train
    ours = RTRBMSequenceModel(200, batch_size=64, max_iter=5, early_stopping=False, **QUIET).fit(
        words
    )
    lstm = LSTM(words)
    batchings = [lstm.batches(words, 64, by_length=flag) for flag in (False, True)]
    lstm.epoch(batchings[0])
    jobs = [partial(ours.fit, words), *(partial(lstm.epoch, batches) for batches in batchings)]
    five_epochs, *theirs = in_turn(jobs, 15)
    # For each symbol: three products with the recurrence, and nine operations a visible weight.
    flops = sum(len(word) + 1 for word in words) * (6 * 200**2 + 9 * ours.components_.size)
    rate = product_rate()
    note = f"{flops / rate / (five_epochs / 5):.0%} of the limit, at {rate / 1e9:.0f} GFLOP/s"
    yield row("RTRBM epoch", "LSTM, 200 units", five_epochs / 5, min(theirs), note)

    fitting, held = hold_out(words)
    peer_time, best = min(LSTM(fitting).descend(fitting, held, 64), key=lambda point: point[1])

    def time_to_reach(seed: int) -> float:
        start, watching, reached = time.perf_counter(), 0.0, np.inf

        def monitor(model: RTRBMSequenceModel) -> None:
            nonlocal watching, reached
            now = time.perf_counter()
            if np.log(model.perplexity(held)) <= best:
                reached = now - start - watching
                raise StopIteration
            watching += time.perf_counter() - now

        RTRBMSequenceModel(random_state=seed).fit(fitting, monitor=monitor)
        return reached

    ours_time = np.median([time_to_reach(seed) for seed in range(3)])
    whole = seconds(lambda: RTRBMSequenceModel(**QUIET).fit(words))
    note = f"{best:.3f} nats; a whole default fit takes {whole:.1f} s"
    yield row("RTRBM to the LSTM's best loss", "LSTM, 200 units", ours_time, peer_time, note)


def long_sequences(folder: Path) -> Iterator[str]:
    """Time one whole fit against 30 epochs of an LSTM, estimated from a quarter of one."""
    for name, separator in LONG_SETS.items():
        split = labelled(folder, name)._replace(separator=separator)
        rows = split.tokens(split.train)
        lstm = LSTM(rows, 256, dropout=0)
        batches = lstm.batches(rows, 16, by_length=True)
        some = batches[1::4]
        share = sum(len(codes) for codes, *_ in some) / sum(len(codes) for codes, *_ in batches)
        lstm.epoch(some, packed=False)  # PyTorch compiles for each shape of batch.
        thirty_epochs = 30 * seconds(partial(lstm.epoch, some, packed=False)) / share

        ours = RTRBMSequenceModel(separator=separator, **QUIET)
        peak = peak_megabytes(partial(clone(ours).set_params(max_iter=1).fit, split.train))
        whole = seconds(partial(ours.fit, split.train))
        loss = np.log(ours.perplexity(split.test))
        note = f"{loss:.3f} nats in {ours.n_iter_} epochs; our peak {peak:.0f} MB"
        yield row(f"RTRBM fit, {name}", "30 epochs of an LSTM", whole, thirty_epochs, note)


def rtrbm_use(folder: Path) -> Iterator[str]:
    words = sequences(folder, "monosyllables").train
    ours, lstm = RTRBMSequenceModel(200, ngram_order=6, **QUIET).fit(words), LSTM(words)
    for _ in range(5):
        lstm.epoch(lstm.batches(words, 64, by_length=False))
    many = (
        NGramSequenceModel(2, **QUIET)
        .fit(words)
        .sample(100_000, unique=True, min_length=3, max_length=7)
    )

    def coded(word: str) -> np.ndarray:
        return np.array([*map(lstm.index.get, word), 0])[:, None]

    hmm = CategoricalHMM(40, n_features=len(lstm.symbols), n_iter=2, implementation="scaling")
    hmm.fit(np.concatenate(list(map(coded, words))), [len(word) + 1 for word in words])
    work, score = "score 100,000 distinct words", partial(ours.score_samples, many)
    yield race(
        work,
        "hmmlearn, 40 states",
        score,
        lambda: [hmm.score(coded(w)) for w in many[:5000]],
        share=0.05,
    )
    yield race(work, "LSTM, 200 units", score, partial(lstm.score_samples, many))
    yield race(
        "sample 100,000 words",
        "LSTM, 200 units",
        partial(ours.sample, 100_000),
        partial(lstm.sample, 100_000),
    )
    million = [a + b for a in "bcdfglmpst" for b in many]
    peak = peak_megabytes(partial(ours.score_samples, million))
    yield f"| score a million words | | | | | our peak {peak:.0f} MB |"


def classifier(folder: Path) -> Iterator[str]:
    for name in ("place_names", "surnames", "pen_digits", "spoken_digits", "splice"):
        split = labelled(folder, name)
        ours = MeanFieldStringClassifier(separator=split.separator, **QUIET)
        peer = make_pipeline(
            tfidf(5, split.separator), LogisticRegression(C=30, solver="newton-cg")
        )
        for method, data in (
            ("fit", (split.train, split.labels)),
            ("predict_proba", (split.test,)),
        ):
            jobs = (partial(getattr(model, method), *data) for model in (ours, peer))
            yield race(f"classifier {method}, {name}", "TF-IDF, logistic", *jobs)


def frames(folder: Path) -> Iterator[str]:
    train, labels, test, _ = signals(folder, "spoken_digit_frames")[0]
    ours = MeanFieldStringClassifier(random_state=0)
    for name, peer in (("hmmlearn, 5 states", GaussianHMMs()), ("MiniRocket", MiniRocket())):
        peer.fit(train[::10], labels[::10]).predict(test[:2])  # MiniRocket compiles at first.
        for method, data in (("fit", (train, labels)), ("predict", (test,))):
            jobs = (partial(getattr(model, method), *data) for model in (ours, peer))
            yield race(f"classifier {method}, spoken_digit_frames", name, *jobs)

    rng = np.random.default_rng(0)
    ours.set_params(max_iter=2, early_stopping=False)
    for what, larger in (("sequences", (20_000, 20)), ("length", (2000, 200))):
        data = [rng.normal(size=(*size, 13)) for size in ((2000, 20), larger)]
        jobs = [lambda X=X: ours.fit(X, np.arange(len(X)) % 10).predict(X) for X in data]
        yield row(f"classifier of frames, {what}", "10 times that", *in_turn(jobs, 1))


def paper_task(folder: Path) -> Iterator[str]:
    train, test = (make_cross_product_strings(subset=s, random_state=0) for s in ("train", "test"))
    codes = np.array([list(map(int, text)) for text in train.data]) - 1
    ours = MeanFieldStringClassifier(**QUIET)

    def fit_hmms() -> None:
        for label in (0, 1):
            hmm = CategoricalHMM(
                9, n_features=9, n_iter=100, tol=0.6, implementation="scaling", random_state=0
            )
            hmm.fit(codes[train.target == label].reshape(-1, 1), [6] * 1000)

    line = race(
        "classifier fit, second paper's task",
        "hmmlearn, 9 states",
        partial(ours.fit, train.data, train.target),
        fit_hmms,
    )
    yield f"{line[:-2]}; {(ours.predict(test.data) != test.target).sum()} errors |"


def ngram(folder: Path) -> Iterator[str]:
    split, ours = sequences(folder, "monosyllables"), NGramSequenceModel(4, **QUIET)

    def fit_nltk() -> KneserNeyInterpolated:
        peer = KneserNeyInterpolated(4)
        peer.fit(*padded_everygram_pipeline(4, split.train))
        return peer

    peer, some = fit_nltk(), split.test[::10]
    grams = [
        gram for word in some for gram in list(ngrams(pad_both_ends(word, 4), 4))[: len(word) + 1]
    ]
    yield race("n-gram fit", "nltk.lm", partial(ours.fit, split.train), fit_nltk, 7)
    score = partial(ours.score_samples, split.test)
    yield race(
        "n-gram score",
        "nltk.lm",
        score,
        lambda: [peer.logscore(g[-1], g[:-1]) for g in grams],
        share=0.1,
    )


def threads(folder: Path) -> Iterator[str]:
    a = np.ones((512, 512), np.float32)
    with ThreadPoolExecutor(2) as pool:
        jobs = [lambda m=m: list(m(lambda _: (a @ a).shape, range(200))) for m in (pool.map, map)]
        yield race("matrix products, 2 threads", "1 thread", *jobs)
    X, y = random_strings(60_000, 8, 26, 8)
    for kind in (RTRBMSequenceModel, MeanFieldStringClassifier):
        models = [
            kind(max_iter=2 if kind is RTRBMSequenceModel else 8, n_jobs=n, **QUIET) for n in (2, 1)
        ]
        for method in ("fit", "score"):
            jobs = [partial(getattr(model, method), X, y) for model in models]
            yield race(f"{kind.__name__} {method}, n_jobs=2", "n_jobs=1", *jobs, repeats=9)


def nesting(folder: Path) -> Iterator[str]:
    X, _ = random_strings(6000, 8, 26)
    model = RTRBMSequenceModel(max_iter=3, batch_size=256, **QUIET)
    searches = [
        GridSearchCV(
            clone(model).set_params(n_jobs=n),
            {"n_hidden": [128, 192]},
            cv=2,
            n_jobs=-1,
            refit=False,
        )
        for n in (-1, 1)
    ]
    yield race(
        "parallel search, nested n_jobs=-1",
        "not nested",
        *(partial(s.fit, X) for s in searches),
    )


def start_up(folder: Path) -> Iterator[str]:
    X, y = random_strings(500, 8, 26, 2)
    for model in (RTRBMSequenceModel(max_iter=2), MeanFieldStringClassifier(max_iter=2)):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "model.pickle"
            path.write_bytes(pickle.dumps((model.fit(X, y), X[:1])))
            ours = "import pickle, sys; m, X = pickle.load(open(sys.argv[1], 'rb')); m.predict(X)"
            commands = (
                [sys.executable, "-c", code, path] for code in (ours, "import sklearn.linear_model")
            )
            jobs = [partial(subprocess.run, command, check=True) for command in commands]
            jobs[0]()
            work = f"import to first prediction, {type(model).__name__}"
            yield row(work, "import sklearn.linear_model", *in_turn(jobs, 3))


def first_fit(folder: Path) -> Iterator[str]:
    for name in ("RTRBMSequenceModel", "MeanFieldStringClassifier"):
        yield row(f"first fit after installing, {name}", PEER, *first_fit_seconds(name))


def growth(folder: Path) -> Iterator[str]:
    """Fit for two epochs and score, at a base size and with one dimension ten times as large."""
    base = {"n_rows": 4000, "length": 8, "n_symbols": 30, "n_classes": 4}
    cases = [(name, base[name]) for name in base] + [("n_symbols", 1000)]
    for kind, size in ((RTRBMSequenceModel, {"n_hidden": 64}), (MeanFieldStringClassifier, {})):
        model = kind(max_iter=2, early_stopping=False, batch_size=64, **size, **QUIET)
        for name, value in cases:
            if name == "n_classes" and kind is RTRBMSequenceModel:
                continue
            data = [random_strings(**base | {name: n}) for n in (value, 10 * value)]
            jobs = [lambda d=d, m=model: m.fit(*d).score(*d) for d in data]
            peaks = list(map(peak_megabytes, jobs))
            work, note = (
                f"{kind.__name__}, {name}={value}",
                "peak {:.0f} and {:.0f} MB".format(*peaks),
            )
            yield row(work, "10 times that", *in_turn(jobs, 1), note)


PARTS = {
    part.__name__: part
    for part in (
        products,
        rtrbm_training,
        long_sequences,
        rtrbm_use,
        classifier,
        frames,
        paper_task,
        ngram,
        threads,
        nesting,
        start_up,
        first_fit,
        growth,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_num_threads(1)
    # pip writes the peer's bytecode as it installs, but not that of an editable package.
    compileall.compile_dir(sklearn_seqbm.__path__[0], quiet=1)
    print("| work | peer | ours | peer's | peer / ours | notes |\n|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for name in options.parts:
            for line in PARTS[name](options.data):
                print(line, flush=True)


if __name__ == "__main__":
    main()
