import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from support.models import WORDS, fit, mean_field, ngram, rtrbm

from sklearn_seqbm import plotting

AWKWARD = ["$", "_x", "\n", r"$\frac{$", "<b>"]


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
        plotting.TrainingCurveDisplay.from_estimator(watched, monitored=True),
    ):
        picture = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            display.figure_.savefig(picture, format="svg")
        for text in (">$<", ">_x<", r">'\n'<", r">$\frac{$<"):
            assert text in picture.getvalue()
