"""The modules against enumeration of every hidden state, and of every string."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import entr, log_softmax
from support.models import corpus_of
from support.oracles import (
    assert_gradients_match,
    binary_states,
    finite_differences,
    loss_and_gradient,
    random_weights,
)

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._features.frames import FrameCorpus
from sklearn_seqbm._mean_field.modules.cpu_kernels import read_windows
from sklearn_seqbm._mean_field.modules.devices import objective_for
from sklearn_seqbm._mean_field.modules.fitted import Modules
from sklearn_seqbm._mean_field.modules.objective import LossSettings
from sklearn_seqbm._mean_field.modules.shape import Settling, Shape
from sklearn_seqbm._training.rows import Rows

STRINGS, LABELS, ROW_WEIGHTS = (
    [[0, 1, 1], [1], [], [1, 0], [0, 0, 1]],
    [0, 1, 0, 1, 1],
    [1, 2, 1, 0.5, 1],
)
SPLIT = Shape(n_classes=2, n_codes=4, n_groups=2, n_units=2, window=3, n_positions=2)
FULL = Shape(n_classes=2, n_codes=4, n_groups=1, n_units=3, window=2, n_positions=0)
NARROW = Shape(n_classes=2, n_codes=4, n_groups=2, n_units=2, window=1, n_positions=2)
PAPER = Shape(n_classes=2, n_codes=4, n_groups=1, n_units=3, window=1, n_positions=0)
MANY = Shape(n_classes=19, n_codes=4, n_groups=3, n_units=1, window=3, n_positions=2)
EMBEDDED = replace(SPLIT, embedding_size=3, gain=0.7)
SHARED = replace(EMBEDDED, n_shared=5)
SHARED_ONE_HOT = replace(SPLIT, n_shared=2, n_positions=0)
FRAMES = replace(SHARED, n_codes=0, window=1)
TABLE = np.float32([[0.5, -1, 2], [1.5, 0.3, -0.7], [0, 0, 0]])  # The frames that codes stand for.
EXACT, SETTLED = Settling(exact=True), Settling(temperatures=(3, 1.5, 1), tol=1e-6, max_sweeps=300)


def input_from_below(w, shape, x, t):
    """Give the input to slice ``t``, as units by chains."""
    vectors = (
        np.eye(shape.n_codes) if shape.is_one_hot else w["vectors"] if shape.n_codes else TABLE
    )
    places = t + np.arange(shape.window) - shape.window // 2
    below = np.concatenate([vectors[x[p] if 0 <= p < len(x) else -2] for p in places])
    rows = [0] + [1] * (t == 0) + [2] * (t == len(x) - 1)
    rows += [3 + int((t + 0.5) / len(x) * shape.n_positions)] * bool(shape.n_positions)
    if shape.n_shared:
        below = np.maximum(below @ w["shared"] + w["shared_fields"][rows].sum(axis=0), 0)
    return np.tensordot(below, w["inputs"], 1) + w["fields"][rows].sum(axis=0)


def harmony(w, shape, x, chain, h):
    """Give minus the energy of one group's states ``h``, which end with positions by units."""
    inputs = [input_from_below(w, shape, x, t)[:, chain] for t in range(len(x))]
    inputs = np.reshape(inputs, (len(x), shape.n_units))
    own = h * (inputs + h @ np.triu(w["within"][..., chain], 1))
    return own.sum(axis=(-1, -2)) + (h[..., :-1, :] @ w["between"][..., chain] * h[..., 1:, :]).sum(
        axis=(-1, -2)
    )


def module_score(w, shape, x, label, means=None):
    """Give the log of the sum over hidden states, or minus the free energy of ``means``."""
    score = w["intercept"][label]
    if shape.is_one_hot:
        score += w["visible"][0, x, label].sum()
    if shape.is_one_hot and shape.n_positions:
        places = ((np.arange(len(x)) + 0.5) / max(len(x), 1) * shape.n_positions).astype(int)
        score += w["visible"][1 + places, x, label].sum()
    for group in range(shape.n_groups):
        chain, size = label * shape.n_groups + group, len(x) * shape.n_units
        if means is None:
            states = binary_states(size).reshape(2**size, len(x), shape.n_units)
            score += shape.gain * np.logaddexp.reduce(harmony(w, shape, x, chain, states))
        else:
            m = means[:, label].reshape(len(x), shape.n_groups, shape.n_units)[:, group]
            score += shape.gain * (harmony(w, shape, x, chain, m) + (entr(m) + entr(1 - m)).sum())
    return score


def all_scores(w, shape, strings):
    return np.array(
        [[module_score(w, shape, x, c) for c in range(shape.n_classes)] for x in strings]
    )


def enumerated_loss(w, shape, generative_weight):
    scores, rows = all_scores(w, shape, STRINGS), range(len(STRINGS))
    losses = -log_softmax(scores, axis=1)[rows, LABELS]
    if generative_weight:
        everything = [map(list, itertools.product(range(2), repeat=n)) for n in range(4)]
        partitions = [np.logaddexp.reduce(all_scores(w, shape, strings)) for strings in everything]
        own = np.array([partitions[len(x)][c] for x, c in zip(STRINGS, LABELS, strict=True)])
        losses += generative_weight * (own - scores[rows, LABELS])
    return losses @ ROW_WEIGHTS


@cache
def enumerated_gradient(shape, generative_weight):
    w = random_weights(shape.arrays())
    return finite_differences(lambda w: enumerated_loss(w, shape, generative_weight), w)


def sequences_for(shape, strings):
    corpus = corpus_of(strings)
    return corpus if shape.n_codes else FrameCorpus(corpus.codes, corpus.offsets, TABLE)


