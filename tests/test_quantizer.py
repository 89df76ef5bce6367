import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.models import generative, rtrbm
from threadpoolctl import threadpool_limits

from sklearn_seqbm import FrameQuantizer
from sklearn_seqbm.datasets import load_japanese_vowels

VOWELS, SPEAKERS = load_japanese_vowels(return_X_y=True)


def test_a_code_is_the_nearest_centre_and_a_centre_the_mean_of_its_frames():
    quantizer = FrameQuantizer(8, random_state=0)
    codes = quantizer.fit_transform(iter(VOWELS))
    assert list(map(len, codes)) == list(map(len, VOWELS)) and type(codes[0][0]) is int
    frames, flat = np.vstack(VOWELS), np.concatenate(codes)
    offsets = (frames[:, None] - quantizer.cluster_centers_) / frames.std(axis=0)
    np.testing.assert_array_equal(flat, np.linalg.norm(offsets, axis=2).argmin(axis=1))
    means = [frames[flat == code].mean(axis=0) for code in range(8)]
    np.testing.assert_allclose(quantizer.cluster_centers_, means, atol=0.01)
    assert quantizer.transform(quantizer.inverse_transform(codes)) == codes


def test_units_do_not_change_the_codes():
    X = [np.column_stack([x, np.full(len(x), 0.1)]) for x in VOWELS[:40]]
    converted = [x * np.geomspace(1e-6, 1e6, 13) + 3 for x in X]
    plain, other = (FrameQuantizer(random_state=0).fit_transform(data) for data in (X, converted))
    assert plain == other


def test_few_distinct_frames_come_back_exactly():
    X = [[0.5, 2.5, 0.5], [], [7.0]]
    quantizer = FrameQuantizer().fit(X)
    assert quantizer.transform(X) == [[0, 1, 0], [], [2]] and quantizer.transform([]) == []
    for result, x in zip(quantizer.inverse_transform(quantizer.transform(X)), X, strict=True):
        np.testing.assert_allclose(result, x)
    for code in (3, -1, 0.5, "a"):
        with pytest.raises(ValueError, match="row 1, but the codes are the integers from 0 to 2"):
            quantizer.inverse_transform([[0], [1, code]])


def test_a_large_input_is_thinned_by_weight():
    rng = np.random.default_rng(0)
    X = [rng.normal(centre, 0.1, 5000) for centre in (0, 1, 100)]
    quantizer = FrameQuantizer(2, random_state=0).fit(X, sample_weight=[3, 1, 1])
    np.testing.assert_allclose(np.sort(quantizer.cluster_centers_[:, 0]), [0.25, 100], atol=0.01)


def test_it_opens_models_of_symbols_to_signals():
    pipeline = make_pipeline(FrameQuantizer(random_state=0), generative(order=1))
    search = GridSearchCV(pipeline, {"framequantizer__n_codes": [2, 64]}, cv=2)
    assert search.fit(VOWELS, SPEAKERS).best_score_ > 0.75
    pipeline = make_pipeline(FrameQuantizer(8, random_state=0), rtrbm())
    features = pipeline.set_output(transform="pandas").fit_transform(VOWELS)
    assert len(features) == 270 and np.isfinite(pipeline.score(VOWELS))
    assert pipeline[0].inverse_transform(pipeline[1].sample(2, n_steps=5))[1].shape == (5, 12)


@pytest.mark.parametrize("value", [-9999, 1e200])
def test_one_wild_frame_moves_no_centre(value):
    spoilt = [np.vstack([VOWELS[0], np.full(12, value)]), *VOWELS[1:60]]
    clean, other = (FrameQuantizer(8, random_state=0).fit(X) for X in (VOWELS[:60], spoilt))
    np.testing.assert_array_equal(other.cluster_centers_, clean.cluster_centers_)
    assert other.transform(spoilt)[0][:-1] == clean.transform(VOWELS[:1])[0]


def test_a_seed_gives_the_same_centres_on_any_number_of_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # Or scikit-learn takes no more than the cores.
    centres = []
    for n_threads in (1, 4):
        with threadpool_limits(n_threads, user_api="openmp"):
            centres.append(FrameQuantizer(8, random_state=0).fit(VOWELS).cluster_centers_)
    np.testing.assert_array_equal(*centres)


def test_pandas_output_keeps_the_index_and_suits_a_column_transformer():
    table = pd.DataFrame({"signal": VOWELS[:20], "age": range(20)}, index=range(40, 20, -1))
    quantizer = FrameQuantizer(4, random_state=0)
    expected = quantizer.fit_transform(VOWELS[:20])
    steps = [("q", quantizer, ["signal"]), ("p", make_pipeline(quantizer, rtrbm()), "signal")]
    columns = ColumnTransformer(steps, remainder="passthrough")
    assert columns.fit_transform(table)[:, 0].tolist() == expected
    result = columns.set_output(transform="pandas").fit_transform(table)
    assert result.index.equals(table.index) and result["q__codes"].tolist() == expected
    assert result.columns.tolist() == columns.get_feature_names_out().tolist()
