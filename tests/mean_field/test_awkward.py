"""The classifier on awkward streams, classes and options."""

import copy

import numpy as np
import pytest

from sklearn_seqbm import MeanFieldStringClassifier
from sklearn_seqbm.datasets import load_place_names


def signals(n_rows, seed):
    """Give sequences of two features, in the second of which the class shifts the mean."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % 2
    return [rng.normal([0, 2 * label], 1, (8, 2)) for label in labels], labels


def streamed(X, y, size, **parameters):
    model = MeanFieldStringClassifier(random_state=0, **parameters)
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=np.unique(y))
    return model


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


@pytest.mark.parametrize(("n_rows", "size"), [(1500, 100), (200, 2)])
def test_a_stream_of_logs_learns_the_rare_class_of_strings_that_recur(n_rows, size):
    rng = np.random.default_rng(0)
    n_strings = n_rows // 7
    strings = np.array(["".join(rng.choice(list("abcdefg"), 8)) for _ in range(n_strings)])
    labels = np.arange(n_strings) % 7 == 3
    shares = 1 / np.arange(1, n_strings + 1)
    drawn = rng.choice(n_strings, n_rows, p=shares / shares.sum())
    model = streamed(strings[drawn], labels[drawn], size, alphabet="abcdefg")
    assert model.predict(strings[drawn][labels[drawn]]).mean() > 0.8


def test_a_stream_sorted_by_class_comes_close_to_a_shuffled_one():
    names, countries = map(np.array, load_place_names(return_X_y=True))
    alphabet = sorted(set("".join(names)))
    scores = [
        streamed(names[order], countries[order], 200, alphabet=alphabet).score(
            names[-1000:], countries[-1000:]
        )
        for order in (np.arange(1600), np.argsort(countries[:1600], kind="stable"))
    ]
    assert scores[1] > scores[0] - 0.03


@pytest.mark.filterwarnings("ignore:Every sequence in X is read as")
def test_wide_frames_of_many_classes_are_refused_before_they_fill_the_memory():
    X = np.random.default_rng(0).normal(size=(100, 2, 768))
    with pytest.raises(ValueError, match="768 features; the limit is 447 for 50 classes"):
        MeanFieldStringClassifier().fit(X, np.arange(100) % 50)
