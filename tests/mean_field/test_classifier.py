"""The classifier of symbols, as users meet it."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_seqbm import MeanFieldStringClassifier, NGramSequenceModel
from sklearn_seqbm.datasets import load_place_names, make_cross_product_strings

PAPER = {"n_hidden": 6, "window": 1, "n_positions": 0, "embedding_size": 0, "n_shared": 0}
PAPER |= {"ngram_order": 0, "pair_span": 0, "random_state": 0}
NAMES, COUNTRIES = map(np.array, load_place_names(subset="test", return_X_y=True))
TASK, TEST = (make_cross_product_strings(subset=s, random_state=0) for s in ("train", "test"))


@pytest.fixture(scope="module")
def model(places):
    return MeanFieldStringClassifier(random_state=0).fit(*places)


def random_dna(n_rows, length, rng):
    return rng.choice(list("ACGT"), (n_rows, length))


def joined(letters):
    return list(map("".join, letters))


def test_the_defaults_classify_place_names(model):
    assert model.score(NAMES, COUNTRIES) >= 0.877
    assert log_loss(COUNTRIES, model.predict_proba(NAMES)) < 0.36


def test_a_few_rows_of_one_class_do_not_undo_a_fit(model):
    streamed = pickle.loads(pickle.dumps(model))
    french = np.flatnonzero(COUNTRIES == "France")[:100]
    for rows in french.reshape(-1, 5):
        streamed.partial_fit(NAMES[rows], COUNTRIES[rows])
    others = np.delete(NAMES, french), np.delete(COUNTRIES, french)
    assert streamed.score(*others) > model.score(*others) - 0.005


def test_a_stream_from_scratch_comes_close_to_a_fit(model, places, monkeypatch):
    names, countries = map(np.array, places)

    def stream():
        streamed = MeanFieldStringClassifier(alphabet=model.symbols_[:-2], random_state=0)
        for rows in np.array_split(np.arange(len(names)), 24):
            streamed.partial_fit(names[rows], countries[rows], classes=model.classes_)
        return streamed

    pruned = stream()
    monkeypatch.setattr("sklearn_seqbm._counts.tally.MIN_SHARING_ROWS", 1)
    whole = stream()
    assert whole.score(NAMES, COUNTRIES) > model.score(NAMES, COUNTRIES) - 0.01
    assert pruned.score(NAMES, COUNTRIES) > whole.score(NAMES, COUNTRIES) - 0.015
    assert log_loss(COUNTRIES, pruned.predict_proba(NAMES)) < 0.38


def lowest_tenth(model, names):
    return np.quantile(model.score_samples(names) / (np.char.str_len(names) + 1), 0.1)


def test_samples_resemble_their_class(model, places):
    drawn, asked = model.sample(2400)
    assert model.score(drawn, asked) >= 0.95
    judge = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3)), LinearSVC())
    assert judge.fit(*places).score(drawn, asked) >= 0.85
    assert np.isin(drawn, places[0]).mean() <= 0.1 and len(set(drawn)) > 0.95 * len(drawn)
    for country in model.classes_:
        five_gram = NGramSequenceModel(5, handle_unknown="ignore")
        five_gram.fit(np.array(places[0])[places[1] == country])
        made, real = np.array(drawn)[asked == country], NAMES[country == COUNTRIES]
        assert lowest_tenth(five_gram, made) >= lowest_tenth(five_gram, real)
        assert np.char.str_len(made).mean() == pytest.approx(np.char.str_len(real).mean(), abs=1)


def with_motif(n_rows, length, rng):
    letters, y = random_dna(n_rows, length, rng), np.arange(n_rows) % 2
    for row, start in zip(np.flatnonzero(y), rng.integers(length - 7, size=n_rows), strict=False):
        letters[row, start : start + 8] = list("TGACGCAA")
    return joined(letters), y


@pytest.fixture(scope="module")
def motif_model():
    return MeanFieldStringClassifier(random_state=0).fit(
        *with_motif(800, 60, np.random.default_rng(0))
    )


def test_samples_hold_the_motif_of_their_class(motif_model):
    drawn, asked = motif_model.sample(200, y=1)
    assert motif_model.score(drawn, asked) >= 0.95
    assert np.mean(["TGACGCAA" in string for string in drawn]) >= 0.5


def test_runs_find_a_motif_in_long_strings():
    rng = np.random.default_rng(0)
    fitted = MeanFieldStringClassifier(max_iter=1, random_state=0).fit(*with_motif(800, 500, rng))
    assert fitted.score(*with_motif(400, 500, rng)) >= 0.95


@pytest.mark.filterwarnings("ignore:.*UNKNOWN")
def test_an_unknown_symbol_is_no_evidence(motif_model):
    np.testing.assert_allclose(motif_model.predict_proba(["N" * 60, "N"]), 0.5)
    X, y = with_motif(200, 30, np.random.default_rng(1))
    masked = [string + "N" * 30 for string in X]
    assert motif_model.score(masked, y) > 0.95
    (evidence,) = motif_model.explain(masked[:1])
    assert not evidence[30:60].any() and evidence[:30].all()
    np.testing.assert_allclose(softmax(evidence.sum(axis=0)), motif_model.predict_proba(masked)[0])


def test_strings_of_one_length_are_sampled_with_their_symbols_in_place():
    letters, y = random_dna(400, 20, np.random.default_rng(0)), np.arange(400) % 2
    letters[:, 12] = "G"
    letters[:, 3] = np.where(y, "A", "C")
    fitted = MeanFieldStringClassifier(max_iter=2, random_state=0).fit(joined(letters), y)
    assert np.mean([s[3] + s[12] == "AG" for s in fitted.sample(100, y=1)[0]]) > 0.95


@pytest.mark.parametrize(
    "form", [{}, {"embedding_size": 0}, {"embedding_size": 0, "n_shared": 0}], ids=str
)
def test_a_stream_learns_the_symbols_that_it_meets_later(places, form):
    names, countries = (np.array(column[:400]) for column in places)
    accuracies = []
    for alphabet in (None, sorted(set("".join(names)))):
        streamed = MeanFieldStringClassifier(alphabet=alphabet, handle_unknown="ignore", **form)
        streamed.set_params(random_state=0)
        for rows in np.split(np.arange(400), [1, 2, 3, *range(4, 400, 20)]):
            streamed.partial_fit(names[rows], countries[rows], classes=np.unique(countries))
        accuracies.append(streamed.score(NAMES, COUNTRIES))
    assert accuracies[0] > max(accuracies[1] - 0.015, 0.65)


def test_samples_take_the_sequence_models_options(model, places):
    options = {"pattern": "*berg", "max_length": 12, "unique": True, "exclude": places[0]}
    drawn, _ = model.sample(30, y="Germany", prefix="s", **options)
    assert len(set(drawn) - set(places[0])) == 30
    assert all(name[0] == "s" and name.endswith("berg") and len(name) <= 12 for name in drawn)
    _, asked = model.sample(40, pattern="*berg")
    assert (asked == "Germany").mean() > 0.5
    assert set(map(len, model.sample(5, n_steps=40)[0])) == {40}


def test_evidence_adds_up_to_the_probabilities(model):
    names = [*NAMES[:50], "", "a"]
    explanations = model.explain(names)
    assert [evidence.shape for evidence in explanations] == [(len(n) + 1, 8) for n in names]
    totals = [evidence.sum(axis=0) for evidence in explanations]
    np.testing.assert_allclose(softmax(totals, axis=1), model.predict_proba(names), atol=1e-9)
    np.testing.assert_allclose(explanations[3], model.explain(names[3:4])[0], atol=1e-9)
    assert model.explain([]) == []
    with pytest.raises(ValueError, match="needs frames"):
        model.explain(names, by="feature")


def test_the_most_evidence_lies_in_a_planted_motif():
    rng = np.random.default_rng(0)
    letters, starts = random_dna(1600, 40, rng), rng.integers(33, size=1600)
    y = np.arange(1600) % 2
    for row in np.flatnonzero(y):
        letters[row, starts[row] : starts[row] + 7] = list("GATTACA")
    X = joined(letters)
    fitted = MeanFieldStringClassifier(random_state=0).fit(X[:1200], y[:1200])
    assert fitted.score(X[1200:], y[1200:]) > 0.97
    best = np.array([evidence[:-1, 1].argmax() for evidence in fitted.explain(X[1201::2])])
    assert np.isin(best - starts[1201::2], range(7)).mean() >= 0.95


@pytest.mark.parametrize("n_rows", [6, 12, 19, 20, 60, 190, 600])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_random_labels_give_cautious_probabilities(places, n_rows, method):
    rng = np.random.default_rng(n_rows)
    fitted = MeanFieldStringClassifier(max_iter=30, handle_unknown="ignore", random_state=0)
    getattr(fitted, method)(places[0][:n_rows], rng.permutation(n_rows) % 2)
    assert -fitted.predict_log_proba(NAMES).mean() < (0.72 if n_rows >= 20 else 0.8)


def test_clear_classes_of_three_rows_are_told_apart():
    X = ["aabab", "abaab", "babaa", "xyxxy", "yxxyx", "xxyxy"]
    fitted = MeanFieldStringClassifier(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    assert (fitted.predict_proba(["abbaa", "yyxxx"]).diagonal() > 0.65).all()


def test_a_string_under_two_labels_gets_their_shares(places):
    names, countries = map(np.array, places)
    A = [*names[countries == "Germany"][:150], *names[countries == "Japan"][:150]]
    a = [0] * 150 + [1] * 150
    fitted = MeanFieldStringClassifier(random_state=1).fit(A * 3, a + a + a[::-1])
    assert fitted.score(A, a) > 0.97
    assert fitted.predict_proba(A)[range(300), a].mean() == pytest.approx(2 / 3, abs=0.04)


@pytest.mark.parametrize("n_strings", [6, 40])
def test_repeated_strings_are_known_though_their_labels_say_nothing_of_new_ones(n_strings):
    X = joined(random_dna(n_strings, 8, np.random.default_rng(0)))
    y = np.arange(n_strings) % 3 == 0
    fitted = MeanFieldStringClassifier(max_iter=30, random_state=0)
    fitted.fit(X * 2, [*y, *~y], sample_weight=[90] * n_strings + [10] * n_strings)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], np.where(y, 0.9, 0.1), atol=0.07)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_no_row_is_kept_and_a_saved_model_stops_growing(method):
    rng, sizes = np.random.default_rng(0), []
    for n_rows in (600, 3000):
        letters = rng.choice(list("AC"), (n_rows, 30))  # So that 600 rows share every run.
        fitted = MeanFieldStringClassifier(max_iter=1, random_state=0)
        saved = pickle.dumps(getattr(fitted, method)(joined(letters), np.arange(n_rows) % 2))
        codes = np.searchsorted(list("ACGT"), letters[:50]).astype(np.int32)
        assert not any(row.tobytes() in saved for row in codes)
        sizes.append(len(saved))
    assert sizes[1] < 1.1 * sizes[0]


def test_memory_does_not_follow_the_alphabet_times_the_classes():
    X = np.random.default_rng(0).integers(30_000, size=(1000, 20))
    fitted = MeanFieldStringClassifier(alphabet=range(30_000), max_iter=1, random_state=0)
    tracemalloc.start()
    fitted.fit(X, np.arange(1000) % 50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6


@pytest.mark.parametrize(
    "named",
    [
        {"ngram_order": 0},
        {"pair_span": 0},
        {"n_hidden": 4},
        {"n_shared": 0},
        {"early_stopping": False},
        {"dropout": 0.2},
        {"solver": "cg"},
        {"inference": "exact"},
    ],
    ids=str,
)
def test_no_parameter_switches_another_part_and_the_resolved_ones_refit_the_model(places, named):
    X, y = places[0][:300], places[1][:300]
    default = MeanFieldStringClassifier(max_iter=2, random_state=0).fit(X, y)
    fitted = clone(default).set_params(**named).fit(X, y)
    for name in {
        "n_hidden",
        "window",
        "n_positions",
        "embedding_size",
        "n_shared",
        "pair_span",
        "noise",
    } - set(named):
        assert fitted.resolved_params_[name] == default.resolved_params_[name] > 0
    assert (fitted.blend_[1] > 0) == ("ngram_order" not in named)
    assert (fitted.pair_blend_ > 0) == ("pair_span" not in named)

    again = clone(fitted).set_params(**fitted.resolved_params_)
    assert "auto" not in again.get_params().values()
    np.testing.assert_array_equal(again.fit(X, y).predict_proba(X), fitted.predict_proba(X))
    proba = fitted.predict_proba(X)
    np.testing.assert_array_equal(fitted.set_params(solver="adam").predict_proba(X), proba)


def test_weights_through_vectors_give_the_units_inputs():
    fitted = MeanFieldStringClassifier(4, window=3, n_positions=0, n_shared=0, max_iter=2)
    fitted.set_params(temperatures=(1,), n_groups=4, random_state=0).fit(TASK.data, TASK.target)
    assert fitted.embeddings_.shape == (11, fitted.resolved_params_["embedding_size"])
    modules = fitted._machine_.modules
    modules.weights["between"][:] = 0
    (activities,), codes = fitted.hidden_activities(["15926"]), np.array([0, 4, 8, 1, 5])
    inputs = sum(fitted.symbol_weights_[:, tap, codes[tap : tap + 3]] for tap in range(3))
    biases = np.log(activities / (1 - activities))[:, 1:-1] - inputs
    np.testing.assert_allclose(np.ptp(biases, axis=1), 0, atol=0.01)


def test_public_weights_and_activities_describe_the_same_units():
    fitted = MeanFieldStringClassifier(**PAPER, max_iter=2, solver="cg").fit(TASK.data, TASK.target)
    fitted.set_params(temperatures=(1,) * 20)  # Sweeps enough to settle fully.
    (activities,), codes = fitted.hidden_activities(["15926"]), [0, 4, 8, 1, 5]
    assert activities.shape == (2, 5, 6) and not fitted.between_weights_[:, :3, 3:].any()
    fields = (
        fitted.symbol_weights_[:, 0, codes[1:-1]] + activities[:, 1:-1] @ fitted.within_weights_
    )
    fields += activities[:, :-2] @ fitted.between_weights_
    fields += activities[:, 2:] @ fitted.between_weights_.swapaxes(1, 2)
    biases = np.log(activities / (1 - activities))[:, 1:-1] - fields
    np.testing.assert_allclose(np.ptp(biases, axis=1), 0, atol=0.01)


@pytest.mark.parametrize(
    ("parameters", "most_errors"),
    [
        ({"n_groups": 2, "solver": "cg"}, 60),
        ({"n_groups": 1}, 60),
        ({"inference": "exact", "generative_weight": 1, "solver": "cg"}, 35),
        ({"generative_weight": 1, "max_iter": 10}, 60),
    ],
)
def test_the_papers_forms_learn_its_task(parameters, most_errors):
    fitted = MeanFieldStringClassifier(**PAPER, **parameters).fit(TASK.data, TASK.target)
    assert (fitted.predict(TEST.data) != TEST.target).sum() <= most_errors
    assert fitted.blend_.tolist() == [1, 0, 0]


def test_strings_of_one_length_are_sampled_at_that_length():
    fitted = MeanFieldStringClassifier(**PAPER, max_iter=15).fit(TASK.data, TASK.target)
    judge = MeanFieldStringClassifier(random_state=0).fit(TEST.data, TEST.target)
    drawn, asked = fitted.sample(200)
    assert set(map(len, drawn)) == {6} and judge.score(drawn, asked) > 0.9


@pytest.mark.parametrize(
    "change", [{"embedding_size": 4}, {"n_shared": 4}, {"window": 3}, {"n_hidden": 12}], ids=str
)
def test_the_generative_term_needs_a_partition_function_that_can_be_summed(change):
    with pytest.raises(ValueError, match="window=1, embedding_size=0, n_shared=0"):
        MeanFieldStringClassifier(generative_weight=1, **PAPER | change).fit(["ab", "ba"], [0, 1])


def test_position_fields_find_a_signal_at_a_fixed_place():
    X = np.random.default_rng(0).integers(4, size=(800, 30))
    y = X[:, 17] < 2
    for n_positions, (low, high) in {"auto": (0.97, 1), 0: (0, 0.7)}.items():
        fitted = MeanFieldStringClassifier(4, n_positions=n_positions, max_iter=15, random_state=0)
        assert low <= fitted.fit(X[:600], y[:600]).score(X[600:], y[600:]) <= high


def test_class_weights_raise_the_recall_of_a_rare_class(places):
    names, is_rare = places[0][:3000], places[1][:3000] == "France"
    recalls = []
    for class_weight in (None, "balanced", {True: 30}):
        fitted = MeanFieldStringClassifier(class_weight=class_weight, random_state=0)
        predicted = fitted.fit(names, is_rare).predict(places[0][3000:])
        recalls.append(recall_score(places[1][3000:] == "France", predicted))
    assert recalls[0] + 0.05 < recalls[1] < recalls[2]


def test_partial_fit_takes_classes_that_come_later():
    fitted = MeanFieldStringClassifier(alphabet="abc", random_state=0)
    fitted.partial_fit(["aa"], ["a"], classes=["a", "b", "c"])
    with pytest.raises(ValueError, match="no training rows"):
        fitted.sample(y="b")
    assert fitted.predict_proba(["bb"])[0, 0] > 0.999
    with pytest.raises(ValueError, match="'d' in row 1"):
        fitted.partial_fit(["bb", "cc"], ["b", "d"])
    for _ in range(5):
        fitted.partial_fit(["aa", "bb", "cc"], ["a", "b", "c"])
    assert fitted.predict(["aa", "bb", "cc"]).tolist() == ["a", "b", "c"]
