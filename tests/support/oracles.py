"""Independent checks of the maths."""

import itertools
from collections import Counter
from functools import cache

import numpy as np
from scipy.stats import chisquare

from sklearn_seqbm._training.optimizer import Evaluator


@cache
def binary_states(n):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n))).reshape(2**n, n)


def strings_up_to(alphabet, length):
    return ["".join(s) for n in range(length + 1) for s in itertools.product(alphabet, repeat=n)]


def random_weights(shapes, scale=0.7, seed=0):
    rng = np.random.default_rng(seed)
    return {
        name: rng.normal(0, scale, shape).astype(np.float32).astype(float)
        for name, shape in shapes.items()
    }


def finite_differences(loss, weights, step=1e-5):
    gradient = {name: np.zeros_like(array) for name, array in weights.items()}
    for name, array in weights.items():
        for index in np.ndindex(array.shape):
            values, centre = [], array[index]
            for sign in (1, -1):
                array[index] = centre + sign * step
                values.append(loss(weights))
            array[index], gradient[name][index] = centre, (values[0] - values[1]) / (2 * step)
    return gradient


def loss_and_gradient(objective, weights, rows, seed=None):
    """Give the product's own summed loss and gradient, without padding."""
    device, layout = objective.device, objective.layout
    rng = None if seed is None else np.random.default_rng(seed)
    with device.working() as run:
        evaluator, total = Evaluator(objective, run), 0
        prepared = objective.prepare(layout.views(device.floats(layout.pack(weights))))
        for batch in evaluator.batches(objective.shards(rows, rng, 0)):
            evaluator.add_batch(prepared, batch, learn=True)
            total = total + device.get(evaluator.gradients).sum(axis=0)
            evaluator.gradients.fill(0)
        views = layout.views(total)
        return evaluator.take_losses()[0], {
            k: views[k][tuple(map(slice, w.shape))] for k, w in weights.items()
        }


def assert_gradients_match(actual, expected, atol):
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], atol=atol, rtol=1e-3, err_msg=name)


def assert_drawn_from(samples, outcomes, weights):
    """Test frequencies by chi-square, with the rare outcomes added to the least common other."""
    counts = Counter(samples)
    assert set(counts) <= set(outcomes)
    observed = np.array([counts[outcome] for outcome in outcomes])
    expected = np.asarray(weights, float) / np.sum(weights, dtype=float) * len(samples)
    assert not observed[expected == 0].any()
    is_rare = expected < 10
    assert (~is_rare).sum() >= 2
    cells = np.where(
        is_rare, np.where(is_rare, np.inf, expected).argmin(), np.arange(len(outcomes))
    )
    assert (
        chisquare(*(np.bincount(cells, x)[np.unique(cells)] for x in (observed, expected))).pvalue
        > 1e-4
    )
