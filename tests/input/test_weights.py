"""Among many distinct rows only the weights' proportions matter; a few keep their frequencies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import EVERY_MODEL, FRAME_MODELS, ngram, outputs, rtrbm

from sklearn_seqbm import BernoulliRTRBM, FrameQuantizer
from sklearn_seqbm._input.weights import weight_unit


@pytest.mark.parametrize("make", EVERY_MODEL)
def test_only_the_proportions_of_many_rows_matter(make, words):
    X = np.array(words[::20])
    y = np.arange(len(X)) % 2
    weights = 1.0 + (np.arange(len(X)) % 5 == 0)
    expected = outputs(make().fit(X, y, sample_weight=weights), X)
    for scale in (128, 2**-20):
        model = make().fit(X, y, sample_weight=scale * weights)
        np.testing.assert_allclose(outputs(model, X), expected, rtol=1e-4)
    copies = np.repeat(np.arange(len(X)), (16 * weights).astype(int))
    np.testing.assert_allclose(outputs(make().fit(X[copies], y[copies]), X), expected, rtol=1e-4)


def bernoulli():
    return BernoulliRTRBM(4, max_iter=2, random_state=0)


@pytest.mark.parametrize("make", [*FRAME_MODELS, bernoulli])
def test_only_the_proportions_of_many_recordings_matter(make):
    X = np.random.default_rng(0).random((210, 4, 2))
    y = np.arange(len(X)) % 2
    models = [make().fit(X, y, sample_weight=np.full(len(X), weight)) for weight in (1, 128)]
    if isinstance(models[0], FrameQuantizer):
        once, often = (model.cluster_centers_ for model in models)
    else:
        once, often = (outputs(model, X[:5]) for model in models)
    np.testing.assert_allclose(often, once, rtol=1e-4)


def test_a_few_sequences_often_repeated_get_their_frequencies():
    X = ["open", "close", "read", "reopen", "write"]
    counts = np.array([500, 250, 150, 70, 30])
    proba = np.exp(ngram(order=6).fit(X, sample_weight=counts).score_samples(X))
    np.testing.assert_allclose(proba, counts / 1000, atol=0.015)


@pytest.mark.parametrize("make", [ngram, lambda: rtrbm(ngram_order=4)])
def test_a_stream_of_small_heavy_chunks_is_no_surer_than_a_light_one(make, words):
    losses = []
    for weight in (1, 100):
        model = make()
        for chunk in np.array_split(words[::10], 40):
            model.partial_fit(chunk, sample_weight=np.full(len(chunk), weight))
        losses.append(np.log(model.perplexity(words[1::10])))
    assert losses[1] == pytest.approx(losses[0], abs=0.02)


def test_later_calls_keep_their_proportion_to_the_first(words):
    X = words[::20]
    whole = ngram().fit([*X, "zzz"], sample_weight=[100] * len(X) + [3000])
    chunked = ngram().fit(X, sample_weight=[100] * len(X)).partial_fit(["zzz"], None, [3000])
    np.testing.assert_allclose(chunked.score_samples(["zzz"]), whole.score_samples(["zzz"]), 0.01)


@given(st.floats(1e-9, 1e4), st.floats(1, 300))
def test_the_median_count_falls_to_one_with_no_step(median, n_rows):
    count, next_count = (median / weight_unit(median, n) for n in (n_rows, n_rows + 0.01))
    assert 1 - 1e-9 <= next_count <= count * (1 + 1e-9) < 1.02 * next_count
