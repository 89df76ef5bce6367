"""Posteriors, best paths and random paths, against an enumeration of every path."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from support.models import corpus_of

from sklearn_seqbm._baselines.chain import HiddenChain

N = 3


def random_chain(rng):
    return HiddenChain(rng.dirichlet(np.ones(N + 1)), rng.dirichlet(np.ones(N + 1), N))


def path_probability(chain, path):
    proba = np.vstack([chain.transmat, chain.startprob])
    return np.prod([proba[step] for step in pairwise([N, *path, N])])


@given(st.lists(st.lists(st.integers(0, 1), max_size=4), min_size=1, max_size=3), st.integers(0))
def test_inference_matches_enumeration(sequences, seed):
    rng = np.random.default_rng(seed)
    chain = random_chain(rng)
    likelihoods = rng.random((2, N))
    ended = corpus_of(sequences).ended(2)
    with_end = block_diag(likelihoods, 1)
    log_steps = ended.split(chain.filter(ended, with_end).log_steps)
    states = chain.posteriors(ended, with_end)
    best = chain.best_paths(ended, with_end)

    for row, codes in enumerate(sequences):
        paths = list(product(range(N), repeat=len(codes)))
        joint = [path_probability(chain, p) * likelihoods[codes, list(p)].prod() for p in paths]
        shares = np.divide(joint, sum(joint))
        assert log_steps[row].sum() == pytest.approx(np.log(sum(joint)))
        assert tuple(best[row]) == paths[shares.argmax()]
        expected = sum(s * np.eye(N)[list(p)] for s, p in zip(shares, paths, strict=True))
        np.testing.assert_allclose(states[row], expected)


def test_random_paths_have_their_probabilities():
    rng = np.random.default_rng(0)
    chain = random_chain(rng)
    paths = chain.random_paths(50_000, None, rng)
    counts = Counter(map(tuple, paths.split(paths.codes)))
    for length in range(3):
        for path in product(range(N), repeat=length):
            assert counts[path] / 50_000 == pytest.approx(path_probability(chain, path), abs=0.006)
    for n_steps in (0, 7):
        assert chain.random_paths(3, n_steps, rng).lengths.tolist() == [n_steps] * 3
