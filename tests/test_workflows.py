"""Whole jobs, as users do them."""

import fnmatch
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from sklearn_seqbm import MeanFieldStringClassifier, NGramSequenceModel, RTRBMSequenceModel
from sklearn_seqbm.datasets import load_monosyllables, load_place_names
from sklearn_seqbm.pseudowords import matched_pseudowords

TEST_WORDS = load_monosyllables(subset="test").data


@pytest.fixture(scope="module")
def model(words):
    return RTRBMSequenceModel(random_state=0).fit(words)


def test_the_default_rtrbm_reaches_its_target(model):
    assert np.log(model.perplexity(TEST_WORDS)) <= 1.865


def test_on_300_words_the_rtrbm_beats_kneser_ney(words):
    few, quiet = words[::19][:300], {"handle_unknown": "ignore"}
    best = min(NGramSequenceModel(n, **quiet).fit(few).perplexity(TEST_WORDS) for n in range(2, 6))
    assert RTRBMSequenceModel(random_state=0, **quiet).fit(few).perplexity(TEST_WORDS) < best


def test_pseudowords_for_a_thousand_words(model, words):
    lexicon, targets = {*words, *TEST_WORDS}, words[::5][:1000]
    matches = matched_pseudowords(model, targets, n_per_word=5, exclude=lexicon)
    table = pd.DataFrame({"word": targets, "match": matches}).explode("match")
    assert len(table) == table["match"].nunique() == 5000
    assert not table["match"].isin(lexicon).any()
    assert (table["word"].str.len() == table["match"].str.len()).all()
    gaps = model.score_samples(table["word"]) - model.score_samples(table["match"])
    assert np.median(np.abs(gaps)) < 0.25


@pytest.mark.parametrize(
    ("options", "n_needed", "share", "gap"),
    [({}, 3, 0.95, 0.25), ({"keep": "onset"}, 3, 0.9, 0.5), ({"overlap": 2 / 3}, 1, 0.9, 0.5)],
)
@pytest.mark.filterwarnings("ignore:.*fewer than 3 matches")
def test_stimuli_of_a_words_shape_reach_their_targets(model, words, options, n_needed, share, gap):
    lexicon, targets = [*words, *TEST_WORDS], words[::57]
    matches = matched_pseudowords(
        model, targets, exclude=lexicon, n_per_word=3, vowels="aeiouy", **options
    )
    assert np.mean([len(row) >= n_needed for row in matches]) >= share
    table = pd.DataFrame({"word": targets, "match": matches}).explode("match").dropna()
    gaps = model.score_samples(table["word"]) - model.score_samples(table["match"])
    assert np.median(np.abs(gaps)) < gap


def test_a_rare_pattern_and_ranked_completions(model):
    drawn = model.sample(100, pattern="*zz?q*", unique=True)
    assert len(set(fnmatch.filter(drawn, "*zz?q*"))) == 100
    assert {"light", "right"} <= set(model.most_likely(pattern="*ight")[0])


def event_logs(n_logs, length, n_kinds, rng):
    """Each kind of event is followed by one of two others."""
    events = np.empty((n_logs, length), int)
    events[:, 0] = rng.integers(n_kinds, size=n_logs)
    for t in range(1, length):
        events[:, t] = (2 * events[:, t - 1] + rng.integers(2, size=n_logs)) % n_kinds
    return [[f"event{kind}" for kind in log] for log in events]


def test_anomalies_in_event_logs():
    logs = event_logs(360, 150, 1000, np.random.default_rng(0))
    fitted = RTRBMSequenceModel(48, max_iter=8, handle_unknown="ignore", random_state=0).fit(
        logs[:300]
    )
    for i, log in enumerate(logs[340:]):
        log[70] = "never seen" if i % 2 else logs[i][0]
    assert roc_auc_score(np.arange(60) >= 40, -fitted.score_samples(logs[300:])) > 0.9
    assert {steps[1:-1].argmax() + 1 for steps in fitted.surprisal(logs[340:])} <= {70, 71}


def test_sequences_of_ten_thousand_steps_train_in_bounded_memory():
    logs = event_logs(12, 10_000, 16, np.random.default_rng(0))
    fitted = RTRBMSequenceModel(64, max_iter=2, random_state=0).fit(logs[:1])
    tracemalloc.start()
    fitted.fit(logs[:10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6  # One array of all the hidden states would take that much.
    assert fitted.perplexity(logs[10:]) < 2.1


def test_the_rtrbm_from_chunks_is_within_one_percent(model, words):
    streamed = RTRBMSequenceModel(alphabet=model.symbols_[:-2], random_state=0)
    shuffled = np.random.default_rng(0).permutation(words)
    for chunk in np.array_split(shuffled, 5) * 40:
        streamed.partial_fit(chunk)
    assert np.log(streamed.perplexity(TEST_WORDS)) < 1.01 * np.log(model.perplexity(TEST_WORDS))


def test_the_classifier_from_chunks_is_within_one_percent(places):
    """Trigrams are kept however rare, so a stream can count all that one fit does."""
    (names, countries), (test, truth) = places, load_place_names(subset="test", return_X_y=True)
    common = {"alphabet": sorted(set("".join(names + test))), "ngram_order": 3, "random_state": 0}
    whole = MeanFieldStringClassifier(**common).fit(*places)
    streamed = MeanFieldStringClassifier(**common)
    for start in list(range(0, 9600, 1600)) * 20:
        streamed.partial_fit(names[start : start + 1600], countries[start : start + 1600])
    whole_loss = log_loss(truth, whole.predict_proba(test))
    assert log_loss(truth, streamed.predict_proba(test)) < 1.01 * whole_loss
