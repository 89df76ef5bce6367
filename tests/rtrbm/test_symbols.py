"""The symbol RTRBM against enumeration of its hidden states."""

from functools import cache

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
from sklearn_seqbm._rtrbm.symbols.classes import SymbolClasses
from sklearn_seqbm._rtrbm.symbols.objective import SymbolObjective
from sklearn_seqbm._rtrbm.weights import RTRBMSettings
from sklearn_seqbm._training.rows import Rows

N_HIDDEN, END = 8, 4
CLASS_OF = np.array([1, 2, 0, 2, 1], np.int32)
PAPER = {"drive": (5, 8), "recurrent": (8, 8), "hidden": (8,), "initial": (1, 8), "visible": (5,)}
GATED = PAPER | {"gate": (5, 8), "gate_bias": (8,)}
SHAPES = {
    "paper": PAPER,
    "gated": GATED,
    "classes": GATED | {"class_drive": (3, 8), "class_visible": (3,)},
}
# Shared prefixes, a repeat, the empty sequence, and UNKNOWN (5).
SEQUENCES = [[0, 1, 2, 3, 1], [0, 1, 1], [0, 1], [], [2], [2], [1, 5, 0, 3]]
ROW_WEIGHTS = np.array([1, 2, 0.5, 1, 3, 1, 1.5], np.float32)

every_form = pytest.mark.parametrize("form", SHAPES)


def enumerated_choice(drive, visible, bias):
    energies = visible[:, None] + (drive + bias) @ binary_states(len(bias)).T
    return log_softmax(logsumexp(energies, axis=1))


def rtrbm_step(w, bias, activities, visible):
    """Give an RTRBM's hidden biases and activities after it reads a visible vector."""
    proposal = expit(bias + visible @ w["drive"])
    if "gate" in w:
        n_slow = len(bias) // 8
        proposal[:n_slow] = 2 * proposal[:n_slow] - 1
        opening = expit(w["gate_bias"] + visible @ w["gate"])
        proposal = opening * proposal + (1 - opening) * activities
    return w["hidden"] + proposal @ w["recurrent"], proposal


def enumerated_steps(w, codes, class_of=CLASS_OF):
    """Yield the next-symbol log-probabilities and the activities before each code, and after."""
    bias, activities = w["initial"][0], np.zeros(len(w["hidden"]))
    for code in [*codes, None]:
        log_proba = enumerated_choice(w["drive"], w["visible"], bias)
        if "class_drive" in w:
            within = log_proba - np.log(np.bincount(class_of, np.exp(log_proba)))[class_of]
            log_proba = (
                within + enumerated_choice(w["class_drive"], w["class_visible"], bias)[class_of]
            )
        yield log_proba, activities
        bias, activities = rtrbm_step(w, bias, activities, np.arange(len(w["drive"])) == code)


def enumerated_loss(w):
    return -sum(
        weight * log_proba[code]
        for codes, weight in zip(SEQUENCES, ROW_WEIGHTS.tolist(), strict=True)
        for code, (log_proba, _) in zip([*codes, END], enumerated_steps(w, codes), strict=True)
        if code <= END
    )


@cache
def directions_and_slopes(form, scale):
    """Give two random directions in each block, and the enumerated loss's slopes along them."""
    weights = random_weights(SHAPES[form], scale)
    directions = [random_weights(SHAPES[form], 1, seed) for seed in (1, 2)]

    def loss(steps):
        moves = {
            name: sum(s * d[name] for s, d in zip(steps[name], directions, strict=True))
            for name in steps
        }
        return enumerated_loss({name: weights[name] + moves[name] for name in weights})

    return directions, finite_differences(loss, {name: np.zeros(2) for name in weights})


def slopes_along(directions, gradient):
    return {
        name: np.array([np.vdot(d[name], g) for d in directions]) for name, g in gradient.items()
    }


def rows_of(n_copies=1):
    codes = np.array([code for row in SEQUENCES for code in row] * n_copies)
    corpus = Corpus.from_lengths(codes, np.array(list(map(len, SEQUENCES)) * n_copies)).ended(END)
    return Rows(corpus, np.tile(ROW_WEIGHTS, n_copies) / n_copies, np.zeros(len(corpus), np.int32))


def objective_on(device, form, **settings):
    device = open_device(device, None)
    settings = RTRBMSettings(N_HIDDEN, gated=form != "paper", **settings)
    classes = SymbolClasses(CLASS_OF) if form == "classes" else None
    return for_device(SymbolObjective, device)(settings, END + 1, device, classes)


def fitted(form, **parameters):
    """Give a small model, and its weights in double precision."""
    n_classes = 3 if form == "classes" else 1
    model = rtrbm(n_hidden=N_HIDDEN, gated=form != "paper", n_symbol_classes=n_classes, max_iter=5)
    model.set_params(**parameters).fit(["abc", "cab", "aad", ""])
    return model, {name: array.astype(float) for name, array in model._weights().items()}


