"""The read-out of the filters, against scikit-learn's ridge regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._features.frames import FrameCorpus
from sklearn_seqbm._features.ridge import choose_penalty, fit_ridge
from sklearn_seqbm._input.corpus import offsets_of
from sklearn_seqbm._mean_field.couplings import readout
from sklearn_seqbm._mean_field.terms import Chunk
from sklearn_seqbm._training.rows import Rows

CPU = open_device("cpu", None)


def noisy_rows(n_rows, seed=0):
    """Give noise of unequal length, whose spread in one feature tells which of three classes."""
    rng, labels = np.random.default_rng(seed), np.arange(n_rows) % 3
    lengths = rng.integers(20, 60, n_rows)
    table = rng.normal(size=(lengths.sum(), 4)).astype(np.float32)
    table[:, 0] *= np.repeat(2.0**labels, lengths)
    weights = rng.integers(1, 4, n_rows).astype(np.float32)
    return Rows(FrameCorpus.of(table, offsets_of(lengths)), weights, labels)


def learnt(rows):
    return readout.FilterReadout.empty(400, 3).learn(Chunk(rows, np.ones(3), 0))


def test_the_errors_are_those_of_leaving_each_row_out():
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(12, 30)), rng.normal(size=(12, 2)), rng.uniform(1, 3, 12)
    _, errors = fit_ridge(X @ X.T, Y, weights, 5.0)
    for row, others in enumerate(~np.eye(12, dtype=bool)):
        peer = Ridge(5.0, fit_intercept=False).fit(X[others], Y[others], weights[others])
        assert_allclose(errors[row], Y[row] - peer.predict(X[[row]])[0])


@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_the_penalty_is_near_the_ratio_of_noise_to_signal(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 200)) / np.sqrt(200)
    Y = X @ rng.normal(size=(200, 5)) + rng.normal(0, noise, (300, 5))
    assert choose_penalty(X @ X.T, Y, np.ones(300)) == pytest.approx(noise**2)


def test_the_readout_is_ridge_regression_on_standardised_activities():
    rows, new = noisy_rows(60), noisy_rows(20, seed=1)
    fitted = learnt(rows)
    seen, unseen = (fitted.filters.mean_activities(r.corpus).astype(float) for r in (rows, new))
    mean, scale = seen.mean(axis=0), np.sqrt(400 * (seen.var(axis=0) + 0.02**2))
    peer = KernelRidge(fitted.penalty, kernel="poly", degree=1, gamma=1, coef0=1)
    peer.fit((seen - mean) / scale, np.eye(3)[rows.labels], rows.weights)
    assert_allclose(
        fitted.scores(new.corpus, CPU), peer.predict((unseen - mean) / scale), atol=1e-3
    )


def test_positions_and_features_share_all_but_the_average_score(monkeypatch):
    monkeypatch.setattr(readout, "_CHUNK_FLOATS", 5000)
    fitted, corpus = learnt(noisy_rows(60)), noisy_rows(20, seed=1).corpus
    average = fitted.means @ fitted.coefficients + fitted.intercepts
    expected = fitted.scores(corpus, CPU) - average
    by_position = [block.sum(axis=0) for block in corpus.split(fitted.evidence(corpus, CPU))]
    assert_allclose(by_position, expected, atol=1e-5)
    assert_allclose(fitted.evidence_by_feature(corpus, CPU).sum(axis=1), expected, atol=1e-5)


def test_blocks_come_close_to_one_solution_and_beat_the_first_alone(monkeypatch):
    rows, new = noisy_rows(600), noisy_rows(600, seed=1)

    def error(fitted):
        return np.square(fitted.scores(new.corpus, CPU) - np.eye(3)[new.labels]).mean()

    whole, first = error(learnt(rows)), error(learnt(rows.slice(0, 100)))
    monkeypatch.setattr(readout, "_BLOCK_ROWS", 100)
    assert error(learnt(rows)) < (whole + first) / 2 < first
