"""Classes of symbols, and updates of only the rows that a batch reads."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from support.models import WORDS, rtrbm
from support.oracles import assert_drawn_from, strings_up_to

from sklearn_seqbm._rtrbm.symbols import cpu_kernels
from sklearn_seqbm._rtrbm.symbols.classes import SymbolClasses, classes_by_frequency


def successions(n_rows, n_symbols, seed=0):
    """Draw pairs of symbols, of which the second is one of five that the first's parity sets."""
    rng = np.random.default_rng(seed)
    first = rng.integers(n_symbols, size=n_rows)
    second = (first % 2 + 2 * rng.integers(5, size=n_rows)) * (n_symbols // 10)
    return np.column_stack([first, second])


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=60), st.integers(1, 10**20))
def test_classes_are_bands_of_frequency(counts, n_classes):
    counts = np.array(counts)
    classes = SymbolClasses(classes_by_frequency(counts, n_classes))
    assert 1 <= len(classes) <= min(n_classes, len(counts))
    bands = [classes.members_of(number) for number in range(len(classes))]
    assert sorted(np.concatenate(bands)) == list(range(len(counts)))
    for commoner, rarer in itertools.pairwise(bands):
        assert counts[commoner].min() >= counts[rarer].max()
    for symbol, (number, rank) in enumerate(zip(classes.class_of, classes.rank, strict=True)):
        assert bands[number][rank] == symbol


def test_only_a_large_alphabet_has_classes_unasked():
    small = rtrbm().fit(WORDS)
    assert small.resolved_params_["n_symbol_classes"] == 1
    assert small.class_components_ is None
    X = successions(300, 900)
    large = rtrbm(alphabet=range(900)).fit(X)
    assert large.resolved_params_["n_symbol_classes"] == 30
    assert large.class_components_.shape == (6, 30)
    for same in (
        clone(large).set_params(**large.resolved_params_).fit(X),
        pickle.loads(pickle.dumps(large)),
    ):
        np.testing.assert_array_equal(same.score_samples(X), large.score_samples(X))


def test_regularisation_grows_with_the_symbols_in_use():
    def strengths(n_used):
        X = np.random.default_rng(0).integers(n_used, size=(1000, 20))
        model = rtrbm(max_iter=1, alphabet=range(900), dropout="auto", alpha="auto").fit(X)
        return np.array([model.resolved_params_[name] for name in ("dropout", "alpha")])

    np.testing.assert_allclose(strengths(90), strengths(30))
    assert (strengths(900) > 1.5 * strengths(90)).all()


def test_classes_learn_as_well_as_one_choice_and_sum_to_one():
    train, test = successions(4000, 200), successions(500, 200, seed=1)
    model = rtrbm(n_hidden=16, max_iter=12, alphabet=range(200))
    flat = clone(model).fit(train)
    model.set_params(n_symbol_classes=14).fit(train)
    assert model.score(test) > -np.log(200 * 7)
    assert model.score(test) > 1.01 * flat.score(test)
    # Scores are not normalised again, as rows of predict_proba are.
    steps = model.surprisal([[7, symbol] for symbol in range(200)] + [[7]])
    known = sum(np.exp(-surprisal[1]) for surprisal in steps)
    assert known + model.predict_proba([[7]])[0, -1] == pytest.approx(1, abs=1e-5)


def test_samples_follow_the_classes_probabilities():
    model = rtrbm(n_symbol_classes=3, max_iter=5).fit(WORDS)
    outcomes = strings_up_to("acot", 2)
    drawn = model.sample(3000, max_length=2)
    assert_drawn_from(drawn, outcomes, np.exp(model.score_samples(outcomes)))


@pytest.mark.parametrize("method", ["partial_fit", "score"])
def test_the_work_grows_as_the_root_of_the_alphabet(monkeypatch, method):
    log_proba = cpu_kernels.log_proba
    cells = []

    def counted(*arguments):
        cells[-1] += arguments[-1].size
        log_proba(*arguments)

    monkeypatch.setattr(cpu_kernels, "log_proba", counted)
    for n_symbols in (900, 14_400):
        X = np.random.default_rng(0).integers(n_symbols, size=(50, 10))
        cells.append(0)
        model = rtrbm(alphabet=range(n_symbols)).partial_fit(X)
        cells[-1] = 0
        getattr(model, method)(X)
    assert 3 < cells[1] / cells[0] < 5


def test_rows_that_a_batch_does_not_read_stay_as_they_were(device):
    model = rtrbm(n_hidden=16, n_symbol_classes=4, alphabet=range(40), averaging=0, device=device)
    model.partial_fit(np.arange(40).reshape(20, 2))
    drive, gate = model.components_, model.gate_weights_
    model.partial_fit([[3, 3]])
    rivals = np.isin(model.symbol_classes_, model.symbol_classes_[[3, -1]])
    assert 0 < rivals.sum() < 25
    np.testing.assert_array_equal(abs(model.components_ - drive).max(axis=0) > 1e-6, rivals)
    assert np.flatnonzero(abs(model.gate_weights_ - gate).max(axis=0) > 1e-6).tolist() == [3]


def test_a_stream_of_small_chunks_is_regularised_as_one_chunk_is():
    X = np.random.default_rng(0).integers(1000, size=(600, 10))
    whole = rtrbm(alphabet=range(1000), ngram_order=0)
    chunked = clone(whole)
    whole.partial_fit(X)
    for chunk in np.split(X, 30):
        chunked.partial_fit(chunk)
    assert chunked.resolved_params_["alpha"] == pytest.approx(whole.resolved_params_["alpha"], 0.05)
