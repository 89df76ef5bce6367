"""What holds for every sequence model: normalisation, and sampling against enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import CLASSIFIERS, SEQUENCE_MODELS, fit, hmm, ngram, outputs, rtrbm
from support.oracles import assert_drawn_from, strings_up_to

from sklearn_seqbm import END

TRAIN = ["", "a", "ab", "ab", "abb", "ba", "b", "aab"] * 2
MODELS = [
    lambda: rtrbm(max_iter=6),
    lambda: rtrbm(max_iter=6, ngram_order=3),
    lambda: hmm(max_iter=10),
    lambda: ngram(order=1),
    ngram,
    lambda: ngram(smoothing="additive"),
    lambda: ngram(order=2, smoothing=None),
]


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param().set_params(handle_unknown="ignore").fit(TRAIN)


def test_probabilities_sum_to_one_over_all_sequences(model):
    strings = strings_up_to("ab?", 8)
    proba = np.exp(model.score_samples(strings))
    longest = [text for text in strings if len(text) == 8]
    reach = np.exp([-steps[:-1].sum() for steps in model.surprisal(longest)])
    beyond = reach @ (1 - model.predict_proba(longest)[:, -2])
    assert proba.sum() + beyond == pytest.approx(1, abs=1e-5)
    assert beyond < 0.05


@pytest.mark.parametrize(
    "constraints",
    [
        {"max_length": 5},
        {"min_length": 2, "max_length": 4},
        {"prefix": "ab", "min_length": 3, "max_length": 6},
        {"max_length": 3, "exclude": {"ab", "", "zz"}},
    ],
)
def test_samples_follow_the_conditional_distribution(model, constraints):
    outcomes = [
        text
        for text in strings_up_to("ab", constraints["max_length"])
        if text.startswith(constraints.get("prefix", ""))
        and len(text) >= constraints.get("min_length", 0)
        and text not in constraints.get("exclude", ())
    ]
    drawn = model.sample(20_000, **constraints)
    assert len(drawn) == 20_000
    assert_drawn_from(drawn, outcomes, np.exp(model.score_samples(outcomes)))


def test_temperature_sharpens_each_step(model):
    outcomes, weights = strings_up_to("ab", 3), []
    for text in outcomes:
        steps = model.predict_proba([text[:n] for n in range(len(text) + 1)]) ** 2
        codes = ["ab".index(symbol) for symbol in text] + [2]
        weights.append(np.prod(steps[range(len(codes)), codes] / steps.sum(axis=1)))
    assert_drawn_from(model.sample(20_000, max_length=3, temperature=0.5), outcomes, weights)


def test_samples_on_a_gpu_follow_the_distribution(gpu):
    model, outcomes = rtrbm(device=gpu).fit(TRAIN), strings_up_to("ab", 4)
    assert_drawn_from(
        model.sample(5000, max_length=4), outcomes, np.exp(model.score_samples(outcomes))
    )


def test_the_summaries_agree(model):
    X, weights = ["ab", "", "aab"], [1, 0, 3]
    scores = model.score_samples(X)
    assert model.score(X) == pytest.approx(scores.mean())
    assert model.score(X, sample_weight=weights) == pytest.approx(scores @ weights / 4)
    assert model.perplexity(X) == pytest.approx(np.exp(-scores.sum() / 8))
    assert model.predict(X).tolist() == [
        ["a", "b", END][i] for i in model.predict_proba(X)[:, :3].argmax(axis=1)
    ]


@pytest.mark.parametrize("make", SEQUENCE_MODELS)
def test_hopeless_constraints_end_with_a_warning(make):
    model = make().fit(["a", "b", "ab", "ba", "aa"] * 50)
    with pytest.warns(UserWarning, match="Found only 7 of 1000"):
        drawn = model.sample(1000, unique=True, max_length=2)
    assert sorted(drawn) == sorted(strings_up_to("ab", 2))
    with pytest.warns(UserWarning, match="Found only 0 of 5"):
        assert model.sample(5, min_length=10**9) == []
    assert all(len(text) <= 6 for text in model.sample(20, temperature=100, max_length=6))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"temperature": 0}, "temperature must be a positive"),
        ({"min_length": 3, "max_length": 2}, "greater than max_length"),
        ({"prefix": "abab", "max_length": 2}, "prefix has 4 symbols"),
        ({"prefix": "z"}, "prefix has unknown symbols"),
        ({"exclude": "ab"}, "exclude is a single str"),
        ({"n_samples": -1}, "n_samples"),
    ],
)
def test_impossible_requests_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ngram().fit(TRAIN).sample(**arguments)


tokens = st.integers() | st.text(max_size=3) | st.tuples(st.booleans(), st.none())
corpora = st.lists(st.text(max_size=12), min_size=2, max_size=6) | st.lists(
    st.lists(tokens, max_size=6), min_size=2, max_size=6
)


@pytest.mark.filterwarnings("ignore:X has")
@pytest.mark.parametrize("make", SEQUENCE_MODELS + CLASSIFIERS)
@given(train=corpora.filter(any), others=corpora)
def test_properties_over_arbitrary_symbols(make, train, others):
    model = fit(make(handle_unknown="ignore", strip=False), train)
    for X in (train, others if isinstance(train[0], str) else list(map(list, others))):
        together = outputs(model, X)
        assert np.isfinite(together).all()
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-9)
        np.testing.assert_allclose(outputs(model, X[::-1])[::-1], together, rtol=1e-6, atol=1e-6)
        np.testing.assert_allclose(
            [outputs(model, [x])[0] for x in X], together, rtol=1e-6, atol=1e-6
        )
        if make in SEQUENCE_MODELS:
            np.testing.assert_allclose([-steps.sum() for steps in model.surprisal(X)], together)
            ends = [-steps[-1] for steps in model.surprisal(X)]
            np.testing.assert_allclose(model.predict_log_proba(X)[:, -2], ends, atol=1e-5)


def test_sampling_ends_where_the_model_would_go_on_for_ever():
    model = ngram(order=2).fit(["a" * 1000])
    with pytest.warns(UserWarning, match="Found only 0 of 100"):
        model.sample(100, temperature=0.01, max_length=10**9)
