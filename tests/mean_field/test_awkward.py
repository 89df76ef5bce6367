"""The classifier on awkward streams, classes and options."""

import copy

import numpy as np
import pytest

from sklearn_seqbm import MeanFieldStringClassifier


def signals(n_rows, seed):
    """Give sequences of two features, in the second of which the class shifts the mean."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % 2
    return [rng.normal([0, 2 * label], 1, (8, 2)) for label in labels], labels


@pytest.fixture(scope="module")
def on_frames():
    return MeanFieldStringClassifier(max_iter=1, random_state=0).fit(*signals(10, 0))


def test_a_class_without_rows_is_never_predicted():
    model = MeanFieldStringClassifier(alphabet="abxy", random_state=0)
    model.partial_fit(["abab", "aabb"] * 5, [0, 1] * 5, classes=[0, 1, 2])
    assert model.predict_proba(["xy", "xyyx" * 500])[:, 2].max() < 1e-12


@pytest.mark.parametrize(
    "first",
    [np.full((1, 2), 0.5), np.full((8, 2), 0.5), np.column_stack([np.arange(8) / 4, np.zeros(8)])],
    ids=["one frame", "constant", "one constant feature"],
)
def test_a_stream_learns_features_that_were_constant_in_its_first_chunk(first):
    model = MeanFieldStringClassifier(random_state=0)
    model.partial_fit([first], [0], classes=[0, 1])
    for seed in range(3):
        model.partial_fit(*signals(60, seed))
    assert model.score(*signals(100, 9)) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n_steps": 4, "min_length": 6}, "n_steps sets the length"), ({"unique": "no"}, "unique")],
)
def test_samples_of_frames_refuse_what_samples_of_strings_do(on_frames, options, message):
    with pytest.raises(ValueError, match=message):
        on_frames.sample(**options)


@pytest.mark.parametrize(("name", "value"), [("inference", "Exact"), ("temperatures", (0,))])
def test_a_way_to_infer_that_is_set_after_the_fit_is_checked(on_frames, name, value):
    model = copy.copy(on_frames).set_params(**{name: value})
    with pytest.raises(ValueError, match=f"{name} must be"):
        model.predict(signals(1, 0)[0])
