import pickle

import numpy as np
import pytest
from scipy.special import expit, log_softmax, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.oracles import (
    assert_drawn_from,
    binary_states,
    finite_differences,
    loss_and_gradient,
    random_weights,
)

from sklearn_seqbm import BernoulliRTRBM, GenerativeClassifier
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._input.frames import read_frames
from sklearn_seqbm._rtrbm.devices import for_device
from sklearn_seqbm._rtrbm.frames import machines
from sklearn_seqbm._rtrbm.frames.objective import FrameObjective
from sklearn_seqbm._rtrbm.weights import RTRBMSettings
from sklearn_seqbm._training.rows import Rows

FORWARD = np.tile(np.eye(4), (3, 1))


def shapes(d, h):
    sizes = {"drive": (d, h), "recurrent": (h, h), "feedback": (h, d)}
    return sizes | {"hidden": (h,), "initial": (1, h), "visible": (d,)}


def random_sequences(d, lengths=(3, 1, 4, 2)):
    return [np.random.default_rng(n).integers(2, size=(n, d)).astype(float) for n in lengths]


def model_with(w, device="cpu", **parameters):
    d, h = w["drive"].shape
    model = BernoulliRTRBM(h, device=device, random_state=0, **parameters).partial_fit(
        random_sequences(d)
    )
    model._set_weights({name: array.astype(np.float32) for name, array in w.items()})
    return model


def enumerated_steps(w, frames):
    """Yield the log-probability of every possible frame, before each frame and after the last."""
    visible, hidden = map(binary_states, w["drive"].shape)
    bias, activities = w["initial"][0], np.zeros(len(w["hidden"]))
    for frame in [*frames, visible[0]]:
        own = visible @ (w["visible"] + activities @ w["feedback"])
        yield log_softmax(own + logsumexp((visible @ w["drive"] + bias) @ hidden.T, axis=1))
        activities = expit(bias + frame @ w["drive"])
        bias = w["hidden"] + activities @ w["recurrent"]


def enumerated(w, frames):
    indices = (frames @ 2 ** np.arange(frames.shape[1])[::-1]).astype(int)
    return sum(step[i] for i, step in zip(indices, enumerated_steps(w, frames), strict=False))


@pytest.mark.parametrize("sizes", [(3, 5), (5, 3)])
def test_exact_results_equal_enumeration(device, sizes):
    w, X = random_weights(shapes(*sizes)), random_sequences(sizes[0], (3, 0, 1, 4))
    model = model_with(w, device)
    np.testing.assert_allclose(model.score_samples(X), [enumerated(w, x) for x in X], atol=1e-4)
    means = [np.exp(list(enumerated_steps(w, x))[-1]) @ binary_states(sizes[0]) for x in X]
    np.testing.assert_allclose(model.predict_proba(X), means, atol=1e-5)
    np.testing.assert_array_equal(model.predict(X), np.round(means))
    first = expit(w["initial"][0] + X[0][0] @ w["drive"])
    activities = model.hidden_activities(X)
    np.testing.assert_allclose(activities[0][0], first, atol=1e-6)
    np.testing.assert_allclose(model.transform(X)[3], activities[3].mean(axis=0), atol=1e-6)


def test_importance_sampling_is_close_and_repeatable(device, monkeypatch):
    X = random_sequences(18, (12, 9, 20))
    model = model_with(random_weights(shapes(18, 9)), device)
    exact, means = model.score_samples(X), model.predict_proba(X)
    monkeypatch.setattr(machines, "MAX_ENUMERATED", 0)
    estimate = model.score_samples(X)
    assert 0 < np.abs((estimate - exact) / list(map(len, X))).max() < 0.05
    np.testing.assert_allclose(model.predict_proba(X), means, atol=0.06)
    np.testing.assert_allclose(model.score_samples(X[::-1])[::-1], estimate, rtol=1e-3)
    assert model.score(X) == pytest.approx(exact.mean(), rel=0.02)


def test_the_validation_loss_is_a_close_and_cautious_estimate():
    X = list(np.random.default_rng(0).integers(2, size=(300, 3, 6)))
    model = BernoulliRTRBM(4, max_iter=1, random_state=0).fit(X)
    assert model.validation_loss_curve_[0] == pytest.approx(-model.score(X) / 3, abs=0.1)


def test_the_expected_gradient_approaches_finite_differences(device):
    w, X, n_copies, errors = random_weights(shapes(3, 4), scale=1.5), random_sequences(3), 2000, []
    expected = finite_differences(lambda w: -sum(enumerated(w, x) for x in X), w)
    frames = read_frames(X * n_copies)
    rows = Rows(
        frames.corpus, np.full(len(frames), 1 / n_copies, np.float32), np.zeros(len(frames))
    )
    for n_steps in (1, 60):
        settings = RTRBMSettings(4, batch_size=10**5, cd_steps=(n_steps, n_steps))
        on = open_device(device, None)
        objective = for_device(FrameObjective, on)(settings, frames.table, np.full(3, 0.5), on)
        _, gradient = loss_and_gradient(objective, w, rows, seed=0)
        errors.append(max(np.abs(gradient[name] - expected[name]).max() for name in w))
    assert errors[1] < 0.1 and errors[1] < errors[0] / 4


