"""The GPU path. The oracle tests in the other folders also run on it, through ``device``."""

import pickle
import sys

import joblib
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from support.models import WORDS, fit, mean_field, outputs, rtrbm, samples

from sklearn_seqbm import GenerativeClassifier, RTRBMSequenceModel

VARIANTS = [
    (rtrbm, {"n_hidden": 37}),
    (rtrbm, {"n_hidden": 5, "gradient": "cd", "solver": "sgd", "bptt_steps": 3}),
    (mean_field, {"n_hidden": 12}),
    (mean_field, {"n_hidden": 0}),
    (mean_field, {"n_hidden": 6, "inference": "exact"}),
    (mean_field, {"n_hidden": 4, "solver": "cg"}),
    (mean_field, {"n_hidden": 4, "generative_weight": 0.2, "ngram_order": 0}),
]


@pytest.mark.parametrize(("make", "parameters"), VARIANTS)
def test_a_fit_matches_the_cpu(gpu, words, make, parameters):
    X, test = ["", *words[::40]], ["", *words[7::90], "abc" * 15]
    shared = {"max_iter": 1, "handle_unknown": "ignore", "learning_rate": 0.002, **parameters}
    on_cpu, on_gpu = (fit(make(device=name, **shared), X) for name in ("cpu", gpu))
    np.testing.assert_allclose(on_gpu.loss_curve_, on_cpu.loss_curve_, rtol=0.01)
    np.testing.assert_allclose(outputs(on_gpu, test), outputs(on_cpu, test), rtol=0.05, atol=0.05)
    assert len(samples(on_gpu, 3)) == 3


@pytest.mark.parametrize(("make", "parameters"), VARIANTS)
def test_one_model_scores_alike_on_both_devices(gpu, places, make, parameters):
    names, countries = (column[:301] for column in places)
    model = make(**parameters).fit(names, countries)
    methods = [m for m in ("predict_proba", "score_samples", "transform") if hasattr(model, m)]
    expected = [getattr(model, method)(["", *names]) for method in methods]
    model.set_params(device=gpu)
    for method, values in zip(methods, expected, strict=True):
        result = getattr(model, method)(["", *names])
        assert type(result) is np.ndarray
        np.testing.assert_allclose(result, values, rtol=1e-4, atol=1e-6)


def test_a_full_fit_reaches_the_same_test_loss(gpu, words):
    train, test = words[::8], words[3::8]
    models = [
        RTRBMSequenceModel(16, max_iter=8, device=name, random_state=0) for name in ("cpu", gpu)
    ]
    on_cpu, on_gpu = (np.log(model.fit(train).perplexity(test)) for model in models)
    assert on_gpu == pytest.approx(on_cpu, abs=0.02)


@pytest.mark.parametrize("make", [rtrbm, mean_field])
def test_partial_fit_continues_across_devices(gpu, make):
    y = np.arange(len(WORDS)) % 2
    moved, stayed = make(device=gpu).partial_fit(WORDS, y), make().partial_fit(WORDS, y)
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


@pytest.mark.parametrize("make", [rtrbm, mean_field])
def test_a_parallel_search(gpu, words, make):
    # Worker processes would not have the double, so on the host the two jobs are threads.
    backend = "threading" if sys.modules["cupy"].__name__ != "cupy" else "loky"
    search = GridSearchCV(
        make(device=gpu, handle_unknown="ignore"), {"n_hidden": [4, 8]}, cv=2, n_jobs=2
    )
    with joblib.parallel_config(backend):
        fit(search, words[::100])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
