"""Panels as pandas and sktime hold them, and signals in whole numbers."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.models import (
    FRAME_MODELS,
    SEQUENCE_MODELS,
    WORDS,
    fit,
    gaussian_hmm,
    hmm,
    mean_field,
    ngram,
    outputs,
    quantizer,
)

from sklearn_seqbm._input.frames import holds_frames, read_real_frames

RNG = np.random.default_rng(0)
IDS = ["d", "a", "c", "b"]
RECORDINGS = [pd.DataFrame(RNG.normal(size=(n, 2)), columns=["x", "y"]) for n in (5, 3, 8, 6)]
INDEXED = pd.concat(RECORDINGS, keys=IDS, names=["id", "time"])
LONG = INDEXED.reset_index()
INTERLEAVED = LONG.sort_values("time", kind="stable")

PANELS = {
    "list": RECORDINGS,
    "indexed": INDEXED,
    "indexed, latest first": pd.concat([x[::-1] for x in RECORDINGS], keys=IDS),
    "a missing id": pd.concat(RECORDINGS, keys=["d", None, "c", "b"]),
    "three levels": pd.concat(RECORDINGS, keys=[(2, 1), (2, 0), (0, 1), (0, 0)]),
    "groupby": LONG.drop(columns="time").groupby("id", sort=False),
    "groupby, interleaved": INTERLEAVED.groupby(["id"], sort=False)[["x", "y"]],
    "groupby of a level": INDEXED.groupby(level="id", sort=False),
    "nested Series": pd.DataFrame({name: [x[name] for x in RECORDINGS] for name in "xy"}),
    "nested arrays": pd.DataFrame({name: [x[name].values for x in RECORDINGS] for name in "xy"}),
}


@pytest.mark.parametrize("form", PANELS)
def test_a_panel_is_a_sequence_for_each_recording(form):
    frames = read_real_frames(PANELS[form])
    np.testing.assert_array_equal(frames.table, np.vstack(RECORDINGS))
    assert frames.corpus.lengths.tolist() == [5, 3, 8, 6]
    assert frames.form.names == ["x", "y"]


@pytest.mark.parametrize("make", FRAME_MODELS)
@pytest.mark.parametrize("form", ["indexed", "groupby", "nested Series"])
def test_a_panel_gives_the_same_model_as_a_list(make, form):
    X = PANELS[form]
    models = fit(make(), X, 4), fit(make(), RECORDINGS)
    if hasattr(models[0], "cluster_centers_"):
        results = [np.concatenate(model.transform(X)) for model in models]
    else:
        results = [outputs(model, X) for model in models]
    np.testing.assert_array_equal(*results)


def test_a_groupby_that_sorts_its_keys_warns_of_the_order():
    with pytest.warns(UserWarning, match="sort=False"):
        frames = read_real_frames(LONG.groupby("id")[["x", "y"]])
    np.testing.assert_array_equal(frames.table, np.vstack(RECORDINGS))


def test_panels_of_symbols():
    events = pd.concat([pd.DataFrame({"event": list(word)}) for word in WORDS], keys=WORDS)
    expected = ngram().fit(WORDS).score_samples(WORDS)
    strings = pd.Series(WORDS, index=pd.MultiIndex.from_product([range(2), range(5)]))
    for X in (events, events.groupby(level=0, sort=False)["event"], strings):
        np.testing.assert_array_equal(ngram().fit(X).score_samples(X), expected)


def test_an_id_beside_a_column_of_lists_is_refused():
    table = pd.DataFrame({"id": IDS, "events": [list(word) for word in WORDS[:4]]})
    for X in (table, pl.from_pandas(table)):
        with pytest.raises(TypeError, match="pass that one column"):
            ngram().fit(X)


def test_channels_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="row 1 has channels of different lengths"):
        read_real_frames(pd.DataFrame({"x": [[0.5], [0.5]], "y": [[0.5], [0.5, 1.5]]}))


@pytest.mark.parametrize("make", [*FRAME_MODELS, ngram])
@pytest.mark.parametrize(
    "X",
    [
        LONG,
        INTERLEAVED,
        LONG.assign(id=pd.factorize(LONG["id"])[0] * 1.0, time=LONG["time"] / 50),
    ],
)
def test_a_long_table_is_refused_with_the_line_that_groups_it(make, X):
    with pytest.raises(ValueError, match=r"X.groupby\('id', sort=False\)\[\['x', 'y'\]\]"):
        fit(make(), X)


@pytest.mark.parametrize("make", [*FRAME_MODELS, ngram])
def test_polars_tables_are_refused_with_lines_that_polars_runs(make):
    X = pl.from_pandas(INTERLEAVED.assign(time=pd.to_datetime(INTERLEAVED["time"], unit="s")))
    for given, table in ((X, None), (X.group_by("id"), X.drop("time"))):
        with pytest.raises((TypeError, ValueError), match="partition_by") as caught:
            fit(make(), given, 4)
        line = re.search(r"each id: (.*False\))", str(caught.value))[1]
        frames = read_real_frames(eval(line, {"X": X, "table": table}))
        np.testing.assert_array_equal(frames.table, np.vstack(RECORDINGS))


@pytest.mark.parametrize("make", [gaussian_hmm, quantizer, hmm])
def test_pandas_output_has_a_row_for_each_recording(make):
    X = INDEXED[["x"]] > 0 if make is hmm else INDEXED
    model = make().set_output(transform="pandas")
    for table in (model.fit_transform(X), model.transform(X)):
        assert table.index.tolist() == IDS and table.index.name == "id"
        assert table.columns.tolist() == model.get_feature_names_out().tolist()
    rows = [X.loc[key] for key in IDS]
    streamed = make().set_output(transform="pandas").fit_transform(iter(rows))
    assert table.to_numpy().tolist() == streamed.to_numpy().tolist()


@pytest.mark.parametrize("seed", range(20))
def test_a_wide_table_is_not_taken_for_a_long_one(seed):
    table = pd.DataFrame(np.random.default_rng(seed).integers(4, size=(12 + seed, 30)))
    assert len(read_real_frames(table.sort_values([0, 1, 2])).corpus) == len(table)


@pytest.mark.parametrize("make", FRAME_MODELS)
def test_more_features_than_frames_warn_unless_they_have_names(make):
    X = RNG.normal(size=(40, 6, 40))
    with pytest.warns(UserWarning, match="aeon.*transpose"):
        fit(make(), X)
    fit(make(), [pd.DataFrame(x).add_prefix("channel ") for x in X[:6]])


def test_a_gap_is_refused_with_a_line_that_fills_it():
    X = [np.array([np.nan, 0.5, np.nan, 1.5]), np.ones(3)]
    with pytest.raises(ValueError, match="row 0 has NaN") as caught:
        read_real_frames(X)
    filled = eval(str(caught.value).split("gaps: ")[1][:-1], {"pd": pd, "X": X})
    assert read_real_frames(filled).table[:4, 0].tolist() == [0.5, 0.5, 1, 1.5]


def waves(periods):
    phases = np.arange(80) * 2 * np.pi / np.array(periods)[:, None] + RNG.random((len(periods), 1))
    return np.rint(2000 + 100 * np.sin(phases) + RNG.normal(0, 10, phases.shape)).astype(int)


def test_a_signal_in_whole_numbers_is_read_as_frames():
    X, y = waves([12, 30] * 10), [0, 1] * 10
    expected = mean_field(input_type="frames").fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(mean_field().fit(X.tolist(), y).predict_proba(X), expected)
    assert len(mean_field(input_type="symbols").fit(X, y).symbols_) > 100


@pytest.mark.parametrize("make", SEQUENCE_MODELS)
def test_a_model_of_symbols_warns_of_a_signal(make):
    X = waves([20] * 5)
    with pytest.warns(UserWarning, match="signal in whole numbers.*FrameQuantizer"):
        make().fit(X)
    make(alphabet=np.unique(X)).fit(X)


@pytest.mark.parametrize(
    "X",
    [
        RNG.zipf(1.3, (50, 30)),
        np.repeat(RNG.integers(300, size=(50, 10)), 5, axis=1),
        RNG.choice([1, 1, 1, 2, 0, -1], (50, 100)).cumsum(axis=1),
        RNG.integers(10, size=(50, 30)) + 10 * np.arange(50)[:, None],
        RNG.choice([-1, 1], (50, 20)).cumsum(axis=1),
    ],
    ids=["tokens", "events that repeat", "events in order", "ids by session", "few levels"],
)
def test_event_numbers_and_token_ids_stay_symbols(X):
    assert not holds_frames(X)
