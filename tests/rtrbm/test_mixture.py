"""The symbol RTRBM mixed with counts, against the two models fitted apart."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from support.models import WORDS, corpus_of, ngram, rtrbm

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm._rtrbm import mixture
from sklearn_seqbm._training.rows import Rows
from sklearn_seqbm.datasets import load_monosyllables, load_place_names
from sklearn_seqbm.metrics import prediction_error

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def step_probabilities(model, X):
    return np.exp(-np.concatenate(model.surprisal(X)))


def assert_mixes(model, machine, counts, X):
    share = model.ngram_share_
    for measure in (step_probabilities, lambda m, X: m.predict_proba(X)):
        expected = (1 - share) * measure(machine, X) + share * measure(counts, X)
        np.testing.assert_allclose(measure(model, X), expected, rtol=1e-4)


@pytest.fixture(scope="module")
def parts():
    options = {"handle_unknown": "ignore"}
    models = rtrbm(ngram_order=3, **options), rtrbm(**options), ngram(**options)
    return [model.fit(WORDS) for model in models]


@given(st.lists(st.text("acotz", max_size=8), min_size=1, max_size=5))
def test_probabilities_are_a_mixture_of_the_two_models(parts, X):
    assert parts[0].ngram_share_ == 0.2
    assert_mixes(*parts, X)
    np.testing.assert_array_equal(parts[0].transform(X), parts[1].transform(X))


def test_a_device_and_threads_give_the_mixture_in_chunks(parts, device, monkeypatch):
    monkeypatch.setattr(mixture, "_CHUNK_SYMBOLS", 7)
    monkeypatch.setattr("sklearn_seqbm._sequence_model.successors._MAX_CELLS", 12)
    model = pickle.loads(pickle.dumps(parts[0])).set_params(device=device, n_jobs=2)
    assert_mixes(model, *parts[1:], WORDS)
    error = prediction_error(model, WORDS)
    monkeypatch.undo()
    assert error == pytest.approx(prediction_error(parts[0], WORDS), rel=1e-4)


def test_held_out_rows_are_counted_in_the_end(words):
    X = words[::6]
    model, machine = rtrbm(ngram_order=4).fit(X), rtrbm().fit(X)
    assert 0.49 < model.ngram_share_ <= 0.5  # So small a machine deserves less, but keeps half.
    assert_mixes(model, machine, ngram(order=4).fit(X), X[:50])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_further_training_adds_to_the_counts(method):
    model, machine = (rtrbm(ngram_order=n, warm_start=True).fit(WORDS[:6]) for n in (3, 0))
    for fitted in (model, machine):
        getattr(fitted, method)(WORDS[4:])
    assert_mixes(model, machine, ngram().fit(WORDS), WORDS)


@pytest.mark.parametrize("true_share", [0, 0.1, 0.3])
def test_the_share_that_made_the_data_is_recovered(true_share):
    machine, counts = ngram(order=1).fit(["aaaaaaaab"] * 9), ngram(order=1).fit(["abbbbbbbb"] * 9)
    own, counted = (model.predict_proba([""])[0] for model in (machine, counts))
    frequencies = (1 - true_share) * own + true_share * counted
    held = Rows(corpus_of([[0], [1], [2], [3]]), frequencies, np.zeros(4, np.int32))
    share = mixture.fit_share(machine._predictor(), held, np.log(counted))
    assert share == pytest.approx(true_share, abs=2e-3)


def test_counts_improve_the_default_on_names():
    names = np.random.default_rng(0).permutation(sorted(set(load_place_names().data)))
    train, held = names[:2500], names[2500:5000]
    model = RTRBMSequenceModel(random_state=0, handle_unknown="ignore").fit(train)
    machine = clone(model).set_params(ngram_order=0).fit(train)
    np.testing.assert_array_equal(model.components_, machine.components_)
    assert np.log(model.perplexity(held)) < np.log(machine.perplexity(held)) - 0.005
    share = model.ngram_share_
    assert model.set_params(warm_start=True).fit(train).ngram_share_ == share


def test_a_warm_start_revises_the_share_of_an_unfinished_fit(words):
    model = RTRBMSequenceModel(max_iter=2, warm_start=True, random_state=0)
    first = model.fit(words[::4]).ngram_share_
    assert model.set_params(max_iter=50).fit(words[::4]).ngram_share_ < first - 0.1


def test_counts_that_do_not_help_are_forgotten():
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("abcdef"), 8)) for _ in range(1000)]
    model, machine = (RTRBMSequenceModel(ngram_order=n, random_state=0).fit(X) for n in ("auto", 0))
    assert model.ngram_share_ == 0
    np.testing.assert_array_equal(model.score_samples(X), machine.score_samples(X))
    assert len(pickle.dumps(model)) < 1.01 * len(pickle.dumps(machine))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"n_hidden": 128}, {"gradient": "cd"}, {"solver": "sgd"}, {"early_stopping": False}],
)
def test_auto_adds_counts_only_to_the_default_machine(words, method, parameters):
    model = RTRBMSequenceModel(max_iter=1, random_state=0, **parameters)
    assert (getattr(model, method)(words[::4]).ngram_share_ > 0) == (not parameters)


def test_auto_adds_no_counts_without_evidence():
    assert RTRBMSequenceModel(max_iter=1).fit(WORDS).ngram_share_ == 0
    streamed = RTRBMSequenceModel().partial_fit(WORDS)
    assert streamed.ngram_share_ == 0
    assert "table" not in streamed._state["counts"]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weights_are_counts_at_any_scale(words, method):
    X = words[::10]
    weights = np.random.default_rng(0).zipf(2, len(X)).clip(max=50)
    repeated = getattr(rtrbm(ngram_order=4), method)(np.repeat(X, weights))
    weighted = getattr(rtrbm(ngram_order=4), method)(X, sample_weight=weights * 2.0**-40)
    assert weighted.ngram_share_ > 0
    np.testing.assert_allclose(weighted.score_samples(X), repeated.score_samples(X), rtol=1e-4)


def test_a_stream_keeps_few_rows_from_the_machine_and_never_trains_on_them(monkeypatch):
    X, trained, train = load_monosyllables().data, set(), RTRBMSequenceModel._train

    def watched(self, objective, schedule, rows, *arguments, **options):
        trained.update(rows.corpus.fingerprints().tolist())
        train(self, objective, schedule, rows, *arguments, **options)

    monkeypatch.setattr(RTRBMSequenceModel, "_train", watched)
    model = rtrbm(ngram_order=3, alphabet=sorted(set("".join(X))))
    for start in [*range(60)] * 2:
        model.partial_fit(X[start::60])
    reserved = Rows.from_arrays(model._state["counts"]["reserved"][0]).corpus.fingerprints()
    assert 280 < len(reserved) <= 300  # Less those of the first chunks, which all train.
    assert trained.isdisjoint(reserved.tolist())
    assert len(trained) > len(set(X)) - 350


def test_the_order_cannot_change_in_mid_training():
    model = rtrbm(ngram_order=3).partial_fit(WORDS)
    before = model.score_samples(WORDS)
    with pytest.raises(ValueError, match="ngram_order was 3"):
        model.set_params(ngram_order=4).partial_fit(WORDS)
    np.testing.assert_array_equal(model.score_samples(WORDS), before)
