import numpy as np
import pytest

from sklearn_seqbm import HMMSequenceModel

hmmlearn = pytest.importorskip("hmmlearn.hmm")


def test_scores_match_hmmlearn_with_an_absorbing_end_state(words, caplog):
    model = HMMSequenceModel(5, max_iter=15, random_state=0).fit(["", *words[::40]])
    assert not caplog.records
    alphabet = model.symbols_[:-2].tolist()
    peer = hmmlearn.CategoricalHMM(6, n_features=len(alphabet) + 1)
    peer.startprob_, peer.transmat_ = model.startprob_, np.vstack([model.transmat_, np.eye(6)[5]])
    peer.emissionprob_ = np.pad(model.emissionprob_, (0, 1))
    peer.emissionprob_[-1, -1] = 1
    known = np.log1p(-model.predict_proba([""])[0, -1])
    for word in ["", *words[:800:40]]:
        codes = np.array([*map(alphabet.index, word), len(alphabet)])[:, None]
        assert model.score_samples([word])[0] == pytest.approx(
            peer.score(codes) + known * len(codes)
        )
    np.testing.assert_allclose(model.transform(words[:800:40]).sum(axis=1), 1)


def test_restarts_keep_the_likeliest(words):
    X = words[::20]
    one, many = (HMMSequenceModel(4, n_init=n, max_iter=20, random_state=1).fit(X) for n in (1, 6))
    assert many.score(X) > one.score(X)


def test_two_states_decode_two_phases():
    rng = np.random.default_rng(0)
    X = ["".join([*rng.choice(list("ab"), 8), *rng.choice(list("xy"), 8)]) for _ in range(20)]
    for seed in range(3):
        model = HMMSequenceModel(2, handle_unknown="ignore", random_state=seed).fit(X)
        path, with_unknown, empty = model.decode(["abbaxyx", "a?baxyx", ""])
        assert path.tolist() == with_unknown.tolist() == [path[0]] * 4 + [1 - path[0]] * 3
        assert len(empty) == 0
        posteriors = model.hidden_activities(["abbaxyx"])[0]
        np.testing.assert_allclose(posteriors, np.eye(2)[path], atol=0.01)
