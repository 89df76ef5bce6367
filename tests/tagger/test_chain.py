"""The chain, the likelihood and its gradient, against a sum over every path."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from sklearn_seqbm import SequenceTagger
from sklearn_seqbm._input.corpus import offsets_of
from sklearn_seqbm._tagger.chain import UNLABELLED, best_paths, forward_backward
from sklearn_seqbm._tagger.network import Noise, score_steps


def every_path(scores, transitions, tags=None):
    """Give the paths that agree with the known tags, and the total score of each."""
    tags = [UNLABELLED] * len(scores) if tags is None else tags
    choices = [range(len(transitions)) if tag == UNLABELLED else [tag] for tag in tags]
    paths = list(product(*choices))
    totals = [
        sum(float(scores[t, tag]) for t, tag in enumerate(path))
        + sum(float(transitions[pair]) for pair in pairwise(path))
        for path in paths
    ]
    return paths, np.array(totals)


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=4),
    st.integers(2, 4),
    st.sampled_from([1, 10, 1000]),
    st.integers(0, 99),
)
def test_sums_and_best_paths_match_enumeration(lengths, n_tags, scale, seed):
    rng = np.random.default_rng(seed)
    offsets = offsets_of(np.array(lengths))
    scores = rng.normal(0, scale, (offsets[-1], n_tags)).astype(np.float32)
    transitions = rng.normal(0, scale, (n_tags, n_tags)).clip(-30, 30).astype(np.float32)
    tags = np.where(
        rng.random(len(scores)) < 0.7, UNLABELLED, rng.integers(n_tags, size=len(scores))
    )
    weights = rng.uniform(0.5, 2, len(lengths))
    found = forward_backward(
        scores, transitions, offsets, np.repeat(weights, lengths), tags.astype(np.int32)
    )
    best = best_paths(scores, transitions, offsets)

    marginals = np.zeros(scores.shape)
    pairs = np.zeros((n_tags, n_tags))
    for (start, stop), weight in zip(pairwise(offsets), weights, strict=True):
        paths, totals = every_path(scores[start:stop], transitions, tags[start:stop])
        assert found.log_norms[start:stop].sum() == pytest.approx(logsumexp(totals))
        for path, share in zip(paths, weight * softmax(totals), strict=True):
            marginals[np.arange(start, stop), list(path)] += share
            for pair in pairwise(path):
                pairs[pair] += share
        paths, totals = every_path(scores[start:stop], transitions)
        assert tuple(best[start:stop]) == paths[totals.argmax()]
    np.testing.assert_allclose(found.marginals, marginals, atol=1e-9)
    np.testing.assert_allclose(found.pairs, pairs, atol=1e-9)


TAGS = [[0, 1, None, 2, 0], [None, 2], [1], [2, None, None, 0]]
WORDS = ["abcab", "ca", "b", "abca"]
INPUTS = {
    "symbols": WORDS,
    "dicts": [[{"letter": letter, "place": t - 1.5} for t, letter in enumerate(w)] for w in WORDS],
    "frames": [np.random.default_rng(len(word)).normal(size=(len(word), 2)) for word in WORDS],
}


def random_problem(kind, n_hidden, **parameters):
    """Give a tagger with random weights, its objective, and one batch of all the rows."""
    rng = np.random.default_rng(0)
    tagger = SequenceTagger(
        n_hidden, window=3, embedding_size=3, n_filters=8, span=64, random_state=0, **parameters
    )
    tagger.partial_fit(INPUTS[kind], TAGS)
    objective, _, rows = tagger._prepare(INPUTS[kind], TAGS, [1, 2, 1, 1], None, rng)
    for block in tagger._weights_.values():
        block[...] = rng.normal(0, 0.3, block.shape)
    (batch,) = objective.shards(rows, rng, 0)
    return tagger, objective, batch


def loss_and_gradient(objective, weights, batch):
    loss = np.zeros(1)
    gradient = {name: np.zeros_like(block) for name, block in weights.items()}
    objective.accumulate(weights, batch, None, loss, gradient)
    return loss[0], gradient


def scores_by_formula(shape, weights, features, start, stop):
    """Follow the manual's formula a step at a time, for the sequence from start to stop."""

    def features_at(t):
        step = np.array([t if start <= t < stop else sum(map(len, TAGS))])
        identity = np.eye(shape.n_features, -(-shape.n_features // 16) * 16, dtype=np.float32)
        return features.take(step, Noise()).times(identity)[0, : shape.n_features]

    for t in range(start, stop):
        window = np.concatenate([features_at(t + d) @ weights["vectors"] for d in (-1, 0, 1)])
        hidden = np.maximum(window @ weights["hidden"] + weights["hidden_bias"][0], 0)
        scores = hidden @ weights["output"] + weights["intercept"]
        for tap in range(shape.direct_window):
            direct = weights["direct"][:, 3 * tap : 3 * tap + 3]
            scores += features_at(t + tap - shape.direct_window // 2) @ direct
        yield scores


@pytest.mark.parametrize("n_hidden", [0, 5])
@pytest.mark.parametrize("kind", INPUTS)
def test_the_public_results_and_the_loss_match_enumeration(kind, n_hidden):
    tagger, objective, batch = random_problem(kind, n_hidden, noise=0, dropout=0)
    X = INPUTS[kind]
    features = tagger._reader_.read(tagger._read_inputs(X))
    offsets = offsets_of(np.array(list(map(len, TAGS))))
    expected_loss = 0
    for row, weight in enumerate([0.8, 1.6, 0.8, 0.8]):
        model = tagger._architecture_, tagger._weights_, features
        scores = np.array(list(scores_by_formula(*model, *offsets[row : row + 2])))
        paths, totals = every_path(scores, tagger.transitions_)
        assert tagger.predict(X)[row] == list(paths[totals.argmax()])
        marginals = np.tensordot(softmax(totals), np.eye(3)[np.array(paths)], 1)
        np.testing.assert_allclose(tagger.predict_proba(X)[row], marginals, atol=1e-5)

        tags = [UNLABELLED if tag is None else tag for tag in TAGS[row]]
        _, agreeing = every_path(scores, tagger.transitions_, tags)
        expected_loss += weight * (logsumexp(totals) - logsumexp(agreeing))
    loss, _ = loss_and_gradient(objective, tagger._weights_, batch)
    assert loss == pytest.approx(expected_loss, rel=1e-5)


@pytest.mark.parametrize("n_hidden", [0, 5])
@pytest.mark.parametrize("kind", INPUTS)
def test_the_gradient_matches_finite_differences_under_noise_and_dropout(kind, n_hidden):
    tagger, objective, batch = random_problem(kind, n_hidden)
    weights = tagger._weights_
    _, gradient = loss_and_gradient(objective, weights, batch)
    rng = np.random.default_rng(1)
    for name, block in weights.items():
        direction = rng.normal(0, 3e-4, block.shape).astype(np.float32)
        above, _ = loss_and_gradient(objective, weights | {name: block + direction}, batch)
        below, _ = loss_and_gradient(objective, weights | {name: block - direction}, batch)
        slope = np.vdot(gradient[name], direction)
        assert slope == pytest.approx((above - below) / 2, rel=0.02, abs=3e-6), name
        assert slope or not block.size


def test_scoring_in_chunks_changes_nothing(monkeypatch):
    tagger, _, _ = random_problem("symbols", 5)
    inputs = tagger._read_inputs(["", *WORDS, "", ""])
    model = tagger._architecture_, tagger._weights_, tagger._reader_.read(inputs)
    whole = score_steps(*model, inputs.offsets)
    for size in (1, 2, 5):
        monkeypatch.setattr("sklearn_seqbm._tagger.network._STEPS_AT_ONCE", size)
        np.testing.assert_allclose(score_steps(*model, inputs.offsets), whole, atol=1e-5)
