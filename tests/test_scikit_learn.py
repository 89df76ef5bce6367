"""The estimators inside stock scikit-learn."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    learning_curve,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.models import (
    CLASSIFIERS,
    EVERY_MODEL,
    SEQUENCE_MODELS,
    hmm,
    mean_field,
    ngram,
    outputs,
    rtrbm,
)

import sklearn_seqbm as seqbm

CHECKED = [
    seqbm.RTRBMSequenceModel(4, max_iter=1),
    seqbm.MeanFieldStringClassifier(4, max_iter=2),
    seqbm.NGramSequenceModel(),
    seqbm.GenerativeClassifier(seqbm.NGramSequenceModel()),
    seqbm.HMMSequenceModel(2, max_iter=2),
]
CHECKED_ON_FRAMES = [
    seqbm.GaussianHMMSequenceModel(2, max_iter=2),
    seqbm.GenerativeClassifier(seqbm.GaussianHMMSequenceModel(2, n_init=1, max_iter=2)),
    seqbm.FrameQuantizer(4),
]


# These do arithmetic on what ``predict`` returns. A test below runs them on symbols' numbers.
ARITHMETIC_ON_PREDICTIONS = [
    "check_estimators_pickle",
    "check_fit_idempotent",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_sample_weight_equivalence_on_dense_data",
]


def expected_failures(estimator):
    reason = "predict returns symbols, such as END, which are not numbers"
    return {} if is_classifier(estimator) else dict.fromkeys(ARITHMETIC_ON_PREDICTIONS, reason)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_common_checks(estimator, check):
    check(estimator)


def expected_failures_on_frames(estimator):
    reason = "lists of numbers give lists of codes, which have no shape"
    return {"check_transformer_data_not_an_array": reason}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(CHECKED_ON_FRAMES, expected_failed_checks=expected_failures_on_frames)
def test_common_checks_on_frames(estimator, check):
    check(estimator)


def test_tags_say_what_an_estimator_takes_and_whether_a_seed_fixes_it():
    for model in (seqbm.BernoulliRTRBM(), seqbm.GaussianHMMSequenceModel(), ngram()):
        wrapped = get_tags(seqbm.GenerativeClassifier(model))
        assert wrapped.input_tags == get_tags(model).input_tags
        assert wrapped.input_tags.string != wrapped.input_tags.three_d_array
        assert not wrapped.non_deterministic
    on_gpu = rtrbm(device="cuda")
    for model in (on_gpu, seqbm.GenerativeClassifier(on_gpu), mean_field(device="auto")):
        assert get_tags(model).non_deterministic


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [e for e in CHECKED if not is_classifier(e)])
@pytest.mark.parametrize("name", ARITHMETIC_ON_PREDICTIONS)
def test_the_expected_failures_pass_with_numbers_for_symbols(monkeypatch, estimator, name):
    predict = type(estimator).predict

    def predict_numbers(self, X):
        return np.array([self.symbols_.tolist().index(symbol) for symbol in predict(self, X)])

    monkeypatch.setattr(type(estimator), "predict", predict_numbers)
    getattr(estimator_checks, name)(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
    ],
)
def test_the_checks_that_need_no_table_on_the_frame_model(name):
    getattr(estimator_checks, name)("BernoulliRTRBM", seqbm.BernoulliRTRBM())


@pytest.fixture(params=["strings", "ragged lists"])
def data(request, places):
    rows = np.flatnonzero(np.isin(places[1], ["Germany", "Italy", "Japan"]))[:240]
    convert = str if request.param == "strings" else list
    return [convert(places[0][row]) for row in rows], places[1][rows]


def tfidf():
    return make_pipeline(TfidfVectorizer(analyzer=list), LogisticRegression())


@pytest.mark.parametrize("make", EVERY_MODEL)
def test_cloning_pipelines_and_cross_validation(data, make):
    model = make()
    pipeline = pickle.loads(pickle.dumps(clone(Pipeline([("model", model)])).fit(*data)))
    np.testing.assert_array_equal(pipeline.predict(data[0]), model.fit(*data).predict(data[0]))
    assert np.isfinite(cross_val_score(model, *data, cv=2)).all()
    assert len(cross_val_predict(model, *data, cv=2)) == 240
    _, _, held_out = learning_curve(model, *data, cv=2, train_sizes=[0.3, 1.0])
    assert np.isfinite(held_out).all()


def test_one_parallel_search_compares_all_the_models(data):
    for makers in (SEQUENCE_MODELS, CLASSIFIERS):
        grid = {"model": [make() for make in makers]}
        searches = [
            GridSearchCV(Pipeline([("model", grid["model"][0])]), grid, cv=2, n_jobs=n)
            for n in (1, 2)
        ]
        serial, parallel = (search.fit(*data).cv_results_["mean_test_score"] for search in searches)
        assert np.isfinite(serial).all()
        np.testing.assert_array_equal(serial, parallel)


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_ensembles_and_calibration(data, make):
    members = [("ours", make()), ("tfidf", tfidf())]
    for model in (
        CalibratedClassifierCV(make(), cv=2),
        VotingClassifier(members, voting="soft"),
        StackingClassifier(members, cv=2),
    ):
        assert model.fit(*data).score(*data) > 0.8


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_probability_scorers(data, make):
    X, y = data
    for labels, auc in ((y, "roc_auc_ovr"), (y == "Japan", "roc_auc")):
        scores = cross_validate(make(), X, labels, cv=2, scoring=[auc, "neg_log_loss"])
        assert scores[f"test_{auc}"].min() > 0.85 and scores["test_neg_log_loss"].min() > -1


@pytest.mark.parametrize("make", [rtrbm, mean_field])
def test_successive_halving(data, make):
    search = HalvingGridSearchCV(make(), {"n_hidden": [4, 8, 12]}, cv=2, random_state=0)
    assert np.isfinite(search.fit(*data).best_score_)


@pytest.mark.parametrize("make", [rtrbm, hmm])
def test_transformers_name_their_columns(data, make):
    X, y = data
    frame = pd.DataFrame({"name": X, "length": list(map(len, X))}, index=np.arange(240)[::-1])
    model = make().set_output(transform="pandas")
    assert model.fit_transform(X).columns[0] == f"{type(model).__name__.lower()}0"
    # scikit-learn 1.6 keeps the index of a frame, but not of a Series.
    for column in [["name"]] if sklearn.__version__.startswith("1.6.") else ["name", ["name"]]:
        assert model.transform(frame[column]).index.equals(frame.index)
        columns = ColumnTransformer([("text", make(), column)], remainder="passthrough")
        features = columns.set_output(transform="pandas").fit_transform(frame)
        np.testing.assert_array_equal(features.iloc[:, :-1], model.transform(X))
    assert make_pipeline(columns, LogisticRegression()).fit(frame, y).score(frame, y) > 0.4


@pytest.mark.parametrize("make", EVERY_MODEL)
def test_sample_weight_is_routed(data, make):
    weights = np.arange(240) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {}, cv=2).fit(*data, sample_weight=weights)
        pipeline = Pipeline([("model", model)]).fit(*data, sample_weight=weights)
    expected = outputs(make().fit(*data, sample_weight=weights), data[0])
    for routed in (search.best_estimator_, pipeline[0]):
        np.testing.assert_array_equal(outputs(routed, data[0]), expected)


@pytest.mark.parametrize("make", EVERY_MODEL)
def test_predicting_from_several_threads(places, make):
    model, parts = (
        make().fit(places[0][:500], places[1][:500]),
        [places[0][i::12] for i in range(12)],
    )
    with ThreadPoolExecutor(6) as pool:
        for part, result in zip(parts, pool.map(lambda X: outputs(model, X), parts), strict=True):
            np.testing.assert_array_equal(result, outputs(model, part))


def test_a_search_runs_unchanged_on_dask(places):
    from distributed import Client, LocalCluster

    X, y = places[0][:300], places[1][:300]
    scoring = {"accuracy": "accuracy", "process": lambda *_: os.getpid()}
    search = GridSearchCV(
        mean_field(), {"n_hidden": [4, 8]}, cv=2, n_jobs=2, scoring=scoring, refit=False
    )
    local = clone(search).set_params(n_jobs=1).fit(X, y).cv_results_
    workers = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **workers) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        remote = search.fit(X, y).cv_results_
    np.testing.assert_array_equal(remote["mean_test_accuracy"], local["mean_test_accuracy"])
    assert os.getpid() not in remote["split0_test_process"]
