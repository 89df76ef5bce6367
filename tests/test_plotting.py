import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.models import (
    WORDS,
    fit,
    gaussian_hmm,
    generative,
    generative_gaussian,
    hmm,
    mean_field,
    ngram,
    quantizer,
    rtrbm,
)

from sklearn_seqbm import (
    END,
    BernoulliRTRBM,
    GenerativeClassifier,
    SequenceAnomalyDetector,
    plotting,
)

AWKWARD = ["$", "_x", "\n", r"$\frac{$", "<b>"]
BITS = list(np.random.default_rng(0).integers(2, size=(10, 6, 3)).astype(float))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_drawn_values_are_the_models():
    model = rtrbm().fit(WORDS)
    bars = plotting.NextSymbolDisplay.from_estimator(model, "ca", WORDS).ax_.containers
    assert sorted(bars[0].datavalues) == sorted(model.predict_proba(["ca"])[0])
    assert sorted(bars[1].datavalues)[-2:] == [0.5, 0.5]
    stems = plotting.SurprisalDisplay.from_estimator(model, "cat").ax_.containers[0]
    np.testing.assert_array_equal(stems.markerline.get_ydata(), model.surprisal(["cat"])[0])
    (line,) = plotting.TrainingCurveDisplay.from_estimator(model).ax_.lines
    np.testing.assert_array_equal(line.get_ydata(), model.loss_curve_)
    _, ax = plt.subplots()
    assert plotting.HiddenDistanceDisplay.from_estimator(model, WORDS, ax=ax).ax_ is ax


def test_the_module_displays():
    model = fit(mean_field(), WORDS)
    image = plotting.HiddenActivityDisplay.from_estimator(model, "taco", y=1).ax_.images[0]
    np.testing.assert_array_equal(image.get_array(), model.hidden_activities(["taco"])[0][1].T)
    squares = plotting.HintonDisplay.from_estimator(model, 1, kind="between").ax_.collections[0]
    areas = [np.ptp(path.vertices[:, 0]) ** 2 for path in squares.get_paths()]
    sizes = np.abs(model.between_weights_[1]).ravel()
    np.testing.assert_allclose(areas / np.max(areas), sizes / sizes.max(), atol=1e-6)
    with pytest.raises(ValueError, match="one of the classes"):
        plotting.HintonDisplay.from_estimator(model, 2)


def test_users_symbols_stay_text():
    X, labels = [AWKWARD, AWKWARD[::-1]], AWKWARD[3:]
    model, classifier = ngram(smoothing=None).fit(X), mean_field().fit(X, labels)
    watched = rtrbm().fit(X, monitor=lambda _: dict.fromkeys(AWKWARD, 1.0))
    for display in (
        plotting.NextSymbolDisplay.from_estimator(model, AWKWARD[:4], X),
        plotting.SurprisalDisplay.from_estimator(model, AWKWARD * 2),
        plotting.HiddenActivityDisplay.from_estimator(classifier, AWKWARD, y=labels[0]),
        plotting.HintonDisplay.from_estimator(classifier, labels[0]),
        plotting.HintonDisplay.from_estimator(watched),
        plotting.EvidenceDisplay.from_estimator(classifier, AWKWARD),
        plotting.TrainingCurveDisplay.from_estimator(watched, monitored=True),
    ):
        picture = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            display.figure_.savefig(picture, format="svg")
        for text in (">$<", ">_x<", r">'\n'<", r">$\frac{$<"):
            assert text in picture.getvalue()


def test_the_weights_and_activities_of_the_sequence_models():
    model, chain = rtrbm(gated=True).fit(WORDS), hmm().fit(WORDS)
    for fitted, kind, weights in [
        (model, "symbols", model.components_.T),
        (model, "between", model.recurrent_weights_.T),
        (model, "gates", model.gate_weights_.T),
        (chain, "symbols", chain.emissionprob_.T),
        (chain, "between", chain.transmat_[:, :-1]),
    ]:
        display = plotting.HintonDisplay.from_estimator(fitted, kind=kind)
        np.testing.assert_array_equal(display.weights, weights)
        assert len(display.sources) == len(weights)
    assert plotting.HintonDisplay.from_estimator(model).sources == [*"acot", END]
    image = plotting.HiddenActivityDisplay.from_estimator(model, "taco").ax_.images[0]
    np.testing.assert_array_equal(image.get_array(), model.hidden_activities(["taco"])[0].T)
    with pytest.raises(ValueError, match="kind must be 'symbols' or 'between'; got 'within'"):
        plotting.HintonDisplay.from_estimator(chain, kind="within")
    with pytest.raises(ValueError, match="not a classifier"):
        plotting.HintonDisplay.from_estimator(model, 1)
    with pytest.raises(NotFittedError):
        plotting.HintonDisplay.from_estimator(rtrbm())


