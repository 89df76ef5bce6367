"""The couplings against scikit-learn's and SciPy's tools, on features spelt out."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2_contingency, multivariate_t
from scipy.stats.contingency import crosstab
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC
from support.models import corpus_of

from sklearn_seqbm import MeanFieldStringClassifier, NGramSequenceModel
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._features.frames import FrameCorpus
from sklearn_seqbm._input.corpus import offsets_of
from sklearn_seqbm._mean_field.couplings import counts, gaussian, pairs
from sklearn_seqbm._mean_field.terms import Chunk
from sklearn_seqbm._training.rows import Rows

CPU = open_device("cpu", None)


def random_rows(n_rows, n_classes, longest, seed=0):
    rng = np.random.default_rng(seed)
    strings = [rng.integers(2, size=n).tolist() for n in rng.integers(longest + 1, size=n_rows)]
    weights = rng.integers(1, 4, n_rows).astype(np.float32)
    return strings, Rows(corpus_of(strings), weights, np.arange(n_rows) % n_classes)


def learnt(coupling, rows, **options):
    return coupling.learn(Chunk(rows, np.ones(rows.labels.max() + 1), 0, **options))


def runs_of(string):
    return [
        (f"run {string[start : start + size]}", np.arange(start, start + size))
        for size in range(3, 9)
        for start in range(len(string) - size + 1)
    ]


def features_of(string, form):
    """Give each occurrence of a feature, with the positions of its symbols."""
    marked, found = ["edge", *string, "edge"], []
    for i, a in enumerate(marked):
        for gap, b in enumerate(marked[i : i + form.span + 1]):
            band = gap if form.is_aligned or not gap else 2 ** math.ceil(math.log2(gap))
            positions = np.clip([i - 1, i + gap - 1], 0, len(string) - 1)
            found.append((f"{a} {band} {b}", positions))
            if form.n_positions and gap <= 8 and "edge" not in (a, b):
                place = int((i - 0.5) / len(string) * form.n_positions)
                found.append((f"{a} {band} {b} at {place}", positions))
    return found + runs_of(string)


def spelt_out(string, form):
    occurrences = Counter(feature for feature, _ in features_of(string, form))
    return {feature: math.sqrt(count) for feature, count in occurrences.items()}


def contrast(has_feature, labels):
    if has_feature.all():
        return 0
    test = chi2_contingency(crosstab(has_feature, labels).count, correction=False)
    return (test.statistic - test.dof) / math.sqrt(test.dof)


@pytest.mark.parametrize("form", [(16, 2, False, 3), (5, 4, True, 18), (1, 0, False, 3)])
def test_pairs_and_shared_runs_are_a_linear_svc_on_tfidf(form, monkeypatch):
    monkeypatch.setattr(pairs, "_N_PASSES", 400)
    (strings, rows), (unseen, others) = random_rows(40, form[3], 12), random_rows(20, 1, 25, 1)
    fitted = learnt(pairs.Pairs.empty(*form), rows)

    copies, vectorizer = rows.weights.astype(int), DictVectorizer(sparse=False)
    vectorizer.fit([spelt_out(s, fitted) for s in strings])
    sharers = Counter(run for s in set(map(tuple, strings)) for run in dict(runs_of(list(s))))
    vectorizer.restrict([sharers.get(name, 5) >= 5 for name in vectorizer.feature_names_])
    X = vectorizer.transform([spelt_out(s, fitted) for s in strings]).repeat(copies, axis=0)
    labels = rows.labels.repeat(copies)
    tfidf = TfidfTransformer().fit(X)
    tfidf.idf_ *= [(1 + max(contrast(column > 0, labels), 0) / 3) ** 0.25 for column in X.T]
    peer = LinearSVC(C=2, fit_intercept=False, dual=False, tol=1e-10).fit(
        tfidf.transform(X), labels
    )
    values = tfidf.transform(vectorizer.transform([spelt_out(s, fitted) for s in unseen])).toarray()
    assert max(sharers.values()) >= 5 > min(sharers.values())
    assert len(fitted.buckets) == X.shape[1]
    scores = fitted.scores(others.corpus, CPU)
    np.testing.assert_allclose(scores, 4 * peer.decision_function(values), atol=1e-3)

    evidence = others.corpus.split(fitted.evidence(others.corpus, CPU))
    for string, row, shares in zip(unseen, values, evidence, strict=True):
        found = features_of(string, fitted) if string else []
        expected, totals = np.zeros_like(shares), Counter(feature for feature, _ in found)
        for feature, positions in found:
            if (column := vectorizer.vocabulary_.get(feature)) is not None:
                share = 4 * row[column] * peer.coef_[:, column] / totals[feature]
                np.add.at(expected, positions, share / len(positions))
        np.testing.assert_allclose(shares, expected, atol=1e-3)


def test_past_the_limit_the_commonest_pairs_are_kept(monkeypatch):
    (_, rows), blank = random_rows(60, 2, 12), pairs.Pairs.empty(16, 8, False, 2)
    whole = learnt(blank, rows)
    monkeypatch.setattr(pairs, "_MAX_WEIGHTS", 40)
    kept = learnt(blank, rows)
    np.testing.assert_array_equal(kept.frequencies, np.sort(whole.frequencies)[::-1][:20])
    assert len(learnt(kept, random_rows(60, 2, 25, 1)[1]).buckets) == 20


@pytest.mark.parametrize("order", [2, 3, 4, 6])
def test_counts_average_a_model_of_their_order_with_one_of_trigrams(monkeypatch, order):
    (_, rows), (_, others) = random_rows(120, 2, 8), random_rows(50, 1, 8, 1)

    def scores(order):
        return learnt(counts.NeighbourCounts.empty(order, 4, 2), rows).scores(others.corpus, CPU)

    hedged = scores(order)
    monkeypatch.setattr(counts, "_HEDGE", np.inf)
    np.testing.assert_allclose(hedged, (scores(order) + scores(min(order, 3))) / 2, atol=1e-12)


def test_counts_are_the_surprisals_of_an_ngram_model(monkeypatch):
    monkeypatch.setattr(counts, "_smoothing", counts.kneser_ney)
    (strings, rows), (unseen, others) = random_rows(120, 1, 8), random_rows(20, 1, 8, 1)
    peer = NGramSequenceModel(2).fit(strings, sample_weight=rows.weights)
    evidence = learnt(counts.NeighbourCounts.empty(2, 4, 1), rows).evidence(others.corpus, CPU)
    expected = np.concatenate([surprisal[:-1] for surprisal in peer.surprisal(unseen)])
    np.testing.assert_allclose(np.log(4) - evidence[:, 0], expected, atol=1e-9)


def test_a_second_pass_over_a_stream_does_not_double_its_counts():
    (_, rows), (_, others) = random_rows(120, 2, 8), random_rows(50, 1, 8, 1)
    once = learnt(counts.NeighbourCounts.empty(4, 4, 2), rows, is_streamed=True)
    twice = learnt(once, rows, n_copies=2, is_streamed=True)
    np.testing.assert_allclose(twice.scores(others.corpus, CPU), once.scores(others.corpus, CPU))


def test_the_gaussian_is_least_squares_with_students_tails(monkeypatch):
    monkeypatch.setattr(gaussian, "_POOLED_FRAMES", 0)
    monkeypatch.setattr(gaussian, "_RIDGE", 1e-12)
    rng = np.random.default_rng(0)
    sequences = [np.float32(rng.normal(size=(n, 2)).cumsum(axis=0)) for n in rng.integers(2, 9, 40)]
    sequences = [x.clip(-5, 5) for x in sequences]
    corpus = FrameCorpus.of(np.concatenate(sequences), offsets_of([len(s) for s in sequences]))
    rows = Rows(corpus, np.ones(40), np.arange(40) % 2)
    fitted = gaussian.LinearGaussian.empty(3, 2, 2, 2)
    for half in (rows.slice(0, 15), rows.slice(15, 40)):
        fitted = learnt(fitted, half)

    def later_frames(sequences):
        lines = [
            [1, np.cos(np.pi * (t + 0.5) / len(x)), *x[t - 1], *x[max(t - 2, 0)], *x[t]]
            for x in sequences
            for t in range(1, len(x))
        ]
        return np.hsplit(np.array(lines), [6])

    evidence = fitted.evidence(corpus, CPU)[corpus.positions() > 0]
    densities, (all_regressors, all_frames) = [], later_frames(sequences)
    for label in (0, 1):
        regressors, frames = later_frames(sequences[label::2])
        coefficients = np.linalg.lstsq(regressors, frames, rcond=None)[0]
        errors = frames - regressors @ coefficients
        model = multivariate_t(shape=errors.T @ errors / len(errors), df=10)
        densities.append(model.logpdf(all_frames - all_regressors @ coefficients))
    np.testing.assert_allclose(np.diff(evidence)[:, 0], densities[1] - densities[0], atol=1e-6)


@pytest.fixture(scope="module")
def distant():
    """Strings whose class is whether two symbols agree, too far apart for a window or an n-gram."""
    rng = np.random.default_rng(0)
    ends = rng.choice(list("abc"), (900, 2))
    fillers = ["".join(rng.choice(list("wxyz"), n)) for n in rng.integers(10, 15, 900)]
    X = [a + filler + b for (a, b), filler in zip(ends, fillers, strict=True)]
    return X, ends[:, 0] == ends[:, 1]


@pytest.mark.parametrize(
    ("parameters", "is_learnt"),
    [
        ({}, True),
        ({"ngram_order": 0}, True),
        ({"pair_span": 8}, False),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_pairs_find_a_relation_within_their_span(distant, parameters, is_learnt, method):
    X, y = distant
    model = MeanFieldStringClassifier(4, max_iter=4, random_state=0, **parameters)
    getattr(model, method)(X[:700], y[:700])
    accuracy = model.score(X[700:], y[700:])
    assert accuracy > 0.95 if is_learnt else accuracy < 0.8
    assert (model.pair_blend_ > 0.5) == is_learnt


def test_pairs_are_learnt_from_a_stream(distant):
    X, y = distant
    model = MeanFieldStringClassifier(0, alphabet="abcwxyz", random_state=0)
    for start in [*range(0, 700, 100)] * 3:
        model.partial_fit(X[start : start + 100], y[start : start + 100], classes=[False, True])
    assert model.score(X[700:], y[700:]) > 0.93  # The commoner class is two thirds of the rows.


def test_a_small_late_class_gets_its_pairs_at_once(distant):
    (X, y), late = distant, ["awwwwwwwwwwwz", "awwwwwwwwwwz"]
    model = MeanFieldStringClassifier(0, random_state=0).partial_fit(X, y * 1, classes=[0, 1, 2])
    before = model.predict_proba(late)[:, 2]
    assert (model.partial_fit(late, [2, 2]).predict(late) == 2).all() and (before < 0.01).all()


@pytest.mark.parametrize("X", [["", "a", "b", ""], ["a"] * 4, ["ab" * 3000, "b", "ba" * 9, "a"]])
@pytest.mark.parametrize("class_weight", [None, {0: 0}])
def test_degenerate_strings_and_weights_give_probabilities(X, class_weight):
    model = MeanFieldStringClassifier(4, max_iter=1, class_weight=class_weight, random_state=0)
    proba = model.fit(X, [0, 1, 0, 1]).predict_proba([*X, ""])
    np.testing.assert_allclose(proba.sum(axis=1), 1)