def product_loss(shape, settling, device, w, **settings):
    rows = Rows(sequences_for(shape, STRINGS), np.float32(ROW_WEIGHTS), np.int32(LABELS))
    settings = LossSettings(3, **settings)
    objective = objective_for(shape, settling, settings, rows, open_device(device, None))
    return loss_and_gradient(objective, w, rows, 0)


@pytest.mark.parametrize("shape", [SPLIT, FULL, MANY, EMBEDDED, SHARED, SHARED_ONE_HOT, FRAMES])
def test_exact_scores_equal_enumeration_and_mean_field_bounds_them(device, shape):
    w, corpus = random_weights(shape.arrays()), sequences_for(shape, STRINGS)
    device = open_device(device, None)
    exact = Modules(shape, EXACT, w).scores(corpus, device)
    np.testing.assert_allclose(exact, all_scores(w, shape, STRINGS), atol=2e-5)

    modules = Modules(shape, SETTLED, w)
    settled = modules.scores(corpus, device)
    means = corpus.split(modules.activities(corpus, device))
    shares = [block.sum(axis=0) for block in corpus.split(modules.evidence(corpus, device))]
    np.testing.assert_allclose(shares + w["intercept"], settled, atol=2e-5)
    assert (settled <= exact + 2e-5).all() and (settled > exact - 0.5).all()
    for x, m, scores in zip(STRINGS, means, settled, strict=True):
        expected = [module_score(w, shape, x, c, m.astype(float)) for c in range(shape.n_classes)]
        np.testing.assert_allclose(scores, expected, atol=2e-5)


def test_the_free_energy_never_rises_while_settling(device):
    w = random_weights(SPLIT.arrays(), scale=2.5)
    corpus = corpus_of([np.random.default_rng(n).integers(2, size=n) for n in range(1, 35)])
    scores = []
    for n_sweeps in range(1, 12):
        modules = Modules(SPLIT, Settling(tol=0, max_sweeps=n_sweeps), w)
        scores.append(modules.scores(corpus, open_device(device, None)))
    gains = np.diff(scores, axis=0)
    assert gains.min() > -2e-4 and gains[2].max() > 0.01


@pytest.mark.parametrize(
    ("shape", "generative_weight"),
    [
        (SPLIT, 0),
        (FULL, 0),
        (NARROW, 0.4),
        (PAPER, 1),
        (EMBEDDED, 0),
        (SHARED, 0),
        (SHARED_ONE_HOT, 0),
        (FRAMES, 0),
    ],
)
def test_the_exact_gradient_matches_finite_differences(device, shape, generative_weight):
    w = random_weights(shape.arrays())
    loss, gradient = product_loss(shape, EXACT, device, w, generative_weight=generative_weight)
    assert loss == pytest.approx(enumerated_loss(w, shape, generative_weight), rel=1e-5)
    assert_gradients_match(gradient, enumerated_gradient(shape, generative_weight), atol=1e-4)


@pytest.mark.parametrize("shape", [PAPER, NARROW])
def test_the_tie_is_a_penalty_on_the_variance_between_classes(device, shape):
    def penalty(w):
        groups = (w["inputs"][..., g :: shape.n_groups] for g in range(shape.n_groups))
        variance = sum(block.var(axis=-1).sum() for block in (*groups, w["visible"]))
        return 0.3 * sum(ROW_WEIGHTS) * shape.n_classes * variance / 2

    w = random_weights(shape.arrays())
    (plain, slope), (tied, tied_slope) = (
        product_loss(shape, EXACT, device, w, tie=tie) for tie in (0, 0.3)
    )
    assert tied - plain == pytest.approx(penalty(w), rel=1e-4)
    added = {name: tied_slope[name] - slope[name] for name in w}
    assert_gradients_match(added, finite_differences(penalty, w), atol=1e-4)


@pytest.mark.parametrize("shape", [SPLIT, FULL])
def test_the_mean_field_gradient_matches_finite_differences(device, shape):
    w = random_weights(shape.arrays())
    expected = finite_differences(lambda w: product_loss(shape, SETTLED, "cpu", w)[0], w, step=1e-2)
    assert_gradients_match(product_loss(shape, SETTLED, device, w)[1], expected, atol=2e-3)


@pytest.mark.parametrize("shape", [SHARED, FRAMES])
@pytest.mark.parametrize("setting", ["noise", "dropout"])
def test_the_gradient_is_that_of_the_noisy_loss(device, shape, setting):
    w = random_weights(shape.arrays())
    direction = random_weights(shape.arrays(), scale=1e-3, seed=1)

    def loss(step, amount=0.4):
        moved = {name: w[name] + step * direction[name] for name in w}
        return product_loss(shape, EXACT, device, moved, **{setting: amount})

    slope = sum(np.vdot(array, direction[name]) for name, array in loss(0)[1].items())
    assert (loss(1)[0] - loss(-1)[0]) / 2 == pytest.approx(slope, rel=0.02)
    assert not np.allclose(loss(0)[1]["shared"], loss(0, amount=0)[1]["shared"], rtol=0.01)


def test_half_of_the_noise_is_drawn_once_for_each_sequence():
    corpus, windows = corpus_of([[0] * 50] * 1000), np.empty((50_000, 1, 4), np.float32)
    read_windows(corpus.codes, corpus.offsets, np.ones((3, 4), np.float32), 0.5, 7, windows)
    noise = windows.reshape(1000, 50, 4) - 1
    assert abs(noise.mean()) < 0.02
    assert noise.var(axis=1, ddof=1).mean() == pytest.approx(0.125, rel=0.03)
    assert noise.var() == pytest.approx(0.25, rel=0.03)
