import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import block_diag

from sklearn_seqbm import HMMSequenceModel


def test_the_stock_model_gives_the_same_scores_and_paths(words):
    hmmlearn = pytest.importorskip("hmmlearn.hmm")
    model = HMMSequenceModel(5, max_iter=15, random_state=0).fit(["", *words[::40]])
    alphabet = model.symbols_[:-2].tolist()
    peer = model.to_hmmlearn()
    assert type(peer) is hmmlearn.CategoricalHMM
    known = np.log1p(-model.predict_proba([""])[0, -1])
    for word in ["", *words[:800:40]]:
        codes = np.array([*map(alphabet.index, word), len(alphabet)])[:, None]
        assert model.score_samples([word])[0] == pytest.approx(
            peer.score(codes) + known * len(codes)
        )
        np.testing.assert_array_equal(model.decode([word])[0], peer.predict(codes)[:-1])
    np.testing.assert_allclose(model.transform(words[:800:40]).sum(axis=1), 1)


def test_weights_give_what_stock_hmmlearn_gives_on_repeated_rows(words):
    hmmlearn = pytest.importorskip("hmmlearn.hmm")
    counts = np.arange(len(words[::40])) % 3 + 1
    before, after = (
        HMMSequenceModel(4, max_iter=n, random_state=0).fit(words[::40], sample_weight=counts)
        for n in (3, 4)
    )
    X = np.repeat(words[::40], counts)
    # The sequences are joined through a fifth state, which alone emits a space.
    codes = [[*before.symbols_[:-2], " "].index(letter) for letter in f" {' '.join(X)} "]
    emissions = block_diag(before.emissionprob_, 1)
    peer = hmmlearn.CategoricalHMM(
        5,
        n_iter=1,
        init_params="",
        transmat_prior=1.01,
        emissionprob_prior=1 + 0.01 * (emissions > 0),
    )
    peer.startprob_ = np.eye(5)[-1]
    peer.transmat_ = np.vstack([before.transmat_, before.startprob_])
    peer.emissionprob_ = emissions
    peer.fit(np.array(codes)[:, None])
    np.testing.assert_allclose(np.vstack([after.transmat_, after.startprob_]), peer.transmat_)
    np.testing.assert_allclose(after.emissionprob_, peer.emissionprob_[:-1, :-1])


def test_without_hmmlearn_only_the_hmms_fail_and_say_how_to_install_it():
    script = (
        "import sys; sys.modules['hmmlearn'] = None; import sklearn_seqbm as s;"
        "s.SequenceAnomalyDetector(contamination=0.2).fit([[0.5, i, 1.5] for i in range(20)]);"
        "print('detector fitted'); s.HMMSequenceModel().fit(['ab'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "detector fitted" in done.stdout and "pip install hmmlearn" in done.stderr


def test_large_and_fractional_weights_are_exact():
    model = HMMSequenceModel(1).fit(["a", "b", "c"], sample_weight=[1e7, 250.5, 100])
    np.testing.assert_allclose(model.emissionprob_[0], np.divide([1e7, 250.5, 100], 1e7), rtol=1e-3)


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
