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
