"""Bad input is refused with its cause and row, and a fitted model is left as it was."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from support.models import (
    CLASSIFIERS,
    EVERY_MODEL,
    SEQUENCE_MODELS,
    WORDS,
    fit,
    gaussian_hmm,
    generative,
    hmm,
    mean_field,
    outputs,
    rtrbm,
    samples,
)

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
    (np.array([[0, 1, 2], [2, np.nan, 1]]), "row 1.*missing.*pad the ends"),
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


@pytest.mark.parametrize(
    "make", [*SEQUENCE_MODELS, generative, partial(mean_field, input_type="symbols")]
)
@pytest.mark.parametrize("shape", [(10, 100), (10, 4, 3)])
def test_real_valued_frames_point_to_the_quantiser(make, shape):
    X = np.random.default_rng(0).random(shape)
    for form in (X, list(X)):
        with pytest.raises(ValueError, match="FrameQuantizer"):
            fit(make(), form)
        with pytest.raises(ValueError, match="FrameQuantizer"):
            outputs(fit(make(), [[0, 1], [1]]), form)


@every_model
def test_an_alphabet_past_the_limit(make):
    with pytest.raises(ValueError, match="50,002 distinct symbols; the limit is 50,000"):
        fit(make(), np.arange(50_002).reshape(2, -1))


@every_model
def test_sequences_stacked_in_a_column(make):
    column = np.array([3, 5, 8] * 5)[:, None]
    with pytest.raises(ValueError, match=r"X = np.split\(X, np.cumsum\(lengths\)\[:-1\]\)"):
        make().fit(column, [6, 9])
    model = fit(make(), np.split(column, np.cumsum([6, 9])[:-1]))
    assert model.symbols_[:-2].tolist() == [3, 5, 8]
    if not is_classifier(model):
        with pytest.raises(ValueError, match=r"np\.split"):
            model.score(column, [6, 9])
        with pytest.raises(ValueError, match=r"np\.split"):
            model.fit(column)


@every_model
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"id": range(3), "name": WORDS[:3]}),
        pd.DataFrame({"id": ["1", "2", "3"], "name": WORDS[:3]}),
        pd.DataFrame({"name": WORDS, "count": [3, 1] * 5}),
        pd.DataFrame({"name": WORDS, "country": ["Peru", "Chad"] * 5}),
        pd.DataFrame({"name": WORDS, "count": [None, *range(9)]}),
        np.array([WORDS, range(10)]).T,
    ],
)
def test_a_table_of_fields(make, table):
    with pytest.raises(ValueError, match=r"column ('name'|0) seems to hold whole.*Pass one column"):
        fit(make(), table)
    with pytest.raises(ValueError, match="Pass one column"):
        outputs(fit(make(), WORDS), table)


@every_model
@pytest.mark.parametrize(
    "rows",
    [
        [["open", "close"], ["read", "write"]],
        [["open", "read"], ["read", "close"], ["close", "seek"], ["seek", "open"]],
        [["K", "AE"], ["SH", "IY"], ["TH", "UW"], ["CH", "OW"]],
        [["open", 1], ["close", 2]] * 15,
    ],
)
def test_a_table_with_a_symbol_in_each_cell(make, rows):
    table = pd.DataFrame(rows, columns=["first", "second"])
    expected = outputs(fit(make(), rows), rows)
    np.testing.assert_array_equal(outputs(fit(make(), table), table), expected)


@pytest.mark.parametrize("n_rows", [20, 50, 300])
def test_a_padded_table_of_running_text_is_no_table_of_fields(words, n_rows):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, len(words) + 1)
    lengths = rng.integers(3, 9, n_rows)
    rows = [rng.choice(words, length, p=shares / shares.sum()).tolist() for length in lengths]
    rows[0] = [*words[:9], "1999"]
    expected = outputs(fit(generative(), rows), rows)
    np.testing.assert_array_equal(outputs(fit(generative(), pd.DataFrame(rows)), rows), expected)


@every_model
def test_a_string_is_not_spelt_out_to_a_model_of_words(make):
    model = fit(make(), [["we", "pick", "beans"], ["a", "pick"]])
    with pytest.raises(TypeError, match=r"string in row 1.*text\.split"):
        outputs(model, ["", "we pick beans"])
    spaced = fit(make(separator=" "), [["we", "pick", "beans"], ["a", "pick"]])
    np.testing.assert_array_equal(outputs(spaced, ["we pick"]), outputs(model, [["we", "pick"]]))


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
        (mean_field, {"generative_weight": 0.1}, "partition function"),
        (mean_field, {"class_weight": {0: -1}}, "class_weight"),
        (mean_field, {"class_weight": {"a": 2}}, "not among the classes"),
    ],
)
def test_limits_and_bad_settings(make, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(make(**parameters), WORDS)


TAGS = ["".join("V" if letter in "ao" else "C" for letter in word) for word in WORDS]


@pytest.mark.parametrize("make", [*CLASSIFIERS, hmm, gaussian_hmm])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (WORDS, TAGS),
        (WORDS, [list(tags) for tags in TAGS]),
        (WORDS, list("".join(TAGS))),
        ([" ".join(word) for word in WORDS], [" ".join(tags) for tags in TAGS]),
        (np.eye(4, dtype=int), np.eye(4, dtype=int)),
    ],
)
def test_a_tag_for_each_step_points_to_the_tagger(make, X, y):
    with pytest.raises(ValueError, match="SequenceTagger"):
        make().fit(X, y)


def test_class_names_as_long_as_the_sequences_are_not_tags():
    model = mean_field().fit(["cat", "cot", "dog", "dig"], ["pet", "bed", "pet", "bed"])
    assert model.classes_.tolist() == ["bed", "pet"]
