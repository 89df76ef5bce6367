"""Scoring spans, and drawing tags."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import WORDS, ngram, tagger, vowel_tags

from sklearn_seqbm.metrics import span_f1
from sklearn_seqbm.plotting import TagDisplay, TrainingCurveDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def random_tags(names, seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(names, (50, 8))
    guess = np.where(rng.random(truth.shape) < 0.2, rng.choice(names, truth.shape), truth)
    return truth.tolist(), guess.tolist()


# The results of seqeval.metrics.f1_score, version 1.2.2, on the same tags.
SEQEVAL = [
    (["O", "B-PER", "I-PER", "B-LOC", "I-LOC"], 0.7898832684824904),
    (["O", "B", "I"], 0.7904509283819628),
    (["O", "B-A-B", "I-A-B", "E-A-B", "S-A-B", "I-C", "E-C"], 0.8294314381270903),
]


@pytest.mark.parametrize(("names", "expected"), SEQEVAL)
def test_span_f1_gives_seqevals_results(names, expected):
    assert span_f1(*random_tags(names, 0)) == pytest.approx(expected, abs=1e-12)


@given(st.integers(0, 999))
def test_span_f1_counts_a_weight_as_repeats(seed):
    truth, guess = random_tags(["O", "B", "I"], seed)
    weighted = span_f1(truth, guess, sample_weight=[3, 0] + [1] * 48)
    repeated = [["".join(rows[i]) for i in [0, 0, 0, *range(2, 50)]] for rows in (truth, guess)]
    assert weighted == pytest.approx(span_f1(*repeated))


def test_span_f1_at_the_edges():
    assert span_f1(["OO", ""], ["OO", ""]) == 0
    assert span_f1(["B-X", "I-X"], ["B-X", "O"], separator=" ") == pytest.approx(2 / 3)
    for truth, guess, message in [
        (["BI"], ["BI", "O"], "1 rows"),
        (["O", "BI"], ["O", "B"], "Row 1"),
        ([["O"], ["NOUN"]], [["O"], ["O"]], "'NOUN' in row 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            span_f1(truth, guess)


def test_the_drawn_values_are_the_taggers():
    model = tagger(max_iter=20).fit(WORDS, vowel_tags(WORDS))
    ax = TagDisplay.from_estimator(model, "taco", ["V", None, "C", "V"]).ax_
    np.testing.assert_array_equal(ax.images[0].get_array(), model.predict_proba(["taco"])[0].T)
    predicted, true = (line.get_ydata().round() for line in ax.lines)
    np.testing.assert_array_equal([predicted, true], [[0, 1, 0, 1], [1, np.nan, 0, 1]])
    assert [label.get_text() for label in ax.get_xticklabels()] == [*"taco"]
    (curve,) = TrainingCurveDisplay.from_estimator(model).ax_.lines
    np.testing.assert_array_equal(curve.get_ydata(), model.loss_curve_)
    with pytest.raises(TypeError, match="takes a SequenceTagger"):
        TagDisplay.from_estimator(ngram().fit(WORDS), "cat")
    with pytest.raises(ValueError, match="4 step"):
        TagDisplay.from_estimator(model, "taco", "CV")


def test_signals_dicts_and_awkward_text_are_drawn():
    awkward = ["$", "_x", "\n", r"$\frac{$"]
    signal = np.random.default_rng(0).normal(size=(200, 3))
    for sequence, n_lines in [(awkward, 2), ([{"a": 1}] * 4, 2), (signal, 6)]:
        tags = awkward * (len(sequence) // 4)
        display = TagDisplay.from_estimator(tagger().fit([sequence], [tags]), sequence, tags)
        assert len(display.ax_.lines) == n_lines
        display.figure_.savefig(io.BytesIO(), format="svg")
