"""The RTRBMs' GPU classes against the CPU's, which the other files test against enumeration."""

import numpy as np
import pytest
from support.models import rtrbm
from support.oracles import assert_gradients_match, loss_and_gradient, random_weights

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._input.corpus import Corpus
from sklearn_seqbm._rtrbm.cuda import launching
from sklearn_seqbm._rtrbm.cuda.recurrence import CudaRecurrence
from sklearn_seqbm._rtrbm.devices import for_device
from sklearn_seqbm._rtrbm.frames.objective import FrameObjective
from sklearn_seqbm._rtrbm.symbols.classes import SymbolClasses
from sklearn_seqbm._rtrbm.symbols.objective import SymbolObjective
from sklearn_seqbm._rtrbm.symbols.predictor import SymbolPredictor
from sklearn_seqbm._rtrbm.weights import RTRBMSettings
from sklearn_seqbm._training.rows import Rows

N_SYMBOLS = 45  # More than a warp has lanes.
CLASSES = SymbolClasses(np.random.default_rng(0).permutation([0, *[1] * 35, *[2] * 9]))
FORMS = [(False, None), (True, None), (True, CLASSES)]


def random_corpus(n_rows, n_codes, least=0):
    rng = np.random.default_rng(1)
    lengths = rng.geometric(0.2, n_rows) - 1 + least
    return Corpus.from_lengths(rng.integers(n_codes, size=lengths.sum()), lengths)


def weighted(corpus):
    weights = np.random.default_rng(2).uniform(0.5, 2, len(corpus)).astype(np.float32)
    return Rows(corpus, weights, np.zeros(len(corpus), np.int32))


def machine(n_hidden, n_inputs, gated, **more_shapes):
    shapes = {"drive": (n_inputs, n_hidden), "recurrent": (n_hidden, n_hidden)}
    shapes |= {"hidden": (n_hidden,), "initial": (1, n_hidden), "visible": (n_inputs,)}
    if gated:
        shapes |= {"gate": (n_inputs, n_hidden), "gate_bias": (n_hidden,)}
    return random_weights(shapes | more_shapes, scale=0.4)


def symbol_machine(n_hidden, gated, classes):
    top = {"class_drive": (3, n_hidden), "class_visible": (3,)} if classes else {}
    return machine(n_hidden, N_SYMBOLS, gated, **top)


def made_on(name, cpu_class, *arguments, **options):
    device = open_device(name, None)
    return for_device(cpu_class, device)(*arguments, device, **options)


@pytest.fixture
def narrow_blocks(monkeypatch):
    """Give each thread several units, as it has from 1,025 hidden units."""
    monkeypatch.setattr(launching, "_MAX_BLOCK", 32)


@pytest.mark.parametrize(("gated", "classes"), FORMS)
@pytest.mark.parametrize(("n_hidden", "batch_size", "bptt_steps"), [(5, 100, 128), (70, 11, 4)])
def test_a_pass_has_the_cpus_loss_and_gradient(
    gpu, narrow_blocks, gated, classes, n_hidden, batch_size, bptt_steps
):
    rows = weighted(random_corpus(37, N_SYMBOLS + 1).ended(N_SYMBOLS - 1))
    settings = RTRBMSettings(n_hidden, batch_size, bptt_steps, gated=gated)
    weights = symbol_machine(n_hidden, gated, classes)
    objectives = [
        made_on(name, SymbolObjective, settings, N_SYMBOLS, classes=classes)
        for name in (gpu, "cpu")
    ]
    for seed in range(2):  # The second pass starts from the memory that the first left.
        (loss, gradient), (expected_loss, expected) = (
            loss_and_gradient(objective, weights, rows, seed) for objective in objectives
        )
        assert loss == pytest.approx(expected_loss, rel=1e-5)
        assert_gradients_match(gradient, expected, atol=2e-3)


@pytest.mark.parametrize(("gated", "classes"), FORMS)
def test_dropout_gives_the_gradient_of_its_own_loss(gpu, gated, classes):
    rows = weighted(random_corpus(12, N_SYMBOLS).ended(N_SYMBOLS - 1))
    settings = RTRBMSettings(8, 100, dropout=0.4, gated=gated)
    objective = made_on(gpu, SymbolObjective, settings, N_SYMBOLS, classes=classes)
    weights = symbol_machine(8, gated, classes)
    loss, gradient = loss_and_gradient(objective, weights, rows, 0)
    assert abs(loss - loss_and_gradient(objective, weights, rows, 1)[0]) > 0.01
    for name, slope in gradient.items():
        step = 0.02 * slope / np.linalg.norm(slope)
        up, down = (
            loss_and_gradient(objective, weights | {name: weights[name] + change}, rows, 0)[0]
            for change in (step, -step)
        )
        assert (up - down) / 0.04 == pytest.approx(np.linalg.norm(slope), rel=0.01), name


