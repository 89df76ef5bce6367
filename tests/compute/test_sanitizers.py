"""The kernels under the address and thread sanitizers."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.models import WORDS, corpus_of, outputs, rtrbm, samples
from support.oracles import loss_and_gradient, random_weights
from support.sanitizers import SANITIZERS, Recorder

import sklearn_seqbm
from sklearn_seqbm import BernoulliRTRBM
from sklearn_seqbm._compute.cuda import Program
from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._features.frames import FrameCorpus
from sklearn_seqbm._mean_field.modules.devices import objective_for
from sklearn_seqbm._mean_field.modules.fitted import Modules
from sklearn_seqbm._mean_field.modules.objective import LossSettings
from sklearn_seqbm._mean_field.modules.shape import Settling, Shape
from sklearn_seqbm._training.rows import Rows

PLANTED = """
#define KERNEL extern "C" __global__ void
KERNEL in_a_block(int is_wrong, float* out) {
    __shared__ float row[64];
    row[threadIdx.x] = 1.0f;
    if (!is_wrong) __syncthreads();
    atomicAdd(out, row[63 - threadIdx.x]);
}
KERNEL past_a_shuffle(int is_wrong, float* out) {
    float* row = out + blockIdx.x * 64;
    row[threadIdx.x] = 1.0f;
    if (is_wrong) __shfl_xor_sync(~0u, 1, 1); else __syncwarp();
    atomicAdd(out + 128, row[threadIdx.x ^ 1]);
}
KERNEL between_blocks(int is_wrong, float* out) {
    __syncthreads();
    if (is_wrong) out[threadIdx.x] += 1.0f; else atomicAdd(out + threadIdx.x, 1.0f);
    __syncthreads();
}
KERNEL past_a_view(int is_wrong, float* out) { atomicAdd(out + 128 + is_wrong, 1.0f); }
KERNEL past_shared(int is_wrong, float* out) {
    extern __shared__ float row[];
    row[threadIdx.x + is_wrong] = 1.0f;
}
KERNEL past_a_local(int is_wrong, float* out) {
    float own[4] = {};
    atomicAdd(out, own[3 + is_wrong]);
}
"""
FAULTS = [
    ("thread", "in_a_block", "data race"),
    ("thread", "past_a_shuffle", "data race"),
    ("thread", "between_blocks", "data race"),
    ("address", "past_a_view", "heap-buffer-overflow"),
    ("address", "past_shared", "heap-buffer-overflow"),
    ("address", "past_a_local", "stack-buffer-overflow"),
]


@pytest.fixture
def recorder(host_cupy, monkeypatch):
    monkeypatch.setattr(host_cupy, "observers", [Recorder()])
    return host_cupy.observers[0]


@pytest.mark.parametrize(("sanitizer", "name", "finding"), FAULTS)
def test_a_planted_fault_is_caught(host_cupy, recorder, monkeypatch, sanitizer, name, finding):
    monkeypatch.setitem(host_cupy.card, "idle", True)
    kernel = getattr(Program(host_cupy, PLANTED), name)
    view = host_cupy.zeros(200, np.float32)[:129]
    kernel.in_blocks(2, 64, False, view, shared_bytes=256)
    assert recorder.replay(sanitizer) == ""
    recorder.renew()
    kernel.in_blocks(2, 64, True, view, shared_bytes=256)
    report = recorder.replay(sanitizer)
    assert finding in report
    assert name in report


def use_rtrbms(recorder):
    # Over 32 units make a block of two warps, and 11 rows a block that is partly empty.
    X = ["", *WORDS]
    for parameters in ({"gated": False}, {"gradient": "cd", "n_symbol_classes": 2, "dropout": 0.2}):
        recorder.renew()
        model = rtrbm(n_hidden=33, bptt_steps=4, device="cuda", **parameters).partial_fit(X)
        outputs(model, ["xa", *X])
        model.transform(X)
        samples(model, 3)
    frames = np.random.default_rng(0).integers(2, size=(9, 2, 35))
    model = BernoulliRTRBM(13, cd_steps=2, ais_chains=2, ais_steps=2, device="cuda")
    model.partial_fit(frames).score_samples(frames)


def use_classifiers(recorder):
    # Two batches of unequal rows have padding and an empty slot; 18 chains need two blocks a slot.
    X = ["", *WORDS]
    labels = np.arange(len(X), dtype=np.int32) % 9
    corpus = corpus_of([["acot".index(letter) for letter in word] for word in X])
    one_hot = Shape(n_classes=9, n_codes=6, n_groups=2, n_units=2, window=3, n_positions=2)
    deep = replace(one_hot, embedding_size=12, n_shared=33)
    frames = FrameCorpus(corpus.codes, corpus.offsets, np.ones((5, 12), np.float32))
    cases = [
        (deep, Settling(), corpus, {"noise": 0.3, "dropout": 0.2}),
        (replace(deep, n_codes=0, window=1), Settling(), frames, {"dropout": 0.5}),
        (one_hot, Settling(), corpus, {}),
        (
            replace(one_hot, window=1),
            Settling(exact=True),
            corpus,
            {"generative_weight": 1, "tie": 1},
        ),
    ]
    device = open_device("cuda", None)
    for shape, settling, sequences, settings in cases:
        recorder.renew()
        weights = random_weights(shape.arrays())
        rows = Rows(sequences, np.ones(len(X), np.float32), labels)
        objective = objective_for(shape, settling, LossSettings(6, **settings), rows, device)
        loss_and_gradient(objective, weights, rows, seed=0)
        Modules(shape, settling, weights).scores(sequences, device)


@pytest.mark.parametrize(
    ("use", "packages"), [(use_rtrbms, ["_rtrbm", "_training"]), (use_classifiers, ["_mean_field"])]
)
def test_every_kernel_is_free_of_overruns_and_races(recorder, use, packages):
    use(recorder)
    root = Path(sklearn_seqbm.__file__).parent
    sources = [path.read_text() for name in packages for path in (root / name).rglob("*.cu")]
    kernels = re.findall(r"^KERNEL (?:__launch_bounds__\S+\s+)?(\w+)", "".join(sources), re.M)
    assert kernels
    assert not set(kernels) - recorder.kernels
    for sanitizer in SANITIZERS:
        report = recorder.replay(sanitizer)
        assert not report, report
