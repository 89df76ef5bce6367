"""The optimiser's kernels against the textbook's updates."""

import numpy as np
import pytest

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._training.layout import Block, Layout
from sklearn_seqbm._training.objective import Objective
from sklearn_seqbm._training.optimizer import Optimizer, fresh_state
from sklearn_seqbm._training.schedule import Schedule

RATE = 0.05
DECAY = 0.3


class GivenGradients(Objective):
    """An objective whose shards are the gradients themselves."""

    layout = Layout({"w": Block((16,), decay=DECAY)}, "")
    chance_loss = mass = shards = None

    def __init__(self, device):
        self.device = device

    def accumulate(self, weights, shard, scratch, loss, gradient):
        gradient["w"][...] = self.device.floats(shard)


def adam_with_decoupled_decay(weights, gradients, beta_2):
    mean = square = 0
    for n, gradient in enumerate(gradients, 1):
        mean = 0.9 * mean + 0.1 * gradient
        square = beta_2 * square + (1 - beta_2) * gradient**2
        direction = mean / (1 - 0.9**n) / np.sqrt(square / (1 - beta_2**n))
        weights = weights - RATE * (direction + DECAY * weights)
    return weights


@pytest.mark.parametrize("forgetting", [0.001, 0.01])
def test_adam_is_the_textbooks(device, forgetting):
    rng = np.random.default_rng(0)
    start = rng.standard_normal(16)
    # Gradients that shrink tell a short memory from a long one.
    gradients = rng.standard_normal((200, 16)) * np.geomspace(1, 0.01, 200)[:, None]
    schedule = Schedule("adam", RATE, 1, 1, 0, 0, forgetting=forgetting)
    objective = GivenGradients(open_device(device, None))
    with objective.device.working() as run:
        optimizer = Optimizer(objective, run, fresh_state(start), schedule)
        for gradient in gradients:
            optimizer.step([gradient], mass=1, rate=1, blend=1)
        found = optimizer.averaged_weights()["w"]
    expected = adam_with_decoupled_decay(start, gradients, 1 - forgetting)
    np.testing.assert_allclose(found, expected, atol=1e-4)