@every_form
def test_probabilities_and_activities_equal_enumeration(device, form):
    model, w = fitted(form, device=device, pooling="last", handle_unknown="ignore")
    assert w.keys() == SHAPES[form].keys()
    word, codes = "ca?db", [2, 0, 5, 3, 1]
    prefixes = [word[:length] for length in range(6)]
    log_probas, activities = map(
        np.array, zip(*enumerated_steps(w, codes, model.symbol_classes_), strict=True)
    )
    proba = model.predict_proba(prefixes)
    np.testing.assert_allclose(np.log(proba[:, :-1] / (1 - proba[:, -1:])), log_probas, atol=2e-5)
    along = proba[np.arange(6), [*codes, END]]
    np.testing.assert_allclose(model.surprisal([word])[0], -np.log(along), atol=2e-5)

    if model.gated:
        activities[1:, 0] = (activities[1:, 0] + 1) / 2
    np.testing.assert_allclose(model.transform(prefixes), activities, atol=1e-5)
    for prefix, own in zip(prefixes, model.hidden_activities(prefixes), strict=True):
        np.testing.assert_allclose(own, activities[1 : len(prefix) + 1], atol=1e-5)
    mean = model.set_params(pooling="mean").transform([word])
    np.testing.assert_allclose(mean[0], activities[1:].mean(axis=0), atol=1e-5)


@every_form
@pytest.mark.parametrize(("batch_size", "n_shards"), [(100, 1), (2, 1), (4, 2)])
def test_the_gradient_matches_finite_differences(device, form, batch_size, n_shards):
    weights = random_weights(SHAPES[form])
    objective = objective_on(device, form, batch_size=batch_size)
    objective.n_shards = n_shards
    loss, gradient = loss_and_gradient(objective, weights, rows_of(), seed=0)
    assert loss == pytest.approx(enumerated_loss(weights), rel=1e-5)
    directions, expected = directions_and_slopes(form, 0.7)
    assert_gradients_match(slopes_along(directions, gradient), expected, atol=2e-4)


@every_form
@pytest.mark.parametrize("settings", [{"dropout": 0.4}, {"bptt_steps": 2}])
def test_dropout_and_truncation_give_the_gradient_of_their_own_loss(form, settings):
    weights = random_weights(SHAPES[form])
    objective = objective_on("cpu", form, batch_size=100, **settings)
    loss, gradient = loss_and_gradient(objective, weights, rows_of(), seed=1)
    assert abs(loss - enumerated_loss(weights)) > 1e-3
    expected = finite_differences(
        lambda w: loss_and_gradient(objective, w, rows_of(), 1)[0], weights, 1e-2
    )
    assert_gradients_match(gradient, expected, atol=5e-3)


@every_form
def test_truncation_counts_every_symbol_once(device, form):
    weights = random_weights(SHAPES[form]) | {"recurrent": np.zeros((N_HIDDEN, N_HIDDEN))}
    objective = objective_on(device, form, batch_size=3, bptt_steps=2)
    loss, _ = loss_and_gradient(objective, weights, rows_of(), 0)
    assert loss == pytest.approx(enumerated_loss(weights), rel=1e-5)


@every_form
def test_contrastive_divergence_approaches_the_gradient(form):
    weights = random_weights(SHAPES[form], scale=1.2)
    _, exact = loss_and_gradient(objective_on("cpu", form, batch_size=100), weights, rows_of(), 0)
    errors = []
    for n_steps in (1, 40):
        objective = objective_on("cpu", form, batch_size=10**5, cd_steps=(n_steps, n_steps))
        _, gradient = loss_and_gradient(objective, weights, rows_of(1500), seed=0)
        errors.append(max(np.abs(gradient[name] - exact[name]).max() for name in exact))
    assert errors[1] < 0.15 and errors[1] < errors[0] / 5


def test_extreme_weights_do_not_overflow(device):
    model = rtrbm(n_hidden=100, device=device).fit(["ab", "ba"])
    model.components_ = np.tile(np.float32([10, -10, 10]), (100, 1))
    model.intercept_initial_ = np.full(100, 30, np.float32)
    model.intercept_visible_ = np.float32([-1000, 1000, -1000])
    proba = model.predict_proba([""])[0, :-1]
    np.testing.assert_allclose(proba / proba.sum(), 1 / 3, rtol=0.15)


def test_scores_carry_the_state_from_window_to_window(monkeypatch):
    monkeypatch.setattr("sklearn_seqbm._rtrbm.recurrence._WINDOW_FLOATS", 1)
    model, w = fitted("gated")
    codes = np.random.default_rng(0).integers(4, size=300).tolist()
    expected = [
        step[0][code] for code, step in zip([*codes, END], enumerated_steps(w, codes), strict=True)
    ]
    unknown = model.predict_proba([""])[0, -1]
    surprisal = model.surprisal(["ab", "".join("abcd"[code] for code in codes)])[1]
    np.testing.assert_allclose(-surprisal - np.log1p(-unknown), expected, atol=1e-4)


@pytest.mark.parametrize("gated", [False, True])
def test_the_papers_training_learns(words, gated):
    paper = {"gradient": "cd", "cd_steps": (1, 5), "solver": "sgd", "early_stopping": False}
    model = RTRBMSequenceModel(32, gated=gated, ngram_order=0, max_iter=20, random_state=0, **paper)
    model.fit(words[::10])
    assert model.loss_curve_[-1] < model.loss_curve_[0] - 0.3
