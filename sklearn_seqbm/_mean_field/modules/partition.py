"""The exact partition function of small modules with a window of 1, and its gradient.

Summing over a slice's symbol joins all the groups, so the forward-backward pass here runs over the
``2 ** n_hidden`` states of a whole slice, for all classes and lengths at once. Arrays lead with the
class. A state is written as its *features*: its units, and the products of two of them.
"""

from typing import Any

import numpy as np

from ..._compute.device import Array, Device
from ..._training.layout import Weights
from .shape import Shape

MAX_HIDDEN = 8
MAX_SYMBOLS = 256


def is_tractable(shape: Shape) -> bool:
    small = shape.n_groups * shape.n_units <= MAX_HIDDEN and shape.n_codes - 2 <= MAX_SYMBOLS
    return small and shape.window == 1 and shape.is_one_hot and not shape.n_shared


def _normalised(xp: Any, logits: Array) -> tuple[Array, Array]:
    """Give the softmax over the last axis, and the log of the sum of exponentials."""
    top = logits.max(axis=-1, keepdims=True)
    factors = xp.exp(logits - top)
    mass = factors.sum(axis=-1, keepdims=True)
    return factors / mass, (top + xp.log(mass))[..., 0]


class Partition:
    """Sums each class's module over all strings of given lengths."""

    def __init__(self, shape: Shape, device: Device) -> None:
        self._shape, self._device, self._xp = shape, device, device.xp
        n_hidden = shape.n_groups * shape.n_units
        bits = (np.arange(2**n_hidden)[:, None] >> np.arange(n_hidden) & 1).astype(np.float64)
        units = bits.reshape(len(bits), shape.n_units, shape.n_groups)
        pairs = np.einsum("aig,ajg,ij->aijg", units, units, 1 - np.tri(shape.n_units))
        self._bits, self._pairs = device.put(bits), device.put(pairs.reshape(len(bits), -1))
        self._same_group = device.put(np.eye(shape.n_groups)[:, None])

    def _hidden(self, block: Array) -> Array:
        """View a block without padding, as classes by its leading axes by groups."""
        n_classes, n_groups = self._shape.n_classes, self._shape.n_groups
        block = block[..., : n_classes * n_groups].reshape(*block.shape[:-1], n_classes, n_groups)
        return self._xp.moveaxis(block, -2, 0)

    def _views(self, weights: Weights) -> Weights:
        n_classes, n_symbols = self._shape.n_classes, self._shape.n_codes - 2
        return {
            "symbols": self._hidden(weights["inputs"])[:, :n_symbols],
            "fields": self._hidden(weights["fields"]),
            "within": self._hidden(weights["within"]),
            "between": self._hidden(weights["between"]),
            "visible": weights["visible"][:, :n_symbols, :n_classes].transpose(2, 0, 1),
            "intercept": weights["intercept"][:n_classes],
        }

    def _kinds(self, lengths: np.ndarray) -> Array:
        """Mark each slice as first, as last, and with its position: slices by lengths by marks."""
        t, n_positions = np.arange(lengths.max())[:, None], self._shape.n_positions
        places = (2 * t + 1) * n_positions // np.maximum(2 * lengths, 1)
        marks = [(t == 0) & (lengths > 0), t == lengths - 1]
        marks += [(places == p) & (t < lengths) for p in range(max(n_positions, 1))]
        return self._device.put(np.stack(marks, axis=2).astype(np.float64))

    def add(
        self, weights: Weights, lengths: np.ndarray, masses: Array, gradient: Weights | None
    ) -> Array:
        """Give ``sum(masses * log Z)``, and add its gradient. ``masses`` is classes by lengths."""
        xp, shape, bits, w = self._xp, self._shape, self._bits, self._views(weights)
        n_classes, (n_states, n_hidden) = shape.n_classes, bits.shape
        between = (w["between"].swapaxes(2, 3)[..., None] * self._same_group).reshape(
            n_classes, n_hidden, n_hidden
        )
        moves, move_scale = _normalised(xp, (bits @ between @ bits.T).reshape(n_classes, -1))
        moves = moves.reshape(n_classes, n_states, n_states)
        by_field = w["fields"].reshape(*w["fields"].shape[:2], n_hidden) @ bits.T
        by_symbol = bits @ w["symbols"].reshape(*w["symbols"].shape[:2], n_hidden).swapaxes(1, 2)
        biases = w["visible"][:, 1:] + w["visible"][:, :1] if shape.n_positions else w["visible"]
        emissions, by_place = _normalised(xp, by_symbol[:, None] + biases[:, :, None])
        by_place += (w["within"].reshape(n_classes, 1, -1) @ self._pairs.T) + by_field[:, :1]
        if shape.n_positions:
            by_place += by_field[:, 3:]
        by_kind = xp.concatenate([by_field[:, 1:3], by_place], axis=1)

        kinds, total = self._kinds(lengths), (masses.sum(axis=1) * w["intercept"]).sum()
        filtered: list[Array] = []
        arriving = []
        for kind in kinds:
            logits = kind @ by_kind
            if filtered:
                arriving.append(filtered[-1] @ moves + 1e-300)
                logits += xp.log(arriving[-1]) + move_scale[:, None, None]
            belief, log_mass = _normalised(xp, logits)
            filtered.append(belief)
            total += (masses * log_mass * kind[:, 2:].sum(axis=1)).sum()
        if gradient is None:
            return total

        visits, flows, posterior = xp.zeros_like(by_kind), xp.zeros_like(moves), 0.0
        for t in reversed(range(len(kinds))):
            posterior = posterior + filtered[t] * (masses * kinds[t, :, 1])[..., None]
            visits += kinds[t].T @ posterior
            if t:
                ratio = posterior / arriving[t - 1]
                flows += filtered[t - 1].swapaxes(1, 2) @ ratio
                posterior = filtered[t - 1] * (ratio @ moves.swapaxes(1, 2))
        self._add_statistics(self._views(gradient), visits, flows * moves, emissions)
        gradient["intercept"][:n_classes] += masses.sum(axis=1)
        return total

    def _add_statistics(self, d: Weights, visits: Array, flows: Array, emissions: Array) -> None:
        """Turn the expected visits to states, and moves between them, into correlations."""
        xp, shape, bits = self._xp, self._shape, self._bits
        anywhere = visits[:, 2:].sum(axis=1, keepdims=True)
        by_field = xp.concatenate([anywhere, visits[:, : 2 + shape.n_positions]], axis=1)
        joint = visits[:, 2:, :, None] * emissions
        emitted = joint.sum(axis=2)
        across = (bits.T @ flows @ bits).reshape(
            shape.n_classes, *(shape.n_units, shape.n_groups) * 2
        )
        statistics = {
            "fields": by_field @ bits,
            "within": anywhere @ self._pairs,
            "between": (across * self._same_group).sum(axis=4).swapaxes(2, 3),
            "symbols": joint.sum(axis=1).swapaxes(1, 2) @ bits,
            "visible": xp.concatenate(
                [emitted.sum(axis=1, keepdims=True), emitted[:, : shape.n_positions]], axis=1
            ),
        }
        for name, statistic in statistics.items():
            d[name] += statistic.reshape(d[name].shape)
