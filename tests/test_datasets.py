import numpy as np
import pytest

from sklearn_seqbm.datasets import (
    load_japanese_vowels,
    load_monosyllables,
    load_place_names,
    load_stress,
    make_agreement_strings,
    make_cross_product_strings,
)


@pytest.mark.parametrize(
    ("load", "sizes"),
    [
        (load_monosyllables, (5750, 1437)),
        (load_place_names, (9600, 2400)),
        (load_stress, (8000, 2000)),
        (lambda subset: make_cross_product_strings(50, subset=subset, random_state=0), (100, 100)),
        (lambda subset: make_agreement_strings(50, subset=subset, random_state=0), (50, 50)),
    ],
)
def test_subsets(load, sizes):
    train, test, both = (load(subset=subset).data for subset in ("train", "test", "all"))
    assert (len(train), len(test)) == sizes and both == train + test and train != test
    with pytest.raises(ValueError, match="subset must be"):
        load(subset="dev")


@pytest.mark.parametrize("n_states", [3, 4])
def test_the_cross_product_follows_its_generators(n_states):
    task = make_cross_product_strings(10_000, n_states=n_states, length=3, random_state=0)
    steps = np.diff(task.states, axis=2) % n_states
    assert set(steps[task.target == 0].ravel()) == {0, 1} and set(
        steps[task.target == 1].ravel()
    ) == {0, n_states - 1}
    assert (steps == 0).mean() == pytest.approx(1 / 3, abs=0.01)
    symbols = np.array([[int(symbol, 36) - 1 for symbol in text] for text in task.data])
    assert (symbols // n_states == task.states[:, 0]).mean() == pytest.approx(0.94, abs=0.01)
    # The true posterior is calibrated: its confidence is its accuracy.
    accuracy = (task.bayes_prediction == task.target).mean()
    assert task.bayes_proba.max(axis=1).mean() == pytest.approx(accuracy, abs=0.006)


def test_japanese_vowels():
    train, test, both = (load_japanese_vowels(subset=name) for name in ("train", "test", "all"))
    assert np.bincount(train.target).tolist() == [0] + [30] * 9
    assert len(test.data) == len(test.target) == 370
    np.testing.assert_array_equal(np.vstack(both.data), np.vstack(train.data + test.data))
    assert {x.shape[1] for x in both.data} == {12}
    assert (min(map(len, both.data)), max(map(len, both.data))) == (7, 29)


def test_agreement_strings_disagree_only_as_asked():
    X, y = make_agreement_strings(
        2000, n_bits=5, violations=0.25, n_flips=2, return_X_y=True, random_state=0
    )
    positions, bits = np.divmod(X, 2)
    assert (positions == np.arange(10)).all()
    differs = bits[:, :5] != bits[:, 5:]
    np.testing.assert_array_equal(differs.sum(axis=1), np.where(y == 1, 0, 2))
    assert y.sum() == 1500
    np.testing.assert_allclose(differs[y == 0].mean(axis=0), 0.4, atol=0.07)
    assert len(np.unique(bits[y == 1], axis=0)) == 2**5
    with pytest.raises(ValueError, match="n_flips=4 is greater than n_bits=3"):
        make_agreement_strings(n_bits=3, n_flips=4)
