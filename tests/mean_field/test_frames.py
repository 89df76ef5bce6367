"""The classifier of real-valued frames."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sklearn_seqbm import GaussianHMMSequenceModel, GenerativeClassifier, MeanFieldStringClassifier
from sklearn_seqbm._features.frames import FrameCorpus
from sklearn_seqbm._input.corpus import offsets_of
from sklearn_seqbm._mean_field.modules.windows import FrameWindows
from sklearn_seqbm.datasets import load_japanese_vowels

X, Y = load_japanese_vowels(return_X_y=True)
TEST = load_japanese_vowels(subset="test", return_X_y=True)


@pytest.fixture(scope="module")
def model():
    return MeanFieldStringClassifier(random_state=0).fit(X, Y)


def bumps(n_rows, rng):
    """Give slow waves of one feature, whose class is the sign of a narrow bump anywhere on them."""
    t = np.linspace(0, 1, 200)
    centres, signs = rng.uniform(0.2, 0.8, (n_rows, 1)), np.arange(n_rows)[:, None] % 2 * 2 - 1
    waves = np.sin(4 * t + rng.uniform(0, 6, (n_rows, 1)))
    return waves + 0.3 * signs * np.exp(-(((t - centres) / 0.015) ** 2)), signs[:, 0], centres[:, 0]


def test_the_defaults_tell_speakers_apart(model):
    assert model.resolved_params_["input_type"] == "frames"
    assert model.score(*TEST) >= 0.975


def test_a_stream_comes_close_to_a_fit(model):
    streamed, rng = MeanFieldStringClassifier(random_state=0), np.random.default_rng(0)
    for _ in range(10):
        for rows in rng.permutation(len(X)).reshape(-1, 90):
            streamed.partial_fit([X[i] for i in rows], Y[rows], classes=model.classes_)
    assert streamed.score(*TEST) >= 0.97


def test_samples_are_of_the_class_that_was_asked_for(model):
    drawn, asked = model.sample(200)
    judge = GenerativeClassifier(GaussianHMMSequenceModel(3), random_state=0).fit(X, Y)
    assert judge.score(drawn, asked) >= 0.9 and model.score(drawn, asked) >= 0.95
    assert {len(x) for x in drawn} <= {len(x) for x in X}
    spread = np.concatenate(X).std(axis=0)
    np.testing.assert_allclose(np.concatenate(drawn).std(axis=0), spread, rtol=0.2)
    np.testing.assert_array_equal(model.sample(200)[0][7], drawn[7])


def test_samples_of_a_class_vary_as_much_as_its_rows(model):
    def spread(rows, labels):
        by_class = [[x for x, y in zip(rows, labels, strict=True) if y == c] for c in set(labels)]
        return np.mean([np.concatenate(members).std(axis=0) for members in by_class])

    assert spread(*model.sample(2000)) == pytest.approx(spread(X, Y), rel=0.04)


def test_samples_of_frames_take_the_options_that_make_sense(model):
    assert {x.shape for x in model.sample(4, n_steps=50)[0]} == {(50, 12)}
    assert {len(x) for x in model.sample(20, min_length=12, max_length=13)[0]} == {12, 13}
    assert all(x[0, 0] > 1 for x in model.sample(9, y=Y[0], accept=lambda x: x[0, 0] > 1)[0])
    with pytest.warns(UserWarning, match="Found only 0 of 1"):
        assert model.sample(accept=lambda x: False)[0] == []
    with pytest.raises(ValueError, match="pattern needs symbols"):
        model.sample(pattern="a*")


def test_evidence_and_activities_follow_the_frames():
    rng = np.random.default_rng(0)
    (signals, signs, _), (new, new_signs, centres) = bumps(40, rng), bumps(60, rng)
    fitted = MeanFieldStringClassifier(max_iter=30, random_state=0).fit(signals, signs)
    assert fitted.resolved_params_["stride"] > 1
    assert fitted.score(new, new_signs) > 0.95

    evidence = np.array(fitted.explain(new))
    np.testing.assert_allclose(softmax(evidence.sum(axis=1), axis=1), fitted.predict_proba(new))
    peaks = evidence[np.arange(60), :-1, (new_signs + 1) // 2].argmax(axis=1)
    assert np.median(abs(peaks / 200 - centres)) < 0.05
    n_hidden = fitted.resolved_params_["n_hidden"]
    assert fitted.hidden_activities([new[0, :101]])[0].shape == (2, 101, n_hidden)
    assert fitted.frame_weights_.shape == (2, fitted.resolved_params_["window"], 1, n_hidden)
    drawn, asked = fitted.sample(40)
    assert drawn[0].shape == (200,) and fitted.score(drawn, asked) >= 0.95
    assert not hasattr(fitted, "symbols_") and not hasattr(fitted, "symbol_weights_")


@pytest.mark.parametrize(
    "alone",
    [
        {},
        {"n_hidden": 0, "ngram_order": 0},
        {"n_hidden": 0, "n_filters": 0},
        {"ngram_order": 0, "n_filters": 0},
        {"ngram_order": 0, "n_filters": 0, "n_shared": 0},
    ],
    ids=str,
)
def test_every_term_gives_the_evidence_to_the_feature_that_tells(alone):
    rng, y = np.random.default_rng(0), np.arange(260) % 2
    signals = rng.normal(size=(260, 20, 6))
    signals[:, :, 4] += 2 * y[:, None]
    fitted = MeanFieldStringClassifier(max_iter=10, random_state=0, **alone)
    fitted.fit(signals[:200], y[:200])
    evidence = np.array(fitted.explain(signals[200:], by="feature"))
    assert evidence.shape == (60, 7, 2) and fitted.explain([], by="feature") == []
    proba = fitted.predict_proba(signals[200:])
    np.testing.assert_allclose(softmax(evidence.sum(axis=1), axis=1), proba)
    gaps = evidence[1::2, :, 1].mean(axis=0) - evidence[::2, :, 1].mean(axis=0)
    assert gaps[4] > 2 * np.delete(gaps, 4).max()


def test_one_wild_training_frame_costs_little(model):
    spoilt = [x.copy() for x in X]
    spoilt[7][3] = -9999
    assert clone(model).fit(spoilt, Y).score(*TEST) >= model.score(*TEST) - 0.03


@pytest.mark.parametrize("deviations", [20, -1e200])
def test_one_wild_number_in_each_row_costs_little(model, deviations):
    rng, spread = np.random.default_rng(0), np.concatenate(X).std(axis=0)
    spoilt = [x.copy() for x in TEST[0]]
    for x, feature in zip(spoilt, rng.integers(12, size=370), strict=True):
        x[rng.integers(len(x)), feature] += deviations * spread[feature]
    assert model.score(spoilt, TEST[1]) >= model.score(*TEST) - 0.03


def test_a_spike_that_marks_a_class_is_learnt():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    signals = rng.normal(size=(300, 100))
    signals[np.arange(300), rng.integers(100, size=300)] += 20 * y
    fitted = MeanFieldStringClassifier(max_iter=20, random_state=0).fit(signals[:100], y[:100])
    assert fitted.score(signals[100:], y[100:]) >= 0.97


def test_the_filters_tell_many_classes_apart_from_two_rows_each():
    rng, y = np.random.default_rng(0), np.tile(np.arange(15), 6)
    phases = np.arange(200) * 0.1 * 1.2 ** y[:, None] + rng.uniform(0, 6, (90, 1))
    signals = np.sin(phases) + rng.normal(0, 0.3, phases.shape)
    fitted = MeanFieldStringClassifier(max_iter=5, random_state=0).fit(signals[:30], y[:30])
    assert fitted.score(signals[30:], y[30:]) >= 0.95 and fitted.filter_blend_ > 1


@pytest.mark.parametrize("n_rows", [12, 19, 20, 100])
def test_random_labels_give_cautious_probabilities(n_rows):
    losses = []
    for seed in range(4):
        labels = np.random.default_rng(seed).permutation(n_rows) % 2
        fitted = MeanFieldStringClassifier(max_iter=10, random_state=seed).fit(X[:n_rows], labels)
        losses.append(-fitted.predict_log_proba(TEST[0]).mean())
    assert np.mean(losses) < 0.75


def test_a_few_mislabelled_rows_do_not_undo_a_fit(model):
    streamed = pickle.loads(pickle.dumps(model))
    for row in range(0, 100, 20):
        streamed.partial_fit([X[row]], [Y[-1]])
    assert streamed.score(*TEST) >= model.score(*TEST) - 0.01


def test_on_white_noise_the_linear_prediction_outweighs_the_modules():
    rng, y = np.random.default_rng(0), np.arange(1300) % 2
    noise = [rng.normal(0.7 * label, 1, (rng.integers(5, 15), 3)) for label in y]
    fitted = MeanFieldStringClassifier(random_state=0).fit(noise[:300], y[:300])
    best = np.mean([x.mean() > 0.35 for x in noise[300:]] == y[300:])
    assert fitted.score(noise[300:], y[300:]) > best - 0.03


def test_units_do_not_change_the_model():
    quick = MeanFieldStringClassifier(max_iter=3, random_state=0)
    units = np.logspace(-3, 3, 12)
    converted = clone(quick).fit([x * units + 5 for x in X], Y)
    proba = converted.predict_proba([x * units + 5 for x in TEST[0]])
    np.testing.assert_allclose(proba, quick.fit(X, Y).predict_proba(TEST[0]), atol=1e-3)


def test_weights_are_repeats_and_no_frame_is_kept():
    quick, counts = MeanFieldStringClassifier(max_iter=2, random_state=0), np.arange(len(X)) % 3
    repeated = clone(quick).fit([X[i] for i in np.repeat(range(len(X)), counts)], Y.repeat(counts))
    weighted = clone(quick).fit(X, Y, sample_weight=counts)
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-3)
    quick.set_params(n_hidden=16)
    sizes = [len(pickle.dumps(quick.fit(X[::step], Y[::step]))) for step in (1, 3)]
    assert sizes[0] < 1.01 * sizes[1]


def test_a_grid_search_takes_frames_of_unequal_length():
    quick = MeanFieldStringClassifier(ngram_order=0, n_filters=0, max_iter=10, random_state=0)
    search = GridSearchCV(quick, {"n_hidden": [0, 8]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"n_hidden": 8} and search.score(*TEST) > 0.9


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="limit is 1,024"):
        MeanFieldStringClassifier().fit([np.ones((200, 1025)), np.ones((201, 1025))], [0, 1])


@given(st.lists(st.integers(0, 40), min_size=1).filter(any), st.integers(1, 8), st.integers(1, 4))
def test_a_slice_reads_its_frame_and_the_steps_between_spans(lengths, window, stride):
    table = np.random.default_rng(0).normal(size=(sum(lengths), 2)).astype(np.float32)
    corpus = FrameCorpus.of(table, offsets_of(lengths))
    windows = replace(FrameWindows.of(corpus, window, stride), bound=np.inf)
    assert (np.diff(windows.edges) > 0).all()

    expected, centre = [], window // 2
    for x in corpus.split(table):
        for t in range(0, len(x), stride):
            means = []
            for start, stop in zip(t + windows.edges[:-1], t + windows.edges[1:], strict=True):
                inside = [i for i in range(start, stop) if 0 <= i < len(x)]
                means.append(x[inside or [0 if stop <= 0 else -1]].mean(axis=0))
            inner = [means[k + np.sign(centre - k)] * (k != centre) for k in range(window)]
            expected.append(np.subtract(means, inner).ravel())
    vectors = windows.read(corpus).frames
    np.testing.assert_allclose(vectors * windows.scale + windows.mean, expected, atol=1e-5)
