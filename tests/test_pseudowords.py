"""Stimuli, against enumeration and a plain edit distance."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.oracles import strings_up_to

from sklearn_seqbm import NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm.datasets import load_monosyllables
from sklearn_seqbm.pseudowords import lexical_statistics, matched_pseudowords

LEXICON = ["tat", "stat", "sot", "toast", "tost", "oats", "ass", "to", "soot", "tots"]
MODEL = NGramSequenceModel(2, random_state=0).fit(LEXICON)


def segments(text):
    return re.findall("[ao]+|[^ao]+", text)


def fits(text, word, keep, overlap):
    if [letter in "ao" for letter in text] != [letter in "ao" for letter in word]:
        return False
    onset = len(re.match("[^ao]*", word)[0])
    kept = {None: slice(0), "onset": slice(onset), "rime": slice(onset, None)}[keep]
    n_shared = sum(a == b for a, b in zip(segments(text), segments(word), strict=True))
    is_shared = overlap is None or n_shared == round(overlap * len(segments(word)))
    return text[kept] == word[kept] and is_shared


@pytest.mark.filterwarnings("ignore:.*fewer than")
@pytest.mark.parametrize("word", ["stat", "oats", "to", "tatos", "s"])
@pytest.mark.parametrize("keep", [None, "onset", "rime"])
@pytest.mark.parametrize("overlap", [None, 0, 2 / 3])
def test_the_matches_are_the_closest_of_the_words_shape(word, keep, overlap):
    (matches,) = matched_pseudowords(
        MODEL, [word], exclude=LEXICON, n_per_word=4, vowels="ao", keep=keep, overlap=overlap
    )
    allowed = [
        text
        for text in strings_up_to("aost", len(word))
        if fits(text, word, keep, overlap) and text not in [*LEXICON, word]
    ]
    assert len(set(matches)) == len(matches) and set(matches) <= set(allowed)
    target = MODEL.score_samples([word])
    gaps, every_gap = (np.abs(MODEL.score_samples(X) - target) for X in (matches, allowed))
    np.testing.assert_allclose(gaps, np.sort(every_gap)[:4])


def test_neighbours_are_matched_on_request(words):
    model, targets = NGramSequenceModel(random_state=0).fit(words), words[::100]
    own = lexical_statistics(targets, words)["n_neighbors"]
    differences = []
    for is_asked in (False, True):
        matches = matched_pseudowords(model, targets, exclude=words, match_neighbors=is_asked)
        found = lexical_statistics([row[0] for row in matches], words)
        assert not found["is_word"].any()
        differences.append(np.median(np.abs(found["n_neighbors"] - own)))
    assert differences[1] <= 1 < differences[0]


def test_accept_and_lexicons_as_users_hold_them():
    clean = matched_pseudowords(MODEL, ["stat"], exclude=LEXICON, n_per_word=9, vowels="ao")
    lines = {f"{word.upper()}\r\n" for word in LEXICON}
    assert clean == matched_pseudowords(
        MODEL, ["STAT\n"], exclude=lines, n_per_word=9, vowels={"A", "O", "U"}
    )
    (chosen,) = matched_pseudowords(
        MODEL, ["stat"], exclude=LEXICON, n_per_word=9, accept=lambda text: "t" not in text
    )
    assert len(chosen) == 9 and "t" not in "".join(chosen)


@pytest.mark.filterwarnings("ignore:X has unknown")
def test_a_vowel_that_the_model_lacks_still_shapes_the_template():
    ((match,),) = matched_pseudowords(MODEL, ["tut"], exclude=LEXICON, vowels="aou")
    assert re.fullmatch("[st][ao][st]", match)


def test_pseudowords_in_phonemes_from_a_weighted_lexicon():
    lexicon = load_monosyllables().pronunciations[::3]
    counts = np.random.default_rng(0).zipf(1.7, len(lexicon))
    fitted = RTRBMSequenceModel(32, separator=" ", max_iter=10, random_state=0).fit(
        lexicon, sample_weight=counts
    )
    targets = [*lexicon[:20], " ".join(lexicon[:5])]
    matches = matched_pseudowords(fitted, targets, n_per_word=2, exclude=lexicon)
    assert [[len(m.split()) for m in row] for row in matches] == [
        [len(t.split())] * 2 for t in targets
    ]
    assert matches == matched_pseudowords(fitted, targets, n_per_word=2, exclude=lexicon)


def test_too_few_pseudowords_is_a_warning():
    fitted = NGramSequenceModel(2, random_state=0).fit(["ab", "ba", "a"])
    with pytest.warns(UserWarning, match="2 words have fewer than 3 matches"):
        matches = matched_pseudowords(fitted, ["ab", ""], n_per_word=3, exclude=["ba"])
    assert sorted(matches[0]) == ["aa", "bb"] and matches[1] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "required keyword-only argument: 'exclude'"),
        ({"exclude": None}, "exclude must be the lexicon"),
        ({"exclude": "tat"}, "exclude is a single str"),
        ({"exclude": [], "keep": "onset"}, "need vowels"),
        ({"exclude": [], "vowels": ["AA1"]}, "None of vowels"),
        ({"exclude": [], "vowels": "a", "overlap": 1}, "overlap must be"),
        ({"exclude": [], "vowels": "a", "keep": "coda"}, "keep must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        matched_pseudowords(MODEL, ["tat"], **options)


@cache
def edit_distance(a, b):
    if not a or not b:
        return len(a + b)
    edits = [(a[1:], b, 1), (a, b[1:], 1), (a[1:], b[1:], a[0] != b[0])]
    return min(edit_distance(x, y) + cost for x, y, cost in edits)


texts = st.text("abc", max_size=5)


@given(st.lists(st.text("abcd", max_size=5), max_size=4), st.lists(texts, min_size=1, max_size=40))
def test_lexical_statistics_follow_their_definitions(words, lexicon):
    columns = lexical_statistics(words, lexicon)
    for row, word in enumerate(words):
        distances = sorted(edit_distance(word, other) for other in set(lexicon) - {word})
        assert columns["is_word"][row] == (word in lexicon)
        assert columns["n_neighbors"][row] == distances.count(1)
        np.testing.assert_allclose(columns["old20"][row], np.mean(distances[:20] or np.nan))


def test_lexical_statistics_count_in_symbols():
    columns = lexical_statistics(["sh ih p", "ch ih p\n"], {"SH IH P", "SH IY P", "IH P"}, " ")
    assert columns["is_word"].tolist() == [True, False]
    assert columns["n_neighbors"].tolist() == [2, 2]
    with pytest.raises(ValueError, match="lexicon is empty"):
        lexical_statistics(["a"], [])


def test_spaced_symbols_without_a_separator_are_named():
    lexicon = ["B R IH K", "B L AA K"]
    with pytest.warns(UserWarning, match='separator=" "') as caught:
        lexical_statistics(["B L IH K"], lexicon)
    assert [str(warning.message).split()[0] for warning in caught] == ["lexicon", "words"]
    assert lexical_statistics(["B L IH K"], lexicon, " ")["n_neighbors"] == [2]
