"""Patterns, sampling and search, against ``fnmatch`` and enumeration."""

from collections import Counter
from fnmatch import fnmatchcase

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import CLASSIFIERS, hmm, ngram, rtrbm
from support.oracles import assert_drawn_from, strings_up_to

from sklearn_seqbm._sequence_model.constraints import Constraints
from sklearn_seqbm._sequence_model.particles import EXACT, fill_pool
from sklearn_seqbm._sequence_model.pattern import compile_pattern
from sklearn_seqbm._sequence_model.sampler import Sampler, Source

TRAIN = ["a", "ab", "ab", "abb", "ba", "b", "aab", "abab"] * 8 + ["cab", "bc"]
STRINGS = strings_up_to("abc", 7)
MODELS = [
    lambda: rtrbm(max_iter=6, ngram_order=3),
    lambda: hmm(max_iter=10),
    ngram,
]
ABC = ngram().fit(TRAIN)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param().fit(TRAIN)


def matching(pattern, strings=STRINGS):
    return [text for text in strings if fnmatchcase(text, pattern)]


def total_variation(drawn, outcomes, weights):
    counts = Counter(drawn)
    assert set(counts) <= set(outcomes)
    observed = np.array([counts[text] for text in outcomes]) / len(drawn)
    return np.abs(observed - weights / weights.sum()).sum() / 2


items = st.sampled_from(["a", "b", "?", "*", "[ab]", "[!a]", "[b-c]", "[!bz]", "[]a]", "[a-]"])


@given(st.lists(items, max_size=6).map("".join))
def test_a_glob_means_what_it_means_to_fnmatch(pattern):
    automaton = compile_pattern(pattern, ABC)
    strings = STRINGS[:364]
    corpus = ABC._encode(strings)
    states = [automaton.state_after(codes) for codes in corpus.split(corpus.codes)]
    accepted = [text for text, s in zip(strings, states, strict=True) if not automaton.distances[s]]
    assert accepted == matching(pattern, strings)
    for length in range(6):
        assert automaton.can_finish(0, length, length) == (length in map(len, accepted))


@pytest.mark.parametrize("pattern", ["a?b", "*ba", "*c*", "*cc?c*", "[!a]?*cc"])
def test_samples_follow_the_model_given_the_pattern(model, pattern):
    outcomes = matching(pattern, STRINGS[:1093])
    drawn = model.sample(20_000, pattern=pattern, max_length=6)
    assert len(drawn) == 20_000
    assert total_variation(drawn, outcomes, np.exp(model.score_samples(outcomes))) < 0.05


def test_a_narrow_filter_has_unbiased_weights():
    outcomes = matching("*cc?c*")
    proba = np.exp(ABC.score_samples(outcomes))
    constraints = Constraints.read(ABC, 4, pattern="*cc?c*", max_length=7)
    rng = np.random.default_rng(0)
    totals = np.zeros((300, 8))
    for row in totals:
        pool, _ = fill_pool(ABC._predictor(), constraints, 20, rng)
        row += np.bincount(pool.corpus.lengths, np.exp(pool.log_weights), 8)
    assert (pool.families != EXACT).any()
    expected = np.bincount(list(map(len, outcomes)), proba)
    errors = totals.std(axis=0) / np.sqrt(len(totals))
    assert (np.abs(totals.mean(axis=0) - expected) <= 4 * errors + 1e-6 * expected).all()
    assert totals.sum(axis=1).mean() == pytest.approx(proba.sum(), rel=0.1)


def test_a_rare_motif_in_long_strings_falls_anywhere_without_repeats():
    rng = np.random.default_rng(0)
    model = ngram(order=1).fit(["".join(rng.choice(list("ACGT"), 2000))])
    drawn = model.sample(400, pattern="*GATTACAGGC*", n_steps=40)
    assert len(set(drawn)) == 400
    places = [text.index("GATTACAGGC") for text in drawn]
    assert_drawn_from(places, range(31), np.ones(31))
    late = [text[:11] for text, place in zip(drawn, places, strict=True) if place > 10]
    assert len(set(late)) > 0.95 * len(late)


