"""Tracks against interpolation, the gradient against finite differences, and both in use."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.metrics import log_loss
from support.models import corpus_of

from sklearn_seqbm import MeanFieldStringClassifier
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._mean_field import learnt
from sklearn_seqbm._mean_field.shared import Batch, Network, fit_shared, set_gradient, shared_scores
from sklearn_seqbm._mean_field.tracks import add_tracks, first_vectors, windows_over
from sklearn_seqbm._training.rows import Rows

CPU = open_device("cpu", None)
VECTORS = np.random.default_rng(0).normal(size=(4, 2))
WINDOWS = np.array([[0, 1], [1, 2]])


def track(string, vectors, n_points, shift=0):
    if not string:
        return np.zeros((n_points, vectors.shape[1]))
    times = (np.arange(n_points) + 0.5 + shift) / n_points
    middles = (np.arange(len(string)) + 0.5) / len(string)
    return np.transpose([np.interp(times, middles, axis) for axis in vectors[string].T])


def plain_scores(network, tracks):
    def layer(inputs, weights):
        return np.append(inputs, 1) @ weights

    def scores(points):
        lower = [layer(points[start : start + 2], network.lower).clip(0) for start in (0, 1)]
        return layer(layer(lower, network.upper).clip(0), network.output)

    return np.array([scores(points) for points in tracks])


@pytest.fixture
def network():
    rng = np.random.default_rng(1)
    return Network(VECTORS.copy(), *(rng.normal(0, 0.5, s) for s in [(5, 3), (7, 5), (6, 3)]))


@given(st.lists(st.integers(0, 3), max_size=9), st.integers(1, 7), st.floats(-1, 1))
def test_a_track_interpolates_between_the_symbols(string, n_points, shift):
    corpus, tracks = corpus_of([[1, 2], string]), np.ones((1, n_points, 2))
    add_tracks(corpus.codes, corpus.offsets, np.array([1]), np.array([shift]), VECTORS, tracks)
    np.testing.assert_allclose(tracks[0] - 1, track(string, VECTORS, n_points, shift), atol=1e-6)


def test_a_few_windows_cover_any_track_and_overlap():
    for n_points in range(1, 65):
        windows = windows_over(n_points)
        assert len(windows) <= 6 and (np.diff(windows) == 1).all()
        assert np.unique(windows).tolist() == list(range(n_points))
        steps = np.diff(windows[:, 0])
        assert ((steps > 0) & (2 * steps <= windows.shape[1])).all()
    assert windows_over(4).tolist() == [[0, 1], [1, 2], [2, 3]]


def test_scores_are_the_layers_on_the_clean_track(network):
    X = [[0, 1, 2], [], [3], [2, 0, 0, 1, 3]] * 300
    expected = plain_scores(network, [track(string, VECTORS, 3) for string in X])
    scores = shared_scores([WINDOWS, *network], corpus_of(X), CPU)
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def test_the_gradient_matches_finite_differences(network):
    rng, X = np.random.default_rng(0), [[0, 1, 2], [], [3], [2, 0, 0, 1, 3]]
    rows, shares = Rows(corpus_of(X), np.ones(4), np.array([0, 1, 2, 1])), np.arange(1, 5) / 10
    batch = Batch(np.array([3, 0, 1, 3, 2]), rng.uniform(-1, 1, 5), rng.normal(size=(5, 3, 2)))

    def loss():
        vectors = network.vectors / np.average(network.vectors**2, 0, shares).mean() ** 0.5
        tracks = [track(X[i], vectors, 3, s) + noise for i, s, noise in zip(*batch, strict=True)]
        return -log_softmax(plain_scores(network, tracks), 1)[
            range(5), rows.labels[batch.rows]
        ].sum()

    gradient = Network(*map(np.empty_like, network))
    set_gradient(network, WINDOWS, shares, rows, batch, gradient)
    for weights, slopes in zip(network, gradient, strict=True):
        for index in np.ndindex(weights.shape):
            weights[index] += 1e-6
            above = loss()
            weights[index] -= 1e-6
            assert slopes[index] == pytest.approx((above - loss()) / 1e-6, abs=1e-4)


def test_first_vectors_recover_the_ring_that_a_signal_moves_on():
    walks = np.random.default_rng(0).integers(-1, 2, (500, 20)).cumsum(axis=1) + np.c_[:500]
    vectors = first_vectors(corpus_of(walks % 8), 8, 10)
    assert vectors.shape == (8, 10)
    for symbol, vector in enumerate(vectors):
        distances = np.linalg.norm(vectors - vector, axis=1)
        assert (np.diff(np.roll(distances, -symbol)[:4]) > 0).all()


@pytest.fixture(scope="module")
def waves():
    """Noisy mixtures of two of three peaks, quantised: Breiman's waveforms."""
    rng = np.random.default_rng(0)
    peaks = np.maximum(6 - abs(np.arange(21) - np.c_[[6, 10, 14]]), 0)
    y, mix = rng.integers(3, size=1600), rng.random((1600, 1))
    levels = mix * peaks[y] + (1 - mix) * peaks[(y + 1) % 3] + rng.normal(size=(1600, 21))
    return (levels + 1).clip(0, 7).round().astype(int).tolist(), y


