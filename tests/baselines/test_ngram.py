from collections import Counter

import numpy as np
import pytest

from sklearn_seqbm import NGramSequenceModel
from sklearn_seqbm.datasets import load_monosyllables

WORDS = ["ab", "ab", "b", "aab"]


def test_a_worked_kneser_ney_example():
    # Bigrams: ^a 3, ^b 1, aa 1, ab 3, b$ 4. So a, b and $ follow 2, 2 and 1 different symbols.
    # There are too few counts to estimate discounts from, so they are 0.5, 1 and 1.5.
    unigram = np.array([2 - 1, 2 - 1, 1 - 0.5, 0]) / 5 + (2.5 / 5) / 4
    after_a = np.array([1 - 0.5, 3 - 1.5, 0, 0]) / 4 + (2 / 4) * unigram
    at_start = np.array([3 - 1.5, 1 - 0.5, 0, 0]) / 4 + (2 / 4) * unigram
    model = NGramSequenceModel(2, handle_unknown="ignore").fit(WORDS)
    np.testing.assert_allclose(model.predict_proba(["ba", "", "?"]), [after_a, at_start, unigram])


def test_worked_additive_and_unsmoothed_examples():
    additive = NGramSequenceModel(3, smoothing="additive", alpha=1).fit(WORDS)
    np.testing.assert_allclose(
        additive.predict_proba(["a", "bb"]), [np.array([2, 3, 1, 1]) / 7, [0.25] * 4]
    )
    table = NGramSequenceModel(3, smoothing=None).fit(WORDS)
    np.testing.assert_allclose(
        table.predict_proba(["a", "ba"]), [[1 / 3, 2 / 3, 0, 0], [0.25, 0.75, 0, 0]]
    )
    assert table.score_samples(["a"]) == -np.inf


def test_kneser_ney_matches_a_plain_implementation(words):
    order, train, alphabet = 4, words[::3], [*sorted(set("".join(words[::3]))), "$", "?"]
    counts = [Counter() for _ in range(order + 1)]
    for text in (f"^{word}$" for word in train):
        for gram in (text[max(stop - order, 0) : stop] for stop in range(2, len(text) + 1)):
            counts[len(gram)][gram] += 1
    for n in range(order, 1, -1):
        counts[n - 1].update(gram[1:] for gram in counts[n])

    def distribution(context):
        lower = distribution(context[1:]) if context else np.full(len(alphabet), 1 / len(alphabet))
        level = counts[len(context) + 1]
        seen, n = (
            np.array([level[context + symbol] for symbol in alphabet]),
            Counter(level.values()),
        )
        discounts = [0, 0.5, 1, 1.5]
        if all(n[k] for k in range(1, 5)):
            discounts = [0] + [
                k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3)
            ]
        taken = np.take(discounts, np.minimum(seen, 3))
        return (seen - taken + taken.sum() * lower) / seen.sum() if seen.any() else lower

    prefixes = ["", "s", "st", "stra", "bnic", "qqq"]
    expected = [distribution(f"^{prefix}"[-3:]) for prefix in prefixes]
    np.testing.assert_allclose(
        NGramSequenceModel(order).fit(train).predict_proba(prefixes), expected
    )


@pytest.mark.parametrize("order", [1, 4, 20])
def test_chunks_give_the_same_model_as_one_fit(words, order):
    whole = NGramSequenceModel(order).fit(words)
    chunked = NGramSequenceModel(order, alphabet=whole.symbols_[:-2])
    for start in range(0, len(words), 2000):
        chunked.partial_fit(words[start : start + 2000])
    test = load_monosyllables(subset="test").data
    np.testing.assert_allclose(chunked.score_samples(test), whole.score_samples(test))
