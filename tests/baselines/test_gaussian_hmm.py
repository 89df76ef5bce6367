import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sklearn_seqbm import GaussianHMMSequenceModel, GenerativeClassifier
from sklearn_seqbm.datasets import load_japanese_vowels

every_type = pytest.mark.parametrize("covariance_type", ["diag", "full", "spherical", "tied"])
VOWELS, SPEAKERS = load_japanese_vowels(return_X_y=True)


def gaussian(n_states=3, **parameters):
    return GaussianHMMSequenceModel(n_states, random_state=0, **parameters)


def peer_of(model):
    """Give hmmlearn's model of the same frames. With equal chances of ending, ends say nothing."""
    hmm = pytest.importorskip("hmmlearn.hmm")
    peer = model.to_hmmlearn()
    assert type(peer) is hmm.GaussianHMM
    model.startprob_ = np.append(0.5 * peer.startprob_, 0.5)
    model.transmat_ = np.column_stack([0.5 * peer.transmat_, np.full(model.n_states, 0.5)])
    return peer


@every_type
def test_inference_matches_hmmlearn(covariance_type):
    model = gaussian(covariance_type=covariance_type).fit(VOWELS[:60])
    peer = peer_of(model)
    for x in VOWELS[::40]:
        assert model.score([x]) == pytest.approx(peer.score(x) + (len(x) + 1) * np.log(0.5))
        assert model.surprisal([x])[0][:3].sum() == pytest.approx(np.log(8) - peer.score(x[:3]))
        np.testing.assert_array_equal(model.decode([x])[0], peer.predict(x))
        posteriors = model.hidden_activities([x])[0]
        np.testing.assert_allclose(posteriors, peer.predict_proba(x), atol=1e-9)
        filtered = np.array([peer.predict_proba(x[: n + 1])[-1] for n in range(len(x))])
        np.testing.assert_allclose(model.transform([x])[0], filtered.mean(axis=0), atol=1e-9)
        expected = filtered[-1] @ peer.transmat_ @ peer.means_
        np.testing.assert_allclose(model.predict([x])[0], expected, atol=1e-9)


@every_type
def test_it_recovers_the_model_that_its_data_came_from(covariance_type):
    source = gaussian(2, covariance_type=covariance_type).fit([x[:, :2] for x in VOWELS[:9]])
    slope = 0.6 * (source.covars_.ndim == 3)
    matrix = np.array([[1, slope], [slope, 1]])
    sizes = np.array([1, 1] if covariance_type == "tied" else [0.5, 2])
    source.covars_ = np.multiply.outer(sizes, matrix if slope else np.ones(2))
    source.means_ = np.array([[-2.0, 2], [2, -2]])
    source.startprob_ = np.array([0.7, 0.2, 0.1])
    source.transmat_ = np.array([[0.6, 0.3, 0.1], [0.15, 0.8, 0.05]])

    model = clone(source).fit(source.sample(1500))
    order = np.argsort(model.means_[:, 0])
    columns = [*order, 2]
    np.testing.assert_allclose(model.means_[order], source.means_, atol=0.05)
    np.testing.assert_allclose(model.covars_[order], source.covars_, rtol=0.06)
    np.testing.assert_allclose(model.startprob_[columns], source.startprob_, atol=0.03)
    np.testing.assert_allclose(model.transmat_[order][:, columns], source.transmat_, atol=0.02)


def test_one_long_recording_gives_its_recurring_states():
    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(3, size=2000), 10)
    recording = rng.normal(3.0 * states)
    model = gaussian().fit([recording])
    ranks = np.argsort(np.argsort(model.means_[:, 0]))
    assert np.mean(ranks[model.decode([recording])[0]] == states) > 0.98
    assert [x.shape for x in model.sample(2, n_steps=50)] == [(50,)] * 2


