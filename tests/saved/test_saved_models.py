"""Saved models keep opening. The files in ``format_N`` are never written again."""

import io
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss
from support.models import EVERY_MODEL, WORDS, fit, mean_field, ngram, outputs, rtrbm

import sklearn_seqbm
from sklearn_seqbm import END, UNKNOWN
from sklearn_seqbm._saved.migrations import FORMAT_VERSION

HERE = Path(__file__).parent
SAVED = sorted(HERE.glob("format_*/*.pickle"))
OLD_CLASSIFIERS = sorted(HERE.glob("format_[1-6]/mean_field*.pickle"))
LEARNERS = [
    path for path in SAVED if not path.stem.startswith(("hmm", "gen", "quant", "det", "tag"))
]
FIRST_FORMATS = {
    "FrameQuantizer": 7,
    "GaussianHMMSequenceModel": 7,
    "SequenceAnomalyDetector": 7,
    "SequenceTagger": 8,
}

REOPEN = """
import pickle, sys, joblib, skops.io
for stem in sys.argv[1:]:
    data, method = pickle.load(open(stem + ".data", "rb"))
    models = [
        pickle.load(open(stem + ".pickle", "rb")),
        joblib.load(stem + ".joblib", mmap_mode="r"),
        skops.io.load(stem + ".skops", trusted=skops.io.get_untrusted_types(file=stem + ".skops")),
    ]
    results = [getattr(model, method)(data[0]) for model in models]
    if hasattr(models[0], "partial_fit"):
        results += [getattr(model.partial_fit(*data), method)(data[0]) for model in models]
    pickle.dump(results, open(stem + ".results", "wb"))
"""


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.split(".")[0] == "numpy" or (
            module == "sklearn_seqbm" and name in sklearn_seqbm.__all__
        )
        return super().find_class(module, name)


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


def ready_to_stream(model):
    return model.set_params(solver="adam") if getattr(model, "solver", "") == "cg" else model


def test_every_format_version_has_every_estimator():
    estimators = set(sklearn_seqbm.__all__) - {"END", "UNKNOWN"}
    for version in range(1, FORMAT_VERSION + 1):
        paths = HERE.glob(f"format_{version}/*.pickle")
        names = {type(pickle.loads(path.read_bytes())[0]).__name__ for path in paths}
        assert names == {name for name in estimators if FIRST_FORMATS.get(name, 1) <= version}


@pytest.mark.parametrize("path", SAVED, ids=name_of)
def test_an_old_model_opens_whole(path):
    model, data, expected = PublicOnly(io.BytesIO(path.read_bytes())).load()
    assert model.get_params(deep=False).keys() <= vars(model).keys()
    for method, values in expected.items():
        np.testing.assert_allclose(getattr(model, method)(data[0]), values, rtol=1e-4, atol=1e-6)
    options = {"n_steps": 2} if isinstance(model, sklearn_seqbm.BernoulliRTRBM) else {}
    if hasattr(model, "sample"):
        assert len(model.sample(2, **options)) == 2


def new_rows(model, data):
    """Give rows in the model's alphabet, of a kind that it has not seen."""
    if isinstance(model, sklearn_seqbm.BernoulliRTRBM):
        return ([np.ones((length, 3)) for length in range(1, 21)],)
    if not hasattr(model, "symbols_"):
        rng = np.random.default_rng(0)
        X = [rng.normal((i % 2, 1 - i % 2), 1, (30, 2)) for i in range(40)]
        return X, list(model.classes_) * 20
    first, second = model.symbols_[:2]
    X = [[symbol] * length for length in range(3, 23) for symbol in (first, second)]
    return (X, list(model.classes_) * 20) if is_classifier(model) else (X,)


def loss_on(model, rows):
    if is_classifier(model):
        return log_loss(rows[1], model.predict_proba(rows[0]))
    return -model.score(rows[0])


@pytest.mark.parametrize("path", LEARNERS, ids=name_of)
def test_an_old_model_goes_on_learning(path):
    model, data, _ = pickle.loads(path.read_bytes())
    rows = new_rows(model, data)
    before = loss_on(model, rows)
    for _ in range(5):
        ready_to_stream(model).partial_fit(*rows)
    assert loss_on(model, rows) < 0.98 * before


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_rtrbm_from_before_the_counts_stays_without_them(version):
    model, data, _ = pickle.loads((HERE / f"format_{version}/rtrbm.pickle").read_bytes())
    assert model.ngram_order == model.ngram_share_ == model.partial_fit(*data).ngram_share_ == 0
    with pytest.raises(ValueError, match="ngram_order was 0"):
        model.set_params(ngram_order=3).partial_fit(*data)


