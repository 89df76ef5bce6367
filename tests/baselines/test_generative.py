import threading

import numpy as np
import pytest
from scipy.special import softmax
from support.models import WORDS, hmm, ngram, rtrbm

from sklearn_seqbm import GenerativeClassifier, NGramSequenceModel, RTRBMSequenceModel


def test_it_applies_bayes_rule_on_a_shared_alphabet():
    X, y, test = ["ab", "aab", "abb", "cb"], ["p", "p", "p", "q"], ["ab", "cc", ""]
    parts = [NGramSequenceModel(2, alphabet="abc").fit(rows) for rows in (X[:3], X[3:])]
    joint = np.column_stack([part.score_samples(test) for part in parts]) + np.log([0.75, 0.25])
    model = GenerativeClassifier(NGramSequenceModel(2), n_jobs=2).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(test), softmax(joint, axis=1))
    np.testing.assert_allclose(model.decision_function(test), joint[:, 1] - joint[:, 0])


def test_samples_follow_their_class_and_the_prior():
    model = GenerativeClassifier(NGramSequenceModel(2, smoothing=None), random_state=0)
    model.fit(["a b", "a b", "a b", "ba"], [0, 0, 0, 1])
    X, y = model.sample(2000, max_length=3)
    assert set(zip(X, y.tolist(), strict=True)) == {("a b", 0), ("ba", 1)}
    assert y.mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_allclose(model.predict_proba(["bb"]), [[0.75, 0.25]], atol=1e-6)
    with pytest.raises(ValueError, match="one of the classes"):
        model.sample(y=2)


def test_unique_holds_across_classes_and_a_pattern_is_evidence():
    model = GenerativeClassifier(NGramSequenceModel(3, smoothing=None), random_state=0)
    model.fit(["ab", "ab", "ab", "ba", "ab", "ba", "ba", "bb"], [0] * 4 + [1] * 4)
    with pytest.warns(UserWarning, match="Found only 3 of 5"):
        assert sorted(model.sample(5, unique=True)[0]) == ["ab", "ba", "bb"]
    assert model.sample(2000, pattern="a?")[1].mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("make", [ngram, hmm, rtrbm])
def test_unknown_symbols_are_no_evidence(make):
    X = ["ACGT" * 15] * 30 + ["AACCGGTT"] * 10
    model = GenerativeClassifier(make(handle_unknown="ignore")).fit(X, [0] * 30 + [1] * 10)
    np.testing.assert_allclose(model.predict_proba(["N" * 60]), [[0.75, 0.25]])


def test_fits_on_a_gpu_stay_on_the_thread_that_chose_it(monkeypatch):
    threads = set()
    fit = RTRBMSequenceModel.fit

    def fit_on_cpu(self, *data, **options):
        threads.add(threading.get_ident())
        return fit(self.set_params(device="cpu"), *data, **options)

    monkeypatch.setattr(RTRBMSequenceModel, "fit", fit_on_cpu)
    GenerativeClassifier(rtrbm(device="cuda"), n_jobs=2).fit(WORDS, [0, 1] * 5)
    assert threads == {threading.get_ident()}