def test_predictions_and_samples_go_on_from_a_prefix():
    levels = np.random.default_rng(0).normal(5 * (np.arange(2000) // 50 % 2), 0.3)
    model = gaussian(2).fit([levels])
    np.testing.assert_allclose(model.predict([levels[:25], levels[:75], []]), [0, 5, 0], atol=0.2)
    for length, level in [(25, 0), (75, 5)]:
        drawn = np.array(model.sample(200, prefix=levels[:length], n_steps=2))
        assert drawn.shape == (200, length + 2) and (drawn[:, :length] == levels[:length]).all()
        assert np.median(drawn[:, length:]) == pytest.approx(level, abs=0.1)


def test_one_wild_value_costs_a_classifier_little():
    test, speakers = load_japanese_vowels(subset="test", return_X_y=True)
    train = [x.copy() for x in VOWELS]
    train[5][3] = -9999
    model = GenerativeClassifier(gaussian()).fit(train, SPEAKERS)
    assert np.abs(model.estimators_[0].means_).max() < 3
    for size in (20, 1e200):
        spoilt = [x.copy() for x in test]
        for row, x in enumerate(spoilt):
            x[row % 7, row % 12] += size * np.vstack(VOWELS[::9])[:, row % 12].std()
        assert model.score(spoilt, speakers) > 0.96
    assert np.isfinite(model.estimators_[0].score(spoilt))
    with pytest.raises(ValueError, match=r"Feature 0 of X has values of about .*Rescale"):
        model.fit([1e200 * x for x in VOWELS], SPEAKERS)


def test_a_spike_that_marks_a_class_is_learnt():
    X = np.random.default_rng(0).normal(size=(80, 200))
    X[np.arange(1, 80, 2), np.arange(40) * 3] += 20
    y = np.arange(80) % 2
    assert GenerativeClassifier(gaussian()).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


def test_the_density_sums_to_one_over_all_lengths():
    model = gaussian(1).fit([[0.5], [], [1.5, -0.5]])
    mean, deviation = model.means_[0, 0], np.sqrt(model.covars_[0, 0])
    X = [np.full(length, 0.25) for length in range(60)]
    of_frames = np.arange(60) * norm.logpdf(0.25, mean, deviation)
    assert np.exp(model.score_samples(X) - of_frames).sum() == pytest.approx(1)


@every_type
def test_units_do_not_change_the_predictions(covariance_type):
    # One feature is constant, and another is constant in the first class only.
    X = [
        np.column_stack([x[:, :3], np.full(len(x), 0.1), x[:, 3] * (label > 1)])
        for x, label in zip(VOWELS[:90], SPEAKERS[:90], strict=True)
    ]
    converted = [x * [1e6, 1, 1e-6, 7, 1e3] + [0, 1e4, 0, -0.7, 5] for x in X]
    model = GenerativeClassifier(gaussian(covariance_type=covariance_type))
    plain, other = (
        clone(model).fit(data[::2], SPEAKERS[:90:2]).predict_log_proba(data[1::2])
        for data in (X, converted)
    )
    np.testing.assert_allclose(other, plain, rtol=1e-5, atol=1e-5)
    assert np.mean(plain.argmax(axis=1) + 1 == SPEAKERS[1:90:2]) > 0.9


@every_type
@pytest.mark.parametrize(
    "X",
    [
        [np.zeros((3, 2)), np.zeros((1, 2))],
        [np.array([[0.5, 2]]), np.array([[1.5, 2]])],
        [np.array([[0.5, 2]]), np.zeros((0, 2))],
    ],
    ids=["constant", "length one", "one frame"],
)
def test_more_states_than_frames(covariance_type, X):
    model = gaussian(8, covariance_type=covariance_type).fit(X)
    odd = [np.full((4, 2), 100.0), np.zeros((0, 2))]
    assert np.isfinite(model.score_samples(X + odd)).all()
    assert model.score(odd[:1]) < model.score(X)
    assert np.isfinite(model.sample(3, n_steps=2)).all()
    assert (
        list(map(len, model.decode(odd))) == list(map(len, model.hidden_activities(odd))) == [4, 0]
    )
    assert len(model.score_samples([])) == 0 and model.sample(0) == model.surprisal([]) == []


def test_it_classifies_speakers_in_a_stock_search():
    search = GridSearchCV(GenerativeClassifier(gaussian()), {"estimator__n_states": [1, 3]}, cv=2)
    search.fit(VOWELS, SPEAKERS)
    assert search.score(*load_japanese_vowels(subset="test", return_X_y=True)) > 0.97
    assert search.score(*search.best_estimator_.sample(100)) > 0.95


def test_a_class_without_frames_is_refused():
    with pytest.raises(ValueError, match="class b is empty"):
        GenerativeClassifier(gaussian()).fit([VOWELS[0], []], ["a", "b"])
