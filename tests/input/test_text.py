"""Text as it comes from files and keyboards: padding, case, blank lines and unknown symbols."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, cross_val_score
from support.models import (
    CLASSIFIERS,
    EVERY_MODEL,
    SEQUENCE_MODELS,
    WORDS,
    fit,
    ngram,
    outputs,
    samples,
)

from sklearn_seqbm.metrics import sample_accuracy

every_model = pytest.mark.parametrize("make", EVERY_MODEL)
DEBRIS = {
    "lines": lambda X: io.StringIO("\n".join(X) + "\n").readlines(),
    "windows": lambda X: io.StringIO("\ufeff" + "\r\n".join(X), newline="").readlines(),
    "fixed width": lambda X: [text.ljust(20) for text in X],
    "centred": lambda X: [f"\t{text}\u00a0 " for text in X],
}
NAMES = [word.title() for word in WORDS]


@every_model
@pytest.mark.parametrize("separator", [None, " ", ","])
def test_padding_changes_nothing(make, separator):
    X = [(separator or "").join(word) for word in WORDS]
    clean = fit(make(separator=separator), X)
    for name, spoil in DEBRIS.items():
        np.testing.assert_array_equal(outputs(clean, spoil(X)), outputs(clean, X), name)
        model = fit(make(separator=separator), spoil(X))
        np.testing.assert_array_equal(outputs(model, X), outputs(clean, X), name)


@given(st.lists(st.text("ab ", max_size=4), min_size=1), st.text(" \t\r\n\ufeff\u3000"))
def test_stripping_is_that_of_python(X, padding):
    model = ngram().fit(["a b", "b"])
    expected = model.score_samples([list(text.strip()) for text in X])
    np.testing.assert_array_equal(model.score_samples([padding + x + padding for x in X]), expected)


@every_model
def test_without_strip_spaces_are_symbols(make):
    assert fit(make(strip=False), [" a", "b\n"]).symbols_[:-2].tolist() == ["\n", " ", "a", "b"]


@pytest.mark.parametrize("make", SEQUENCE_MODELS)
def test_a_prefix_keeps_its_trailing_space(make):
    model = fit(make(), ["new york", "newark"])
    expected = model.predict_proba([list("new ")] * 3)
    np.testing.assert_array_equal(model.predict_proba(["new ", " new ", "new \r\n"]), expected)
    assert not np.allclose(model.predict_proba(["new"]), expected[0])
    assert all(text.startswith("new ") for text in model.sample(5, prefix="new "))
    # Where no string had a space, one can only be padding.
    model = fit(make(), WORDS)
    np.testing.assert_array_equal(model.predict_proba(["ca  "]), model.predict_proba(["ca"]))


@every_model
@pytest.mark.parametrize("spoil", [*DEBRIS.values(), lambda X: list(map(str.upper, X))])
def test_exclude_is_read_as_x_is(make, spoil):
    model = fit(make(), WORDS)
    assert samples(model, 40, exclude=spoil(WORDS)) == samples(model, 40, exclude=WORDS)


def test_a_lexicon_is_stripped_too():
    assert sample_accuracy(["cat", "tac"], DEBRIS["windows"](WORDS)) == 0.5


@every_model
@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize("split", [str, lambda text: [text, "-"]])
def test_an_alphabet_of_one_case_takes_either(make, case, split):
    X = [*WORDS, "\u00e7\u03bf\u03c2"]  # The last letter is a sigma that only ends words.
    model = fit(make(handle_unknown="error"), [split(case(text)) for text in X])
    expected = outputs(model, [split(case(text)) for text in X])
    for other in (str.lower, str.upper, str.title):
        np.testing.assert_array_equal(outputs(model, [split(other(text)) for text in X]), expected)


@every_model
def test_a_declared_alphabet_of_one_case_takes_either_in_training(make):
    mixed, clean = (fit(make(alphabet="acot"), X) for X in (NAMES, WORDS))
    np.testing.assert_array_equal(outputs(mixed, WORDS), outputs(clean, WORDS))


@every_model
@pytest.mark.parametrize("text", ["TACT", "tact"])
def test_an_alphabet_of_both_cases_warns_of_another_style(make, text):
    model = fit(make(), NAMES)
    with pytest.warns(UserWarning, match="case differs from the training strings'") as caught:
        assert not np.array_equal(outputs(model, [text]), outputs(model, ["Tact"]))
    assert len(caught) == 1
    both_styles = fit(make(), [*NAMES, "TAT", "tat"])
    assert np.isfinite(outputs(both_styles, [text])).all()


def test_the_case_warning_weighs_the_share_of_odd_strings(words):
    names = [word.title() for word in words]
    model = ngram().fit([*names, "USA"])
    assert np.isfinite(model.score([*names[:1000], "UK"]))
    with pytest.warns(UserWarning, match="100 string.* in upper case"):
        model.score([*names[:900], *map(str.upper, names[:100])])


def test_a_model_of_an_earlier_format_reads_text_as_it_did():
    model, _, _ = pickle.loads(
        Path(__file__).parents[1].joinpath("saved/format_6/ngram.pickle").read_bytes()
    )
    with pytest.warns(UserWarning, match="case differs.*strip=True"):
        scores = model.score_samples(["Cat", "?at", "cat\n", "cat?"])
    assert scores[0] == scores[1] and scores[2] == scores[3]


@every_model
@pytest.mark.filterwarnings("error:X is blank")
def test_blank_lines_are_named(make):
    lines = ["cat\n", "\n", "act\n", "  \n"]
    with pytest.warns(UserWarning, match="blank in row 1, row 3") as caught:
        fit(make(), lines)
    assert len(caught) == 1
    # Beside strings of one symbol an empty one is likely real, and one of weight zero is absent.
    fit(make(), [*lines, "a"])
    fit(make(), [*lines, "at", "to"], sample_weight=[1, 0, 1, 0, 1, 1])


@every_model
def test_lists_that_were_made_by_mistake(make, words):
    with pytest.warns(UserWarning, match=r"'b\\n' in row 0.*set separator"):
        fit(make(), [line.split(",") for line in ["a,b\n", "b,a\n"]])
    with pytest.warns(UserWarning, match="list of one string"):
        fit(make(), [[word] for word in words[:30]])


@every_model
def test_unknown_symbols(make):
    X = ["cat", "dig", "xyz"]
    model = fit(make(), WORDS)
    with pytest.warns(UserWarning, match=r"'d' \(row 1\).*and 1 more") as caught:
        warned = outputs(model, X)
    assert len(caught) == 1 and caught[0].filename.endswith("models.py")
    assert np.isfinite(warned).all()
    np.testing.assert_array_equal(outputs(fit(make(handle_unknown="ignore"), WORDS), X), warned)
    with pytest.raises(ValueError, match=r"'x' \(row 1\)"):
        outputs(fit(make(handle_unknown="error"), WORDS), ["cat", "ax"])


@pytest.mark.parametrize("n_rows", [100, 1000, 9600])
def test_rare_symbols_of_one_fold_do_not_warn(places, n_rows):
    X = places[0][:n_rows]
    with pytest.raises(ValueError, match="unknown symbols"):
        for train, test in KFold().split(X):
            ngram(order=1, handle_unknown="error").fit(np.take(X, train)).score(np.take(X, test))
    assert np.isfinite(cross_val_score(ngram(order=1), X)).all()


def test_an_open_vocabulary_warns_only_when_it_shifts():
    rng = np.random.default_rng(0)
    train, test = rng.zipf(1.5, (2, 500, 10)).tolist()
    model = ngram(order=1).fit(train)
    assert np.isfinite(model.score(test))
    with pytest.warns(UserWarning, match="unknown symbols"):
        model.score([[-word if i % 3 == 0 else word for i, word in enumerate(x)] for x in test])


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("stray", ["Per\u00fa ", "per\u00fa", "Peru\u0301", " "])
def test_a_label_in_another_spelling_is_named(make, stray):
    with pytest.warns(UserWarning, match="^y .*row 3"):
        model = make().fit(WORDS[:4], ["Per\u00fa", "a", "A", stray])
    assert stray in model.classes_


@every_model
def test_a_row_of_nothing_but_unknown_symbols_always_warns(make):
    forms = [f"M UW{index} T" for index in range(50)]
    model = fit(make(separator=" "), forms)
    outputs(model, [*forms[:5], "M UW T"])
    with pytest.warns(UserWarning, match="Row 5 has no known symbol"):
        outputs(model, [*forms[:5], "MUWT", ""])


UNPARSED = {
    "FASTA": [">one gene\n", "ACGTTGCA\n", "ACG\n", ">two\n", "TTGACA\n"],
    "FASTA file": [">one\nACGTTGCA\n", ">two\nTTGACA\n"],
    "hold tabs": ["maison\tmai-son\t12.5", "chat\tchat\t30.1"],
    "printed lists": ["['open', 'read']", "['open']", "[]"],
    "printed lists, such": ["[22  5  5]", "(11, 9)"],
    'separator=" "': ["B L IH K", "K AE T"],
}


@every_model
@pytest.mark.parametrize("message", UNPARSED)
def test_text_that_is_not_yet_a_sequence_is_named(make, message):
    with pytest.warns(UserWarning, match=message):
        fit(make(), UNPARSED[message])


@pytest.mark.parametrize(
    ("X", "separator"),
    [
        (["[Na+].[Cl-]", "[2H]O[2H]", "[O]"], None),
        (["[[]]", "[]", "(())"], None),
        (["the quick brown fox", "jumps over a lazy dog"], None),
        (["la paz", "st ives"], None),
        (["><>", "<<>"], None),
        (["open\tread", "read\tread"], "\t"),
    ],
)
def test_text_that_only_looks_unparsed_is_read_in_silence(X, separator):
    assert np.isfinite(ngram(separator=separator).fit(X).score(X))


def test_lines_with_fields_are_named_where_they_would_exclude_nothing():
    with pytest.warns(UserWarning, match="lines of exclude hold tabs"):
        ngram().fit(WORDS).sample(exclude=[f"{word}\t12.5" for word in WORDS])


class Seq:
    """Iterates over its letters and is no string, as Biopython's Seq and SeqRecord."""

    def __init__(self, text):
        self.text = text

    def __len__(self):
        return len(self.text)

    def __iter__(self):
        return iter(self.text)


@every_model
def test_a_sequence_object_is_refused_alone_and_read_in_a_list(make):
    model = fit(make(), list(map(Seq, WORDS)))
    np.testing.assert_array_equal(outputs(model, WORDS), outputs(fit(make(), WORDS), WORDS))
    for call in (fit, outputs):
        with pytest.raises(TypeError, match=r"single Seq.*Wrap it in a list"):
            call(model, Seq("taco"))
