import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn_seqbm._training.memory import remember
from support.oracles import assert_drawn_from

from sklearn_seqbm import MeanFieldStringClassifier, NGramSequenceModel
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._mean_field import couplings
from sklearn_seqbm._mean_field.sampling import sample_by_resampling
from sklearn_seqbm._training.rows import balanced_rows
from sklearn_seqbm.datasets import load_place_names, make_cross_product_strings

PAPER = {"n_hidden": 6, "window": 1, "n_positions": 0, "ngram_order": 0, "random_state": 0}
TASK, TEST = (make_cross_product_strings(subset=s, random_state=0) for s in ("train", "test"))


@pytest.fixture(scope="module")
def model(places):
    return MeanFieldStringClassifier(random_state=0).fit(*places)


def test_the_defaults_classify_place_names(model):
    names, countries = load_place_names(subset="test", return_X_y=True)
    model.set_params(handle_unknown="ignore")
    assert model.score(names, countries) >= 0.87
    assert log_loss(countries, model.predict_proba(names)) < 0.4


def test_samples_resemble_their_class(model, places):
    drawn, asked = model.sample(800)
    judge = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3)), LinearSVC())
    assert judge.fit(*places).score(drawn, asked) >= 0.7
    assert np.isin(drawn, places[0]).mean() <= 0.5
    names, countries = load_place_names(subset="test", return_X_y=True)
    for country in model.classes_:
        trigram = NGramSequenceModel(3, handle_unknown="ignore").fit(
            np.array(places[0])[places[1] == country]
        )
        made, real = np.array(drawn)[asked == country], np.array(names)[countries == country]
        assert np.log(trigram.perplexity(made)) <= 1.15 * np.log(trigram.perplexity(real))


def test_resampling_tilts_the_proposal_by_the_posterior():
    rows = balanced_rows(Corpus.from_lengths(np.arange(3), np.ones(3, int)), np.ones(3))
    posterior, lengths = np.array([0.8, 0.7, 0.6]), np.ones(3000, int)
    drawn = sample_by_resampling(
        rows, 3, 3, lengths, lambda c: np.log(posterior[c.codes]), np.random.default_rng(0)
    )
    assert_drawn_from(drawn.codes.tolist(), [0, 1, 2], posterior)


def test_public_weights_and_activities_describe_the_same_units():
    fitted = MeanFieldStringClassifier(**PAPER, max_iter=2, solver="cg").fit(TASK.data, TASK.target)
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
        ({"inference": "exact", "solver": "cg"}, 35),
    ],
)
def test_the_papers_forms_learn_its_task(parameters, most_errors):
    fitted = MeanFieldStringClassifier(**PAPER, **parameters).fit(TASK.data, TASK.target)
    assert (fitted.predict(TEST.data) != TEST.target).sum() <= most_errors
    assert fitted.blend_.tolist() == [1, 0, 0]


def test_the_generative_term_gives_the_modules_samples_of_their_class():
    fitted = MeanFieldStringClassifier(**PAPER, inference="exact", max_iter=15).fit(
        TASK.data, TASK.target
    )
    judge = MeanFieldStringClassifier(random_state=0).fit(TEST.data, TEST.target)
    drawn, asked = fitted.sample(200)
    assert set(map(len, drawn)) == {6} and judge.score(drawn, asked) > 0.8
    with pytest.warns(UserWarning, match="close to noise"):
        MeanFieldStringClassifier(**PAPER, max_iter=1).fit(TASK.data, TASK.target).sample()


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
        fitted = MeanFieldStringClassifier(
            class_weight=class_weight, handle_unknown="ignore", random_state=0
        )
        predicted = fitted.fit(names, is_rare).predict(places[0][3000:])
        recalls.append(recall_score(places[1][3000:] == "France", predicted))
    assert recalls[0] + 0.05 < recalls[1] < recalls[2]


def test_the_memory_is_bounded_and_ignores_order_and_repeats(monkeypatch):
    monkeypatch.setattr("sklearn_seqbm._training.memory._SYMBOLS_IN_ALL", 200)
    monkeypatch.setattr("sklearn_seqbm._training.memory._SYMBOLS_A_CLASS", 1)
    corpus, labels = Corpus.from_lengths(np.arange(900), np.full(300, 3)), np.arange(300) % 2
    _, expected = remember(balanced_rows(corpus, np.ones(300), labels), 2)
    memory = None
    for rows in np.array_split(np.r_[299:-1:-1, 0:300], 7):
        memory = remember(
            balanced_rows(corpus.take(rows), np.ones(len(rows)), labels[rows]), 2, memory
        )
    assert len(expected) == 50
    np.testing.assert_array_equal(memory[1], expected)


@pytest.mark.parametrize("order", [2, 3, 4, 6])
def test_the_counts_average_a_model_of_their_order_with_one_of_trigrams(monkeypatch, order):
    rng = np.random.default_rng(0)
    lengths = rng.integers(8, size=200)
    corpus = Corpus.from_lengths(rng.integers(3, size=lengths.sum()), lengths)
    rows = balanced_rows(corpus.slice(0, 120), np.ones(120), np.arange(120) % 2)

    def scores(order):
        table = couplings.count_couplings(rows, order, 5)
        return couplings.coupling_scores(table, order, corpus, 5, 2, open_device("cpu", None))

    hedged = scores(order)
    monkeypatch.setattr(couplings, "_HEDGE", np.inf)
    np.testing.assert_allclose(hedged, (scores(order) + scores(min(order, 3))) / 2, atol=1e-12)


def test_partial_fit_takes_classes_that_come_later():
    fitted = MeanFieldStringClassifier(alphabet="abc", random_state=0)
    fitted.partial_fit(["aa"], ["a"], classes=["a", "b", "c"])
    with pytest.raises(ValueError, match="no training rows"):
        fitted.sample(y="b")
    with pytest.raises(ValueError, match="'d' in row 1"):
        fitted.partial_fit(["bb", "cc"], ["b", "d"])
    for _ in range(5):
        fitted.partial_fit(["aa", "bb", "cc"], ["a", "b", "c"])
    assert fitted.predict(["aa", "bb", "cc"]).tolist() == ["a", "b", "c"]
