"""Alignments against enumeration, their regression against scikit-learn, and both in use."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from support.models import corpus_of

from sklearn_seqbm import MeanFieldStringClassifier
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._mean_field import kinds, learnt, scoring
from sklearn_seqbm._mean_field.alignment import Aligner, thinned
from sklearn_seqbm._mean_field.exemplars import exemplar_scores, fit_exemplars, likeness_of
from sklearn_seqbm._mean_field.ridge import ridge_logits
from sklearn_seqbm._training.rows import Rows

CPU = open_device("cpu", None)
LIKENESS = np.array([[1, 0.6, 0.14], [0.6, 1, 0.3], [0.14, 0.3, 1]], np.float32)


def paths(i, j):
    """Yield every way from (0, 0) to (i, j) by steps of one in either index or both."""
    if i == j == 0:
        yield [(0, 0)]
    elif min(i, j) >= 0:
        for before in ((i - 1, j), (i, j - 1), (i - 1, j - 1)):
            yield from ([*path, (i, j)] for path in paths(*before))


def log_sum(x, z):
    return math.log(
        sum(
            0.5 ** (2 * len(path) - len(x) - len(z))
            * math.prod(float(LIKENESS[x[i], z[j]]) for i, j in path)
            for path in paths(len(x) - 1, len(z) - 1)
        )
    )


strings = st.lists(st.integers(0, 2), min_size=1, max_size=4)


@given(st.lists(strings, min_size=1, max_size=3), st.lists(strings, min_size=1, max_size=35))
def test_distances_sum_over_every_alignment(X, Z):
    expected = [
        [(log_sum(x, x) + log_sum(z, z) - 2 * log_sum(x, z)) / len(x + z) for z in Z] for x in X
    ]
    distances = Aligner(corpus_of(Z), LIKENESS).distances(corpus_of(X))
    np.testing.assert_allclose(distances, np.maximum(expected, 0), atol=1e-5)


def test_the_longest_and_shortest_strings_stay_in_range():
    corpus = corpus_of([[], [0], [0] * 64, [2] * 64, [0, 2] * 32])
    distances = Aligner(corpus, LIKENESS).distances(corpus)
    np.testing.assert_allclose(distances.diagonal(), 0, atol=1e-5)
    np.testing.assert_allclose(distances, distances.T, atol=1e-4)
    assert np.isfinite(distances).all() and np.sort(distances)[:, 1].min() > 0.5


def test_thinning_keeps_the_middle_of_each_stretch_of_a_long_string():
    corpus = thinned(corpus_of([range(64), [], range(192), [7]]))
    kept = [part.tolist() for part in corpus.split(corpus.codes)]
    assert kept == [list(range(64)), [], list(range(1, 192, 3)), [7]]


def test_likeness_recovers_the_ring_that_a_signal_moves_on():
    walks = np.random.default_rng(0).integers(-1, 2, (500, 20)).cumsum(axis=1) + np.c_[:500]
    likeness = likeness_of(corpus_of(walks % 8), 8)
    for symbol, row in enumerate(likeness):
        assert row[symbol] == pytest.approx(1)
        assert (np.diff(np.roll(row, -symbol)[:5]) < 0).all()


@pytest.mark.parametrize("signal", [0.5, 0])
def test_the_regression_is_a_ridge_scaled_by_leaving_rows_out(signal):
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    X, weights = rng.normal(size=(60, 12)) + signal * np.eye(12)[labels], rng.uniform(1, 4, 60)
    Y = np.eye(3)[labels] - np.average(np.eye(3)[labels], axis=0, weights=weights)

    def peer(rows):
        return Ridge(0.03, fit_intercept=False).fit(X[rows], Y[rows], weights[rows])

    left_out = np.vstack([peer(np.arange(60) != row).predict(X[[row]]) for row in range(40)])
    scale = min(
        np.linspace(0, 3, 301),
        key=lambda s: log_loss(labels[:40], softmax(s * left_out, 1), sample_weight=weights[:40]),
    )
    logits = ridge_logits(iter(np.split(X, [40, 55])), labels, weights, 3)
    np.testing.assert_allclose(logits, scale * peer(slice(None)).coef_.T, atol=2e-3)
    assert (scale > 0.5) == bool(signal)


def test_each_class_gets_exemplars_and_rare_symbols_share_a_kind(monkeypatch):
    monkeypatch.setattr(kinds, "_MAX_KINDS", 3)
    X = [[0, 0, 1]] * 50 + [[2, 3]] * 2
    fitted = fit_exemplars(Rows(corpus_of(X), np.ones(52), np.arange(52) // 50), 4, 6, 2)
    assert fitted.kinds.tolist() == [1, 2, 0, 0, 0, 0]
    assert fitted.codes.tolist() == [0, 0, 0, 0, 1, 1, 2, 1, 1, 2]


@pytest.fixture(scope="module")
def signals():
    """Quantised curves, played at uneven speeds with noise. Each class has five of its own."""
    rng = np.random.default_rng(0)
    curves, X = rng.uniform(0, 20, (15, 6)), []
    which = rng.integers(15, size=900)
    for curve in curves[which]:
        times = rng.exponential(size=rng.integers(15, 40)).cumsum()
        levels = np.interp(times / times[-1] * 5, range(6), curve + rng.normal(0, 2, 6))
        X.append(levels.clip(0, 20).round().astype(int).tolist())
    return X, which % 3


def classifier(**parameters):
    options = {"max_iter": 4, "handle_unknown": "ignore", "random_state": 0}
    return MeanFieldStringClassifier(4, **options, **parameters)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_exemplars_help_on_signals(signals, method):
    X, y = signals
    models = [getattr(classifier(n_exemplars=n), method)(X[:400], y[:400]) for n in ("auto", 0)]
    with_them, without = (log_loss(y[400:], model.predict_proba(X[400:])) for model in models)
    assert with_them < 0.85 * without
    assert models[0].exemplar_blend_ > 0.3 and models[1].exemplar_blend_ == 0


def test_exemplars_that_say_nothing_cost_little_without_held_out_rows():
    rng, y = np.random.default_rng(0), np.arange(620) % 4
    X = [rng.integers(30, size=25).repeat(rng.integers(1, 4, 25)).tolist() for _ in y]
    for row, label in zip(X, y, strict=True):
        place = rng.integers(len(row))
        row[place:place] = [label, 10 + label, 20 + label]
    models = [classifier(n_exemplars=n).fit(X[:120], y[:120]) for n in ("auto", 0)]
    assert models[0].exemplar_blend_ > 0.3
    assert models[0].score(X[120:], y[120:]) > models[1].score(X[120:], y[120:]) - 0.03


@pytest.mark.parametrize(
    ("X", "parameters", "is_used"),
    [
        (["aaabb", "bbbcc"], {}, True),
        (["abcabc", "cbacb"], {}, False),
        (["abcabc", "cbacb"], {"n_exemplars": 5, "ngram_order": 0}, True),
        (["aaabb", "bbbcc"], {"ngram_order": 0}, False),
        (["aaabb", "bbbcc"], {"inference": "exact"}, False),
    ],
)
def test_auto_aligns_only_where_symbols_repeat(X, parameters, is_used):
    assert (classifier(**parameters).fit(X, [0, 1]).exemplar_blend_ > 0) == is_used


def test_scores_depend_on_neither_threads_nor_the_other_rows(signals):
    X, y = signals
    one, three = (classifier(n_jobs=n).fit(X[:600], y[:600]) for n in (1, 3))
    proba = one.predict_proba(X + X[:5])
    np.testing.assert_array_equal(proba, three.predict_proba(X + X[:5]))
    alone = np.vstack([one.predict_proba([row]) for row in X[:5]])
    np.testing.assert_allclose([proba[:5], proba[-5:]], [alone, alone], atol=1e-9)


def test_a_stream_blends_with_fresh_scores_of_rows_that_no_exemplar_saw(signals, monkeypatch):
    (X, y), seen, blended = signals, [], []
    blend = scoring.fit_blend
    monkeypatch.setattr(
        learnt, "fit_exemplars", lambda *args: seen.append(args[0]) or fit_exemplars(*args)
    )
    monkeypatch.setattr(scoring, "fit_blend", lambda *args: blended.append(args[0]) or blend(*args))
    model = classifier(n_exemplars=32).partial_fit(X[:500], y[:500])
    for start in range(500, 700, 4):
        scorer = model.partial_fit(X[start : start + 4], y[start : start + 4])._scorer()
        held = Rows.from_arrays(model._state["reserved"][0]).corpus
        fresh = scorer._learnt_scores("exemplars", model._state["exemplars"], held)
        np.testing.assert_array_equal(blended[-1][4], fresh)
        assert not np.isin(held.fingerprints(), seen[-1].corpus.fingerprints()).any()
    assert 1 < len(seen) < 10


@pytest.mark.parametrize(
    "X", [[""] * 3 + ["a"], ["a"] * 4, ["aaa", "aaaa", "aa", "a"], ["ab" * 3000, "b", "ba" * 9, ""]]
)
@pytest.mark.parametrize("class_weight", [None, {0: 0}])
def test_degenerate_strings_and_weights_give_probabilities(X, class_weight):
    model = classifier(n_exemplars=3, class_weight=class_weight).fit(X, [0, 1, 0, 1])
    np.testing.assert_allclose(model.predict_proba([*X, "", "unseen"]).sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba([""]).sum(), 1)


def test_huge_counts_leave_the_regression_well_posed(signals):
    X, y = signals
    rows = Rows(corpus_of(X[:300]), np.where(np.arange(300) < 20, 1e16, 1), y[:300])
    scores = exemplar_scores(fit_exemplars(rows, 300, 21, 3), corpus_of(X[300:]), CPU)
    assert (scores.argmax(axis=1) == y[300:]).mean() > 0.8
