"""The pair couplings against scikit-learn's tools on features spelt out, and noise in time."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC
from sklearn_seqbm._mean_field.pairs import Form, fit_pairs, pair_scores
from sklearn_seqbm._mean_field.warping import run_share, warped
from support.models import corpus_of

from sklearn_seqbm import MeanFieldStringClassifier
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._mean_field import learnt, pairs
from sklearn_seqbm._training.rows import Rows

CPU = open_device("cpu", None)


def random_rows(n_rows, n_classes, longest, seed=0):
    rng = np.random.default_rng(seed)
    strings = [rng.integers(2, size=n).tolist() for n in rng.integers(longest + 1, size=n_rows)]
    counts = rng.integers(1, 4, n_rows).astype(np.float32)
    return strings, Rows(corpus_of(strings), counts, np.arange(n_rows) % n_classes)


def spelt_out(string, form):
    marked, counts = ["edge", *string, "edge"], Counter()
    for i, a in enumerate(marked):
        for gap, b in enumerate(marked[i : i + form.span + 1]):
            band = gap if form.is_aligned or not gap else 2 ** math.ceil(math.log2(gap))
            counts[f"{a} {band} {b}"] += 1
            if form.n_positions and gap <= 8 and "edge" not in (a, b):
                counts[f"{a} {band} {b} at {int((i - 0.5) / len(string) * form.n_positions)}"] += 1
    return {feature: math.sqrt(count) for feature, count in counts.items()}


@pytest.mark.parametrize(
    ("form", "n_classes"), [(Form(16, 2, False), 3), (Form(5, 4, True), 18), (Form(1, 0, False), 3)]
)
def test_scores_are_those_of_a_linear_svc_on_tfidf(form, n_classes):
    (strings, rows), (unseen, others) = random_rows(40, n_classes, 12), random_rows(20, 1, 25, 1)
    copies, vectorizer = rows.weights.astype(int), DictVectorizer(sparse=False)
    X = vectorizer.fit_transform([spelt_out(s, form) for s in strings]).repeat(copies, axis=0)
    tfidf, peer = TfidfTransformer(), LinearSVC(C=2, fit_intercept=False, dual=False, tol=1e-10)
    peer.fit(tfidf.fit_transform(X), rows.labels.repeat(copies))
    expected = peer.decision_function(
        tfidf.transform(vectorizer.transform([spelt_out(s, form) for s in unseen]))
    )
    fitted = fit_pairs(rows, form, n_classes, n_passes=400)
    assert len(fitted.buckets) == X.shape[1]
    scores = pair_scores(fitted, form, others.corpus, CPU)
    np.testing.assert_allclose(scores, 4 * expected, atol=1e-3)


def test_past_the_limits_the_commonest_features_of_some_rows_are_kept(monkeypatch):
    (_, rows), form = random_rows(60, 2, 12), Form(16, 8, False)
    whole = fit_pairs(rows, form, 2)
    monkeypatch.setattr(pairs, "_MAX_WEIGHTS", 40)
    np.testing.assert_array_equal(fit_pairs(rows, form, 2).rarities, np.sort(whole.rarities)[:20])
    monkeypatch.setattr(pairs, "_MAX_SYMBOLS", 1)
    assert (fit_pairs(rows, form, 2).rarities == 1).all()  # One row has every feature it has.


@pytest.fixture(scope="module")
def distant():
    """Strings whose class is whether two symbols agree, too far apart for a window or an n-gram."""
    rng = np.random.default_rng(0)
    ends = rng.choice(list("abc"), (900, 2))
    fillers = ["".join(rng.choice(list("wxyz"), n)) for n in rng.integers(10, 15, 900)]
    X = [a + filler + b for (a, b), filler in zip(ends, fillers, strict=True)]
    return X, ends[:, 0] == ends[:, 1]


@pytest.mark.parametrize(
    ("parameters", "is_learnt"),
    [
        ({}, True),
        ({"ngram_order": 0, "pair_span": 16}, True),
        ({"pair_span": 8}, False),
        ({"ngram_order": 0}, False),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_pairs_find_a_relation_within_their_span(distant, parameters, is_learnt, method):
    X, y = distant
    model = MeanFieldStringClassifier(4, max_iter=4, random_state=0, **parameters)
    getattr(model, method)(X[:700], y[:700])
    accuracy = model.score(X[700:], y[700:])
    assert accuracy > 0.95 if is_learnt else accuracy < 0.8
    assert (model.pair_blend_ > 0.5) == is_learnt


def test_a_stream_refits_its_pairs_seldom_and_never_on_reserved_rows(distant, monkeypatch):
    (X, y), seen = distant, []
    monkeypatch.setattr(
        learnt, "fit_pairs", lambda rows, *rest: seen.append(rows) or fit_pairs(rows, *rest)
    )
    model = MeanFieldStringClassifier(0, random_state=0).partial_fit(X[:500], y[:500])
    for start in range(500, 900, 5):
        model.partial_fit(X[start : start + 5], y[start : start + 5])
    assert len(seen) < 14 and len(seen[-1]) > 750
    reserved = Rows.from_arrays(model._state["reserved"][0]).corpus.fingerprints()
    assert not np.isin(reserved, seen[-1].corpus.fingerprints()).any()


def test_a_small_late_class_gets_its_pairs_at_once(distant):
    (X, y), late = distant, ["awwwwwwwwwwwz", "awwwwwwwwwwz"]
    model = MeanFieldStringClassifier(0, random_state=0).partial_fit(X, y * 1, classes=[0, 1, 2])
    before = model.predict_proba(late)[:, 2]
    assert (model.partial_fit(late, [2, 2]).predict(late) == 2).all() and (before < 0.01).all()


@pytest.mark.parametrize("X", [["", "a", "b", ""], ["a"] * 4, ["ab" * 3000, "b", "ba" * 9, "a"]])
@pytest.mark.parametrize("class_weight", [None, {0: 0}])
def test_degenerate_strings_and_weights_give_probabilities(X, class_weight):
    model = MeanFieldStringClassifier(4, max_iter=1, class_weight=class_weight, random_state=0)
    proba = model.fit(X, [0, 1, 0, 1]).predict_proba([*X, ""])
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("strings", "expected"),
    [
        ([[0, 0, 0], [1, 1]], 1),
        ([[0, 1, 0], [0, 1], []], 0),
        ([[0, 0], [1, 1]], 0),
        ([[0], []], 0),
        ([[0, 0], [0]], 0),
        ([[], [0, 0, 0, 1, 1], [1]], 0.5),
    ],
)
def test_the_share_of_runs(strings, expected):
    assert run_share(corpus_of(strings)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("X", "expected"), [(["abcabc", "cbacb"], 0.2), (["aaabbb", "bbbcc"], 0.8)]
)
def test_without_held_out_rows_runs_favour_the_pairs(X, expected):
    model = MeanFieldStringClassifier(0, n_exemplars=0, max_iter=1, early_stopping=False)
    assert model.fit(X, [0, 1]).pair_blend_ == pytest.approx(expected)


@given(st.lists(st.integers(0, 9), min_size=1), st.floats(0, 0.5))
def test_warping_keeps_each_symbol_in_its_row_and_in_order(lengths, rate):
    corpus = Corpus.from_lengths(np.arange(sum(lengths)), np.array(lengths))
    moved = warped(corpus, rate, np.random.default_rng(0))
    rows = np.arange(len(lengths))
    np.testing.assert_array_equal(moved.per_symbol(rows), corpus.per_symbol(rows)[moved.codes])
    assert (np.diff(moved.codes) >= 0).all()


def test_warping_skips_as_often_as_it_doubles():
    corpus = Corpus.from_lengths(np.arange(20_000), np.array([20_000]))
    copies = np.bincount(warped(corpus, 0.2, np.random.default_rng(0)).codes)
    np.testing.assert_allclose(np.bincount(copies) / 20_000, [0.1, 0.8, 0.1], atol=0.01)
