"""Gibbs sampling in a module that reads one-hot symbols, for the generative term's gradient."""

import math

import numpy as np

from ..._compute.jit import allocating_kernel
from ..._compute.simd import uniform
from ..._input.corpus import Corpus
from ..._training.layout import Weights
from .cpu_kernels import position_bin
from .shape import AT_END, AT_START, BIAS, BY_POSITION, Shape


def gibbs(
    shape: Shape, weights: Weights, corpus: Corpus, labels: np.ndarray, n_sweeps: int, seed: int
) -> Corpus:
    """Give where a chain that starts at each string gets to, in the module of its label."""
    codes = corpus.codes.copy()
    inputs = weights["inputs"]
    _gibbs(
        codes,
        corpus.offsets,
        labels,
        shape.n_groups,
        inputs.reshape(shape.window, shape.n_codes, shape.n_units, inputs.shape[2]),
        weights["fields"],
        weights["within"],
        weights["between"],
        weights["visible"],
        n_sweeps,
        seed,
    )
    return Corpus(codes, corpus.offsets)


@allocating_kernel
def _gibbs(
    codes: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    n_groups: int,
    symbols: np.ndarray,
    fields: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    visible: np.ndarray,
    n_sweeps: int,
    seed: int,
) -> None:
    """Draw the hidden units, which start off, then the symbols, ``n_sweeps`` times; in place."""
    window, n_codes, n_units, _ = symbols.shape
    end = n_symbols = n_codes - 2
    n_positions = len(visible) - 1
    half = window // 2
    logits = np.empty(n_symbols, np.float32)
    for row in range(len(labels)):
        start = offsets[row]
        length = offsets[row + 1] - start
        label = labels[row]
        counter = start * n_sweeps * (n_units * n_groups + 1)
        on = np.zeros((length + 2, n_groups, n_units), np.float32)
        for _ in range(n_sweeps):
            for t in range(length):
                place = position_bin(t, length, n_positions)
                for group in range(n_groups):
                    chain = label * n_groups + group
                    for j in range(n_units):
                        field = fields[BIAS, j, chain]
                        field += fields[AT_START, j, chain] * (t == 0)
                        field += fields[AT_END, j, chain] * (t == length - 1)
                        if n_positions:
                            field += fields[BY_POSITION + place, j, chain]
                        for tap in range(window):
                            seen = t + tap - half
                            code = codes[start + seen] if 0 <= seen < length else end
                            field += symbols[tap, code, j, chain]
                        for i in range(n_units):
                            field += on[t, group, i] * between[i, j, chain]
                            field += on[t + 2, group, i] * between[j, i, chain]
                            if i != j:
                                field += on[t + 1, group, i] * within[min(i, j), max(i, j), chain]
                        odds_against = math.exp(np.float32(-field))
                        on[t + 1, group, j] = uniform(seed, counter) * (1 + odds_against) < 1
                        counter += 1

            for t in range(length):
                place = position_bin(t, length, n_positions)
                for k in range(n_symbols):
                    logits[k] = visible[0, k, label]
                    if n_positions:
                        logits[k] += visible[1 + place, k, label]
                for viewer in range(max(t + half - window + 1, 0), min(t + half + 1, length)):
                    for group in range(n_groups):
                        chain = label * n_groups + group
                        for j in range(n_units):
                            if on[viewer + 1, group, j]:
                                for k in range(n_symbols):
                                    logits[k] += symbols[t - viewer + half, k, j, chain]
                top = logits.max()
                mass = np.float32(0)
                for k in range(n_symbols):
                    mass += math.exp(logits[k] - top)
                    logits[k] = mass
                target = uniform(seed, counter) * mass
                code = 0
                while code < n_symbols - 1 and logits[code] <= target:
                    code += 1
                codes[start + t] = code
                counter += 1