@pytest.mark.parametrize("path", OLD_CLASSIFIERS, ids=name_of)
def test_an_old_classifier_explains_itself_and_drops_its_rows(path):
    model, (X, y), expected = pickle.loads(path.read_bytes())
    assert (model.embedding_size, model.n_shared, model.input_type) == (0, 0, "symbols")
    totals = [evidence.sum(axis=0) for evidence in model.explain(X)]
    np.testing.assert_allclose(softmax(totals, axis=1), expected["predict_proba"], atol=1e-4)
    assert b"memory" not in pickle.dumps(model)
    X, y = new_rows(model, (X, y))
    assert clone(model).set_params(**model.resolved_params_, max_iter=8).fit(X, y).score(X, y) > 0.9
    assert model.set_params(warm_start=True, max_iter=8).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("version", [6, 7])
def test_an_old_exact_model_names_the_parameters_that_inference_chose(version):
    model, data, _ = pickle.loads((HERE / f"format_{version}/mean_field_exact.pickle").read_bytes())
    assert (model.generative_weight, model.window, model.n_shared) == (1, 1, 0)
    assert clone(model).fit(*data).symbol_weights_.shape == model.symbol_weights_.shape


@pytest.mark.parametrize(
    "path", [*OLD_CLASSIFIERS, HERE / "format_7/mean_field.pickle"], ids=name_of
)
def test_an_old_classifier_learns_new_symbols(path):
    model, _, _ = pickle.loads(path.read_bytes())
    rows = ["x" * n for n in range(3, 9)] + ["y" * n for n in range(3, 9)], model.classes_.repeat(6)
    before = loss_on(ready_to_stream(model).partial_fit(*rows), rows)
    assert model.symbols_[-4:-2].tolist() == ["x", "y"]
    assert loss_on(model.partial_fit(*rows), rows) < before


@pytest.mark.parametrize("name", ["format_5/mean_field_streamed", "format_6/mean_field_every_part"])
def test_retired_terms_keep_their_say_while_the_rest_learns(name):
    model, (X, y), _ = pickle.loads((HERE / f"{name}.pickle").read_bytes())
    proba = model.partial_fit(X, y).predict_proba(X)
    couplings = model._machine_.couplings
    for retired in ("exemplars", "side_network"):
        others = [coupling for coupling in couplings if coupling.name != retired]
        model._machine_ = replace(model._machine_, couplings=others)
        assert not np.allclose(model.predict_proba(X), proba, rtol=1e-3)


@pytest.mark.parametrize("make", EVERY_MODEL)
def test_a_new_pickle_names_only_public_classes(make):
    model = fit(make(), np.array(WORDS))
    opened, symbols = PublicOnly(io.BytesIO(pickle.dumps((model, model.symbols_)))).load()
    assert symbols[-2] is END and symbols[-1] is UNKNOWN
    np.testing.assert_array_equal(outputs(opened, WORDS), outputs(model, WORDS))


def test_round_trips_in_another_process(tmp_path):
    cases = {}
    for path in SAVED:
        model, data, expected = pickle.loads(path.read_bytes())
        stem, method = str(tmp_path / name_of(path)), next(iter(expected))
        cases[stem] = ready_to_stream(model), data, method
        Path(f"{stem}.data").write_bytes(pickle.dumps((data, method)))
        Path(f"{stem}.pickle").write_bytes(pickle.dumps(model))
        joblib.dump(model, f"{stem}.joblib")
        skops.io.dump(model, f"{stem}.skops")
    subprocess.run([sys.executable, "-c", REOPEN, *cases], check=True)
    for stem, (model, data, method) in cases.items():
        expected = [getattr(model, method)(data[0])] * 3
        if hasattr(model, "partial_fit"):
            expected += [getattr(model.partial_fit(*data), method)(data[0])] * 3
        np.testing.assert_array_equal(
            pickle.loads(Path(f"{stem}.results").read_bytes()), expected, stem
        )


def test_a_newer_format_is_refused():
    state = ngram().fit(WORDS).__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade sklearn-seqbm"):
        ngram().__setstate__(state)


@pytest.mark.parametrize("make", [rtrbm, mean_field])
def test_a_seed_gives_the_same_model_in_another_process(make):
    X = [[word, *word] for word in WORDS]
    script = (
        "import pickle, sys; m, *data = pickle.load(sys.stdin.buffer);"
        "pickle.dump(m.fit(*data), sys.stdout.buffer)"
    )
    sent = pickle.dumps((make(), X, [0, 1] * 5))
    there = subprocess.run(
        [sys.executable, "-c", script], input=sent, capture_output=True, check=True
    )
    np.testing.assert_array_equal(
        outputs(pickle.loads(there.stdout), X), outputs(fit(make(), X), X)
    )