@pytest.mark.parametrize("pattern", ["*b", "*ccc"])
def test_the_options_combine(model, pattern):
    outcomes = [
        text
        for text in matching(pattern)
        if text[0] == "a" and 3 <= len(text) <= 6 and "bb" not in text and text != "accc"
    ]
    drawn = model.sample(
        3000,
        prefix="a",
        pattern=pattern,
        min_length=3,
        max_length=6,
        exclude=["accc"],
        accept=lambda text: "bb" not in text,
    )
    assert_drawn_from(drawn, outcomes, np.exp(model.score_samples(outcomes)))


def test_unique_samples_exhaust_a_pattern(model):
    with pytest.warns(UserWarning, match="Found only 26 of 50"):
        drawn = model.sample(50, pattern="c??c?", unique=True, exclude=["caaca"])
    assert sorted([*drawn, "caaca"]) == matching("c??c?")
    assert model.sample(5, pattern="*cc?c*") == model.sample(5, pattern="*cc?c*")


def test_n_steps_rules_out_the_end_at_each_step(model):
    outcomes = matching("b???")
    weights = np.ones(len(outcomes))
    for n in range(1, 4):
        proba = model.predict_proba([text[:n] for text in outcomes])[:, :3]
        codes = ["abc".index(text[n]) for text in outcomes]
        weights *= proba[range(len(codes)), codes] / proba.sum(axis=1)
    assert_drawn_from(model.sample(5000, prefix="b", n_steps=3), outcomes, weights)


def test_a_model_of_one_recording_gives_runs():
    recording = np.random.default_rng(0).integers(4, size=30_000).tolist()
    assert list(map(len, hmm().fit([recording]).sample(5, n_steps=100))) == [100] * 5


@pytest.mark.parametrize("pattern", ["?*b", "?*ccc"])
def test_classes_follow_bayes_rule_under_thinning(pattern):
    """Each class's distribution is its predictor's times its thinning, normalised."""
    models = [ABC, ngram(order=2).fit([*TRAIN, *["bcb"] * 4])]
    thinnings = [lambda corpus: 0.9**corpus.lengths, lambda corpus: np.full(len(corpus), 0.5)]
    sources = [Source(m._predictor(), t) for m, t in zip(models, thinnings, strict=True)]
    priors = np.array([0.7, 0.3])
    joint = {}
    for label in range(2):
        weights = np.exp(models[label].score_samples(STRINGS))
        weights *= thinnings[label](ABC._encode(STRINGS))
        for text, weight in zip(STRINGS, weights / weights.sum(), strict=True):
            if fnmatchcase(text, pattern) and text[0] == "b" and len(text) <= 5:
                joint[text, label] = priors[label] * weight
    sampler = Sampler(ABC, 7, np.random.default_rng(0), prefix="b", pattern=pattern, max_length=5)
    drawn, labels = sampler.sample_classes(sources, priors, 10_000)
    pairs = list(zip(drawn, labels.tolist(), strict=True))
    assert total_variation(pairs, list(joint), np.array(list(joint.values()))) < 0.04


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_a_classifier_takes_a_pattern_as_evidence_of_the_class(make):
    X = [stem + ending for ending in ("berg", "yama") for stem in strings_up_to("ame", 3)]
    classifier = make().fit(X, [text[-4:] for text in X])
    drawn, labels = classifier.sample(100, pattern="*berg")
    assert len(matching("*berg", drawn)) == 100 and np.mean(labels == "berg") > 0.9
    drawn, labels = classifier.sample(20, y="yama", pattern="*berg", unique=True)
    assert len(set(matching("*berg", drawn))) == 20 and set(labels) == {"yama"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pattern": "*cc*"},
        {"pattern": "?[!a]*b", "min_length": 5},
        {"prefix": "ba", "exclude": ["ba", "bab"]},
        {"pattern": "c?"},
    ],
)
@pytest.mark.parametrize("n", [1, 40])
def test_most_likely_agrees_with_enumeration(model, options, n):
    outcomes = [
        text
        for text in matching(options.get("pattern", "*"))
        if text.startswith(options.get("prefix", ""))
        and len(text) >= options.get("min_length", 0)
        and text not in options.get("exclude", ())
    ]
    found, scores = model.most_likely(n, max_length=7, **options)
    assert len(set(found)) == len(found) and set(found) <= set(outcomes)
    np.testing.assert_allclose(scores, np.sort(model.score_samples(outcomes))[::-1][:n], atol=1e-4)
    np.testing.assert_allclose(scores, model.score_samples(found), atol=1e-5)


