"""A greedy walk over a saved model's n-gram counts, which tries to rebuild its training rows."""

import pickle
from collections import Counter, defaultdict

import numpy as np

from sklearn_seqbm._counts.table import ABSENT, START


def stored_grams(saved):
    """Find every set of n-gram counts in a model, as someone who opened its file would."""
    if hasattr(saved, "get_params"):
        saved = saved.__getstate__()
    if isinstance(saved, dict) and saved.get("__part__") == "Grams":
        yield saved
    elif isinstance(saved, dict | list):
        for value in saved.values() if isinstance(saved, dict) else saved:
            yield from stored_grams(value)


def runs_of(grams):
    """Give each n-gram's symbols in reading order, with its class and its count."""
    columns = (grams[name].tolist() for name in ("contexts", "targets", "labels", "counts"))
    for context, target, label, count in zip(*columns, strict=True):
        yield (*(code for code in context[::-1] if code != ABSENT), target), label, count


def greedy_walk(grams, end, n_rows):
    """Rebuild rows: take the commonest symbol after the longest context, and use its count up."""
    followers = defaultdict(Counter)
    for run, label, count in runs_of(grams):
        followers[label, run[:-1]][run[-1]] += count
    width = grams["contexts"].shape[1]

    def step(label, row):
        for length in range(min(width, len(row)), -1, -1):
            counts = followers.get((label, row[len(row) - length :]))
            if counts and max(counts.values()) > 1e-3:
                symbol = max(counts, key=counts.get)
                counts[symbol] -= 1
                return symbol
        return None

    for label in np.unique(grams["labels"]).tolist():
        for _ in range(n_rows):
            row = (START,)
            while (symbol := step(label, row)) not in (end, None):
                row += (symbol,)
            if row == (START,) and symbol is None:
                break
            yield row[1:]


def rebuilt_rows(model, n_rows):
    """Give the rows that the walk finds in each set of counts of a pickled model."""
    model = pickle.loads(pickle.dumps(model))
    symbols = getattr(model, "estimator_", model).symbols_
    return [
        {tuple(symbols[list(row)]) for row in greedy_walk(grams, len(symbols) - 2, n_rows)}
        for grams in stored_grams(model)
    ]


def rebuilt_shares(model, training, *others):
    """Give the share of the training rows that the walk finds, and that of each other set."""
    found = rebuilt_rows(model, len(training))
    return [
        max(np.mean([tuple(row) in some for row in rows]) for some in found)
        for rows in (training, *others)
    ]
