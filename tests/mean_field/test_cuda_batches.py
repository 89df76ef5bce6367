"""The randomness that a GPU draws for itself: the shuffle, the noise and the dropout."""

import numpy as np
import pytest
from support.models import corpus_of
from support.oracles import assert_gradients_match, loss_and_gradient, random_weights

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._mean_field.modules.cuda.network import CudaNetwork
from sklearn_seqbm._mean_field.modules.devices import objective_for
from sklearn_seqbm._mean_field.modules.objective import LossSettings
from sklearn_seqbm._mean_field.modules.shape import Settling, Shape
from sklearn_seqbm._training.objective import Scratch
from sklearn_seqbm._training.rows import Rows

SHAPE = Shape(2, n_codes=4, n_groups=0, n_units=0, window=3, n_positions=0, embedding_size=4)


def passes(gpu, n_rows, length, settings):
    """Yield, for one pass after another, each batch's weights, codes and windows."""
    device = open_device(gpu, None)
    row_weights = np.arange(n_rows, dtype=np.float32)
    rows = Rows(corpus_of([[0] * length] * n_rows), row_weights, np.zeros(n_rows, np.int32))
    objective = objective_for(SHAPE, Settling(), settings, rows, device)
    weights = objective.layout.views(device.zeros(objective.layout.size))
    network = CudaNetwork(SHAPE, Settling(), device)
    rng = np.random.default_rng(0)
    while True:
        shards = objective.shards(rows, rng, 0)
        batches = [network.read(weights, shard, Scratch(device)) for shard in shards]
        yield [
            np.array([device.get(getattr(batch, name)) for batch in batches])
            for name in ("weights", "places", "windows")
        ]


def test_each_pass_deals_all_the_rows_in_a_new_order(gpu):
    dealt = passes(gpu, 200, 2, LossSettings(10))
    first, second = (next(dealt)[0].ravel() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(200))
    assert (first != second).mean() > 0.8


def test_half_of_the_noise_is_drawn_once_for_each_sequence(gpu):
    _, _, windows = next(passes(gpu, 1000, 50, LossSettings(250, noise=0.5)))
    windows = windows.reshape(1000, 50, 3, 4)
    noise = windows[:, :, 1]
    assert abs(noise.mean()) < 0.02
    assert noise.var(axis=1, ddof=1).mean() == pytest.approx(0.125, rel=0.03)
    assert noise.var() == pytest.approx(0.25, rel=0.03)
    assert (noise[:250] != noise[250:500]).mean() > 0.99
    # Every window sees the same noise at a position, and none beyond the string.
    np.testing.assert_array_equal(windows[:, 1:, 0], noise[:, :-1])
    assert not windows[:, 0, 0].any()


def test_dropout_makes_that_share_of_the_symbols_unknown(gpu):
    _, places, _ = next(passes(gpu, 200, 50, LossSettings(100, dropout=0.3)))
    shares = np.bincount(places[..., 0].ravel()) / 10_000
    np.testing.assert_allclose(shares, [0.7, 0, 0, 0.3], atol=0.015)


@pytest.mark.parametrize(
    ("shape", "settling", "generative_weight"),
    [
        (Shape(35, 5, 1, 2, 4, 3, embedding_size=35, n_shared=130), Settling(), 0),
        (Shape(2, 5, 1, 128, 1, 0), Settling(tol=0, max_sweeps=3), 0),
        (Shape(2, 5, 1, 8, 1, 2), Settling(exact=True), 1),
        (Shape(2, 5, 0, 0, 1, 2), Settling(exact=True), 1),
    ],
)
def test_the_largest_and_smallest_sizes_have_the_cpus_gradient(
    gpu, shape, settling, generative_weight
):
    lengths = [0, 0, 1, 2, 5] if shape.n_units > 2 else [0, 0, 1, 70, 90]
    corpus = corpus_of([np.random.default_rng(n).integers(3, size=n) for n in lengths])
    rows = Rows(corpus, np.ones(5, np.float32), np.int32([0, 1, 0, 1, 0]))
    weights = random_weights(shape.arrays(), scale=0.1)
    settings = LossSettings(3, generative_weight=generative_weight)
    (loss, gradient), (expected_loss, expected) = (
        loss_and_gradient(
            objective_for(shape, settling, settings, rows, open_device(name, None)), weights, rows
        )
        for name in (gpu, "cpu")
    )
    assert loss == pytest.approx(expected_loss, rel=1e-4)
    assert_gradients_match(gradient, expected, atol=2e-3)
