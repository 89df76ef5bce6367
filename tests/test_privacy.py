"""A saved model does not give its training rows back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import corpus_of
from support.walk import greedy_walk, rebuilt_shares, runs_of

from sklearn_seqbm import (
    MeanFieldStringClassifier,
    NGramSequenceModel,
    RTRBMSequenceModel,
    SequenceAnomalyDetector,
)
from sklearn_seqbm._counts.predictor import NGramPredictor
from sklearn_seqbm._counts.table import START
from sklearn_seqbm._counts.tally import Tally, max_rare_run_for
from sklearn_seqbm._parts import to_plain


def rebuilt_share(model, rows):
    return rebuilt_shares(model, rows)[0]


@pytest.fixture(scope="module")
def names(places):
    X, y = places
    return list(X[::5]), y[::5]


def test_the_walk_rebuilds_most_rows_from_a_whole_table(names):
    assert rebuilt_share(NGramSequenceModel(6).fit(names[0]), names[0]) > 0.8


@pytest.mark.parametrize(
    "model",
    [
        MeanFieldStringClassifier(4, max_iter=2, early_stopping=False, random_state=0),
        RTRBMSequenceModel(8, max_iter=2, early_stopping=False, random_state=0),
        NGramSequenceModel(6, keep_rare_runs=False),
        SequenceAnomalyDetector(cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_walk_rebuilds_few_rows(model, names):
    X, y = names
    assert rebuilt_share(model.fit(X, y), X) <= 0.2
    if hasattr(model, "partial_fit"):
        for _ in range(4):  # Five calls with a row are not five rows.
            model.partial_fit(X, y)
        assert rebuilt_share(model, X) <= 0.2


def test_a_classifiers_tally_of_words_does_not_give_sentences_back():
    rows = np.random.default_rng(0).zipf(1.2, (500, 8)) % 2000
    ended = corpus_of(rows).ended(2000)
    shares = []
    for longest in (3, max_rare_run_for(2000)):
        tally = Tally.empty(5).add(ended, np.ones(500), np.zeros(500, np.int32), longest)
        found = set(greedy_walk(to_plain(tally.grams), 2000, 500))
        shares.append(np.mean([tuple(row) in found for row in rows.tolist()]))
    assert shares[0] > 0.2 >= shares[1]


def tally_of(*calls, order=6):
    tally = Tally.empty(order)
    for rows in calls:
        ones = np.ones(len(rows))
        tally = tally.add(corpus_of(rows).ended(2), ones, np.zeros(len(rows), np.int32))
    return tally


ROWS = st.lists(st.lists(st.integers(0, 1), max_size=8).map(tuple), min_size=1, max_size=40)


@given(st.lists(ROWS, min_size=1, max_size=3))
def test_every_long_run_in_a_tally_is_shared_by_five_distinct_rows(calls):
    texts = {(START, *row, 2) for rows in calls for row in rows}
    grams = to_plain(tally_of(*calls).grams)
    for run, _, _ in runs_of(grams):
        sharing = [
            text for text in texts if any(text[i : i + len(run)] == run for i in range(len(text)))
        ]
        assert len(sharing) >= (5 if len(run) > 3 else 1)
    assert grams["counts"].sum() == sum(len(row) + 1 for rows in calls for row in rows)


def test_a_shared_run_is_kept_and_later_rows_add_to_it():
    shared = [(1,) * n + (0, 1, 0, 0, 1) for n in range(5)]
    for calls, count in [([shared[:4] * 9], 0), ([shared], 5), ([shared, shared[:1]], 6)]:
        runs = runs_of(to_plain(tally_of(*calls, order=5).grams))
        assert sum(n for run, _, n in runs if run == (0, 1, 0, 0, 1)) == count


@given(ROWS)
def test_the_probabilities_of_a_tally_sum_to_one(rows):
    predictor = NGramPredictor(tally_of(rows).table(4), 5, 4, is_smoothed=True)
    states = predictor.states_after(corpus_of([row[:-1] for row in rows]))
    np.testing.assert_allclose(np.exp(predictor.next_log_proba(states)).sum(axis=1), 1)
