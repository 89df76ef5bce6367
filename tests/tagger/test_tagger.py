"""What the tagger learns, and how it works with scikit-learn."""

import pickle
import tracemalloc
from itertools import pairwise

import joblib
import numpy as np
import pytest
import sklearn
import skops.io
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks
from support.models import WORDS, tagger, vowel_tags

from sklearn_seqbm import SequenceTagger
from sklearn_seqbm._features.steps import hash_symbols
from sklearn_seqbm.datasets import load_stress
from sklearn_seqbm.metrics import span_f1

TAGS = vowel_tags(WORDS)


def proba(model, X):
    return np.concatenate(model.predict_proba(X))


def rhythms(n_stretches, seed):
    """Give a signal whose stretches differ only in their period, and its tags."""
    rng = np.random.default_rng(seed)
    tags = np.repeat(np.arange(n_stretches) % 3, rng.integers(100, 200, n_stretches))
    wave = np.sin(np.cumsum(2 * np.pi / np.array([6, 12, 24])[tags]))
    return np.column_stack([wave, np.zeros(len(tags))]) + rng.normal(0, 0.3, (len(tags), 2)), tags


KINDS = {
    "symbols": (WORDS, TAGS),
    "dicts": ([[{"letter": letter} for letter in word] for word in WORDS], TAGS),
    "frames": ([np.array([[c in "ao", ord(c) / 7] for c in word]) for word in WORDS], TAGS),
}


@pytest.fixture(scope="module")
def stress():
    words, tags = load_stress(return_X_y=True)
    return (words[:1500], tags[:1500]), (words[-1000:], tags[-1000:])


def test_it_learns_stress_in_a_fit_and_in_a_stream(stress):
    (X, y), test = stress
    fitted = SequenceTagger(64, separator=" ", random_state=0).fit(X, y)
    streamed = clone(fitted)
    for start in list(range(0, len(X), 50)) * 3:
        streamed.partial_fit(X[start : start + 50], y[start : start + 50], classes=[*"-012"])
    assert fitted.score(*test) > 0.92 and streamed.score(*test) > 0.91
    before = fitted.score(*test)
    assert fitted.partial_fit(["AH AH"] * 3, ["- -"] * 3).score(*test) > before - 0.005


def test_hidden_units_learn_what_fixed_features_cannot():
    bits = np.random.default_rng(0).integers(2, size=(600, 20))
    tags = np.pad(bits, ((0, 0), (3, 0)))[:, :-3] ^ np.pad(bits, ((0, 0), (0, 3)))[:, 3:]
    scores = [
        SequenceTagger(n, random_state=0).fit(bits[:500], tags[:500]).score(bits[500:], tags[500:])
        for n in (0, 64)
    ]
    assert scores[0] < 0.75 and scores[1] > 0.98


def test_a_new_word_is_tagged_from_its_spelling_and_its_neighbours():
    rng = np.random.default_rng(0)

    def sentence():
        a, b, c, d = ("".join(rng.choice(list("bdfkmoptu"), 6)) for _ in range(4))
        phrases = [([a.title()], "N"), ([b + "ing"], "V"), (["the", c], "DO"), (["very", d], "DA")]
        words, tags = zip(*(phrases[i] for i in rng.permutation(4)), strict=True)
        return [word for phrase in words for word in phrase], "".join(tags)

    X, y = zip(*(sentence() for _ in range(350)), strict=True)
    model = SequenceTagger(random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.98
    assert model.predict([["Zyzzyva"], ["zyzzing"]]) == [["N"], ["V"]]


def test_it_tags_rhythms_from_a_few_labelled_frames_and_withstands_wild_values():
    signal, tags = rhythms(24, 0)
    few = np.where(np.arange(len(tags)) % 10 == 0, tags, None)
    signal[500] = 1e200
    model = SequenceTagger(16, span=40, n_filters=128, random_state=0).fit([signal], [few])
    test, truth = rhythms(9, 1)
    test[300] = -1e200
    assert model.score([test], [truth]) > 0.9
    assert model.classes_.tolist() == [0, 1, 2]


def test_the_span_follows_how_long_tags_last_however_few_are_known():
    tags = np.repeat(np.arange(20) % 2, 200)
    signal = np.random.default_rng(0).normal(size=(len(tags), 2))
    steps = np.arange(len(tags))
    for is_known in (steps >= 0, steps < 800, steps % 10 == 0):
        model = tagger(n_filters=0).partial_fit([signal], [np.where(is_known, tags, None)])
        assert 45 <= model.resolved_params_["span"] <= 50


def test_a_pair_of_tags_that_never_occurs_is_not_predicted():
    rng = np.random.default_rng(0)
    inside = np.repeat(rng.random((400, 5)) < 0.5, 3, axis=1)
    y = [["O" if not b else "I" if a else "B" for a, b in pairwise([0, *row])] for row in inside]
    X = (inside ^ (rng.random(inside.shape) < 0.2)).astype(int)
    predicted = SequenceTagger(8, random_state=0).fit(X[:300], y[:300]).predict(X[300:])
    assert not any("OI" in "".join(row) for row in predicted)
    assert span_f1(y[300:], predicted) > 0.4


def test_meaningless_tags_get_no_confidence():
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(90, 100))
    y = rng.integers(2, size=X.shape)
    model = SequenceTagger(random_state=0).fit(X[:80], y[:80])
    assert -np.log(proba(model, X[80:])[np.arange(1000), y[80:].ravel()]).mean() < 0.72


