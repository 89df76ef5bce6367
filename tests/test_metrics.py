import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support.models import SEQUENCE_MODELS, WORDS, hmm, ngram, rtrbm

from sklearn_seqbm import END, metrics


@pytest.mark.parametrize("make", SEQUENCE_MODELS)
@pytest.mark.parametrize("reference", [None, ["cat", "cab", "tote"]])
def test_prediction_error_matches_its_definition(make, reference):
    model, distances = make(alphabet="abceot").fit(WORDS), []
    for prefix in {word[:n] for word in WORDS for n in range(len(word) + 1)}:
        after = [[*w, END][len(prefix)] for w in WORDS + (reference or []) if w.startswith(prefix)]
        empirical = [after.count(symbol) / len(after) for symbol in model.symbols_]
        distances.append(np.linalg.norm(model.predict_proba([prefix])[0] - empirical))
    assert metrics.prediction_error(model, WORDS, reference=reference) == pytest.approx(
        np.mean(distances)
    )
    weighted = metrics.prediction_error(model, WORDS[:3], sample_weight=[2, 1, 0])
    assert weighted == pytest.approx(metrics.prediction_error(model, ["cat", "cat", "act"]))


def test_accuracy_and_completeness_compare_symbols():
    drawn, lexicon = ["k  a", "k a", "a k", "ka"], {"k a", "t a", "a", "k"}
    assert metrics.sample_accuracy(drawn, lexicon, separator=" ") == 0.5
    assert metrics.sample_completeness(drawn, lexicon, separator=" ") == 0.25
    assert metrics.sample_accuracy([["e\u0301"], [1]], ["\u00e9", "1"]) == 0.5


def test_hidden_distances():
    X, model = ["cat", "coat", "a"], rtrbm(pooling="last").fit(WORDS)
    states = model.transform(X)
    expected = np.linalg.norm(states[[0, 0, 1]] - states[[1, 2, 2]], axis=1)
    hidden, edit = metrics.pairwise_hidden_distances(model, X)
    np.testing.assert_allclose(hidden, expected)
    assert edit.tolist() == [1, 2, 3]
    assert metrics.hidden_distance_correlation(model, X) == pytest.approx(
        np.corrcoef(expected, edit)[0, 1]
    )
    with pytest.raises(TypeError, match="no hidden state"):
        metrics.hidden_distance_correlation(ngram().fit(WORDS), X)
    _, drawn = metrics.pairwise_hidden_distances(hmm().fit(WORDS), WORDS, max_pairs=30)
    assert len(drawn) == 30 and drawn.min() > 0


@pytest.mark.parametrize(
    "scorer", [metrics.neg_perplexity_scorer, metrics.neg_prediction_error_scorer]
)
def test_scorers_look_through_a_pipeline(words, scorer):
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), ngram(handle_unknown="ignore"))
    X = np.char.upper(np.random.default_rng(0).permutation(words))
    search = GridSearchCV(
        pipeline, {"ngramsequencemodel__order": [1, 3]}, scoring=scorer, cv=2
    ).fit(X)
    assert search.best_params_ == {"ngramsequencemodel__order": 3}
    assert scorer(search, X) == scorer(search.best_estimator_[-1], np.char.lower(X))


@pytest.mark.parametrize("make", SEQUENCE_MODELS)
def test_the_surprisal_table_has_a_row_for_each_symbol_and_end(make):
    model = make(handle_unknown="ignore").fit(WORDS)
    X = ["cat", "", "taxi"]
    table = pd.DataFrame(metrics.surprisal_table(model, X))
    assert table["row"].tolist() == [0] * 4 + [1] + [2] * 5
    assert table["symbol"].tolist() == [*"cat", END, END, *"taxi", END]
    np.testing.assert_allclose(table["surprisal"], np.concatenate(model.surprisal(X)))
    prefixes = [text[:n] for text, n in zip(table["sequence"], table["position"], strict=True)]
    expected = entropy(model.predict_proba(prefixes), axis=1)
    np.testing.assert_allclose(table["entropy"], expected, atol=1e-5)
    assert table.to_csv(index=False).splitlines()[4].startswith("0,cat,3,<END>,")
    assert metrics.surprisal_table(model, [["a", "t"]])["sequence"].tolist() == [("a", "t")] * 3
    assert pd.DataFrame(metrics.surprisal_table(model, [])).shape == (0, 6)
