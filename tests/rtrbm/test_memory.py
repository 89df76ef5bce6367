"""Gates let the symbol RTRBM carry many bits over many steps."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.models import WORDS, rtrbm
from support.oracles import loss_and_gradient, random_weights

from sklearn_seqbm import RTRBMSequenceModel
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._rtrbm.devices import for_device
from sklearn_seqbm._rtrbm.symbols.objective import SymbolObjective
from sklearn_seqbm._rtrbm.weights import RTRBMSettings
from sklearn_seqbm._training.rows import Rows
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


@pytest.mark.parametrize("bptt_steps", [1, 8])
def test_pieces_start_from_the_memory_that_the_whole_sequence_has_there(device, bptt_steps):
    # Without recurrent weights, the activities are all that the past passes on.
    weights = random_weights({"drive": (4, 16), "gate": (4, 16), "visible": (4,)})
    weights |= {"recurrent": np.zeros((16, 16)), "gate_bias": np.full(16, -2.0)}
    weights |= {"hidden": np.zeros(16), "initial": np.zeros((1, 16))}
    codes = np.random.default_rng(0).integers(4, size=34)
    corpus = Corpus.from_lengths(codes, np.array([3, 19, 12]))
    rows = Rows(corpus, np.ones(3, np.float32), np.zeros(3, np.int32))
    expected = []
    for row in corpus.split(codes):
        activities = np.zeros(16)
        for code in row:
            expected.append(activities)
            proposal = expit(weights["drive"][code])
            proposal[:2] = 2 * proposal[:2] - 1
            activities = activities + expit(weights["gate"][code] - 2) * (proposal - activities)

    device = open_device(device, None)
    settings = RTRBMSettings(16, 3, bptt_steps, gated=True)
    objective = for_device(SymbolObjective, device)(settings, 4, device)
    for seed in range(-(-19 // bptt_steps)):
        loss_and_gradient(objective, weights, rows, seed)
    cuts = device.get(objective._carry.cuts)
    found = device.get(objective._carry.current)[cuts[cuts > 0]]
    assert len(found) >= 3
    np.testing.assert_allclose(found, np.array(expected)[cuts > 0], atol=1e-5)
