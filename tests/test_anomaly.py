"""The anomaly detector: its false alarms, the kinds of anomaly, and its place in scikit-learn."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.base import is_outlier_detector
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.models import gaussian_hmm, hmm, ngram, rtrbm

from sklearn_seqbm import (
    END,
    BernoulliRTRBM,
    FrameQuantizer,
    RTRBMSequenceModel,
    SequenceAnomalyDetector,
)
from sklearn_seqbm._anomaly.calibration import _design_effect
from sklearn_seqbm._anomaly.measures import Profile
from sklearn_seqbm._anomaly.signals import Autoregression
from sklearn_seqbm._input.frames import read_real_frames
from sklearn_seqbm.datasets import load_monosyllables, load_place_names

NAMES = load_place_names(subset="test").data


def walks(n_logs, shortest, longest, seed):
    """Logs that open, step 1 or 2 places round a ring of 10 events, and close."""
    rng = np.random.default_rng(seed)
    lengths = np.exp(rng.uniform(np.log(shortest), np.log(longest), n_logs)).round().astype(int)
    return [
        ["open", *(rng.choice([1, 2], n - 2, p=[0.8, 0.2]).cumsum() % 10).tolist(), "close"]
        for n in lengths
    ]


def with_wrong_step(log):
    middle = len(log) // 2
    return [*log[:middle], (log[middle] + 5) % 10, *log[middle + 1 :]]


def shuffled(rows):
    rng = np.random.default_rng(0)
    return [[row[i] for i in rng.permutation(len(row))] for row in rows]


def flagged(detector, X):
    return np.mean(detector.predict(X) == -1)


@pytest.fixture(scope="module")
def detector():
    return SequenceAnomalyDetector().fit(walks(400, 8, 40, 0))


@pytest.mark.parametrize("rate", [0.01, 0.05])
@pytest.mark.parametrize("load", [load_place_names, load_monosyllables])
def test_the_false_alarm_rate_holds_on_new_rows(load, rate):
    detector = SequenceAnomalyDetector(contamination=rate).fit(load().data)
    new = load(subset="test").data
    assert 0.5 * rate <= flagged(detector, new) <= 1.5 * rate
    assert flagged(detector, sorted(new, key=len)[-300:]) <= 2 * rate


def test_shuffled_names_are_told_from_real_ones(places):
    detector = SequenceAnomalyDetector().fit(places[0])
    scores = detector.score_samples(NAMES + ["".join(row) for row in shuffled(NAMES)])
    assert roc_auc_score(np.arange(len(scores)) < len(NAMES), scores) >= 0.96


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_repeats_and_few_rows_err_low(places, rate):
    logs = ["abc"] * 700 + ["ac"] * 220 + ["abbc"] * 80
    repeated = SequenceAnomalyDetector(contamination=rate).fit(logs)
    assert repeated.predict(["abc", "ac", "abbc", "acb", "ab"]).tolist() == [1, 1, 1, -1, -1]
    few = [SequenceAnomalyDetector(contamination=rate).fit(places[0][i::320]) for i in range(8)]
    assert np.mean([flagged(detector, NAMES) for detector in few]) <= rate


@pytest.mark.parametrize(
    ("n_logs", "shortest", "longest"), [(1000, 5, 5), (30, 5000, 5000), (200, 5, 5000)]
)
def test_one_default_catches_four_kinds_of_anomaly_at_any_length(n_logs, shortest, longest):
    detector = SequenceAnomalyDetector().fit(walks(n_logs, shortest, longest, 0))
    normal = walks(40, shortest, longest, 1)
    assert flagged(detector, normal) <= 0.05
    assert flagged(detector, walks(10, max(0.9 * longest, shortest), longest, 2)) == 0
    for reason, anomalies in {
        "step": list(map(with_wrong_step, normal)),
        "overall": [["open", *log, "close"] for log in shuffled([row[1:-1] * 2 for row in normal])],
        "end": [log[:-1] for log in normal],
        "length": walks(5, 3 * longest, 4 * longest, 3),
    }.items():
        assert flagged(detector, anomalies) >= 0.95, reason
        assert np.median(detector.reasons(anomalies)[reason]) > np.log(100), reason


def test_a_log_of_plausible_steps_is_odd_throughout():
    detector = SequenceAnomalyDetector().fit(walks(300, 200, 400, 0))
    hasty = ["open", *(np.arange(1, 300) * 2 % 10).tolist(), "close"]
    assert detector.predict([hasty]) == -1
    reasons = detector.reasons([hasty])
    assert reasons["step"] < 3 < reasons["overall"]


def test_a_lost_event_among_interleaved_ones_breaks_the_counts():
    rng = np.random.default_rng(0)
    logs = [
        "".join(rng.permutation(list("ab" * n + "c" * 9))) for n in rng.integers(3, 9, size=400)
    ]
    detector = SequenceAnomalyDetector().fit(logs[:300])
    lost = [log.replace("a", "b", 1) for log in logs[300:]]
    assert flagged(detector, lost) == 1 and flagged(detector, logs[300:]) <= 0.03
    assert (pd.DataFrame(detector.reasons(lost)).idxmax(axis=1) == "counts").all()


def test_explain_points_at_the_step_and_at_the_end(detector):
    logs = walks(100, 8, 40, 1)
    explained = detector.explain(map(with_wrong_step, logs))
    assert list(map(len, explained)) == [len(log) + 1 for log in logs]
    offsets = [steps.argmax() - len(log) // 2 for steps, log in zip(explained, logs, strict=True)]
    assert np.isin(offsets, [0, 1]).mean() >= 0.9
    for log in (logs[0][:-1], walks(1, 200, 200, 0)[0]):
        assert detector.explain([log])[0].argmax() == len(log)


@pytest.mark.parametrize("spoil", [shuffled, lambda logs: [log[:3] for log in logs]])
def test_anomalies_among_the_training_rows_are_set_aside(spoil):
    detector = SequenceAnomalyDetector().fit(walks(990, 8, 40, 0) + spoil(walks(10, 20, 40, 2)))
    assert detector.set_aside_.tolist() == list(range(990, 1000))
    normal = walks(500, 8, 40, 1)
    assert flagged(detector, normal) <= 0.015
    assert flagged(detector, list(map(with_wrong_step, normal))) >= 0.98


def transfers(n_logs, retry_share, seed):
    """Normal logs of reads and acks in any order, some with a retry."""
    rng = np.random.default_rng(seed)
    bodies = (
        ["read", "ack"] * n + ["retry"] * (rng.random() < retry_share)
        for n in rng.integers(3, 6, size=n_logs)
    )
    return [["open", *rng.permutation(body).tolist(), "close"] for body in bodies]


def with_faults(logs):
    return [[*log[:-1], ("crash", "stall")[i % 2], "close"] for i, log in enumerate(logs)]


@pytest.mark.parametrize("seed", range(2))
def test_anomalies_that_recur_in_training_do_not_vouch_for_each_other(seed):
    X = transfers(1980, 0.12, seed) + with_faults(transfers(20, 0.12, 10))
    detector = SequenceAnomalyDetector().fit(X)
    assert detector.set_aside_.tolist() == list(range(1980, 2000))
    normal = transfers(1000, 0.12, 11)
    assert flagged(detector, normal) <= 0.015
    assert flagged(detector, with_faults(normal)) >= 0.98


@pytest.mark.parametrize("retry_share", [0.02, 0.05, 0.12])
def test_anomalies_that_recur_in_training_do_not_hide_others(retry_share):
    X = transfers(1980, retry_share, 0) + with_faults(transfers(20, retry_share, 10))
    detector = SequenceAnomalyDetector().fit(X)
    normal = transfers(1000, retry_share, 11)
    assert flagged(detector, normal) <= 0.015
    assert flagged(detector, [[*log[:2], "read", *log[2:]] for log in normal]) >= 0.98


@pytest.mark.parametrize("n_odd", [11, 14, 18, 25])
def test_a_rare_normal_kind_costs_a_bounded_share_of_alarms(n_odd):
    usual = walks(1000 - n_odd, 8, 40, 0)
    copies = [["open", "sweep", "close"]] * n_odd
    assert flagged(SequenceAnomalyDetector().fit(usual + copies), copies) == 0
    varied = [[*log[:-1], "sweep", "close"] for log in walks(3 * n_odd, 8, 40, 1)]
    detector = SequenceAnomalyDetector().fit(usual + varied[:n_odd])
    assert flagged(detector, walks(2000 - 2 * n_odd, 8, 40, 2) + varied[n_odd:]) < 0.02


@pytest.mark.parametrize(
    "make",
    [
        lambda: rtrbm(n_hidden=16, max_iter=4),
        lambda: hmm(n_states=12, max_iter=25),
        lambda: ngram(order=2, smoothing=None),
    ],
)
def test_it_wraps_every_model_of_symbols(make):
    detector = SequenceAnomalyDetector(make(), contamination=0.05, cv=2).fit(walks(400, 8, 20, 0))
    normal = walks(1000, 8, 20, 1)
    assert flagged(detector, normal) <= 0.1
    assert flagged(detector, shuffled(normal)) >= 0.9
    assert np.isfinite(detector.score_samples([[], ["never seen"]])).all()


def test_it_wraps_every_model_of_frames():
    rng = np.random.default_rng(0)
    cycles = [np.eye(3)[np.arange(n) % 3] for n in rng.integers(9, 13, size=160)]
    noisy = [cycle + rng.normal(0, 0.05, cycle.shape) for cycle in cycles]
    quantized = make_pipeline(FrameQuantizer(3, random_state=0), SequenceAnomalyDetector())
    binary = BernoulliRTRBM(8, max_iter=10, random_state=0)
    for detector, X in [
        (SequenceAnomalyDetector(), noisy),
        (quantized, noisy),
        (SequenceAnomalyDetector(binary, cv=2), cycles),
    ]:
        detector.fit(X[:120])
        spoilt = [np.vstack([x[:5], 1 - x[5:6], x[6:]]) for x in X[120:]]
        assert flagged(detector, X[120:]) <= 0.05
        if detector is quantized:
            assert flagged(detector, [x[::-1] for x in X[120:]]) == 1
            continue
        assert flagged(detector, spoilt) == 1
        steps = detector.explain(spoilt)[0]
        assert len(steps) == len(spoilt[0]) + 1 and steps.argmax() == 5
        with pytest.raises(ValueError, match="features"):
            detector.predict([np.ones((4, 2))])


@pytest.mark.parametrize("estimator", [None, gaussian_hmm(), BernoulliRTRBM(4, max_iter=2)])
def test_named_features_may_come_in_any_order(estimator):
    bits = np.random.default_rng(0).random((12, 9, 2)) < [0.1, 0.9]
    X = [pd.DataFrame(x.astype(float), columns=["rare", "common"]) for x in bits]
    detector = SequenceAnomalyDetector(estimator, contamination=0.2, cv=2).fit(X)
    swapped = [x[["common", "rare"]] for x in X]
    np.testing.assert_array_equal(detector.score_samples(swapped), detector.score_samples(X))


def test_data_that_were_repeated_keep_the_rate(places):
    assert 0.003 < flagged(SequenceAnomalyDetector().fit(places[0][:600] * 3), NAMES) < 0.02


def test_alike_rows_of_a_group_count_as_one():
    values = np.random.default_rng(0).normal(size=400)
    groups = np.arange(2000) // 5
    assert _design_effect(values, np.arange(400)) == 1
    assert _design_effect(np.repeat(values, 5), groups) == pytest.approx(5)
    assert _design_effect(np.tile(values, 5), groups) < 1.3


def test_groups_keep_the_rate_on_windows_that_overlap():
    text = " ".join(NAMES)
    starts = np.arange(0, 6000, 5)
    windows = [list(text[start : start + 40]) for start in starts]
    new = [list(text[start : start + 40]) for start in range(7000, 20000, 40)]
    assert flagged(SequenceAnomalyDetector(contamination=0.05).fit(windows), new) > 0.3
    for cv in ("auto", GroupKFold(5)):
        detector = SequenceAnomalyDetector(contamination=0.05, cv=cv)
        assert flagged(detector.fit(windows, groups=starts // 600), new) < 0.1
    for cv, groups, message in [
        ([(starts[:9] // 5, starts[9:] // 5)], starts % 2, "both sides"),
        (2, starts * 0, "one group only"),
        (2, [0, 1], "but X has 1200 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            SequenceAnomalyDetector(cv=cv).fit(windows, groups=groups)


@pytest.mark.parametrize("n_logs", [20, 50, 100])
def test_an_unseen_event_is_flagged_after_few_logs(n_logs):
    with pytest.warns(UserWarning, match=f"{n_logs} independent rows, which are too few"):
        detector = SequenceAnomalyDetector().fit(walks(n_logs, 20, 60, 0))
    normal = walks(200, 20, 60, 1)
    assert flagged(detector, normal) <= 0.03
    assert flagged(detector, [[*log[:5], "crash", *log[5:]] for log in normal]) == 1


def test_unseen_events_pass_where_training_shows_them_to_be_common():
    logs = walks(900, 8, 40, 0)
    logs = [[*log[:-1], *[f"user{i}"] * (i % 10 == 0), "close"] for i, log in enumerate(logs)]
    with pytest.warns(UserWarning, match="seen once"):
        detector = SequenceAnomalyDetector().fit(logs[:600])
    assert flagged(detector, logs[600:]) <= 0.03


def test_raw_lines_and_symbols_of_another_type_are_questioned(detector):
    lines = [[f"open id={i}", "read", f"close id={i}"] for i in range(300)]
    with pytest.warns(UserWarning, match="Most events in X are seen once.*template"):
        raw = SequenceAnomalyDetector().fit(lines[:200])
    assert flagged(raw, lines[200:]) <= 0.05
    with pytest.warns(UserWarning, match="unknown symbols.*'1'"):
        detector.predict([["open", "1", "2", "3", "close"]])


def prefixes(log):
    return [log[:length] for length in range(len(log) + 1)]


def test_open_sessions_keep_the_rate_and_alarm_at_the_wrong_step():
    detector = SequenceAnomalyDetector(contamination=0.02).fit(transfers(2000, 0.1, 0))
    normal = transfers(1500, 0.1, 1)
    every = [prefix for log in normal for prefix in prefixes(log)]
    scores = detector.decision_function(every, finished=False)
    by_log = np.split(scores, np.cumsum([len(log) + 1 for log in normal])[:-1])
    assert all((np.diff(steps) <= 1e-9).all() for steps in by_log)
    assert np.mean([steps.min() < 0 for steps in by_log]) <= 0.03
    for log, position in [
        (["open", "read", "crash", "ack"], 2),
        (["open", "read", "open", "ack"], 2),
        (["open", *["read", "ack"] * 8], 11),
    ]:
        alarms = detector.predict(prefixes(log), finished=False)
        assert alarms.argmin() == position + 1


def test_diagnose_names_the_test_the_place_and_the_event(detector):
    log = ["open", 1, 2, 3, 4, 5, 6, 7, 8, "close"]
    crashed = [*log[:4], "crash", *log[4:]]
    table = pd.DataFrame(detector.diagnose([log, crashed, [*log[:4], 9, *log[5:]], log[:-1]]))
    assert list(table) == ["row", "is_anomaly", "test", "position", "event", "expected"]
    assert table["is_anomaly"].tolist() == [False, True, True, True]
    assert table.iloc[0, 2:].isna().all()
    assert table.iloc[1:, 2:].to_numpy().tolist() == [
        ["unseen", 4, "crash", 4],
        ["step", 4, 9, 4],
        ["end", 9, END, "close"],
    ]
    opened = detector.diagnose([log[:3], crashed[:5], []], finished=False)
    assert opened["event"].tolist() == [None, "crash", None]
    assert len(detector.diagnose([])["test"]) == 0


def test_diagnose_names_a_lost_event_and_a_doubled_one():
    rng = np.random.default_rng(0)
    logs = ["".join(rng.permutation(list("aaabbbccc"))) for _ in range(440)]
    detector = SequenceAnomalyDetector().fit([log + "d" * (len(set(log[:2]))) for log in logs[40:]])
    logs = [log + "d" * len(set(log[:2])) for log in logs[:40]]
    lost = detector.diagnose([log.replace("b", "", 1) for log in logs])
    assert set(lost["expected"]) == {"b"} and "counts" in lost["test"]
    doubled = pd.DataFrame(detector.diagnose([log.replace("c", "cc", 1) for log in logs]))
    assert set(doubled.query("test == 'counts'")["event"]) == {"c"}


@given(*[st.lists(st.lists(st.integers(0, 2), max_size=6), min_size=1, max_size=6)] * 2)
def test_a_surplus_is_the_most_by_which_a_count_passes_all_normal_ones(normal, new):
    model = ngram(alphabet=range(3)).fit([[0]])
    profile = Profile.of(model, model._read(normal), len(normal))
    ceilings = [max(log.count(code) for log in normal) for code in range(3)]
    expected = [max(0, *(log.count(code) - ceilings[code] for code in range(3))) for log in new]
    surpluses = profile.measure(model, model._read(new)).surpluses
    np.testing.assert_allclose(np.expm1(surpluses), expected)


def sines(n_waves, period, seed):
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 7, (n_waves, 1)) + 2 * np.pi * np.arange(100) / period
    return list(rng.normal(np.sin(phases), 0.1))


def test_the_default_for_frames_knows_how_a_signal_moves():
    detector = SequenceAnomalyDetector().fit(sines(300, 25, 0))
    normal = sines(300, 25, 1)
    assert flagged(detector, normal) <= 0.03
    assert flagged(detector, [np.zeros(100)]) == flagged(detector, sines(20, 50, 2)) == 1
    stuck = np.concatenate([normal[0][:40], np.full(60, normal[0][40])])
    spiked = normal[0] + 2 * (np.arange(100) == 70)
    for finished in (True, False):
        table = detector.diagnose([np.zeros(100), spiked, stuck], finished=finished)
        assert table["test"][:2].tolist() == ["flat", "step"] and table["position"][1] == 70
        assert table["expected"][1] == pytest.approx(normal[0][70], abs=0.3)
        assert 40 <= table["position"][2] < 50


def test_the_autoregression_is_the_gaussian_of_a_window():
    rng = np.random.default_rng(0)
    X = list(rng.normal(size=(400, 6, 2)).cumsum(axis=1) * [1, 1000] + 5)
    model = Autoregression.of(read_real_frames(X))
    windows = np.array([x[start : start + 4].ravel() for x in X for start in range(3)])
    centre = np.tile(model.origin, 4)
    covariance = (windows - centre).T @ (windows - centre) / len(windows)
    joint = multivariate_normal(centre, covariance).logpdf(windows[0])
    assert -model.surprisal([X[0][:4]])[0].sum() == pytest.approx(joint, abs=0.05)
    slopes = np.linalg.lstsq((windows - centre)[:, :6], (windows - centre)[:, 6:])[0]
    expected = model.origin + (X[0][1:4].ravel() - centre[:6]) @ slopes
    np.testing.assert_allclose(model.predict([X[0][:4]])[0], expected, rtol=0.01)


@pytest.mark.parametrize(("n_rows", "estimator"), [(300, None), (40, None), (300, gaussian_hmm())])
def test_one_wild_training_frame_does_not_hide_later_spikes(n_rows, estimator):
    X = np.random.default_rng(0).normal(size=(n_rows + 50, 30, 2))
    X[3, 7] = 100
    X[n_rows:, 9, 0] += 10
    detector = SequenceAnomalyDetector(estimator).fit(X[:n_rows])
    assert flagged(detector, X[n_rows:]) == 1 and flagged(detector, 1e200 * X[:1]) == 1


def test_input_type_says_how_whole_numbers_are_read():
    X = [np.rint(3 * wave).astype(int) for wave in sines(30, 25, 0)]
    for input_type in ("symbols", "frames"):
        detector = SequenceAnomalyDetector(input_type=input_type).fit(X)
        assert hasattr(detector.estimator_, "symbols_") == (input_type == "symbols")
    with pytest.raises(ValueError, match="NGramSequenceModel takes symbols"):
        SequenceAnomalyDetector(ngram(), input_type="frames").fit(X)


def test_a_pipeline_routes_groups_and_scores():
    X = sines(40, 25, 0)
    with sklearn.config_context(enable_metadata_routing=True):
        detector = SequenceAnomalyDetector().set_fit_request(groups=True)
        pipeline = make_pipeline(FrameQuantizer(8, random_state=0), detector)
        assert np.isfinite(pipeline.fit(X, groups=np.arange(40) // 4).score(X))


def test_it_follows_its_estimators_device(monkeypatch):
    threads = set()
    fit = RTRBMSequenceModel.fit

    def fit_on_cpu(self, X):
        threads.add(threading.get_ident())
        return fit(self.set_params(device="cpu"), X)

    monkeypatch.setattr(RTRBMSequenceModel, "fit", fit_on_cpu)
    logs = walks(20, 5, 9, 0)
    detector = SequenceAnomalyDetector(rtrbm(device="cuda"), cv=2, n_jobs=2)
    assert get_tags(detector).non_deterministic
    expected = detector.fit(logs).set_params(estimator__device="cpu").score_samples(logs)
    assert threads == {threading.get_ident()}
    detector.estimator_.set_params(device="cuda")
    np.testing.assert_array_equal(detector.score_samples(logs), expected)


def test_a_detector_of_format_7_diagnoses_but_must_be_refitted_for_open_sessions():
    detector = pickle.loads(
        (Path(__file__).parent / "saved/format_7/detector.pickle").read_bytes()
    )[0]
    assert detector.diagnose(["catcat", "ttttttt"])["is_anomaly"].tolist() == [False, True]
    with pytest.raises(ValueError, match="Fit it again"):
        detector.predict(["cat"], finished=False)


def test_forms_of_input_agree_and_scores_do_not_depend_on_the_batch():
    logs = [list(map(str, log)) for log in walks(60, 5, 9, 0)] + [[]]
    expected = SequenceAnomalyDetector().fit(logs).score_samples(logs)
    lines = [" ".join(log) + "\n" for log in logs]
    for X in (iter(lines), pd.Series(lines, index=range(61, 0, -1))):
        detector = SequenceAnomalyDetector(separator=" ", n_jobs=2).fit(X)
        np.testing.assert_allclose([detector.score_samples([x])[0] for x in lines], expected)
    assert detector.predict([]).shape == (0,) and detector.explain([]) == []


def test_it_works_in_searches():
    normal = walks(200, 8, 20, 0)
    grid = {"estimator__order": [1, 2]}
    detector = SequenceAnomalyDetector(ngram(), cv=TimeSeriesSplit(2))
    assert is_outlier_detector(detector)
    assert GridSearchCV(detector, grid, cv=2).fit(normal).best_params_ == {"estimator__order": 2}
    X = normal + [["open", *log[-2:0:-1], "close"] for log in normal[:10]]
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(detector, grid, scoring="roc_auc", cv=folds)
    assert search.fit(X, [1] * 200 + [-1] * 10).best_params_ == {"estimator__order": 2}


def test_a_saved_detector_is_whole_and_does_not_grow_with_the_rows(detector):
    logs = walks(20, 5, 60, 1)
    trusted = ["sklearn_seqbm.SequenceAnomalyDetector", "sklearn_seqbm.NGramSequenceModel"]
    saved = pickle.dumps(detector)
    assert b"_anomaly" not in saved
    for loaded in (pickle.loads(saved), skops.io.loads(skops.io.dumps(detector), trusted=trusted)):
        assert loaded.decision_function(logs).tolist() == detector.decision_function(logs).tolist()
    assert len(pickle.dumps(SequenceAnomalyDetector().fit(walks(8000, 8, 40, 0)))) < 2 * len(saved)


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({}, ["abc"], "Cut a long recording into windows"),
        ({}, ["ab", None, "c"], "row 1"),
        ({}, "abc", "single str"),
        ({"contamination": 0.6}, ["a", "b"], r"contamination must be a number in \(0, 0.5\]"),
        ({"estimator": FrameQuantizer()}, ["a", "b"], "one of this package's sequence models"),
        ({"cv": 1}, ["a", "b"], "cv must be"),
    ],
)
def test_a_refused_fit_leaves_the_detector_as_it_was(parameters, X, message):
    detector = SequenceAnomalyDetector().fit(["ab", "abb"])
    before = detector.decision_function(["ab", "ba"])
    with pytest.raises((TypeError, ValueError), match=message):
        detector.set_params(**parameters).fit(X)
    np.testing.assert_array_equal(detector.decision_function(["ab", "ba"]), before)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([SequenceAnomalyDetector()])
def test_common_checks(estimator, check):
    check(estimator)
