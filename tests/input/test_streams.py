"""A stream learns the symbols that it meets later."""

import numpy as np
import pytest
from support.models import WORDS, mean_field, ngram, rtrbm

from sklearn_seqbm import END, UNKNOWN

LEARNERS = [
    ngram,
    lambda **more: rtrbm(ngram_order=3, **more),
    lambda **more: rtrbm(gated=False, n_symbol_classes=2, **more),
]


def test_a_stream_of_single_rows_counts_as_one_fit_does():
    X = ["CO", *WORDS, "cO", "zz"]
    model = ngram()
    for row in X:
        model.partial_fit([row])
    assert model.symbols_.tolist() == [*"COactoz", END, UNKNOWN]
    np.testing.assert_allclose(model.score_samples(X), ngram().fit(X).score_samples(X))


@pytest.mark.parametrize("make", LEARNERS)
def test_a_stream_learns_as_well_as_with_the_alphabet_given(make, words):
    losses = []
    for alphabet in (None, "abcdefghijklmnopqrstuvwxyz"):
        model = make(alphabet=alphabet)
        for chunk in [["a"], *np.array_split(words[::4], 60)]:
            model.partial_fit(chunk)
        np.testing.assert_allclose(model.predict_proba(["", "qu"]).sum(axis=1), 1)
        losses.append(np.log(model.perplexity(words[1::4])))
    assert losses[0] < losses[1] + 0.03


@pytest.mark.parametrize("make", LEARNERS)
def test_one_new_symbol_leaves_a_fitted_model_much_as_it_was(make, words):
    X = words[::10]
    model = make().fit(X).partial_fit(X[:20])
    before = model.perplexity(X)
    assert model.partial_fit(["café"]).symbols_[-3] == "é"
    assert model.perplexity(X) == pytest.approx(before, rel=0.01)


@pytest.mark.parametrize("make", LEARNERS)
def test_a_given_alphabet_a_weightless_row_and_a_failed_call_add_no_symbol(make):
    given = make(alphabet="acot", handle_unknown="ignore").fit(WORDS).partial_fit(["zoo"])
    learnt = make().fit(WORDS).partial_fit(["zoo", "cat"], sample_weight=[0, 1])
    with pytest.raises(ValueError, match="limit is 50,000"):
        learnt.partial_fit([list(range(49_999))])
    assert given.symbols_.tolist() == learnt.symbols_.tolist() == [*"acot", END, UNKNOWN]


def test_a_classifier_learns_as_well_as_with_the_alphabet_given(places):
    names, countries = map(np.array, places)
    accuracies = []
    for alphabet in (None, sorted(set("".join(names[:600])))):
        model = mean_field(alphabet=alphabet, handle_unknown="ignore")
        for rows in np.split(np.arange(600), [1, 2, 5, 20, 100, 300]):
            model.partial_fit(names[rows], countries[rows], np.unique(countries))
        accuracies.append(model.score(names[-2000:], countries[-2000:]))
    assert accuracies[0] > accuracies[1] - 0.02 > 0.65
