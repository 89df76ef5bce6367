"""Input as users really hold it gives the same result as clean input."""

import array
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import is_classifier
from support.models import CLASSIFIERS, EVERY_MODEL, WORDS, Tensor, fit, outputs, samples

from sklearn_seqbm import END, UNKNOWN

every_model = pytest.mark.parametrize("make", EVERY_MODEL)
FORMS = {
    "tuple": tuple,
    "generator": lambda X: (word for word in X),
    "shuffled index": lambda X: pd.Series(X, index=np.arange(len(X))[::-1]),
    "categorical": lambda X: pd.Series(X, dtype="category"),
    "frame": lambda X: pd.DataFrame({"word": X}),
    "frame of lists": lambda X: pd.DataFrame({"word": list(map(list, X))}),
    "polars series": pl.Series,
    "polars lists": lambda X: pl.Series(list(map(list, X))),
    "polars frame": lambda X: pl.DataFrame({"word": X}),
    "arrow": pa.array,
    "arrow chunks": lambda X: pa.chunked_array([X[:3], X[3:]]),
    "arrow table": lambda X: pa.table({"word": X}),
    "U array": np.array,
    "column": lambda X: np.array(X)[:, None],
    "lists": lambda X: list(map(list, X)),
    "arrays": lambda X: [np.array(list(word)) for word in X],
}
if hasattr(np.dtypes, "StringDType"):
    FORMS["StringDType"] = lambda X: np.array(X, dtype=np.dtypes.StringDType())


@every_model
def test_every_container_gives_the_same_model(make):
    expected = outputs(fit(make(), WORDS), WORDS)
    for name, convert in FORMS.items():
        model = fit(make(), convert(WORDS), len(WORDS))
        np.testing.assert_array_equal(outputs(model, convert(WORDS)), expected, name)


def padded(X, blank):
    return [[*row, *[blank] * (5 - len(row))] for row in X]


NUMBERED = [["acot".index(letter) + 3 for letter in word] for word in WORDS]
FORMS_OF_NUMBERS = {
    "tensors": lambda X: list(map(Tensor, X)),
    "items of tensors": lambda X: [list(Tensor(row)) for row in X],
    "array.array": lambda X: [array.array("i", row) for row in X],
    "series": lambda X: list(map(pd.Series, X)),
    "arrow rows": lambda X: list(map(pa.array, X)),
    "columns": lambda X: [np.array(row)[:, None] for row in X],
    "padded with NaN": lambda X: np.array(padded(X, np.nan)),
    "padded with None": lambda X: np.array(padded(X, None)),
    "padded lists": lambda X: padded(X, None),
    "padded frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "padded tensor": lambda X: Tensor(padded(X, np.nan)),
    "last axis of one": lambda X: np.array(padded(X, np.nan))[:, :, None],
    "masked": lambda X: np.ma.masked_equal(padded(X, -1), -1),
}


@every_model
def test_every_container_of_numbers_gives_the_same_model(make):
    clean = fit(make(), NUMBERED)
    for name, convert in FORMS_OF_NUMBERS.items():
        model = fit(make(), convert(NUMBERED))
        assert repr(model.symbols_) == repr(clean.symbols_), name
        result = outputs(model, convert(NUMBERED[:4]))
        np.testing.assert_array_equal(result, outputs(clean, NUMBERED[:4]), name)


@every_model
def test_empty_cells_pad_a_table_of_text(make):
    model = fit(make(), pd.DataFrame(padded(WORDS, "")))
    np.testing.assert_array_equal(outputs(model, WORDS), outputs(fit(make(), WORDS), WORDS))


@every_model
def test_a_two_dimensional_array_has_a_sequence_in_each_row(make):
    X = np.random.default_rng(0).integers(3, size=(8, 4))
    model = fit(make(), X)
    np.testing.assert_array_equal(outputs(model, X), outputs(fit(make(), X.tolist()), X.tolist()))
    assert np.isfinite(outputs(model, [[0], [1, 2]])).all()
    with pytest.raises(ValueError, match="Pass lists for sequences of other lengths"):
        outputs(model, X[:, :3])
    assert not hasattr(fit(model, WORDS), "n_features_in_")


@every_model
@pytest.mark.parametrize(
    "X", [["", "ab", "a", ""], ["a", "b"], ["a", "aaa", "aa"], ["cat", "dog", "emu"]]
)
def test_tiny_data_gives_finite_scores(make, X):
    model = fit(make(), X)
    assert np.isfinite(outputs(model, [*X, ""])).all()
    assert len(outputs(model, [])) == 0 and samples(model, 0) == []
    assert len(samples(model, 4)) == 4


@every_model
@pytest.mark.parametrize("split", [str, lambda word: [word, "x"]])
def test_both_spellings_of_an_accent_are_one_symbol(make, split):
    composed, combining = split("caf\u00e9"), split("cafe\u0301")
    result = outputs(fit(make(), [composed, split("face")]), [composed, combining])
    np.testing.assert_array_equal(result[0], result[1])


