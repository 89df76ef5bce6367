"""The filters, against a direct convolution."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_seqbm._features.filters import Filters
from sklearn_seqbm._features.frames import FrameCorpus
from sklearn_seqbm._input.corpus import offsets_of


def random_corpus(lengths, n_features, rng):
    table = rng.normal(size=(sum(lengths), n_features)).astype(np.float32)
    return FrameCorpus.of(table, offsets_of(np.array(lengths)))


def direct_output(filters, k, frames):
    reach = 4 * filters.dilations[k]
    padded = np.pad(frames, [(reach + 1, reach), (0, 0)], mode="edge")
    signals = np.hstack([padded[1:], np.diff(padded, axis=0)])
    taps = np.zeros(2 * reach + 1)
    taps[:: filters.dilations[k]] = filters.taps[k]
    return np.correlate(signals[:, filters.sources[k]] @ filters.signs[k], taps)


@given(st.lists(st.integers(0, 70), max_size=4), st.sampled_from([1, 2, 5]), st.integers(0, 99))
def test_outputs_and_mean_activities_match_a_direct_convolution(lengths, n_features, seed):
    rng = np.random.default_rng(seed)
    filters = Filters.draw(random_corpus([40], n_features, rng), 48, 6, rng)
    corpus = random_corpus([*lengths, 9], n_features, rng)

    sequences = [frames for frames in corpus.split(corpus.frames) if len(frames)]
    for k, output in enumerate(filters.outputs(corpus)):
        expected = np.concatenate([direct_output(filters, k, frames) for frames in sequences])
        assert_allclose(output, expected, atol=1e-4)

    shares = filters.activities(corpus) * np.repeat(filters.pooling_weights(corpus), 4, axis=0)
    pooled = [block.sum(axis=0) for block in corpus.split(shares.T)]
    assert_allclose(filters.mean_activities(corpus), pooled, atol=1e-6)


def test_a_kernels_units_are_on_for_one_to_four_quarters_of_like_frames():
    rng = np.random.default_rng(0)
    corpus = random_corpus([500] * 20, 2, rng)
    means = Filters.draw(corpus, 2000, 8, rng).mean_activities(corpus).mean(axis=0)
    assert_allclose(means.reshape(-1, 4).mean(axis=0), [7 / 8, 5 / 8, 3 / 8, 1 / 8], atol=0.02)