def test_one_string_under_two_taggings_gets_their_shares():
    model = SequenceTagger(8, random_state=0).fit(["ab"] * 40, ["xy"] * 30 + ["yy"] * 10)
    np.testing.assert_allclose(proba(model, ["ab"]), [[0.75, 0.25], [0, 1]], atol=0.06)


def test_a_stream_learns_later_symbols_and_tags():
    model = SequenceTagger(8, random_state=0).partial_fit(["ab"], ["xy"], classes=[*"xyz"])
    for _ in range(150):
        model.partial_fit(["abc", "cba", "bac", "cab"], ["xyz", "zyx", "yxz", "zxy"])
    assert model.predict(["acb", "c"]) == [[*"xzy"], ["z"]]
    with pytest.raises(ValueError, match=r"'w' in row 1.*classes"):
        model.partial_fit(["a", "d"], ["x", "w"])
    assert "d" not in model.symbols_


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_long_run_is_kept_only_if_five_distinct_rows_share_it(method):
    X = ["abcd" + end for end in "efghi"] + ["wxyz" + end for end in "efgh"] * 10
    model = tagger()
    for _ in range(3):
        getattr(model, method)(X, ["xyxyx"] * len(X))
    for word, is_kept in [("abcd", True), ("wxyz", False)]:
        corpus = model._encode([word])
        run = hash_symbols(corpus, [""], np.zeros(4, int)).entries[-1].keys[2]
        assert (run in model._reader_.keys) == is_kept


def test_a_saved_model_keeps_no_text_of_feature_dicts():
    X = [[{"secret-name": "secret-value"}, {"other": 1}]]
    assert b"secret" not in pickle.dumps(tagger().fit(X, ["ab"]))


@pytest.mark.parametrize("kind", ["symbols", "frames"])
def test_memory_grows_with_the_total_length(kind):
    rng = np.random.default_rng(0)

    def peak(length):
        lengths = [length] + [3] * 300
        y = [rng.integers(2, size=n) for n in lengths]
        X = [tags + (rng.normal(size=len(tags)) if kind == "frames" else 0) for tags in y]
        tracemalloc.start()
        found = proba(tagger(max_iter=1, n_filters=32).partial_fit(X, y), X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        np.testing.assert_allclose(found.sum(axis=1), 1)
        return peak

    peak(10)
    assert peak(100_000) < 1000 * 100_000


@pytest.mark.parametrize("kind", KINDS)
def test_saving_refitting_and_batches_change_nothing(kind, tmp_path):
    X, y = KINDS[kind]
    model = tagger().fit(*KINDS["frames"]).fit(X, y)
    expected = proba(model, X)
    np.testing.assert_array_equal(proba(tagger(**model.resolved_params_).fit(X, y), X), expected)
    np.testing.assert_allclose(np.vstack([proba(model, [x]) for x in X]), expected, atol=1e-5)

    model.partial_fit(X, y)
    joblib.dump(model, tmp_path / "model")
    saved = skops.io.dumps(model)
    copies = [
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
        skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved)),
    ]
    assert b"sklearn_seqbm._" not in pickle.dumps(model)
    results = [(proba(m, X), proba(m.partial_fit(X, y), X)) for m in (model, *copies)]
    np.testing.assert_array_equal(results[1:], results[:1] * 3)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_proportional_counts(kind):
    X, y = KINDS[kind]
    counts = np.array([2, 1, 0, 1, 3, 1, 1, 0, 1, 1])
    rows = np.repeat(np.arange(10), counts)
    repeated = tagger(n_filters=0).fit([X[i] for i in rows], [y[i] for i in rows])
    spoilt = [tags if count else "?" for tags, count in zip(y, counts, strict=True)]
    for scale in (1, 1e-3, 1e7):
        weighted = tagger(n_filters=0).fit(X, spoilt, sample_weight=scale * counts)
        np.testing.assert_allclose(proba(weighted, X), proba(repeated, X), atol=1e-3)


