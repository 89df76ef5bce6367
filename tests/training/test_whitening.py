"""Whitening against eigendecompositions, and what it does for long sequences."""

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._training.whitening import DAMPING, Whitener


def inverse_root(total):
    identity = np.eye(len(total))
    return fractional_matrix_power(total / np.diag(total).mean() + DAMPING * identity, -0.5)


@pytest.mark.parametrize(("size", "rank", "scale"), [(16, 16, 1e-6), (96, 1, 1.0), (96, 96, 1e6)])
def test_a_gradient_is_multiplied_by_the_inverse_roots_of_earlier_ones(device, size, rank, scale):
    rng = np.random.default_rng(0)
    first, second, third = scale * rng.normal(size=(3, size, rank)) @ rng.normal(size=(rank, size))
    device = open_device(device, None)
    whitener = Whitener(size, device)
    for gradient in (first, second):
        unchanged = device.floats(gradient)
        whitener.whiten(unchanged)
        np.testing.assert_allclose(device.get(unchanged), gradient, rtol=1e-6)
    whitener.refresh()
    found = device.floats(third)
    whitener.whiten(found)
    expected = inverse_root(first @ first.T) @ third @ inverse_root(second.T @ second)
    np.testing.assert_allclose(device.get(found), expected, atol=1e-3 * np.abs(expected).max())


def echoes(n_rows, length, seed=0):
    """Draw bits that repeat the third before them 9 times in 10: an entropy of 0.325 nats."""
    flips = np.random.default_rng(seed).random((n_rows, length // 3, 3)) < 0.1
    return (flips.cumsum(axis=1) % 2).reshape(n_rows, -1)


@pytest.mark.parametrize(("n_rows", "length"), [(500, 63), (3, 12_000)])
def test_long_rows_however_few_are_learnt_in_a_few_epochs(n_rows, length):
    model = RTRBMSequenceModel(32, ngram_order=0, random_state=0).fit(echoes(n_rows, length))
    surprisals = model.surprisal(echoes(30_000 // length, length, seed=1))
    assert np.mean([row[: length * 3 // 4] for row in surprisals]) < 0.35
    assert model.n_iter_ < 30


def test_a_whitened_fit_does_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr("sklearn_seqbm._rtrbm.objective._FLOPS_WORTH_A_THREAD", 1)
    X = echoes(200, 180)
    model = RTRBMSequenceModel(16, ngram_order=0, batch_size=128, max_iter=2, random_state=0)
    one, two = (model.set_params(n_jobs=n).fit(X).recurrent_weights_ for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_counts_that_beat_a_half_trained_machine_get_a_small_share():
    def stop(model):
        raise StopIteration

    X = echoes(500, 63)
    model = RTRBMSequenceModel(4, max_iter=3, learning_rate=1e-4, random_state=0)
    assert model.fit(X, monitor=stop).ngram_share_ == 0.5
    assert 0 < model.fit(X).ngram_share_ <= 0.04