@pytest.mark.parametrize("make", [mean_field, generative])
@pytest.mark.parametrize("sequence", ["", "taco", "taco" * 1000 + "t"])
def test_the_drawn_evidence_sums_to_the_prediction(make, sequence):
    model = make().fit(WORDS, np.arange(10) % 3)
    display = plotting.EvidenceDisplay.from_estimator(model, sequence)
    drawn = display.ax_.images[0].get_array()
    proba = model.predict_proba([sequence])[0]
    assert drawn.shape[1] <= 301 and display.symbols == [*sequence, END]
    np.testing.assert_allclose(softmax(drawn.sum(axis=1)), np.sort(proba)[::-1], atol=1e-4)
    assert display.ax_.get_yticklabels()[0].get_text() == f"{proba.argmax()} ({proba.max():.0%})"


def test_what_a_generative_classifier_ignores_is_drawn_as_no_evidence():
    signals = list(np.random.default_rng(0).normal(size=(10, 8, 2)))
    spiked = np.vstack([signals[0], [[1e3, 1e3]], signals[1]])
    for model, sequence, step in [
        (generative(handle_unknown="ignore").fit(WORDS, np.arange(10) % 3), "ta?co", 2),
        (generative_gaussian().fit(signals, np.arange(10) % 2), spiked, 8),
    ]:
        evidence = plotting.EvidenceDisplay.from_estimator(model, sequence).evidence
        assert np.abs(evidence[step]).max() < 0.5  # That the signal goes on still says a little.
        np.testing.assert_allclose(softmax(evidence.sum(axis=0)), *model.predict_proba([sequence]))


@pytest.mark.parametrize("make", [mean_field, generative_gaussian])
def test_a_signal_is_drawn_under_its_evidence(make):
    signals = np.random.default_rng(0).normal(size=(6, 400, 2))
    display = plotting.EvidenceDisplay.from_estimator(make().fit(signals, [0, 1] * 3), signals[0])
    drawn = [line.get_ydata() for line in display.signal_ax_.lines]
    np.testing.assert_array_equal(drawn, signals[0].T)
    assert display.signal_ax_.get_xlim() == display.ax_.get_xlim()


def binary():
    return BernoulliRTRBM(4, max_iter=1)


HIDDEN = "HiddenActivity Hinton "
OF_SYMBOLS = "NextSymbol Surprisal "


@pytest.mark.parametrize(
    ("make", "X", "suited"),
    [
        (rtrbm, WORDS, HIDDEN + OF_SYMBOLS + "HiddenDistance TrainingCurve"),
        (hmm, WORDS, HIDDEN + OF_SYMBOLS + "HiddenDistance"),
        (ngram, WORDS, OF_SYMBOLS),
        (binary, BITS, HIDDEN + "Surprisal TrainingCurve"),
        (gaussian_hmm, BITS, HIDDEN + "Surprisal"),
        (mean_field, WORDS, HIDDEN + "Evidence TrainingCurve"),
        (mean_field, BITS, HIDDEN + "Evidence TrainingCurve"),
        (
            lambda: GenerativeClassifier(hmm()),
            WORDS,
            HIDDEN + OF_SYMBOLS + "HiddenDistance Evidence",
        ),
        (lambda: GenerativeClassifier(binary()), BITS, HIDDEN + "Surprisal TrainingCurve Evidence"),
        (SequenceAnomalyDetector, WORDS, OF_SYMBOLS),
        (SequenceAnomalyDetector, BITS, "Surprisal"),
        (lambda: make_pipeline(quantizer(), ngram()), BITS, OF_SYMBOLS),
        (lambda: GridSearchCV(generative(), {}, cv=2), WORDS, OF_SYMBOLS + "Evidence"),
        (quantizer, BITS, ""),
    ],
)
def test_every_display_draws_an_estimator_or_says_which_it_takes(make, X, suited):
    model = fit(make(), X)
    figure = plt.figure()
    for name in plotting.__all__:
        short = name.removesuffix("Display")
        arguments = {"Hinton": [], "TrainingCurve": [], "HiddenDistance": [X]}.get(short, [X[0]])
        options = {"y": 1} if is_classifier(model) and short != "Evidence" else {}
        draw = getattr(plotting, name).from_estimator
        if short in suited.split():
            assert draw(model, *arguments, ax=figure.add_subplot(), **options).ax_.has_data()
        else:
            with pytest.raises(TypeError, match=f"{name} takes a"):
                draw(model, *arguments, **options)
