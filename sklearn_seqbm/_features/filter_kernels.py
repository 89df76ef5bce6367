"""The inner loops of the filters. A vector holds 16 consecutive frames of one kernel's output."""

from typing import Any

import numpy as np

from .._compute.jit import inlined, kernel
from .._compute.simd import LANES, is_less, load, splat, store, total

N_TAPS = 9
UNITS_PER_KERNEL = 4


@inlined
def _lay_out(table: np.ndarray, codes: np.ndarray, margin: int, signals: np.ndarray) -> None:
    """Write each feature of one sequence along a row of ``signals``, and then its differences.

    The first and last frames are repeated into the margins, so the differences there are zero.
    """
    n_features = table.shape[1]
    last = len(codes) - 1
    for t in range(len(codes) + 2 * margin + LANES):
        now = codes[min(max(t - margin, 0), last)]
        before = codes[min(max(t - margin - 1, 0), last)]
        for feature in range(n_features):
            signals[feature, t] = table[now, feature]
            signals[n_features + feature, t] = table[now, feature] - table[before, feature]


@inlined
def _mix(
    signals: np.ndarray, sources: np.ndarray, signs: np.ndarray, k: int, start: int, stop: int
) -> int:
    """Give the row of ``signals`` that kernel ``k`` reads. A sum of several goes in the last."""
    if sources.shape[1] == 1:
        return sources[k, 0]
    spare = len(signals) - 1
    for t in range(start, stop, LANES):
        mixed = splat(0.0)
        for i in range(sources.shape[1]):
            mixed += load(signals, (sources[k, i], t)) * signs[k, i]
        store(signals, (spare, t), mixed)
    return spare


@inlined
def _convolve(signals: np.ndarray, row: int, t: int, taps: np.ndarray, k: int, step: int) -> Any:
    output = splat(0.0)
    for tap in range(N_TAPS):
        output += load(signals, (row, t + (tap - N_TAPS // 2) * step)) * taps[k, tap]
    return output


@kernel
def write_outputs(
    table: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    sources: np.ndarray,
    signs: np.ndarray,
    taps: np.ndarray,
    dilations: np.ndarray,
    margin: int,
    signals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out``, of shape (n_kernels, n_frames + LANES), with the kernels' outputs."""
    for row in range(len(offsets) - 1):
        length = offsets[row + 1] - offsets[row]
        if not length:
            continue
        _lay_out(table, codes[offsets[row] : offsets[row + 1]], margin, signals)
        for k in range(len(taps)):
            reach = N_TAPS // 2 * dilations[k]
            source = _mix(signals, sources, signs, k, margin - reach, margin + length + reach)
            for t in range(0, length, LANES):
                output = _convolve(signals, source, margin + t, taps, k, dilations[k])
                store(out, (k, offsets[row] + t), output)


@kernel
def write_mean_activities(
    table: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    sources: np.ndarray,
    signs: np.ndarray,
    taps: np.ndarray,
    dilations: np.ndarray,
    margin: int,
    signals: np.ndarray,
    trims: np.ndarray,
    thresholds: np.ndarray,
    lane_numbers: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out``, of shape (n_sequences, n_kernels, 4), with each unit's mean activity."""
    lanes = load(lane_numbers, (0,))
    for row in range(len(offsets) - 1):
        length = offsets[row + 1] - offsets[row]
        if not length:
            continue
        _lay_out(table, codes[offsets[row] : offsets[row + 1]], margin, signals)
        for k in range(len(taps)):
            trim = trims[k] if 2 * trims[k] < length else 0
            start = margin + trim
            stop = margin + length - trim
            reach = N_TAPS // 2 * dilations[k]
            source = _mix(signals, sources, signs, k, start - reach, stop + reach)

            first = second = third = fourth = splat(0.0)
            for t in range(start, stop, LANES):
                output = _convolve(signals, source, t, taps, k, dilations[k])
                is_inside = is_less(lanes, stop - t)
                first += is_less(thresholds[k, 0], output) * is_inside
                second += is_less(thresholds[k, 1], output) * is_inside
                third += is_less(thresholds[k, 2], output) * is_inside
                fourth += is_less(thresholds[k, 3], output) * is_inside
            share = np.float32(1 / (stop - start))
            out[row, k, 0] = share * total(first)
            out[row, k, 1] = share * total(second)
            out[row, k, 2] = share * total(third)
            out[row, k, 3] = share * total(fourth)