def classifier(**parameters):
    options = {"max_iter": 4, "n_exemplars": 0, "handle_unknown": "ignore", "random_state": 0}
    return MeanFieldStringClassifier(4, **options | parameters)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_shared_units_help_on_signals_of_one_length(waves, method):
    X, y = waves
    models = [getattr(classifier(n_shared=n), method)(X[:600], y[:600]) for n in ("auto", 0)]
    with_them, without = (log_loss(y[600:], model.predict_proba(X[600:])) for model in models)
    assert with_them < 0.9 * without
    assert models[0].shared_blend_ > 0.3 and models[1].shared_blend_ == 0


def fitted_and_relative_loss(X, y):
    models = [classifier(n_shared=n).fit(X[:1000].tolist(), y[:1000]) for n in ("auto", 0)]
    with_them, without = (log_loss(y[1000:], m.predict_proba(X[1000:].tolist())) for m in models)
    assert models[0]._state["shared"] is not None
    return models[0], with_them / without


def test_units_do_little_harm_where_the_class_lies_in_the_length_of_runs():
    rng, y = np.random.default_rng(0), np.arange(1500) % 3
    stays = rng.random((1500, 30)) < np.array([0.3, 0.5, 0.7])[y, None]
    X = np.take_along_axis(rng.integers(6, size=stays.shape), (~stays).cumsum(axis=1) % 30, 1)
    assert fitted_and_relative_loss(X, y)[1] < 1.03


@pytest.mark.parametrize("seed", [0, 1])
def test_held_out_rows_silence_units_where_place_says_nothing(seed):
    rng, y = np.random.default_rng(seed), np.arange(1500) % 3
    X = rng.integers(6, size=(1500, 20)).repeat(2, axis=1)
    motifs = np.array([[0, 1, 2], [2, 0, 1], [1, 0, 2]])
    np.put_along_axis(X, rng.integers(37, size=(1500, 1)) + np.arange(3), motifs[y], axis=1)
    model, relative_loss = fitted_and_relative_loss(X, y)
    assert model.shared_blend_ == 0 and relative_loss < 1.03


@pytest.mark.parametrize(
    ("change", "parameters", "is_used"),
    [
        (lambda X: X, {}, True),
        (lambda X: X[:60], {}, False),
        (lambda X: [X[0][1:], *X[1:]], {}, False),
        (lambda X: [row * 4 for row in X], {}, False),
        (lambda X: np.random.default_rng(0).permuted(X, axis=1).tolist(), {}, False),
        (lambda X: X, {"early_stopping": False}, False),
        (lambda X: X, {"ngram_order": 0}, False),
        (lambda X: X, {"inference": "exact"}, False),
        (lambda X: [X[0][1:], *X[1:60]], {"n_shared": 5, "ngram_order": 0}, True),
    ],
)
def test_auto_needs_a_short_signal_of_one_length_and_held_out_rows(
    waves, change, parameters, is_used
):
    X = change(waves[0][:400])
    model = classifier(max_iter=1, **parameters).fit(X, waves[1][: len(X)])
    assert (model.shared_blend_ > 0) == is_used


@pytest.mark.parametrize(("n_shared", "share"), [("auto", 0.25), (0, 0.8)])
def test_shared_units_shorten_the_last_passes_and_keep_the_modules_size(waves, n_shared, share):
    model = MeanFieldStringClassifier(n_shared=n_shared, n_exemplars=0, random_state=0)
    losses = model.fit(waves[0][:600], waves[1][:600]).validation_loss_curve_
    n_epochs_to_best = np.nanargmin(losses) + 1
    assert n_epochs_to_best > 1
    assert np.isnan(losses).sum() == np.ceil(share * n_epochs_to_best)
    assert model.symbol_weights_.shape[-1] == 16


def test_scores_depend_on_neither_threads_nor_the_other_rows(waves):
    X, y = waves
    one, three = (classifier(n_jobs=n).fit(X[:400], y[:400]) for n in (1, 3))
    proba = one.predict_proba(X)
    np.testing.assert_array_equal(proba, three.predict_proba(X))
    np.testing.assert_allclose(proba[-5:], [one.predict_proba([x])[0] for x in X[-5:]], atol=1e-9)


def test_a_stream_never_shows_them_its_reserved_rows(waves, monkeypatch):
    (X, y), seen = waves, []
    monkeypatch.setattr(
        learnt, "fit_shared", lambda *args: seen.append(args[0]) or fit_shared(*args)
    )
    model = classifier(n_shared=8)
    for start in range(0, 1200, 400):
        model.partial_fit(X[start : start + 400], y[start : start + 400])
        held = Rows.from_arrays(model._state["reserved"][0]).corpus
        assert len(held) and not np.isin(held.fingerprints(), seen[-1].corpus.fingerprints()).any()


@pytest.mark.parametrize(
    "X", [[""] * 3 + ["a"], ["a"] * 4, ["aaa", "aaaa", "aa", "a"], ["ab" * 3000, "b", "ba" * 9, ""]]
)
@pytest.mark.parametrize("class_weight", [None, {0: 0}])
def test_degenerate_strings_and_weights_give_probabilities(X, class_weight):
    model = classifier(n_shared=3, class_weight=class_weight).fit(X, [0, 1, 0, 1])
    np.testing.assert_allclose(model.predict_proba([*X, "", "unseen"]).sum(axis=1), 1)


def test_a_few_large_counts_do_not_hide_the_other_strings(waves):
    X, y = waves
    rows = Rows(corpus_of(X[:600]), np.where(np.arange(600) < 6, 1e3, 1), y[:600])
    scores = shared_scores(fit_shared(rows, 32, 8, 3), corpus_of(X[600:]), CPU)
    assert (scores.argmax(axis=1) == y[600:]).mean() > 0.75
