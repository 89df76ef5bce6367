import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_seqbm import MeanFieldStringClassifier
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._mean_field.modules.start import neighbour_vectors
from sklearn_seqbm._training.rows import Rows, sample_by_class
from sklearn_seqbm.datasets import make_cross_product_strings


def exact(**parameters):
    form = {"window": 1, "n_positions": 0, "embedding_size": 0, "n_shared": 0}
    form |= {"generative_weight": 1, "inference": "exact"}
    return MeanFieldStringClassifier(6, random_state=0, **form, **parameters)


def spread_between_classes(model):
    weights = model.symbol_weights_
    return (weights - weights.mean(axis=0)).std() / weights.std()


def test_symbols_with_the_same_neighbours_start_near_each_other():
    rng = np.random.default_rng(0)
    walks = rng.integers(-1, 2, (200, 20)).cumsum(axis=1) + rng.integers(12, size=(200, 1))
    corpus = Corpus.from_lengths(walks.ravel() % 12, np.full(200, 20))
    vectors = neighbour_vectors(corpus, 14, 2, rng)[:12]
    distances = [np.linalg.norm(vectors - np.roll(vectors, k, 0), axis=1).mean() for k in range(7)]
    assert (np.diff(distances) > 0).all()


def test_classes_that_differ_only_in_order_share_their_symbol_weights():
    X, y = make_cross_product_strings(300, return_X_y=True, random_state=100)
    fresh = make_cross_product_strings(5000, subset="validation", random_state=100)
    model = exact().fit(X, y)
    assert spread_between_classes(model) < 0.02
    proba = fresh.bayes_proba
    expected_errors = 1 - proba[np.arange(len(proba)), model.predict(fresh.data)]
    assert expected_errors.sum() < 1.2 * proba.min(axis=1).sum()


@pytest.mark.parametrize("early_stopping", [True, False])
def test_classes_with_their_own_symbols_are_left_apart(places, early_stopping):
    names, countries = map(np.array, places)
    rows = np.flatnonzero(np.isin(countries, ["France", "Japan"]))[:400]
    model = exact(max_iter=25, tol=1, n_iter_no_change=2, early_stopping=early_stopping)
    assert spread_between_classes(model.fit(names[rows], countries[rows])) > 0.1


def test_streams_and_warm_starts_do_not_search(monkeypatch):
    X, y = make_cross_product_strings(30, return_X_y=True, random_state=100)
    model = exact(max_iter=2, warm_start=True).fit(X, y)
    monkeypatch.setattr("sklearn_seqbm._mean_field.modules.training.search_start", lambda *_: 1 / 0)
    assert model.fit(X, y).n_iter_ == 4
    assert exact().partial_fit(X, y).n_iter_ == 1
    with pytest.raises(ZeroDivisionError):
        exact().fit(X, y)


@given(st.lists(st.integers(0, 300), min_size=1, max_size=6).filter(any), st.integers(1, 400))
def test_a_sample_keeps_every_class_and_its_weight(sizes, size):
    labels = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    n = len(labels)
    rows = Rows(Corpus.from_lengths(np.arange(n), np.ones(n, int)), np.ones(n, np.float32), labels)
    drawn = sample_by_class(rows, size, np.random.default_rng(0))
    assert len(set(drawn.corpus.codes)) == len(drawn)
    np.testing.assert_array_equal(labels[drawn.corpus.codes], drawn.labels)
    assert min(size, n) - len(sizes) <= len(drawn) <= size + 8 * len(sizes)
    totals = np.bincount(drawn.labels, drawn.weights, len(sizes))
    np.testing.assert_allclose(totals, sizes, rtol=1e-5)
