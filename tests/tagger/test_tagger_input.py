"""The forms of sequences and tags that the tagger takes, and those that it refuses."""

import numpy as np
import pandas as pd
import pytest
from support.models import WORDS, Tensor, tagger, vowel_tags

TAGS = vowel_tags(WORDS)
LISTS = list(map(list, TAGS))
DICTS = [[{"letter": letter} for letter in word] for word in WORDS]
FRAMES = [np.array([[ord(c) / 7, t, 1] for t, c in enumerate(word)]) for word in WORDS]


def proba(X, y, test=None, **parameters):
    return np.concatenate(tagger(**parameters).fit(X, y).predict_proba(X if test is None else test))


def padded(rows):
    return [[*row, *[None] * (5 - len(row))] for row in rows]


@pytest.mark.parametrize(
    ("X", "y", "parameters"),
    [
        (list(map(list, WORDS)), LISTS, {}),
        (iter(WORDS), (iter(tags) for tags in TAGS), {}),
        (np.array(WORDS), np.array(TAGS), {}),
        ([" ".join(word) for word in WORDS], [" ".join(t) for t in TAGS], {"separator": " "}),
        ([f"{word}\r\n" for word in WORDS], [f"{tags}\r\n" for tags in TAGS], {}),
        (pd.Series(WORDS, range(10, 0, -1)), pd.Series(LISTS), {}),
        (pd.DataFrame({"word": WORDS}), pd.DataFrame({"tags": TAGS}), {}),
        (WORDS, [pd.Series(tags, dtype="category") for tags in LISTS], {}),
        (WORDS, [Tensor([tag == "V" for tag in tags]) for tags in TAGS], {}),
        (np.array(padded(WORDS)), np.array(padded(TAGS)), {}),
        ([*WORDS, ""], [*TAGS[:5], *LISTS[5:], []], {}),
    ],
)
def test_forms_of_one_input_give_one_model(X, y, parameters):
    found = proba(X, y, list(map(list, WORDS)), **parameters)
    np.testing.assert_array_equal(found, proba(WORDS, TAGS))


@pytest.mark.parametrize(
    "form",
    [
        lambda letter: {"letter": letter, "absent": False},
        lambda letter: {"letter": [letter]},
        lambda letter: {"letter": {letter: np.True_}},
        lambda letter: {f"letter={letter}": 1e6},
        lambda letter: [f"letter={letter}"],
    ],
)
def test_forms_of_features_give_one_model(form):
    X = [list(map(form, word)) for word in WORDS]
    np.testing.assert_allclose(proba(X, TAGS), proba(DICTS, TAGS), atol=1e-6)
    np.testing.assert_array_equal(proba(pd.Series(X), TAGS), proba(X, TAGS))


def test_units_do_not_change_the_tags_of_frames():
    rescaled = [frames * [1e6, 1e-6, 3] + [5, 0, 1] for frames in FRAMES]
    np.testing.assert_allclose(proba(rescaled, TAGS), proba(FRAMES, TAGS), atol=1e-3)


@pytest.mark.parametrize("pair", [("no", "yes"), (False, True), (-5, 10**12)])
def test_tags_come_back_as_given(pair):
    y = [[pair[tag == "V"] for tag in tags] for tags in TAGS]
    predicted = tagger(max_iter=20).fit(WORDS, y).predict(WORDS)
    assert predicted == y and type(predicted[0][0]) is type(pair[0])


@pytest.mark.parametrize("missing", [np.nan, pd.NA])
def test_every_missing_value_is_an_unlabelled_step(missing):
    y = [[None, *tags[1:]] for tags in TAGS]
    other = [[missing, *tags[1:]] for tags in TAGS]
    np.testing.assert_array_equal(proba(WORDS, other), proba(WORDS, y))


@pytest.mark.parametrize("X", [WORDS, DICTS, FRAMES])
def test_empty_sequences_and_empty_batches(X):
    model = tagger().fit(X, TAGS)
    empty = X[0][:0]
    assert model.predict([]) == model.predict_proba([]) == []
    assert model.predict([empty]) == [[]]
    assert model.predict([empty, X[0], empty]) == [[], *model.predict(X[:1]), []]
    assert model.predict_proba([empty])[0].shape == (0, 2)


def test_unknown_symbols_and_other_cases():
    model = tagger().fit(WORDS, TAGS)
    assert model.predict(["TACO"]) == model.predict(["taco"])
    with pytest.warns(UserWarning, match="unknown symbols"):
        assert np.isfinite(model.predict_proba(["xyz"])[0]).all()
    with pytest.raises(ValueError, match="unknown symbols"):
        model.set_params(handle_unknown="error").predict(["cax"])


def test_awkward_symbols_are_ordinary():
    X = [["\ud800", "\0", "<end>", 1, "1", 10**12]]
    assert tagger(max_iter=50).fit(X, ["abcabc"]).predict(X) == [[*"abcabc"]]


def test_more_words_than_an_alphabet_may_have():
    X = np.arange(51_000).reshape(-1, 30)
    assert len(tagger(n_hidden=0, window=1).partial_fit(X, X % 2).symbols_) == 51_002


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("cat", "CVC", "Wrap it in a list"),
        (["cat"], "CVC", "list of tags for each sequence"),
        ([], [], "nothing to learn"),
        (["", ""], ["", ""], "nothing to learn"),
        (["cat", "at"], ["CVC", "V"], "Row 1 has 2 step.* but 1 tag"),
        (["cat", "at"], ["CVC", "VCC"], "Row 1 has 2 step.* but 3 tag"),
        (FRAMES[:2], [[0, 1, 0], [0, 1]], "Row 1 has 3 step"),
        (["cat"], ["C", "V", "C"], "inconsistent numbers"),
        (["cat", "at"], [0, 1], "row 0.*MeanFieldStringClassifier"),
        (["cat", "at"], ["CVC", None], "None in row 1"),
        (["cat", "at"], ["CCC", "CC"], "one class only"),
        (["at"], [[None, None]], "nothing to learn"),
        (["at", "at"], [[0, 1], [0.5, 1]], "row 1.*continuous"),
        (["at", "at"], [[0, 1], [np.inf, 1]], "row 1"),
        (["at", "at"], [[0, 1], ["a", 1]], "mixes.*row 1"),
        (["at"], [np.eye(2)], "list in place of a tag in row 0"),
        (["cat", None], ["CVC", "C"], "row 1"),
        ([[{"a": 1}], [{"a": np.nan}]], ["C", "V"], "NaN.*row 1, step 0"),
        ([[{"a": 1}], [{"a": None}]], ["C", "V"], "row 1.*'a' has the value None"),
        ([[{"a": 1}], ["word"]], ["C", "V"], "row 1.*not a dict"),
        ([[{"a": 1}], "w"], ["C", "V"], "row 1"),
        ([{"a": 1}, {"a": 2}], ["C", "V"], "dict in row 0"),
        ([FRAMES[0], FRAMES[1] + np.inf], TAGS[:2], "row 1"),
    ],
)
def test_refusals_name_the_cause_and_the_row(X, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tagger().fit(X, y)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [(WORDS, DICTS), (DICTS, WORDS), (DICTS, FRAMES), (FRAMES, DICTS), (FRAMES, WORDS)],
)
def test_another_kind_of_step_than_in_fit_is_refused(fitted, given):
    with pytest.raises((TypeError, ValueError), match="row 0"):
        tagger().fit(fitted, TAGS).predict(given)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"window": 4}, "odd"), ({"n_hidden": 10**7}, "too many for memory")],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        tagger(**parameters).fit(WORDS, TAGS)
