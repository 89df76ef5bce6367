"""Bad input is refused with its cause and row, and a fitted model is left as it was."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from support.models import CLASSIFIERS, EVERY_MODEL, WORDS, fit, mean_field, outputs, rtrbm, samples

from sklearn_seqbm import END

every_model = pytest.mark.parametrize("make", EVERY_MODEL)
REFUSED = [
    ("hello", "Wrap it in a list"),
    (None, "collection of sequences"),
    ({"cat", "dog"}, "no order"),
    ({"cat": 2, "dog": 1}, "got dict"),
    (["cat", None], "row 1.*keep_default_na=False"),
    (["cat", float("nan")], "row 1.*keep_default_na=False"),
    (pd.Series(["cat", pd.NA], dtype="string"), "row 1.*keep_default_na=False"),
    ([["a"], ["b", None]], "row 1.*missing"),
    ([["a"], ["b", pd.NA]], "row 1.*missing"),
    (["0471", 4705411], "row 1.*not a sequence.*dtype=str"),
    (pd.DataFrame({"code": [471, 4705411]}), "row 0.*dtype=str"),
    (["cat", ["c", "a"]], r"mixes strings \(row 0\) with lists of symbols \(row 1\)"),
    ([b"ACGT", b"A"], "bytes in row 0"),
    ([["a"], {"a", "b"}], "set in row 1"),
    ([["a"], {"a": 1}], "dict in row 1"),
    ([["a"], ["b", ["c"]]], "not hashable in row 1"),
    ([["a"], ["b", END]], "row 1.*added by the model"),
    ([np.zeros(2), np.zeros((2, 2))], r"shape \(2, 2\) in row 1"),
    (np.zeros((2, 2, 2)), "one or two dimensions"),
    (sparse.eye(2, format="csr"), "sparse"),
]


@every_model
def test_what_is_not_a_collection_of_sequences(make):
    model = fit(make(), WORDS)
    before = outputs(model, WORDS)
    for X, message in REFUSED:
        for method in ("fit", "partial_fit", "predict"):
            if hasattr(model, method):
                with pytest.raises((TypeError, ValueError), match=message):
                    getattr(model, method)(*([X] if method == "predict" else [X, [0, 1]]))
    np.testing.assert_array_equal(outputs(model, WORDS), before)


@every_model
@pytest.mark.parametrize("X", [[], ["", ""], [[], []]])
def test_nothing_to_learn_from(make, X):
    model = make()
    with pytest.raises(ValueError, match="nothing to learn from"):
        fit(model, X)
    for call in (lambda: outputs(model, WORDS), lambda: samples(model, 1), lambda: model.symbols_):
        with pytest.raises(NotFittedError):
            call()


@every_model
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "-1.0 in row 1"),
        ([1, np.nan], "nan in row 1"),
        ([0, 0], "zero"),
        ([1], "2 rows"),
        (["a", 1], "number"),
    ],
)
def test_bad_weights(make, weights, message):
    with pytest.raises(ValueError, match=message):
        fit(make(), ["a", "b"], sample_weight=weights)


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["x", "x"], "one class"),
        (["x", np.nan], "missing label.*row 1"),
        (pd.Series(["x", None]), "missing label.*row 1"),
        (["x", 1], "mixes strings"),
        ([0.5, 1.5], "continuous"),
        ([0, 1, 2], "2 and 3"),
    ],
)
def test_bad_labels(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(["a", "b"], y)


@every_model
@pytest.mark.parametrize(
    "parameters",
    [
        {"separator": ""},
        {"handle_unknown": "skip"},
        {"alphabet": "aba"},
        {"alphabet": []},
        {"alphabet": 3},
    ],
)
def test_bad_input_parameters(make, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        fit(make(**parameters), WORDS)


@every_model
def test_real_valued_features_by_mistake(make):
    with pytest.raises(
        ValueError, match=r"100,000 distinct symbols; the limit is 50,000.*quantise"
    ):
        fit(make(), np.random.default_rng(0).random((1000, 100)))


@pytest.mark.parametrize(
    ("make", "parameters", "message"),
    [
        (rtrbm, {"n_hidden": 10**6}, r"n_hidden must be.*8192"),
        (
            rtrbm,
            {"n_hidden": 8000, "alphabet": range(40_000), "handle_unknown": "ignore"},
            "limit is.*Lower n_hidden",
        ),
        (rtrbm, {"cd_steps": (1, 0)}, "cd_steps"),
        (rtrbm, {"device": "gpu"}, "device must be"),
        (mean_field, {"n_hidden": 30, "n_groups": 1, "inference": "exact"}, "is 8. Raise n_groups"),
        (mean_field, {"n_hidden": 10**8}, "limit is.*Lower n_hidden"),
        (mean_field, {"n_hidden": 5, "n_groups": 2}, "equal groups"),
        (mean_field, {"temperatures": (3, 2)}, "ends at 1"),
        (mean_field, {"solver": "cg", "generative_weight": 0.1}, "needs an exact loss"),
        (mean_field, {"class_weight": {0: -1}}, "class_weight"),
        (mean_field, {"class_weight": {"a": 2}}, "not among the classes"),
    ],
)
def test_limits_and_bad_settings(make, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(make(**parameters), WORDS)
