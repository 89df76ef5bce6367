"""The hold-out, the sketch of what was seen, and the bounded tally."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import corpus_of

from sklearn_seqbm._counts.predictor import NGramPredictor
from sklearn_seqbm._counts.table import ABSENT, START
from sklearn_seqbm._counts.tally import Tally
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._training.layout import Block, Layout
from sklearn_seqbm._training.rows import balanced_rows, hold_out
from sklearn_seqbm._training.seen import Seen
from sklearn_seqbm._training.stream import Stream

SEEDS = st.integers(0, 2**32 - 1)


def hashes(n, seed=0):
    return np.random.default_rng(seed).integers(2**64, size=n, dtype=np.uint64)


def tally_of(X, order, max_size, n_classes=1):
    corpus = Corpus.from_lengths(X.ravel(), np.full(len(X), X.shape[1]))
    labels = np.arange(len(X), dtype=np.int32) % n_classes
    return Tally.empty(order, max_size).add(corpus, np.ones(len(X)), labels)


@given(SEEDS)
def test_no_string_is_both_held_out_and_trained_on(seed):
    rng = np.random.default_rng(seed)
    corpus = Corpus.from_lengths(rng.integers(400, size=1500), np.ones(1500, int))
    rows = balanced_rows(corpus, rng.zipf(2, 1500).astype(float), rng.integers(3, size=1500))
    fitting, held = hold_out(rows, 0.1, rng)
    assert not np.isin(held.corpus.codes, fitting.corpus.codes).any()
    assert 30 <= len(set(held.corpus.codes)) <= 42
    assert fitting.counts.sum() + held.counts.sum() == pytest.approx(rows.counts.sum())


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_rows_keep_their_counts(scale):
    rows = balanced_rows(corpus_of([[0], [1], [2], [2], [3]]), scale * np.array([1, 1, 50, 9, 1.0]))
    np.testing.assert_allclose(
        np.bincount(rows.corpus.codes, rows.counts / scale), [1, 1, 59, 1], 1e-6
    )


@pytest.mark.parametrize("n_rows", [30, 3000, 300_000])
def test_the_sketch_counts_rows_and_passes(n_rows):
    seen = Seen()
    for chunk in np.array_split(hashes(n_rows), 10) * 3:
        seen = seen.add(chunk, np.full(len(chunk), 2.0))
    assert seen.n_distinct == pytest.approx(n_rows, rel=0.05)
    assert seen.n_passes == pytest.approx(3, rel=0.05)
    assert seen.weight == 6 * n_rows
    assert len(pickle.dumps(seen)) < 5000


def test_the_sketch_can_vouch_only_that_a_row_is_new():
    seen = Seen().add(hashes(10_000), np.ones(10_000))
    assert not seen.are_surely_new(hashes(10_000)).any()
    assert 0.2 < seen.are_surely_new(hashes(10_000, seed=1)).mean() < 0.4


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=2, max_size=8))
def test_a_tally_in_chunks_counts_every_ngram(X):
    tally = Tally.empty(3)
    for label, chunk in enumerate((X[:1], X[1:])):
        tally = tally.add(corpus_of(chunk), np.full(len(chunk), 2.0), np.full(len(chunk), label))
    expected = Counter()
    for index, row in enumerate(X):
        padded = [ABSENT, START, *row]
        for place, symbol in enumerate(row):
            expected[padded[place + 1], padded[place], symbol, min(index, 1)] += 2
    contexts, targets, labels, counts = tally.grams
    keys = map(tuple, np.column_stack([contexts, targets, labels]).tolist())
    assert dict(zip(keys, counts, strict=True)) == expected


@given(SEEDS, st.integers(8, 400))
def test_pruning_bounds_the_size_and_loses_no_count(seed, max_size):
    X = np.random.default_rng(seed).integers(4, size=(40, 15))
    grams = tally_of(X, 6, max_size, n_classes=2).grams
    assert len(grams.counts) <= max_size
    for label in range(2):
        totals = np.bincount(grams.targets, grams.counts * (grams.labels == label))
        np.testing.assert_array_equal(totals, np.bincount(X[label::2].ravel()))


def test_pruning_keeps_the_common_contexts_and_a_distribution():
    X = np.random.default_rng(0).integers(9, size=(400, 10))
    X[:40, :9] = range(9)
    predictor = NGramPredictor(tally_of(X, 5, 300).table(9), 4, 9, is_smoothed=True)
    proba = np.exp(predictor.next_log_proba(predictor.states_after(corpus_of(X[39:60, :6]))))
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert proba[0, 6] > 0.9


def test_single_symbols_stay_past_the_bound():
    grams = tally_of(np.arange(100).reshape(10, 10), 4, 5).grams
    assert sorted(grams.targets) == list(range(100))
    assert (grams.contexts == ABSENT).all()


def test_a_stream_keeps_its_state_where_blocks_grow():
    old = Layout({"rows": Block((2, 3)), "biases": Block((16,)), "grid": Block((2, 2))}, "")
    grown = {"rows": Block((3, 3)), "biases": Block((32,)), "grid": Block((3, 4))}
    new = Layout(grown | {"extra": Block((2,))}, "")
    state = np.random.default_rng(0).random((4, old.size), np.float32)
    start = {name: np.full(block.shape, 7.0) for name, block in new.blocks.items()}
    places = {"rows": np.array([0, 2]), "biases": np.array([0, 2])}
    stream = Stream(1.0, state, 5, 5.0).grown(old, new, start, places)

    assert stream.n_updates == 5
    for before, after, fresh in zip(state, stream.optimizer_state, [7, 7, 0, 0], strict=True):
        before = old.views(before)
        expected = {name: np.full(block.shape, fresh, float) for name, block in new.blocks.items()}
        expected["rows"][[0, 2]] = before["rows"]
        expected["biases"][[0, 2]] = before["biases"][:2]
        expected["grid"][:2, :2] = before["grid"]
        np.testing.assert_equal(new.views(after), expected)