def test_most_likely_gives_only_what_is_possible():
    model = ngram(smoothing=None).fit(["ab", "ab", "cd"])
    assert model.most_likely(5)[0] == ["ab", "cd"]
    assert model.most_likely(0)[0] == model.most_likely(pattern="*c")[0] == []
    with pytest.warns(UserWarning, match="Found only 0 of 5"):
        model.sample(5, pattern="*c")


def test_a_search_that_cannot_be_proven_warns_and_gives_its_best(words, monkeypatch):
    monkeypatch.setattr("sklearn_seqbm._sequence_model.search._MOST_WORK", 20_000)
    with pytest.warns(UserWarning, match="bound on work"):
        found, _ = ngram().fit(words).most_likely(3, pattern="*zz?q*xx*")
    assert len(matching("*zz?q*xx*", found)) == 3


def test_patterns_of_tokens():
    rows = ["P AA T", "T IY K S", "[CLS] AA", "? K"]
    model = ngram(separator=" ", smoothing=None).fit(rows)
    for pattern, expected in [
        ("[P T K] ? *", rows[:2]),
        ("[ P  T ] * S", rows[1:2]),
        ("[!P T] *", rows[2:]),
        ("[CLS] *", rows[2:3]),
        ("[[CLS] P] AA *", [rows[0], rows[2]]),
        ("[?] *", rows[3:]),
        ([{"P", "T"}, None, ..., "S"], rows[1:2]),
    ]:
        assert sorted(model.most_likely(pattern=pattern)[0]) == sorted(expected), pattern
    with pytest.raises(ValueError, match="no ']' to close"):
        model.sample(pattern="[P T")


def test_a_pattern_in_a_large_alphabet():
    model = ngram(order=2).fit(np.arange(30_000).reshape(-1, 3).tolist())
    for row in model.sample(3, pattern=[..., 29_998, {4, 7}, None], max_length=4):
        assert row[-3] == 29_998 and row[-2] in (4, 7)
    with pytest.raises(TypeError, match="Give a list"):
        model.sample(pattern="1*")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "a*z"}, "'z' is not in the model's alphabet"),
        ({"pattern": "[!abc]"}, "rules out every symbol"),
        ({"pattern": "a??", "max_length": 2}, "No sequence of 0 to 2 symbols"),
        ({"pattern": "a??", "min_length": 10**9}, "No sequence of"),
        ({"pattern": "a??", "n_steps": 4}, "No sequence of 4 to 4 symbols"),
        ({"pattern": "*ab", "prefix": "ab", "n_steps": 1}, "No sequence of 3 to 3 symbols"),
        ({"pattern": "a*", "prefix": "b"}, "starts with 'b'"),
        ({"pattern": "*a" + "?" * 30}, "limit of 10,000 states"),
        ({"pattern": 5}, "must be a string or a list"),
        ({"pattern": [float("nan")]}, "not a symbol"),
        ({"accept": "ab"}, "accept must be"),
        ({"n_steps": 3, "max_length": 5}, "n_steps sets the length"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ABC.sample(**options)


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize("pattern", ["[!A-C]*", "[!a-c]*", "[D-Z]*", "[d-z]*"])
def test_a_range_follows_the_case_of_the_alphabet(case, pattern):
    model = ngram().fit(list(map(case, ["ab", "bd", "cd", "da"])))
    assert {word[0] for word in model.sample(30, pattern=pattern)} == {case("d")}


def test_a_range_keeps_its_case_where_the_alphabet_has_both():
    drawn = ngram().fit(["ab", "Ab", "bA"]).sample(30, pattern="[A-Z]*")
    assert {word[0] for word in drawn} == {"A"}


@pytest.mark.parametrize(("separator", "pattern"), [(None, "[^ab]*"), (" ", "[^a b] *")])
def test_a_caret_that_is_no_symbol_is_refused(separator, pattern):
    with pytest.raises(ValueError, match="'!'"):
        ngram(separator=separator).fit([["a", "b"], ["c"]]).sample(pattern=pattern)


def test_a_caret_that_is_a_symbol_is_one_of_the_choice():
    drawn = ngram().fit(["^a", "ba", "aa"]).sample(30, pattern="[^a]*")
    assert {word[0] for word in drawn} == {"^", "a"}