@every_model
@pytest.mark.parametrize(
    ("separator", "text"), [(" ", "t\u0283  a\u026a l\td \n"), ("--", "t\u0283--a\u026a--l--d")]
)
def test_separators(make, separator, text):
    model = fit(make(separator=separator), [text, "l", "", "d"])
    assert model.symbols_.tolist() == ["a\u026a", "d", "l", "t\u0283", END, UNKNOWN]
    for sample in filter(None, samples(model, 20)):
        assert set(sample.split(separator)) <= set(model.symbols_)


@every_model
def test_a_declared_alphabet_keeps_its_order_and_may_leave_symbols_out(make):
    with pytest.warns(UserWarning, match="'o'"):
        model = fit(make(alphabet="tzac"), WORDS)
    assert model.symbols_.tolist() == [*"tzac", END, UNKNOWN]
    assert np.isfinite(outputs(model, ["zz"])).all()
    assert set("".join(samples(model, 50))) <= set("tzac")


@every_model
@pytest.mark.parametrize(
    "symbols",
    [[10**12, -5, 7], [1, "1"], ["<end>", "$", "END", "\0", "UNKNOWN"], [("a", 1), ("a", 2), 2.5]],
)
def test_any_hashable_value_is_an_ordinary_symbol(make, symbols):
    model = fit(make(), [symbols, symbols[::-1]])
    assert len(model.symbols_) == len(symbols) + 2
    drawn = {(type(s), s) for sample in samples(model, 200) for s in sample}
    assert drawn == {(type(s), s) for s in symbols}


@every_model
def test_a_very_long_sequence_among_short_ones(make, words):
    X = [*words[:2000], "".join(np.random.default_rng(0).choice(list("abc"), 100_000))]
    model = fit(make(), X)
    assert np.isfinite(outputs(model, X)).all()
    np.testing.assert_allclose(model.predict_proba(X[-2:]).sum(axis=1), 1)
    np.testing.assert_allclose(outputs(model, X[-1:]), outputs(model, X)[-1:], rtol=1e-6)


@every_model
def test_weights_are_counts(make):
    y, weights = np.arange(len(WORDS)) % 2, np.array([3, 1, 2, 1, 1, 4, 1, 1, 2, 1])
    weighted = make().fit([*WORDS, "xyz"], [*y, 7], sample_weight=[*weights, 0])
    repeated = make().fit(np.repeat(WORDS, weights)[::-1], np.repeat(y, weights)[::-1])
    assert weighted.symbols_.tolist() == repeated.symbols_.tolist()
    np.testing.assert_allclose(
        outputs(weighted, WORDS), outputs(repeated, WORDS), rtol=1e-4, atol=1e-5
    )


@every_model
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_counts_up_to_ten_million_give_a_stable_fit(make, words, scale):
    """The ten heavy rows are fitted far better than when the weights are the other way round."""
    X = words[::20]
    counts = scale * np.geomspace(1e7, 1, len(X)).round()
    heavy, light = (outputs(fit(make(), X, sample_weight=w), X) for w in (counts, counts[::-1]))
    assert np.isfinite(heavy).all() and np.isfinite(light).all()
    gains = (heavy - light)[:10]
    if is_classifier(make()):
        gains = gains[np.arange(10), np.arange(10) % 2]
    assert gains.mean() > 0.3


@every_model
def test_nothing_is_left_from_an_earlier_fit(make):
    with warnings.catch_warnings(action="ignore"):
        used = fit(fit(make(), np.eye(40)), WORDS)
    fresh = fit(make(), WORDS)
    assert vars(used).keys() == vars(fresh).keys()
    np.testing.assert_array_equal(outputs(used, WORDS), outputs(fresh, WORDS))
    assert samples(used, 5) == samples(fresh, 5) == samples(fresh, 5)
    assert samples(used, 9, random_state=3) == samples(used, 9, random_state=3) != samples(used, 9)


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize(
    "y", [["no", "yes"], [False, True], pd.Categorical(["no", "yes"]), pl.Series([3, 9])]
)
def test_labels_come_back_as_given(make, y):
    model = make().fit(["aaa", "bbb"], y)
    for labels in (model.predict(["aaa", "bbb"]).tolist(), model.sample(1, y=y[0])[1].tolist()):
        assert labels == list(y)[: len(labels)] and type(labels[0]) is type(y[0])


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("rare", ["0110", ""])
def test_a_class_of_one_among_a_thousand(make, words, rare):
    model = make().fit([*words[:1000], rare], ["word"] * 1000 + ["rare"])
    assert np.isfinite(model.predict_log_proba([rare, "bland"])).all()
    assert model.predict(["bland"]) == "word"
    assert len(model.sample(3, y="rare")[0]) == 3
