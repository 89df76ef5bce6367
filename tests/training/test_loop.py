"""What the one training loop gives each estimator."""

import time
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from support.models import WORDS, fit, mean_field, outputs, rtrbm

from sklearn_seqbm import BernoulliRTRBM, GenerativeClassifier
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._mean_field.couplings.counts import NeighbourCounts
from sklearn_seqbm._training.optimizer import Optimizer
from sklearn_seqbm._training.progress import Progress
from sklearn_seqbm._training.rows import balanced_rows, hold_out

trainable = pytest.mark.parametrize("make", [rtrbm, mean_field])


@pytest.fixture
def data(places):
    return places[0][:1500], places[1][:1500]


@pytest.mark.parametrize(("make", "n_hidden"), [(rtrbm, 160), (mean_field, 32)])
def test_the_model_does_not_depend_on_the_number_of_threads(data, monkeypatch, make, n_hidden):
    shard_counts, step = set(), Optimizer.step
    monkeypatch.setattr(
        Optimizer, "step", lambda o, s, *a: (shard_counts.add(len(s)), step(o, s, *a))
    )
    models = [
        make(n_hidden=n_hidden, batch_size=500, max_iter=1, n_jobs=n).fit(*data) for n in (1, 3)
    ]
    assert max(shard_counts) > 1
    np.testing.assert_array_equal(*(outputs(model, data[0] * 5) for model in models))


def test_frame_scores_do_not_depend_on_the_number_of_threads():
    X = np.random.default_rng(0).integers(2, size=(300, 4, 14))
    models = [
        BernoulliRTRBM(14, max_iter=1, ais_steps=5, n_jobs=n, random_state=0).fit(X) for n in (1, 3)
    ]
    np.testing.assert_array_equal(*(model.score_samples(X) for model in models))


@trainable
def test_curves_monitor_and_progress(data, capsys, make):
    model = make(max_iter=6, verbose=1)
    with pytest.warns(ConvergenceWarning, match="max_iter=6"):
        model.fit(*data, monitor=lambda m: {"score": outputs(m, data[0]).mean()})
    assert "6 epochs" in capsys.readouterr().err
    assert model.n_iter_ == len(model.loss_curve_) == len(model.monitor_curves_["score"]) == 6
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    assert len(set(model.monitor_curves_["score"])) == 6
    assert np.isfinite(model.validation_loss_curve_[0]) and np.isnan(
        model.validation_loss_curve_[-1]
    )
    np.testing.assert_array_equal(
        outputs(model, data[0]), outputs(make(max_iter=6).fit(*data), data[0])
    )


def raising(error, epoch):
    def monitor(model):
        if model.n_iter_ == epoch:
            raise error

    return monitor


@trainable
def test_an_interrupted_fit_keeps_the_best_model_so_far(data, make):
    stopped, interrupted = (
        make(max_iter=50).fit(*data, monitor=raising(StopIteration, 3)),
        make(max_iter=50),
    )
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit(*data, monitor=raising(KeyboardInterrupt, 3))
    assert interrupted.n_iter_ == stopped.n_iter_ == 3
    assert interrupted.score(*data) == pytest.approx(stopped.score(*data), abs=0.05)


def interrupt_the_first_epoch(monkeypatch):
    report = Progress.report

    def interrupted(progress, epoch):
        report(progress, epoch)
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "report", interrupted)


@pytest.fixture
def slow_counting(monkeypatch):
    learn = NeighbourCounts.learn

    def slow(counts, chunk):
        time.sleep(0.1)
        return learn(counts, chunk)

    monkeypatch.setattr(NeighbourCounts, "learn", slow)


def test_an_interrupt_waits_for_the_couplings(data, monkeypatch, slow_counting):
    interrupt_the_first_epoch(monkeypatch)
    models = [mean_field(n_jobs=n) for n in (1, 2)]
    for model in models:
        with pytest.raises(KeyboardInterrupt):
            model.fit(*data)
    np.testing.assert_array_equal(*(outputs(model, data[0]) for model in models))


def test_a_monitor_sees_the_couplings_from_the_first_epoch(data, slow_counting):
    models = [
        mean_field(n_jobs=n).fit(*data, monitor=lambda m: {"score": m.score(*data)}) for n in (1, 2)
    ]
    np.testing.assert_array_equal(*(model.monitor_curves_["score"] for model in models))


def test_a_failure_beside_the_descent_leaves_the_earlier_model(data, monkeypatch):
    model = mean_field(n_jobs=2, warm_start=True).fit(*data)
    before = outputs(model, data[0])
    monkeypatch.setattr(NeighbourCounts, "learn", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        model.fit(data[0][::-1], data[1])
    np.testing.assert_array_equal(outputs(model, data[0]), before)


@trainable
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_failure_inside_an_epoch_leaves_the_earlier_model(data, monkeypatch, make, error, method):
    model, twin = (make(batch_size=100).partial_fit(*data) for _ in range(2))
    step = Optimizer.step

    def failing(optimizer, *arguments):
        step(optimizer, *arguments)
        raise error

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(Optimizer, "step", failing)
        getattr(model, method)(data[0][:700], data[1][:700])
    np.testing.assert_array_equal(*(outputs(m.partial_fit(*data), data[0]) for m in (model, twin)))


@trainable
@pytest.mark.parametrize("rate", [1e3, 1e30])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_divergence_is_an_error(data, make, rate, method):
    model = make().fit(*data)
    before = outputs(model, data[0])
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate"):
        getattr(model.set_params(learning_rate=rate), method)(*data)
    np.testing.assert_array_equal(outputs(model, data[0]), before)


@trainable
def test_warm_start_continues(data, make):
    model = make(warm_start=True).fit(*data)
    first = model.loss_curve_.copy()
    model.fit(*data)
    assert (
        model.n_iter_ == 4 and model.loss_curve_[2] < first[0] and model.loss_curve_[3] < first[1]
    )
    with pytest.raises(ValueError, match="n_hidden was"):
        model.set_params(n_hidden=8).fit(*data)


@trainable
def test_early_stopping_steps_aside_on_tiny_data(make):
    assert np.isnan(fit(make(), WORDS).validation_loss_curve_).all()


def test_repeated_rows_get_long_last_passes_however_early_the_search_ends(words):
    X, counts = words[:400], np.where(np.arange(400) < 8, 500, 1)
    model = rtrbm(max_iter=100, tol=10, n_iter_no_change=1).fit(X, sample_weight=counts)
    is_search = np.isfinite(model.validation_loss_curve_)
    assert is_search.sum() == 3 and (~is_search).sum() > 30


def test_moderate_weights_do_not_leak_into_the_validation_rows():
    rng = np.random.default_rng(0)
    corpus = Corpus.from_lengths(np.arange(1000), np.ones(1000, int))
    fitting, held = hold_out(balanced_rows(corpus, rng.uniform(0.01, 2, 1000)), 0.1, rng)
    assert len(held) == 100 and not np.isin(held.corpus.codes, fitting.corpus.codes).any()


def test_an_interrupted_member_leaves_a_generative_classifier_whole(data, monkeypatch):
    model = GenerativeClassifier(rtrbm()).fit(*data)
    before = outputs(model, data[0])
    interrupt_the_first_epoch(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit(model, WORDS)
    np.testing.assert_array_equal(outputs(model, data[0]), before)
