"""The symbol RTRBM mixed with counts, against the two models fitted apart."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from support.models import WORDS, corpus_of, ngram, rtrbm

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm._rtrbm.symbols import mixture
from sklearn_seqbm._rtrbm.symbols.counts import ShareEvidence, gains_by_share
from sklearn_seqbm._training.rows import Rows
from sklearn_seqbm.datasets import load_place_names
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
    assert_mixes(model, machine, ngram(order=4, keep_rare_runs=False).fit(X), X[:50])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_further_training_adds_to_the_counts(method):
    model, machine = (
        rtrbm(ngram_order=n, warm_start=True, alphabet="acot").fit(WORDS[:6]) for n in (3, 0)
    )
    for fitted in (model, machine):
        getattr(fitted, method)(WORDS[6:])
    assert_mixes(model, machine, ngram().fit(WORDS), WORDS)


@pytest.mark.parametrize("true_share", [0, 0.1, 0.3])
def test_the_share_that_made_the_data_is_recovered(true_share):
    machine, counts = ngram(order=1).fit(["aaaaaaaab"] * 9), ngram(order=1).fit(["abbbbbbbb"] * 9)
    own, counted = (model.predict_proba([""])[0] for model in (machine, counts))
    frequencies = (1 - true_share) * own + true_share * counted
    held = Rows(corpus_of([[0], [1], [2], [3]]), frequencies, np.zeros(4, np.int32))
    gains = gains_by_share(machine._predictor(), counts._predictor(), held)
    assert ShareEvidence(gains, gains).share(n_passes=1) == true_share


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
    [{}, {"gradient": "cd"}, {"solver": "sgd"}, {"early_stopping": False}],
)
def test_no_parameter_switches_the_counts_off(words, method, parameters):
    model = RTRBMSequenceModel(16, max_iter=1, random_state=0, **parameters)
    getattr(model, method)(words[::8])
    assert model.resolved_params_["ngram_order"] == 6
    assert model.ngram_share_ == (0.5 if method == "fit" else 0.2)


def test_a_stream_lowers_the_share_of_counts_that_do_not_help():
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("abcdef"), 8)) for _ in range(1500)]
    model = RTRBMSequenceModel(16, batch_size=16, random_state=0)
    for start in [*range(5)] * 3:
        model.partial_fit(X[start::5])
    assert model.ngram_share_ <= 0.1  # It starts at 0.2.


def test_several_passes_of_a_stream_count_each_row_once(words):
    X = words[::10]
    model, machine = (rtrbm(ngram_order=n, alphabet=set("".join(X))) for n in (3, 0))
    for _ in range(3):
        model.partial_fit(X)
        machine.partial_fit(X)
    assert model.ngram_share_ > 0
    assert_mixes(model, machine, ngram().fit(X), X[:50])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weights_are_counts_at_any_scale(words, method):
    X = words[::10]
    weights = np.random.default_rng(0).zipf(2, len(X)).clip(max=50)
    repeated = getattr(rtrbm(ngram_order=4), method)(np.repeat(X, weights))
    weighted = getattr(rtrbm(ngram_order=4), method)(X, sample_weight=weights * 2.0**-40)
    assert weighted.ngram_share_ > 0
    np.testing.assert_allclose(weighted.score_samples(X), repeated.score_samples(X), rtol=1e-4)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_saved_model_holds_no_row(method):
    X = np.random.default_rng(0).integers(4, size=(150, 12))
    model = getattr(rtrbm(ngram_order=3), method)(X.tolist())
    model.partial_fit(X[:1].tolist())
    saved = pickle.dumps(model)
    assert model.ngram_share_ > 0
    for dtype in (np.int8, np.int32, np.int64):
        assert not any(row.astype(dtype).tobytes() in saved for row in X)
    more = np.random.default_rng(1).integers(4, size=(3000, 12)).tolist()
    assert len(pickle.dumps(model.partial_fit(more))) < 1.05 * len(saved)


def test_the_order_cannot_change_in_mid_training():
    model = rtrbm(ngram_order=3).partial_fit(WORDS)
    before = model.score_samples(WORDS)
    with pytest.raises(ValueError, match="ngram_order was 3"):
        model.set_params(ngram_order=4).partial_fit(WORDS)
    np.testing.assert_array_equal(model.score_samples(WORDS), before)


def test_a_monitor_sees_the_mixture_and_changes_nothing(words):
    X, test = words[::10], words[1::50]

    def score(model):
        if model.n_iter_ == 2:
            scores.append(model.score_samples(test))

    def stop(model):
        if model.n_iter_ == 2:
            raise StopIteration

    scores = []
    model = rtrbm(ngram_order=4, max_iter=5)
    watched = model.fit(X, monitor=score).score_samples(test)
    np.testing.assert_array_equal(model.fit(X).score_samples(test), watched)
    np.testing.assert_array_equal(model.fit(X, monitor=stop).score_samples(test), scores[0])
    assert model.ngram_share_ > 0
