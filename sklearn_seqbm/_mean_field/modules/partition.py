"""The exact partition function of small modules with a window of 1, and its gradient.

Summing over a slice's symbol joins all the groups, so the forward-backward pass here runs over the
``2 ** n_hidden`` states of a whole slice, for all classes and lengths at once. Arrays lead with the
class. A state is written as its *features*: its units, and the products of two of them.
"""

import numpy as np

from ..._training.layout import Weights
from .shape import AT_END, AT_START, BIAS, BY_POSITION, Shape

MAX_HIDDEN = 8
MAX_SYMBOLS = 256

_LAST = 1
_FIRST_BIN = 2


def is_tractable(shape: Shape) -> bool:
    small = shape.n_groups * shape.n_units <= MAX_HIDDEN and shape.n_codes - 2 <= MAX_SYMBOLS
    return small and shape.window == 1 and shape.is_one_hot and not shape.n_shared


def _normalised(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the softmax over the last axis, and the log of the sum of exponentials."""
    top = logits.max(axis=-1, keepdims=True)
    factors = np.exp(logits - top)
    mass = factors.sum(axis=-1, keepdims=True)
    return factors / mass, (top + np.log(mass))[..., 0]


class Partition:
    """Sums each class's module over all strings of given lengths.

    A slice's *marks* say whether it is the first, whether it is the last, and which bin of
    positions it lies in. Its states' log-weights are the sum of a row for each mark.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        n_hidden = shape.n_groups * shape.n_units
        n_states = 2**n_hidden
        self._bits = (np.arange(n_states)[:, None] >> np.arange(n_hidden) & 1).astype(np.float64)
        units = self._bits.reshape(n_states, shape.n_units, shape.n_groups)
        pairs = np.einsum("aig,ajg,ij->aijg", units, units, 1 - np.tri(shape.n_units))
        self._pairs = pairs.reshape(n_states, -1)
        self._same_group = np.eye(shape.n_groups)[:, None]

    def add(
        self, weights: Weights, lengths: np.ndarray, masses: np.ndarray, gradient: Weights | None
    ) -> float:
        """Give ``sum(masses * log Z)``, and add its gradient. ``masses`` is classes by lengths."""
        by_class = self._views(weights)
        moves, move_scale = self._moves(by_class)
        emissions, by_mark = self._slices(by_class)
        marks = self._marks(lengths)

        total = masses.sum(axis=1) @ by_class["intercept"]
        filtered: list[np.ndarray] = []
        arriving = []
        for mark in marks:
            logits = mark @ by_mark
            if filtered:
                arriving.append(filtered[-1] @ moves + 1e-300)
                logits += np.log(arriving[-1]) + move_scale[:, None, None]
            belief, log_mass = _normalised(logits)
            filtered.append(belief)
            is_inside = mark[:, _FIRST_BIN:].sum(axis=1)
            total += (masses * log_mass * is_inside).sum()
        if gradient is None:
            return total

        visits = np.zeros_like(by_mark)
        flows = np.zeros_like(moves)
        posterior = np.zeros((*masses.shape, len(self._bits)))
        for t in reversed(range(len(marks))):
            posterior += filtered[t] * (masses * marks[t, :, _LAST])[..., None]
            visits += marks[t].T @ posterior
            if t:
                ratio = posterior / arriving[t - 1]
                flows += filtered[t - 1].swapaxes(1, 2) @ ratio
                posterior = filtered[t - 1] * (ratio @ moves.swapaxes(1, 2))
        self._add_statistics(self._views(gradient), visits, flows * moves, emissions)
        gradient["intercept"] += masses.sum(axis=1)
        return total

    def _hidden(self, block: np.ndarray) -> np.ndarray:
        """View a block without padding, as classes by its leading axes by groups."""
        shape = self._shape
        block = block[..., : shape.n_chains]
        return np.moveaxis(block.reshape(*block.shape[:-1], shape.n_classes, shape.n_groups), -2, 0)

    def _views(self, weights: Weights) -> Weights:
        n_symbols = self._shape.n_codes - 2
        return {
            "symbols": self._hidden(weights["inputs"])[:, :n_symbols],
            "fields": self._hidden(weights["fields"]),
            "within": self._hidden(weights["within"]),
            "between": self._hidden(weights["between"]),
            "visible": weights["visible"][:, :n_symbols].transpose(2, 0, 1),
            "intercept": weights["intercept"],
        }

    def _moves(self, by_class: Weights) -> tuple[np.ndarray, np.ndarray]:
        """Give the factor of each move, (n_classes, n_states, n_states), and their log-scale."""
        n_classes = self._shape.n_classes
        n_states, n_hidden = self._bits.shape
        between = by_class["between"].swapaxes(2, 3)[..., None] * self._same_group
        logits = self._bits @ between.reshape(n_classes, n_hidden, n_hidden) @ self._bits.T
        moves, scale = _normalised(logits.reshape(n_classes, -1))
        return moves.reshape(n_classes, n_states, n_states), scale

    def _slices(self, by_class: Weights) -> tuple[np.ndarray, np.ndarray]:
        """Sum a slice's symbol out.

        Give the symbols' probabilities, (n_classes, n_bins, n_states, n_symbols), and the states'
        log-weights, (n_classes, n_marks, n_states).
        """
        shape = self._shape
        n_hidden = self._bits.shape[1]
        fields = by_class["fields"]
        symbols = by_class["symbols"]
        by_field = fields.reshape(*fields.shape[:2], n_hidden) @ self._bits.T
        by_symbol = self._bits @ symbols.reshape(*symbols.shape[:2], n_hidden).swapaxes(1, 2)
        biases = by_class["visible"]
        if shape.n_positions:
            biases = biases[:, 1:] + biases[:, :1]

        emissions, by_bin = _normalised(by_symbol[:, None] + biases[:, :, None])
        by_bin += by_class["within"].reshape(shape.n_classes, 1, -1) @ self._pairs.T
        by_bin += by_field[:, [BIAS]]
        if shape.n_positions:
            by_bin += by_field[:, BY_POSITION:]
        return emissions, np.concatenate([by_field[:, [AT_START, AT_END]], by_bin], axis=1)

    def _marks(self, lengths: np.ndarray) -> np.ndarray:
        """Give zeros and ones, of shape (n_slices, n_lengths, n_marks)."""
        n_positions = self._shape.n_positions
        t = np.arange(lengths.max())[:, None]
        bins = (2 * t + 1) * n_positions // np.maximum(2 * lengths, 1)
        marks = [(t == 0) & (lengths > 0), t == lengths - 1]
        marks += [(bins == number) & (t < lengths) for number in range(max(n_positions, 1))]
        return np.stack(marks, axis=2).astype(np.float64)

    def _add_statistics(
        self, gradient: Weights, visits: np.ndarray, flows: np.ndarray, emissions: np.ndarray
    ) -> None:
        """Turn the expected visits to states, and moves between them, into correlations."""
        shape = self._shape
        bits = self._bits
        anywhere = visits[:, _FIRST_BIN:].sum(axis=1, keepdims=True)
        by_field = np.concatenate([anywhere, visits[:, : _FIRST_BIN + shape.n_positions]], axis=1)
        joint = visits[:, _FIRST_BIN:, :, None] * emissions
        emitted = joint.sum(axis=2)
        by_place = [emitted.sum(axis=1, keepdims=True), emitted[:, : shape.n_positions]]
        units = (shape.n_units, shape.n_groups)
        across = (bits.T @ flows @ bits).reshape(shape.n_classes, *units, *units)
        statistics = {
            "fields": by_field @ bits,
            "within": anywhere @ self._pairs,
            "between": (across * self._same_group).sum(axis=4).swapaxes(2, 3),
            "symbols": joint.sum(axis=1).swapaxes(1, 2) @ bits,
            "visible": np.concatenate(by_place, axis=1),
        }
        for name, statistic in statistics.items():
            gradient[name] += statistic.reshape(gradient[name].shape)