def test_continuations_follow_the_model(device):
    w, prefix = random_weights(shapes(2, 3), scale=1), np.array([[1.0, 0], [1, 1]])
    drawn = np.array(model_with(w, device).sample(3000, n_steps=2, prefix=prefix))
    assert (drawn[:, :2] == prefix).all()
    outcomes = binary_states(4)
    weights = [np.exp(enumerated(w, np.vstack([prefix, o.reshape(2, 2)]))) for o in outcomes]
    assert_drawn_from(
        list(map(tuple, drawn[:, 2:].reshape(-1, 4))), list(map(tuple, outcomes)), weights
    )


def test_it_works_with_the_rest_of_scikit_learn(device):
    X = [
        np.roll(walk, shift, axis=0)[: 12 - shift]
        for shift in range(4)
        for walk in (FORWARD, FORWARD[::-1])
    ]
    y, model = (
        [0, 1] * 4,
        BernoulliRTRBM(
            8, cd_steps=2, max_iter=4, learning_rate=0.05, device=device, random_state=0
        ),
    )
    classifier = pickle.loads(pickle.dumps(GenerativeClassifier(model).fit(X, y)))
    assert classifier.score(X, y) == 1
    drawn, labels = classifier.sample(3, y=1, n_steps=5)
    assert np.shape(drawn) == (3, 5, 4) and labels.tolist() == [1, 1, 1]
    assert make_pipeline(model, LogisticRegression()).fit(X, y).predict(X).shape == (8,)
    search = GridSearchCV(model, {"learning_rate": [1e-6, 0.05]}, cv=2).fit(X)
    assert search.best_params_ == {"learning_rate": 0.05}


def test_input_forms_and_weights_agree():
    X = np.array([FORWARD, FORWARD[::-1]])

    def fitted(X, **options):
        return BernoulliRTRBM(4, max_iter=1, random_state=0).fit(X, **options).components_

    for same in (list(X), X.astype(bool), X.tolist(), iter(X), [X[1], X[0], np.zeros((0, 4))]):
        np.testing.assert_array_equal(fitted(same), fitted(X))
    np.testing.assert_array_equal(
        fitted([*X, 1 - FORWARD], sample_weight=[2, 1, 0]), fitted([*X, X[0]])
    )
    assert np.isfinite(fitted(X * 0.8 + 0.1)).all()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FORWARD, "Wrap it in a list"),
        (FORWARD.tolist(), "wrap it in a list"),
        ([FORWARD, FORWARD * 2], "row 1 has 2.0 in frame 0, feature 0"),
        ([FORWARD, FORWARD * np.nan], "row 1 has NaN"),
        ([FORWARD, FORWARD[:, :3]], "row 1 has 3 features, but 4"),
        ([FORWARD[:, :3]], "row 0 has 3 features, but 4"),
        ([FORWARD, [[0, 1], [1]]], "row 1 is not an array"),
        ([FORWARD, None], "row 1"),
        (["0101"], "row 0 is not an array"),
    ],
)
def test_bad_frames_are_refused_and_lose_nothing(X, message):
    model = BernoulliRTRBM(4, max_iter=1).fit([FORWARD])
    before = model.score_samples([FORWARD])
    for method in (model.partial_fit, model.score_samples, model.transform, model.predict):
        with pytest.raises(ValueError, match=message):
            method(X)
    with pytest.raises(ValueError, match="nothing to learn"):
        model.fit([])
    assert model.score_samples([FORWARD]) == before
    assert model.score_samples([]).shape == (0,) and model.predict([]).shape == (0, 4)


def test_the_blank_frame_is_not_a_false_mode():
    blocks = np.kron(np.eye(6), np.ones(12))
    X = [blocks[np.arange(start, start + 12) % 6] for start in range(6)]
    model = BernoulliRTRBM(32, cd_steps=3, max_iter=40, random_state=0).fit(X)
    np.testing.assert_array_equal(model.predict([x[:3] for x in X]), [x[3] for x in X])


def test_a_frames_surprisal_is_what_it_takes_from_the_score():
    frames = np.random.default_rng(0).integers(2, size=(5, 3)).astype(float)
    model = BernoulliRTRBM(4, max_iter=2, random_state=0).fit([frames])
    empty, steps = model.surprisal([frames[:0], frames])
    scores = model.score_samples([frames[:n] for n in range(6)])
    assert empty.shape == (0,)
    np.testing.assert_allclose(steps, -np.diff(scores), atol=1e-5)
