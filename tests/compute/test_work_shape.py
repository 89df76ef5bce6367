"""What a fit asks of a GPU: few calls, no transfers within an epoch, and many threads."""

import gc
import importlib
import threading
from functools import cache, partial
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pytest
from support.counting import count_updates
from support.models import fit, mean_field, outputs, rtrbm

from sklearn_seqbm import BernoulliRTRBM, MeanFieldStringClassifier, RTRBMSequenceModel
from sklearn_seqbm._compute import device as devices

MAX_CALLS = 12
MIN_THREADS = 50_000


def bernoulli(**parameters):
    return BernoulliRTRBM(**{"n_hidden": 4, "max_iter": 2, "random_state": 0, **parameters})


def frame_classifier(**parameters):
    return mean_field(input_type="frames", **parameters)


@cache
def strings(n_rows, length):
    """Give strings of 3/4 to 5/4 of this length."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (n_rows, length * 5 // 4), dtype=np.uint32)
    lengths = rng.integers(length * 3 // 4, letters.shape[1] + 1, (n_rows, 1))
    letters[np.arange(letters.shape[1]) >= lengths] = 0
    return letters.view(f"U{letters.shape[1]}")[:, 0].tolist()


def data_for(make, n_rows, length):
    if make in (bernoulli, frame_classifier):
        return np.random.default_rng(0).integers(2, size=(n_rows, length, 5))
    return strings(n_rows, length)


VARIANTS = [
    (rtrbm, {"dropout": 0.2}),
    (rtrbm, {"gradient": "cd", "cd_steps": 9, "n_symbol_classes": 4}),
    (bernoulli, {"dropout": 0.2, "cd_steps": 9}),
    (mean_field, {"dropout": 0.1}),
    (mean_field, {"inference": "exact", "window": 3}),
    (
        mean_field,
        {
            "inference": "exact",
            "generative_weight": 1,
            "window": 1,
            "embedding_size": 0,
            "n_shared": 0,
        },
    ),
    (frame_classifier, {}),
]


@pytest.mark.parametrize(("make", "parameters"), VARIANTS)
def test_an_update_makes_the_same_few_calls_at_any_length(make, parameters):
    short, long = (
        count_updates(make(batch_size=16, **parameters), data_for(make, 96, n), np.arange(96) % 2)
        for n in (8, 200)
    )
    assert 3 < short.calls == long.calls <= MAX_CALLS
    assert short.transfers == long.transfers == 0
    assert short.synchronisations == long.synchronisations == 0


def test_whitening_keeps_an_update_within_its_calls():
    plain, whitened = (count_updates(rtrbm(), strings(n_rows, 200)) for n_rows in (96, 240))
    assert plain.calls < whitened.calls <= MAX_CALLS
    assert whitened.transfers == whitened.synchronisations == 0


@pytest.mark.parametrize(
    ("make", "main_kernels"),
    [
        (RTRBMSequenceModel, ["unroll", "choose", "bias_gradient", "drive_gradient", "pass_back"]),
        (
            partial(MeanFieldStringClassifier, pair_span=0),
            ["read_rows", "settle", "differentiate", "shared_gradient"],
        ),
    ],
)
@pytest.mark.parametrize(("n_rows", "length"), [(140_000, 8), (64_000, 200)])
def test_default_batches_of_large_data_fill_a_card(make, main_kernels, n_rows, length):
    model = make(ngram_order=0, random_state=0)
    update = count_updates(model, strings(n_rows, length), np.arange(n_rows) % 8)
    assert min(update.threads[name] for name in main_kernels) >= MIN_THREADS, update.threads


@pytest.mark.parametrize("make", [rtrbm, bernoulli, mean_field])
def test_later_epochs_upload_nothing_and_wait_only_at_their_ends(host_cupy, monkeypatch, make):
    monkeypatch.setitem(host_cupy.card, "idle", True)
    totals = []

    def monitor(model):
        totals.append(host_cupy.counts.copy())
        if len(totals) == 2:
            raise StopIteration

    model = make(device="cuda", max_iter=20, batch_size=4, validation_fraction=0.2)
    fit(model, data_for(make, 200, 8), monitor=monitor)
    second = totals[1] - totals[0]
    assert np.isfinite(model.validation_loss_curve_).all()
    assert second["launches"] > 200
    assert second["uploads"] == 0
    assert second["synchronisations"] == 3  # For the two losses, and the weights.


@pytest.mark.parametrize("make", [rtrbm, mean_field])
def test_scoring_makes_the_same_calls_at_any_length(host_cupy, make):
    model = fit(make(), strings(40, 8)).set_params(device="cuda")
    n_calls = []
    for length in (8, 200):
        host_cupy.forget()
        outputs(model, strings(3, length))
        n_calls.append(host_cupy.n_calls())
    assert 0 < n_calls[0] == n_calls[1]


def test_no_launch_runs_a_long_sequence_to_its_end(host_cupy):
    """A card that drives a display ends a launch that takes two seconds."""
    X = ["".join(strings(400, 8))]
    model = fit(rtrbm(), strings(40, 8))
    expected = model.score_samples(X)
    with patch.object(host_cupy, "observers", [observer := Mock()]):
        np.testing.assert_allclose(model.set_params(device="cuda").score_samples(X), expected, 1e-5)
    n_launches = sum(call.args[1] == "unroll" for call in observer.call_args_list)
    assert n_launches >= len(X[0]) / 1024


@pytest.mark.parametrize("make", [rtrbm, bernoulli, mean_field])
def test_prediction_fits_the_free_memory(host_cupy, monkeypatch, make):
    X = data_for(make, 300, 12)
    model = fit(make(n_hidden=3), X[:60])
    methods = [model.hidden_activities, lambda X: outputs(model, X)]
    expected = [method(X) for method in methods]
    model.set_params(device="cuda")
    gc.collect()
    # One state for each position would take over twice this.
    monkeypatch.setitem(host_cupy.card, "bytes", host_cupy.used_bytes() + 150_000)
    for method, values in zip(methods, expected, strict=True):
        for result, row in zip(method(X), values, strict=True):
            np.testing.assert_allclose(result, row, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("make", [rtrbm, bernoulli, mean_field])
def test_auto_takes_a_gpu_only_for_enough_work(host_cupy, monkeypatch, make):
    X = data_for(make, 40, 8)
    model = fit(make(device="auto", max_iter=1), X)
    outputs(model, X)
    assert not host_cupy.n_calls()
    monkeypatch.setattr(devices, "WORK_WORTH_A_GPU", 1000)
    outputs(model, X)
    assert host_cupy.counts.pop("launches")
    monkeypatch.setitem(host_cupy.card, "idle", True)
    fit(model, X)
    assert host_cupy.threads["update"]


@pytest.mark.parametrize("make", [rtrbm, mean_field])
def test_other_threads_do_the_hosts_work_and_not_the_gpus(host_cupy, monkeypatch, words, make):
    monkeypatch.setitem(host_cupy.card, "idle", True)
    X = words[:300]
    model = fit(make(max_iter=1, ngram_order=3), X).set_params(device="cuda", n_jobs=3)
    monkeypatch.setattr(devices, "open_threads", Mock(wraps=devices.open_threads))
    outputs(model, X)
    devices.open_threads.assert_any_call(3)
    fit(model, X)
    assert host_cupy.callers == {threading.get_ident()}


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "benchmarks")
    return importlib.import_module("gpu")


def test_the_benchmark_prints_counts_with_no_gpu(benchmark, capsys):
    benchmark.main(["--counts", "--symbols", "20000"])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[1] for row in rows] == ["8", "200", "8", "200"]
    assert all(0 < int(row[3]) <= MAX_CALLS for row in rows)


def test_the_benchmark_times_both_devices(host_cupy, benchmark, monkeypatch, capsys):
    monkeypatch.setitem(host_cupy.card, "idle", True)
    monkeypatch.setattr(benchmark, "N_HELD", 50)
    benchmark.main(["--rows", "250", "--hidden", "8", "--batch", "8"])
    printed = capsys.readouterr().out
    assert printed.count("| GPU |") == printed.count("| CPU |") == printed.count(" wins ") == 2
