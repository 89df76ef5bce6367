"""The symbol RTRBM against enumeration of its hidden states."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, logsumexp
from support.models import rtrbm
from support.oracles import (
    assert_gradients_match,
    binary_states,
    finite_differences,
    loss_and_gradient,
    random_weights,
)

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._rtrbm.devices import for_device
from sklearn_seqbm._rtrbm.objective import Settings
from sklearn_seqbm._rtrbm.symbols import SymbolObjective
from sklearn_seqbm._training.rows import Rows

N_HIDDEN, END = 5, 3
SHAPES = {"drive": (4, 5), "recurrent": (5, 5), "hidden": (5,), "initial": (1, 5), "visible": (4,)}
# Shared prefixes, a repeat, the empty sequence, and UNKNOWN (4).
SEQUENCES = [[0, 1, 2, 0, 1], [0, 1, 1], [0, 1], [], [2], [2], [1, 4, 0, 0]]
ROW_WEIGHTS = np.array([1, 2, 0.5, 1, 3, 1, 1.5], np.float32)


def enumerated_steps(w, codes):
    """Yield the next-symbol log-probabilities and the activities before each code, and after."""
    states, bias, activities = binary_states(len(w["hidden"])), w["initial"][0], None
    for code in [*codes, None]:
        energies = w["visible"][:, None] + (w["drive"] + bias) @ states.T
        yield log_softmax(logsumexp(energies, axis=1)), activities
        activities = expit(bias + (w["drive"][code] if code in range(len(w["drive"])) else 0))
        bias = w["hidden"] + activities @ w["recurrent"]


def enumerated_loss(w):
    return -sum(
        weight * log_proba[code]
        for codes, weight in zip(SEQUENCES, ROW_WEIGHTS.tolist(), strict=True)
        for code, (log_proba, _) in zip([*codes, END], enumerated_steps(w, codes), strict=True)
        if code <= END
    )


def rows_of(n_copies=1):
    codes = np.array([code for row in SEQUENCES for code in row] * n_copies)
    corpus = Corpus.from_lengths(codes, np.array(list(map(len, SEQUENCES)) * n_copies)).ended(END)
    return Rows(corpus, np.tile(ROW_WEIGHTS, n_copies) / n_copies, np.zeros(len(corpus), np.int32))


def objective_on(device, **settings):
    device = open_device(device, None)
    return for_device(SymbolObjective, device)(Settings(N_HIDDEN, **settings), END + 1, device)


def test_probabilities_and_activities_equal_enumeration(device):
    model = rtrbm(device=device, pooling="last", max_iter=5).fit(["abc", "cab", "aa", ""])
    w = {name: array.astype(float) for name, array in model._weights().items()}
    prefixes, steps = ["", "c", "ca", "caa", "caab"], list(enumerated_steps(w, [2, 0, 0, 1]))
    proba = model.predict_proba(prefixes)
    known = proba[:, :-1] / (1 - proba[:, -1:])
    np.testing.assert_allclose(np.log(known), [step[0] for step in steps], atol=2e-5)
    activities = np.array([step[1] for step in steps[1:]])
    np.testing.assert_allclose(
        model.transform(prefixes), [0 * activities[0], *activities], atol=1e-5
    )
    mean = model.set_params(pooling="mean").transform(["caab"])
    np.testing.assert_allclose(mean[0], activities.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(("batch_size", "n_shards"), [(100, 1), (2, 1), (4, 2)])
def test_the_gradient_matches_finite_differences(device, batch_size, n_shards):
    weights, objective = random_weights(SHAPES), objective_on(device, batch_size=batch_size)
    objective.n_shards = n_shards
    loss, gradient = loss_and_gradient(objective, weights, rows_of(), seed=0)
    assert loss == pytest.approx(enumerated_loss(weights), rel=1e-5)
    assert_gradients_match(gradient, finite_differences(enumerated_loss, weights), atol=1e-4)


@pytest.mark.parametrize("settings", [{"dropout": 0.4}, {"bptt_steps": 2}])
def test_dropout_and_truncation_give_the_gradient_of_their_own_loss(device, settings):
    weights, objective = random_weights(SHAPES), objective_on(device, batch_size=100, **settings)
    loss, gradient = loss_and_gradient(objective, weights, rows_of(), seed=1)
    assert abs(loss - enumerated_loss(weights)) > 1e-3
    expected = finite_differences(
        lambda w: loss_and_gradient(objective, w, rows_of(), 1)[0], weights, 1e-2
    )
    assert_gradients_match(gradient, expected, atol=5e-3)


def test_truncation_counts_every_symbol_once():
    weights = random_weights(SHAPES) | {"recurrent": np.zeros((5, 5))}
    loss, _ = loss_and_gradient(
        objective_on("cpu", batch_size=3, bptt_steps=2), weights, rows_of(), 0
    )
    assert loss == pytest.approx(enumerated_loss(weights), rel=1e-5)


def test_contrastive_divergence_approaches_the_gradient(device):
    weights, errors = random_weights(SHAPES, scale=1.2), []
    expected = finite_differences(enumerated_loss, weights)
    for n_steps in (1, 40):
        objective = objective_on(device, batch_size=10**5, cd_steps=(n_steps, n_steps))
        _, gradient = loss_and_gradient(objective, weights, rows_of(1500), seed=0)
        errors.append(max(np.abs(gradient[name] - expected[name]).max() for name in expected))
    assert errors[1] < 0.15 and errors[1] < errors[0] / 5


def test_extreme_weights_do_not_overflow(device):
    model = rtrbm(n_hidden=100, device=device).fit(["ab", "ba"])
    model.components_ = np.tile(np.float32([10, -10, 10]), (100, 1))
    model.intercept_initial_ = np.full(100, 30, np.float32)
    model.intercept_visible_ = np.float32([-1000, 1000, -1000])
    proba = model.predict_proba([""])[0, :-1]
    np.testing.assert_allclose(proba / proba.sum(), 1 / 3, rtol=0.15)


def test_scores_carry_the_state_through_a_very_long_sequence():
    model = rtrbm(max_iter=5).fit(["abc", "cab", "aa"])
    w = {name: array.astype(float) for name, array in model._weights().items()}
    codes = np.random.default_rng(0).integers(3, size=17_000).tolist()
    expected = [
        step[0][code] for code, step in zip([*codes, END], enumerated_steps(w, codes), strict=True)
    ]
    unknown = model.predict_proba([""])[0, -1]
    surprisal = model.surprisal(["ab", "".join("abc"[code] for code in codes)])[1]
    np.testing.assert_allclose(-surprisal - np.log1p(-unknown), expected, atol=1e-3)


def test_the_papers_training_learns(words):
    paper = {"gradient": "cd", "cd_steps": (1, 5), "solver": "sgd", "early_stopping": False}
    model = RTRBMSequenceModel(32, max_iter=20, random_state=0, **paper).fit(words[::10])
    assert model.loss_curve_[-1] < model.loss_curve_[0] - 0.3
