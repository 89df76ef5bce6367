"""The blend against the weights that drew the labels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import corpus_of

from sklearn_seqbm._mean_field.blend import Blend, Trial, fit_blend
from sklearn_seqbm._mean_field.classes import Classes
from sklearn_seqbm._mean_field.trials import folds
from sklearn_seqbm._training.rows import balanced_rows

USUAL = Blend.usual({"modules": 0.4, "counts": 0.3, "pairs": 0.2})
CLASSES = Classes(np.array([4000.0, 2000, 1000, 500]), np.ones(4))


def fitted(truth, n_rows, seed=0, trust=1.0):
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 2, (3, n_rows, 4))
    logits = np.tensordot(truth[:3], scores, 1) + truth[3] * CLASSES.log_prior
    trial = Trial(scores, (logits + rng.gumbel(size=(n_rows, 4))).argmax(axis=1), np.ones(n_rows))
    blend = fit_blend(USUAL, trial, Trial.empty(3, 4), CLASSES, trust)
    return np.array([*blend.weights.values(), blend.prior_weight])


def test_many_rows_recover_weights_far_from_the_usual():
    truth = [1.0, 0, 0.6, -0.5]
    np.testing.assert_allclose(fitted(truth, 20_000), truth, atol=0.06)


def test_few_rows_give_less_sure_scores_than_many():
    truth = [0.4, 0.3, 0.2, 1]
    few = np.mean([fitted(truth, 40, seed)[:3].sum() for seed in range(20)])
    assert 0.2 < few < 0.75 < fitted(truth, 2000)[:3].sum() < 0.9


def test_terms_that_say_nothing_give_way_to_the_prior():
    blends = np.array([fitted([0, 0, 0, 1], 100, seed) for seed in range(10)])
    assert blends[:, :3].max() < 0.1 and blends[:, 3].min() > 0.75


def test_little_trust_keeps_the_usual_proportions():
    weights = fitted([0.1, 1, 0.1, 1], 1000, trust=1e-5)[:3]
    np.testing.assert_allclose(weights / weights[0], [1, 0.75, 0.5], rtol=0.05)


def test_no_rows_leave_the_usual_weights():
    assert fitted([1, 0, 0, 0], 0) == pytest.approx([0.4, 0.3, 0.2, 0.2])


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 2)), min_size=40, max_size=120))
def test_no_string_lies_on_both_sides_of_a_fold(pairs):
    strings, labels = np.array(pairs).T
    rows = balanced_rows(corpus_of(strings[:, None]), np.ones(len(pairs)), labels)
    splits = folds(rows, np.random.default_rng(0))
    assert len(splits) == 3 or len(set(strings)) < 6
    for fitting, held in splits:
        assert not set(fitting.corpus.codes) & set(held.corpus.codes)
        assert set(held.labels) <= set(fitting.labels)
