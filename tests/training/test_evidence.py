"""A model follows the evidence: of repeats, of each chunk, and of nothing but its parameters."""

import copy

import numpy as np
import pytest
from sklearn.base import clone

from sklearn_seqbm import BernoulliRTRBM, NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm.datasets import load_monosyllables

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
TEST_WORDS = load_monosyllables(subset="test").data


def zipf_counts(n):
    return np.array([100_000 // rank**2 for rank in range(1, n + 1)])


def random_strings(n):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(LETTERS, 6)) for _ in range(n)]


def walks(n, step, seed):
    """Give sequences of 8 frames in which one of 6 units is on, moving by ``step`` or staying."""
    rng = np.random.default_rng(seed)
    moves = step * (rng.random((n, 8)) < 0.8)
    return np.eye(6)[(moves.cumsum(axis=1) + rng.integers(6, size=(n, 1))) % 6]


def loss(model, X):
    if isinstance(model, BernoulliRTRBM):
        return -model.score(X) / X.shape[1]
    return np.log(model.perplexity(X))


def streamed(model, X, chunk_size):
    model = copy.deepcopy(model)
    for start in range(0, len(X), chunk_size):
        model.partial_fit(X[start : start + chunk_size])
    return model


@pytest.fixture(scope="module")
def of_words():
    return RTRBMSequenceModel(64, random_state=0).fit(load_monosyllables(subset="train").data)


@pytest.fixture(scope="module")
def of_walks():
    model = BernoulliRTRBM(10, cd_steps=2, max_iter=16, early_stopping=False, random_state=0)
    return model.fit(walks(3000, 1, 0))


@pytest.mark.parametrize(
    ("X", "chunk_size"),
    [(["blick"] * 50, 1), (sorted(load_monosyllables(subset="train").data)[:200], 10)],
)
def test_a_few_words_leave_a_fitted_model_as_good(of_words, X, chunk_size):
    after = streamed(of_words, X, chunk_size)
    assert loss(after, TEST_WORDS) < loss(of_words, TEST_WORDS) + 0.005
    assert loss(after, X) < loss(of_words, X)


@pytest.mark.parametrize("chunk_size", [2000, 50])
def test_many_words_of_another_kind_are_learnt(of_words, chunk_size):
    X = [word[::-1] for word in load_monosyllables(subset="train").data[::2][:2000]]
    after = streamed(of_words, X, chunk_size)
    assert loss(after, X) < loss(of_words, X) - 0.5


def test_frames_count_in_proportion_too(of_walks):
    usual, others = walks(500, 1, 1), walks(2000, -1, 2)
    assert loss(streamed(of_walks, others[:25], 1), usual) < loss(of_walks, usual) + 0.005
    assert loss(streamed(of_walks, others, 200), others) < 0.8 * loss(of_walks, others)


@pytest.mark.parametrize("model", [RTRBMSequenceModel(random_state=0), NGramSequenceModel()])
def test_often_repeated_strings_get_their_frequencies(model):
    X, counts = random_strings(40), zipf_counts(40)
    ratios = np.exp(model.fit(X, sample_weight=counts).score_samples(X)) / (counts / counts.sum())
    assert ratios.min() > 0.5 and ratios.max() < 2


def test_regularisation_falls_with_repetition_but_not_for_a_copied_file():
    X = random_strings(40)
    model = RTRBMSequenceModel(8, max_iter=1, random_state=0)
    decays = [
        model.fit(X, sample_weight=np.full(40, count)).resolved_params_["alpha"]
        for count in (1, 2, 1e2, 1e4, 1e6)
    ]
    assert decays[0] == decays[1] > 10 * decays[2] > 100 * decays[3] > 1000 * decays[4]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "X", "weights"),
    [
        (RTRBMSequenceModel(), TEST_WORDS[:400], None),
        (RTRBMSequenceModel(), TEST_WORDS[:30], zipf_counts(30)),
        (RTRBMSequenceModel(early_stopping=False), TEST_WORDS[:400], None),
        (BernoulliRTRBM(cd_steps=1), walks(30, 1, 0), None),
    ],
)
def test_the_resolved_parameters_fit_the_same_model(model, X, weights):
    model.set_params(max_iter=2, random_state=0).fit(X, sample_weight=weights)
    named = clone(model).set_params(**model.resolved_params_)
    assert "auto" not in named.get_params().values()
    named.fit(X, sample_weight=weights)
    np.testing.assert_array_equal(named.score_samples(X), model.score_samples(X))


def test_rare_sequences_of_frames_are_not_worn_away():
    X = np.random.default_rng(1).integers(2, size=(8, 2, 8))
    counts = zipf_counts(8)
    model = BernoulliRTRBM(random_state=0).fit(X, sample_weight=counts)
    ratios = np.exp(model.score_samples(X)) / (counts / counts.sum())
    assert ratios.min() > 0.2 and ratios.max() < 5  # Contrastive divergence is no more exact.


def test_a_few_dozen_words_are_not_learnt_by_heart():
    X = TEST_WORDS[::40]
    options = {"alphabet": LETTERS, "random_state": 0}
    bigram = NGramSequenceModel(2, **options).fit(X)
    others = sorted(set(TEST_WORDS) - set(X))
    assert loss(RTRBMSequenceModel(**options).fit(X), others) < loss(bigram, others)


def test_a_very_unlikely_row_is_not_taken_for_divergence():
    model = RTRBMSequenceModel(16, max_iter=1, random_state=0).fit(["ab", "abc"])
    model.intercept_visible_ = model.intercept_visible_ - [0, 0, 30, 0]
    assert model.partial_fit(["cccccccc"]).loss_curve_[-1] > 20
