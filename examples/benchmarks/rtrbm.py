"""The RTRBM's memory, and its cost and loss with large alphabets. It needs no data files.

    python examples/benchmarks/rtrbm.py

Everything runs on one thread.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from _timing import in_turn
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from sklearn_seqbm import HMMSequenceModel, NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm.datasets import make_agreement_strings

N_ROWS = 4000
LENGTH = 20
MACHINE = {"ngram_order": 0, "random_state": 0}


def memory() -> Iterator[str]:
    """Count the bits carried between the halves of new agreement strings."""
    models = {
        "RTRBMSequenceModel()": RTRBMSequenceModel(random_state=0),
        "... gated=False": RTRBMSequenceModel(gated=False, random_state=0),
        "HMM, 64 states": HMMSequenceModel(64, max_iter=30, random_state=0),
        "Kneser-Ney, order 6": NGramSequenceModel(6),
    }
    for n_bits in (14, 20):
        train, test = (
            make_agreement_strings(N_ROWS, n_bits=n_bits, subset=subset, random_state=0).data
            for subset in ("train", "test")
        )
        for name, model in models.items():
            bits = 2 * n_bits + model.fit(train).score(test) / np.log(2)
            yield f"| bits carried, of {n_bits} | {name} | {bits:.2f} |"


def alphabet_cost() -> Iterator[str]:
    """Time an epoch and a score on uniform tokens: the worst case, as batches touch every class."""
    sizes = (30, 3000, 30_000)
    fits, scores = [], []
    for n_symbols in sizes:
        X = np.random.default_rng(0).integers(n_symbols, size=(N_ROWS, LENGTH))
        model = RTRBMSequenceModel(
            max_iter=2, early_stopping=False, alphabet=range(n_symbols), **MACHINE
        )
        fits.append(partial(model.fit, X))
        scores.append(partial(model.fit(X).score, X))
    for work, jobs, n_passes in (("an epoch", fits, 2), ("a score", scores, 1)):
        seconds = np.array(in_turn(jobs, 3)) / n_passes
        for n_symbols, own in zip(sizes, seconds, strict=True):
            ratio = f"{own / seconds[0]:.1f} times that of {sizes[0]}"
            yield f"| {work} | {n_symbols:,} symbols | {own:.2f} s; {ratio} |"


def tagged_tokens(n_rows: int, n_symbols: int, n_tags: int = 20) -> np.ndarray:
    """Draw text-like rows: hidden tags follow a Markov chain, and each emits words of its own.

    The words' frequencies follow Zipf's law, and say nothing of their tags.
    """
    rng = np.random.default_rng(0)
    moves = rng.dirichlet(np.full(n_tags, 0.2), n_tags).cumsum(axis=1)
    tags = np.zeros((n_rows, LENGTH + 1), int)
    for step in range(LENGTH):
        tags[:, step + 1] = (moves[tags[:, step], :-1] < rng.random((n_rows, 1))).sum(axis=1)
    frequencies = 1 / np.arange(1, n_symbols // n_tags + 1)
    ranks = rng.choice(len(frequencies), (n_rows, LENGTH), p=frequencies / frequencies.sum())
    return ranks * n_tags + tags[:, 1:]


def alphabet_loss() -> Iterator[str]:
    """Compare classes with one choice among 3,000 symbols. The latter takes some minutes."""
    train, test = np.split(tagged_tokens(2 * N_ROWS, 3000), 2)
    for n_classes in ("auto", 1):
        model = RTRBMSequenceModel(n_symbol_classes=n_classes, alphabet=range(3000), random_state=0)
        loss = np.log(model.fit(train).perplexity(test))
        yield f"| nats a symbol, 3,000 symbols | n_symbol_classes={n_classes!r} | {loss:.3f} |"


PARTS = {part.__name__: part for part in (memory, alphabet_cost, alphabet_loss)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| measure | case | result |\n|---|---|---|")
    with threadpool_limits(1):
        for name in options.parts:
            for line in PARTS[name]():
                print(line, flush=True)


if __name__ == "__main__":
    main()
