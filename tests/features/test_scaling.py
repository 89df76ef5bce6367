"""Standardising frames by statistics that one frame cannot move."""

import numpy as np
import pytest

from sklearn_seqbm._input.scaling import winsorised_moments


def test_ordinary_values_get_their_weighted_mean_and_deviation():
    rng = np.random.default_rng(0)
    values = rng.normal(5, 3, 1000)
    counts = rng.integers(1, 4, 1000)
    repeated = np.repeat(values, counts)
    assert winsorised_moments(values, counts) == pytest.approx((repeated.mean(), repeated.std()))


@pytest.mark.parametrize("wild", [-9999, 1e200])
def test_one_wild_value_hardly_moves_them(wild):
    values = np.random.default_rng(0).normal(size=1000)
    clean = winsorised_moments(values, np.ones(1000))
    values[0] = wild
    assert winsorised_moments(values, np.ones(1000)) == pytest.approx(clean, abs=0.03)


def test_a_feature_that_is_nearly_always_zero_keeps_its_scale():
    values = np.zeros(1000)
    values[:5] = 7
    assert winsorised_moments(values, np.ones(1000)) == pytest.approx((values.mean(), values.std()))
