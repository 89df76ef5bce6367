"""What holds for every estimator of real-valued frames."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from support.models import FRAME_MODELS, fit, outputs

from sklearn_seqbm import BernoulliRTRBM, GenerativeClassifier
from sklearn_seqbm.datasets import load_japanese_vowels

every_model = pytest.mark.parametrize("make", FRAME_MODELS)
X = [x[:, :3] for x in load_japanese_vowels().data[::27]]
NAMES = ["x", "y", "z"]


def results(model, X):
    return outputs(model, X) if hasattr(model, "score") else np.concatenate(model.transform(X))


@every_model
def test_containers_and_columns(make):
    expected = results(fit(make(), X), X)
    model = fit(make(), (pd.DataFrame(x, columns=NAMES) for x in X), len(X))
    assert model.n_features_in_ == 3 and model.feature_names_in_.tolist() == NAMES
    reordered = [pd.DataFrame(x, columns=NAMES)[["z", "x", "y"]] for x in X]
    np.testing.assert_array_equal(results(model, reordered), expected)
    np.testing.assert_array_equal(results(model, iter(X)), expected)
    alone = np.concatenate([results(model, [x]) for x in X])
    np.testing.assert_allclose(alone, expected, rtol=1e-5, atol=1e-5)
    assert not hasattr(fit(model, X), "feature_names_in_")


@every_model
def test_padded_tables_may_differ_in_width(make):
    flat = [x[:, 0] for x in X]
    table = pd.DataFrame(flat)
    wider = np.pad(table, ((0, 0), (0, 3)), constant_values=np.nan)
    expected = results(fit(make(), flat), flat)
    np.testing.assert_array_equal(results(fit(make(), table), wider), expected)


@every_model
def test_weights_are_counts(make):
    y, weights = np.arange(10) % 2, np.array([3, 1, 2, 1, 1, 4, 1, 1, 2, 1])
    weighted = make().fit([*X, 1e9 * X[0]], [*y, 7], sample_weight=[*weights, 0])
    rows = np.repeat(np.arange(10), weights)[::-1]
    repeated = make().fit([X[row] for row in rows], y[rows])
    np.testing.assert_allclose(results(weighted, X), results(repeated, X), rtol=1e-4, atol=1e-5)
    for scale in (1, 1e-9):
        model = fit(make(), X, sample_weight=scale * np.geomspace(1, 1e7, 10))
        assert np.isfinite(results(model, X)).all()


@every_model
def test_bad_frames_are_refused_and_lose_nothing(make):
    with pytest.raises(NotFittedError):
        results(make(), X)
    model = fit(make(), X)
    before = results(model, X)
    for bad, message in [
        ([x.T for x in X], "transpose"),
        ([X[0], X[1] * [1, np.nan, 1]], "row 1 has NaN in frame 0, feature 1"),
        ([X[0], X[1][:, :2]], "row 1 has 2 features, but 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(model, bad)
        with pytest.raises(ValueError, match=message):
            results(model, bad)
    with pytest.raises(ValueError, match=r"Wrap it in a list: \[X\]"):
        results(model, X[0])
    with pytest.raises(ValueError, match=r"np\.split"):
        model.fit(np.vstack(X), list(map(len, X)))
    for empty in ([], [np.zeros((0, 3))] * 2):
        with pytest.raises(ValueError, match="nothing to learn from"):
            fit(model, empty)
    np.testing.assert_array_equal(results(model, X), before)


@every_model
def test_ambiguous_shapes_are_questioned(make):
    with pytest.warns(UserWarning, match=r"1 frame\(s\) of 50 features.*transpose") as caught:
        fit(make(), np.random.default_rng(0).random((10, 1, 50)))
    assert len(caught) == 1
    if not is_classifier(make()):
        with pytest.warns(UserWarning, match=r"read as 20 sequences.*Pass \[X\]"):
            make().fit(X[0])


@every_model
def test_saving_names_only_public_classes(make):
    model = fit(make(), [pd.DataFrame(x, columns=NAMES) for x in X])
    saved = skops.io.dumps(model)
    names = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("sklearn_seqbm.") and "._" not in name for name in names)
    assert b"sklearn_seqbm._" not in pickle.dumps(model) and b"sklearn." not in pickle.dumps(model)
    for opened in (skops.io.loads(saved, trusted=names), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(results(opened, X), results(model, X))


@pytest.mark.parametrize("wrap", [clone, GenerativeClassifier])
def test_binary_frames_may_be_named_or_padded(wrap):
    binary = [(x > x.mean(axis=0)) * [1.0, 1, 0] for x in X]
    model = wrap(BernoulliRTRBM(3, max_iter=1, random_state=0))
    fit(model, [pd.DataFrame(x, columns=NAMES) for x in binary])
    expected = outputs(model, binary)
    reordered = [pd.DataFrame(x[:, ::-1], columns=NAMES[::-1]) for x in binary]
    padded = np.array([np.vstack([x, np.full((30 - len(x), 3), np.nan)]) for x in binary])
    for form in (reordered, padded):
        np.testing.assert_array_equal(outputs(model, form), expected)
    with pytest.raises(ValueError, match="row 3 has 2"):
        fit(model, [*binary[:3], 2 * binary[3]])