def test_the_score_is_the_share_of_known_steps_that_are_right():
    model = tagger(max_iter=20).fit(WORDS, TAGS)
    assert model.predict(["cat", "at"]) == [[*"CVC"], [*"VC"]]
    truth = [["C", None, "V"], ["V", "unheard of"]]
    weighted = model.score(["cat", "cat"], [truth[0], "CVC"], sample_weight=[3, 1])
    assert weighted == pytest.approx(6 / 9)
    assert model.score(["cat", "at"], truth) == 0.5


def test_a_failed_or_interrupted_fit_leaves_a_whole_model():
    model = tagger().fit(WORDS, TAGS)
    expected = proba(model, WORDS)
    for method in (model.fit, model.set_params(learning_rate=1e6).partial_fit):
        with pytest.raises(ValueError, match="diverged"):
            method([*WORDS, "dog"] * 9 + [a + b for a in WORDS for b in WORDS], DIVERGING)
        np.testing.assert_array_equal(proba(model, WORDS), expected)

    def interrupt(model):
        if model.n_iter_ == 2:
            raise KeyboardInterrupt
        return {"accuracy": model.score(WORDS, TAGS)}

    model = tagger(max_iter=5)
    with pytest.raises(KeyboardInterrupt):
        model.fit(WORDS, TAGS, monitor=interrupt)
    assert model.score(WORDS, TAGS) >= model.monitor_curves_["accuracy"][0] > 0.5


DIVERGING = [*TAGS, "CVC"] * 9 + [a + b for a in TAGS for b in TAGS]


def test_a_warm_start_goes_on_and_verbose_shows_a_bar(capsys):
    model = tagger(warm_start=True, verbose=1).fit(WORDS, TAGS).fit(WORDS, TAGS)
    assert model.n_iter_ == 4 and model.loss_curve_[2] < model.loss_curve_[0] / 2
    assert "SequenceTagger: 2 epochs" in capsys.readouterr().err
    with pytest.raises(ValueError, match="window was"):
        model.set_params(window=3).fit(WORDS, TAGS)


@pytest.mark.parametrize("kind", KINDS)
def test_pipelines_searches_and_cross_validation(kind):
    X, y = KINDS[kind]
    y = [["O" if tag == "C" else "B" for tag in tags] for tags in y]
    pipeline = make_pipeline(FunctionTransformer(list), tagger(max_iter=1))
    grid = {"sequencetagger__n_hidden": [0, 4]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=make_scorer(span_f1), error_score="raise")
    assert search.fit(X, y).best_score_ > 0.5
    assert cross_val_score(pipeline, X, y, cv=2).min() > 0.5
    for cv in (2, LeaveOneOut()):
        predicted = cross_val_predict(pipeline, X[:4], y[:4], cv=cv)
        assert list(map(len, predicted)) == list(map(len, X[:4]))
    assert np.concatenate(search.predict(X)).shape == (sum(map(len, y)),)
    assert np.shape(search.predict(X[:2])) == (2, 3)


def test_sample_weight_is_routed():
    weights = np.arange(10) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = tagger().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {}, cv=2).fit(WORDS, TAGS, sample_weight=weights)
    expected = proba(tagger().fit(WORDS, TAGS, weights), WORDS)
    np.testing.assert_array_equal(proba(search, WORDS), expected)


@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_repr",
        "check_estimators_unfitted",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_requires_y_none",
        "check_set_params",
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_common_checks_that_need_no_label_for_each_row(name):
    getattr(estimator_checks, name)("SequenceTagger", SequenceTagger())
