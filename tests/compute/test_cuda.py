"""The GPU path. The oracle tests in the other folders also run on it, through ``device``."""

import pickle
import sys
from copy import deepcopy

import joblib
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from support.models import WORDS, fit, mean_field, outputs, rtrbm, samples

from sklearn_seqbm import GenerativeClassifier, RTRBMSequenceModel

SMALL = {"n_shared": 8, "embedding_size": 4, "window": 3}
CLASSIFIERS = [
    {"n_hidden": 12, **SMALL},
    {"n_hidden": 9, "n_groups": 1, **SMALL},
    {"n_hidden": 0},
    {"n_hidden": 4, "inference": "exact", **SMALL},
    {"n_hidden": 4, "solver": "cg", "n_shared": 0, "embedding_size": 0, "window": 2},
]


@pytest.mark.parametrize("parameters", CLASSIFIERS)
def test_a_classifier_with_nothing_left_to_chance_is_the_cpus(gpu, words, parameters):
    X = ["", *words[::400]]
    shared = {"max_iter": 1, "noise": 0.0, "learning_rate": 0.002, "early_stopping": False}
    shared |= {"ngram_order": 0, "pair_span": 0, "dropout": 0.0, "batch_size": 1000, **parameters}
    # The classes start alike, so the first gradient of the lower layers is only rounding error.
    start = fit(mean_field(warm_start=True, validation_fraction=0, **shared), X)
    on_cpu, on_gpu = (fit(deepcopy(start).set_params(device=name), X) for name in ("cpu", gpu))
    np.testing.assert_allclose(on_gpu.loss_curve_, on_cpu.loss_curve_, rtol=1e-4)
    np.testing.assert_allclose(outputs(on_gpu, X), outputs(on_cpu, X), atol=0.01)


@pytest.mark.parametrize(
    ("make", "parameters"),
    [
        (rtrbm, {"n_hidden": 37, "ngram_order": 3}),
        *((mean_field, each) for each in CLASSIFIERS[:-1]),
    ],
)
def test_one_model_predicts_alike_on_both_devices(gpu, places, make, parameters):
    names, countries = (column[:101] for column in places)
    model = make(**parameters).partial_fit(names, countries)
    methods = ["predict_proba", "score_samples", "transform", "explain", "hidden_activities"]
    methods = [getattr(model, name) for name in methods if hasattr(model, name)]
    expected = [method(["", *names]) for method in methods]
    model.set_params(device=gpu)
    for method, values in zip(methods, expected, strict=True):
        for result, row in zip(method(["", *names]), values, strict=True):
            assert isinstance(result, np.ndarray | np.floating)
            np.testing.assert_allclose(result, row, rtol=1e-4, atol=1e-5)
        assert len(method([""])) == 1


def test_a_full_fit_reaches_the_same_test_loss(gpu, words):
    train, test = words[::8], words[3::8]
    models = [
        RTRBMSequenceModel(16, max_iter=8, device=name, random_state=0) for name in ("cpu", gpu)
    ]
    on_cpu, on_gpu = (np.log(model.fit(train).perplexity(test)) for model in models)
    assert on_gpu == pytest.approx(on_cpu, abs=0.02)
    assert len(samples(models[1], 3)) == 3


def test_a_classifier_learns_signals_on_a_gpu(gpu):
    rng = np.random.default_rng(0)
    y = np.arange(160) % 2
    X = [
        np.linspace(-1, 1, n)[:, None] * [1 - 2 * label, 0] + rng.normal(0, 0.5, (n, 2))
        for label, n in zip(y, rng.integers(5, 12, len(y)), strict=True)
    ]
    model = mean_field(n_shared=8, window=3, ngram_order=0, max_iter=1, device=gpu)
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


@pytest.mark.parametrize(("make", "parameters"), [(rtrbm, {}), (mean_field, {"noise": 0.0})])
def test_partial_fit_continues_across_devices(gpu, make, parameters):
    y = np.arange(len(WORDS)) % 2
    moved = make(device=gpu, dropout=0.0, **parameters).partial_fit(WORDS, y)
    stayed = make(dropout=0.0, **parameters).partial_fit(WORDS, y)
    for model in (moved.set_params(device="cpu"), stayed):
        model.partial_fit(WORDS, y)
    np.testing.assert_allclose(outputs(moved, WORDS), outputs(stayed, WORDS), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_pickle_from_a_gpu_opens_without_cupy(gpu, monkeypatch, wrapped):
    model = fit(GenerativeClassifier(rtrbm(device=gpu)) if wrapped else rtrbm(device=gpu), WORDS)
    expected, saved = outputs(model, WORDS), pickle.dumps(model)
    monkeypatch.setitem(sys.modules, "cupy", None)
    opened = pickle.loads(saved)
    with pytest.raises(RuntimeError, match="needs CuPy"):
        outputs(opened, WORDS)
    opened.set_params(**{"estimator__device" if wrapped else "device": "cpu"})
    np.testing.assert_allclose(outputs(opened, WORDS), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("make", "parameters"), [(rtrbm, {}), (mean_field, SMALL)])
def test_a_parallel_search(gpu, words, make, parameters):
    # Worker processes would not have the double, so on the host the two jobs are threads.
    backend = "threading" if sys.modules["cupy"].__name__ != "cupy" else "loky"
    search = GridSearchCV(
        make(device=gpu, max_iter=1, handle_unknown="ignore", **parameters),
        {"n_hidden": [2, 4]},
        cv=2,
        n_jobs=2,
    )
    with joblib.parallel_config(backend):
        fit(search, words[::400])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
