"""The blend against the weights that drew the labels, and its prior against finite differences."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from sklearn_seqbm._mean_field.blend import _penalty, fit_blend

USUAL = np.array([0.2, 0.1, 0.1, 0.1, 0.15, 0.35])


def fitted(truth, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    parts = rng.normal(0, 2, (6, n_rows, 4))
    labels = (np.tensordot(truth, parts, 1) + rng.gumbel(size=(n_rows, 4))).argmax(axis=1)
    return fit_blend(parts, labels, np.ones(n_rows), USUAL)


def test_the_priors_gradient_matches_finite_differences():
    for departure in np.random.default_rng(0).normal(size=(3, 6)) * [[0.01], [0.1], [1]]:
        slopes = approx_fprime(departure, lambda point: _penalty(point)[0])
        np.testing.assert_allclose(_penalty(departure)[1], slopes, atol=1e-4)


def test_many_rows_recover_weights_far_from_the_usual():
    truth = np.array([1.0, 0, -0.5, 0.6, 0, 0.8])
    np.testing.assert_allclose(fitted(truth, 5000), truth, atol=0.06)


def test_chance_in_a_few_rows_hardly_moves_the_weights():
    blends = np.array([fitted(USUAL, 10, seed) for seed in range(30)])
    assert np.median(abs(blends - USUAL)) < 0.05


@pytest.mark.parametrize("for_shared", [0, 0.35])
def test_shared_units_are_dropped_only_where_they_say_nothing(for_shared):
    truth = np.append(USUAL[:-1] / 0.65, for_shared)
    n_dropped = sum(fitted(truth, 200, seed)[-1] == 0 for seed in range(10))
    assert n_dropped == 0 if for_shared else n_dropped >= 8