def assert_same_mean_gradient(objectives, weights, rows, n_seeds=30):
    """Compare two noisy gradients, weight by weight, in units of their standard error."""
    first, second = (
        [loss_and_gradient(objective, weights, rows, seed)[1] for seed in range(n_seeds)]
        for objective in objectives
    )
    for name in weights:
        one, other = (np.array([draw[name] for draw in draws]) for draws in (first, second))
        error = np.sqrt((one.var(axis=0) + other.var(axis=0)) / n_seeds) + 1e-4
        deviations = (one.mean(axis=0) - other.mean(axis=0)) / error
        assert np.abs(deviations).max() < 5, name
        assert np.linalg.norm(error) < 0.2 * np.linalg.norm(other.mean(axis=0)), name


@pytest.mark.parametrize(("gated", "classes"), FORMS[::2])
def test_contrastive_divergence_has_the_cpus_mean(gpu, gated, classes):
    rows = weighted(Corpus.concatenate([random_corpus(3, N_SYMBOLS).ended(N_SYMBOLS - 1)] * 8))
    settings = RTRBMSettings(8, 1000, cd_steps=(2, 2), gated=gated)
    weights = symbol_machine(8, gated, classes)
    weights["drive"] *= 3  # A chain that mixes slowly shows how many steps it took.
    objectives = [
        made_on(name, SymbolObjective, settings, N_SYMBOLS, classes=classes)
        for name in (gpu, "cpu")
    ]
    assert_same_mean_gradient(objectives, weights, rows)


def test_frames_have_the_cpus_loss_and_mean_gradient(gpu, narrow_blocks):
    table = (np.random.default_rng(0).random((6, 35)) < 0.2).astype(np.float32)
    rows = weighted(Corpus.concatenate([random_corpus(3, 6, least=1)] * 3))
    settings = RTRBMSettings(9, 200, bptt_steps=4, cd_steps=(2, 2))
    weights = machine(9, 35, False, feedback=(9, 35))
    objectives = [
        made_on(name, FrameObjective, settings, table, np.full(35, 0.3)) for name in (gpu, "cpu")
    ]
    loss, expected = (loss_and_gradient(each, weights, rows, 0)[0] for each in objectives)
    assert loss == pytest.approx(expected, rel=1e-5)
    assert_same_mean_gradient(objectives, weights, rows)


@pytest.mark.parametrize(("gated", "classes"), FORMS)
@pytest.mark.parametrize("n_nodes", [1, 23, 10_000])
def test_predictions_are_the_cpus_in_windows_of_any_size(gpu, monkeypatch, gated, classes, n_nodes):
    monkeypatch.setattr(CudaRecurrence, "window_size", lambda _: n_nodes)
    corpus = random_corpus(20, N_SYMBOLS + 1)
    weights = symbol_machine(21, gated, classes)

    def predictions(name):
        predictor = made_on(name, SymbolPredictor, weights, 0.01, classes=classes)
        states = predictor.states_after(corpus)
        following = predictor.advance(states, np.array([3, 3, 0, 19]), np.array([0, 45, 7, 2]))
        return [
            predictor.log_proba_along(corpus.ended(N_SYMBOLS - 1)),
            predictor.next_log_proba(states),
            predictor.next_log_proba(following),
            predictor.pooled_activities(corpus, "mean"),
            np.concatenate(predictor.activities_along(corpus)),
        ]

    for result, expected in zip(predictions(gpu), predictions("cpu"), strict=True):
        np.testing.assert_allclose(result, expected, atol=3e-5)


@pytest.mark.parametrize(
    "parameters", [{"gated": False, "solver": "sgd"}, {"n_symbol_classes": 4, "bptt_steps": 3}]
)
def test_a_fit_with_nothing_left_to_chance_gives_the_cpus_model(gpu, words, parameters):
    X = ["", *words[::150]]
    models = [
        rtrbm(n_hidden=17, dropout=0.0, batch_size=1000, max_iter=1, device=name, **parameters)
        for name in (gpu, "cpu")
    ]
    on_gpu, on_cpu = (model.fit(X) for model in models)
    np.testing.assert_allclose(on_gpu.loss_curve_, on_cpu.loss_curve_, rtol=1e-4)
    np.testing.assert_allclose(on_gpu.score_samples(X), on_cpu.score_samples(X), rtol=2e-3)
