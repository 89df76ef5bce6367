"""Real-valued frames, in every form that users hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from support.models import Tensor

from sklearn_seqbm._input.alphabet import object_array
from sklearn_seqbm._input.frames import holds_frames, read_real_frames
from sklearn_seqbm._input.scaling import Scaling

RNG = np.random.default_rng(0)
SIGNALS = [RNG.normal(size=(length, 3)) for length in (4, 1, 6, 2)]
NAMES = ["x", "y", "z"]


def padded(X):
    block = np.full((len(X), max(map(len, X)), *X[0].shape[1:]), np.nan)
    for row, x in zip(block, X, strict=True):
        row[: len(x)] = x
    return block


FORMS = {
    "list": list,
    "nested lists": lambda X: [x.tolist() for x in X],
    "object array": object_array,
    "series": lambda X: pd.Series(X, index=[3, 1, 0, 2]),
    "column": lambda X: pd.DataFrame({"signal": X}),
    "polars": lambda X: pl.Series([x.tolist() for x in X]),
    "arrow": lambda X: pa.array([x.tolist() for x in X]),
    "data frames": lambda X: [pd.DataFrame(x) for x in X],
    "tensors": lambda X: [Tensor(x) for x in X],
    "padded": padded,
    "padded rows": lambda X: list(padded(X)),
    "padded tensor": lambda X: Tensor(padded(X)),
    "padded with None": lambda X: np.where(np.isnan(padded(X)), None, padded(X)),
    "masked": lambda X: np.ma.array(np.nan_to_num(padded(X)), mask=np.isnan(padded(X))),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("X", [SIGNALS, [x[:, 0] for x in SIGNALS]], ids=["vectors", "numbers"])
def test_every_container_gives_the_same_frames(form, X):
    assert holds_frames(FORMS[form](X))
    frames = read_real_frames(FORMS[form](X))
    np.testing.assert_array_equal(frames.table, np.concatenate(X).reshape(13, -1))
    assert frames.corpus.lengths.tolist() == [4, 1, 6, 2]
    assert frames.corpus.codes.tolist() == list(range(13))


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (["1.5", "2"], False),
        ([["1.5"], ["a"]], False),
        ([[], [1, 2], [3.0]], False),
        ([[], [1, 2], [3.5]], True),
        ([[2.5, "a"]], False),
        ([[2.5], ["a"]], False),
        ([[10**400]], False),
        ([[(0, 1), (1, 0)]], False),
        ([[(0, 1), (1, 0.5)]], True),
        ([[[0, 1], [1, 0]]], True),
        (np.ones((2, 3, 2), int), True),
        (np.array([[[1], [2]], [[3], [np.nan]]]), False),
        (np.array([[0, 1], [2, np.nan]]), False),
        (np.array([[0, 1], [2, 0.5]], object), True),
        (np.zeros((0, 3)), False),
        ([None, 3], False),
        ([], False),
    ],
)
def test_telling_frames_from_symbols(X, expected):
    assert holds_frames(X) is expected


def test_named_columns_are_matched_by_name():
    tables = [pd.DataFrame(x, columns=NAMES) for x in SIGNALS]
    tables[1] = tables[1][["z", "x", "y"]]
    tables[2] = pl.from_pandas(tables[2][["y", "x", "z"]])
    tables[3] = pa.Table.from_pandas(tables[3][["z", "y", "x"]])
    np.testing.assert_array_equal(read_real_frames(tables).table, np.vstack(SIGNALS))
    backward = read_real_frames(tables, 3, NAMES[::-1])
    np.testing.assert_array_equal(backward.table, np.vstack(SIGNALS)[:, ::-1])
    with pytest.raises(ValueError, match=r"row 1 has \['x', 'y', 'time'\]"):
        read_real_frames([tables[0], tables[0].rename(columns={"z": "time"})])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([x.T for x in SIGNALS], "row 1 has 1 features.*transpose"),
        ([SIGNALS[0], SIGNALS[1][:, :2]], "row 1 has 2 features, but . are expected.$"),
        ([SIGNALS[0], [[0, 1, 2], [0, np.inf, 2]]], "row 1 has inf in frame 1, feature 1"),
        ([SIGNALS[0], [[0, 1, 2], [np.nan] * 3]], "row 1 has NaN in frame 1"),
        (padded(SIGNALS)[:, ::-1], "row 0 has NaN in frame 0"),
        (np.array([[[0, 1], [0, np.nan]]]), "row 0 has NaN in frame 1, feature 1"),
        ([SIGNALS[0], None], "None in row 1"),
        ([SIGNALS[0], [[0, 1, 2], [0, 1]]], "row 1 is not an array"),
        ([pd.DataFrame({"x": [0.5], "unit": ["mV"]})], "row 0.*'mV'"),
        ([[["0.5", "1.5"]]], "row 0.*'0.5'"),
        ([np.ones((2, 2), complex)], "row 0.*complex"),
        ([sparse.eye(2)], "row 0.*toarray"),
        ([np.ones((2, 0))], r"row 0 has shape \(2, 0\)"),
        (np.ones((2, 2, 2, 2)), "frames by features"),
        (np.ones(4), "Reshape your data"),
    ],
)
def test_refusals(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_real_frames(X)


def test_scaling_counts_weights_as_repeats_and_ignores_constant_features():
    X = [np.column_stack([x * [1e-9, 1, 1e9], np.full(len(x), 0.1)]) for x in SIGNALS]
    weights = np.array([2, 0, 1, 3])
    repeated = np.vstack([x for x, n in zip(X, weights, strict=True) for _ in range(n)])
    scaling = Scaling.of(read_real_frames(X), weights)
    standard = scaling.apply(repeated)
    np.testing.assert_allclose(standard.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(standard.std(axis=0), [1, 1, 1, 0])
    np.testing.assert_allclose(scaling.undo(standard), repeated)
    assert not scaling.apply(repeated + 1)[:, 3].any()
