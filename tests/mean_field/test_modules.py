"""The modules against enumeration of every hidden state, and of every string."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy.special import entr, log_softmax
from support.models import corpus_of
from support.oracles import (
    assert_drawn_from,
    assert_gradients_match,
    binary_states,
    finite_differences,
    loss_and_gradient,
    random_weights,
)

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._mean_field.modules import Modules, Settling, Shape
from sklearn_seqbm._mean_field.objective import ModuleObjective, Settings, layout_of
from sklearn_seqbm._mean_field.sampling import sample_by_gibbs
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
EXACT, SETTLED = Settling(exact=True), Settling(temperatures=(3, 1.5, 1), tol=1e-6, max_sweeps=300)


def harmony(w, shape, x, chain, h):
    """Give minus the energy of one group's states ``h``, which end with positions by units."""
    inputs = np.zeros((len(x), shape.n_units))
    for t in range(len(x)):
        rows = [0] + [1] * (t == 0) + [2] * (t == len(x) - 1)
        rows += [3 + int((t + 0.5) / len(x) * shape.n_positions)] * bool(shape.n_positions)
        inputs[t] = w["fields"][rows, :, chain].sum(axis=0)
        for offset in range(shape.window):
            place = t + offset - shape.window // 2
            inputs[t] += w["symbols"][offset, x[place] if 0 <= place < len(x) else -2, :, chain]
    own = h * (inputs + h @ np.triu(w["within"][..., chain], 1))
    return own.sum(axis=(-1, -2)) + (h[..., :-1, :] @ w["between"][..., chain] * h[..., 1:, :]).sum(
        axis=(-1, -2)
    )


def module_score(w, shape, x, label, means=None):
    """Give the log of the sum over hidden states, or minus the free energy of ``means``."""
    score = w["intercept"][label] + w["visible"][0, x, label].sum()
    if shape.n_positions:
        places = ((np.arange(len(x)) + 0.5) / max(len(x), 1) * shape.n_positions).astype(int)
        score += w["visible"][1 + places, x, label].sum()
    for group in range(shape.n_groups):
        chain, size = label * shape.n_groups + group, len(x) * shape.n_units
        if means is None:
            states = binary_states(size).reshape(2**size, len(x), shape.n_units)
            score += np.logaddexp.reduce(harmony(w, shape, x, chain, states))
        else:
            m = means[:, label].reshape(len(x), shape.n_groups, shape.n_units)[:, group]
            score += harmony(w, shape, x, chain, m) + (entr(m) + entr(1 - m)).sum()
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


def set_up(shape, settling, device, w):
    modules, layout = Modules(shape, settling, open_device(device, None)), layout_of(shape)
    return modules, layout.views(modules.device.floats(layout.pack(w)))


def product_loss(shape, settling, device, w, n_copies=1, **settings):
    weights = np.tile(np.float32(ROW_WEIGHTS), n_copies) / n_copies
    rows = Rows(corpus_of(STRINGS * n_copies), weights, np.tile(np.int32(LABELS), n_copies))
    modules = Modules(shape, settling, open_device(device, None))
    return loss_and_gradient(
        ModuleObjective(modules, Settings(3 * n_copies, **settings), rows), w, rows, 0
    )


@pytest.mark.parametrize("shape", [SPLIT, FULL, MANY])
def test_exact_scores_equal_enumeration_and_mean_field_bounds_them(device, shape):
    w, corpus = random_weights(shape.arrays()), corpus_of(STRINGS)
    modules, weights = set_up(shape, EXACT, device, w)
    exact = modules.score_corpus(weights, corpus)
    np.testing.assert_allclose(exact, all_scores(w, shape, STRINGS), atol=2e-5)

    modules, weights = set_up(shape, SETTLED, device, w)
    settled, means = (
        modules.score_corpus(weights, corpus),
        corpus.split(modules.activities(weights, corpus)),
    )
    assert (settled <= exact + 2e-5).all() and (settled > exact - 0.5).all()
    for x, m, scores in zip(STRINGS, means, settled, strict=True):
        expected = [module_score(w, shape, x, c, m.astype(float)) for c in range(shape.n_classes)]
        np.testing.assert_allclose(scores, expected, atol=2e-5)


def test_the_free_energy_never_rises_while_settling(device):
    w = random_weights(SPLIT.arrays(), scale=2.5)
    corpus = corpus_of([np.random.default_rng(n).integers(2, size=n) for n in range(1, 35)])
    scores = []
    for n_sweeps in range(1, 12):
        modules, weights = set_up(SPLIT, Settling(tol=0, max_sweeps=n_sweeps), device, w)
        scores.append(modules.score_corpus(weights, corpus))
    gains = np.diff(scores, axis=0)
    assert gains.min() > -2e-4 and gains[2].max() > 0.01


@pytest.mark.parametrize(
    ("shape", "generative_weight"), [(SPLIT, 0), (FULL, 0), (NARROW, 0.4), (PAPER, 1)]
)
def test_the_exact_gradient_matches_finite_differences(device, shape, generative_weight):
    w = random_weights(shape.arrays())
    loss, gradient = product_loss(shape, EXACT, device, w, generative_weight=generative_weight)
    assert loss == pytest.approx(enumerated_loss(w, shape, generative_weight), rel=1e-5)
    assert_gradients_match(gradient, enumerated_gradient(shape, generative_weight), atol=1e-4)


@pytest.mark.parametrize("shape", [PAPER, NARROW])
def test_the_tie_is_a_penalty_on_the_variance_between_classes(device, shape):
    def penalty(w):
        groups = (w["symbols"][..., g :: shape.n_groups] for g in range(shape.n_groups))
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


def test_the_sampled_generative_gradient_approaches_finite_differences(device):
    w = random_weights(SPLIT.arrays())
    _, gradient = product_loss(SPLIT, EXACT, device, w, 1500, generative_weight=1, gibbs_sweeps=25)
    assert_gradients_match(gradient, enumerated_gradient(SPLIT, 1), atol=0.1)


def test_gibbs_samples_follow_the_module(device):
    w, outcomes = random_weights(SPLIT.arrays(), 0.5), list(itertools.product(range(2), repeat=3))
    drawn = sample_by_gibbs(
        *set_up(SPLIT, EXACT, device, w), 1, np.full(2000, 3), np.random.default_rng(0)
    )
    weights = np.exp([module_score(w, SPLIT, list(x), 1) for x in outcomes])
    assert_drawn_from(list(map(tuple, drawn.codes.reshape(-1, 3).tolist())), outcomes, weights)
