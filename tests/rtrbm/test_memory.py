"""Gates let the symbol RTRBM carry many bits over many steps."""

import numpy as np
import pandas as pd
import pytest
from support.models import WORDS, rtrbm

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm.datasets import make_agreement_strings


def bits_carried(model, n_bits):
    train, test = (
        make_agreement_strings(600, n_bits=n_bits, subset=subset, random_state=0).data
        for subset in ("train", "test")
    )
    return 2 * n_bits + model.fit(train).score(test) / np.log(2)


def test_gates_carry_the_bits_on_which_two_halves_agree():
    model = RTRBMSequenceModel(128, ngram_order=0, max_iter=12, random_state=0)
    assert 11 < bits_carried(model, 12) < 12
    assert bits_carried(model.set_params(gated=False, max_iter=4), 12) < 1


def test_the_weights_columns_are_the_symbols_but_unknown():
    model = rtrbm(n_hidden=8).fit(WORDS)
    for weights in (model.components_, model.gate_weights_):
        assert pd.DataFrame(weights, columns=model.symbols_[:-1]).shape == (8, 5)
    assert rtrbm(gated=False).fit(WORDS).gate_weights_ is None


@pytest.mark.parametrize("change", [{"gated": False}, {"n_symbol_classes": 2}])
def test_training_does_not_continue_in_another_form(change):
    model = rtrbm().fit(WORDS)
    before = model.score_samples(WORDS)
    with pytest.raises(ValueError, match=f"{next(iter(change))} was"):
        model.set_params(**change).partial_fit(WORDS)
    np.testing.assert_array_equal(model.score_samples(WORDS), before)
