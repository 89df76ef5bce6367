"""A batch of RBMs that share their weights and differ in their biases: one for each frame."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ..._compute.device import Array, Device
from ..._compute.simd import LANES

MAX_ENUMERATED = 12
_MAX_FLOATS = 2**19
_COPIES = 10  # Of a chain's units, that may be held at once; some are float64.


@dataclass(frozen=True)
class Layer:
    """One side of the machines: a row of biases each, padded, and which units are real."""

    biases: Array
    live: Array
    size: int
    incoming: Array
    """The weights from the other layer's units to these."""

    def take(self, rows: Array) -> "Layer":
        return Layer(self.biases[rows], self.live, self.size, self.incoming)


class Machines:
    """Sampling and partition functions. A machine's draws depend only on its 32-bit key."""

    def __init__(
        self, visible: Layer, hidden: Layer, base: Array, keys: Array, device: Device
    ) -> None:
        self.visible = visible
        self.hidden = hidden
        self.base = base
        self.keys = keys
        self.device = device
        self._kernels = device.kernels(__package__)
        self._xp = device.xp
        self._counters = itertools.count(0, max(len(visible.live), len(hidden.live)))

    @property
    def is_enumerable(self) -> bool:
        return min(self.visible.size, self.hidden.size) <= MAX_ENUMERATED

    def _seed(self) -> int:
        return next(self._counters) % 2**31

    def respond(self, layer: Layer, other: Array, *, draw: bool) -> Array:
        """Give a layer's means, or a draw of it, given the other layer."""
        fields = other @ layer.incoming
        keys = self.keys if draw else self.keys[:0]
        self._kernels.logistic(fields, layer.biases, layer.live, keys, self._seed())
        return fields

    def sweep(self, frames: Array) -> Array:
        return self.respond(self.visible, self.respond(self.hidden, frames, draw=True), draw=True)

    def _softplus_sums(self, layer: Layer) -> Array:
        return self._xp.logaddexp(0, layer.biases[:, : layer.size].astype(np.float64)).sum(axis=1)

    def _summed_out(self, layer: Layer, fields: Array) -> Array:
        """Give how much these fields raise the log of the sum over the layer. Overwrites them."""
        gains = self.device.zeros(len(fields))
        keys = self._xp.zeros(len(fields), dtype=np.uint32)
        self._kernels.anneal(fields, layer.biases, layer.live, 0.0, 1.0, keys, 0, gains)
        return gains

    def _own_log_weight(self, frames: Array) -> Array:
        """Give the part of ``log_weight`` that depends on the frame."""
        own = (frames * self.visible.biases).sum(axis=1, dtype=np.float64)
        return own + self._summed_out(self.hidden, frames @ self.hidden.incoming)

    def log_weight(self, frames: Array) -> Array:
        """Give each frame's log-probability, but for the log partition function."""
        return self._own_log_weight(frames) + self._softplus_sums(self.hidden)

    def accepts(self, proposals: Array, frames: Array) -> Array:
        """Draw whether each proposal replaces its frame, by Barker's rule: shape (n_frames, 1).

        The odds are the ratio of their probabilities.
        """
        log_odds = self._own_log_weight(proposals) - self._own_log_weight(frames)
        draws = self.device.zeros(len(frames), LANES)
        draws[:, 0] = log_odds
        zeros = self.device.zeros(len(frames), LANES)
        self._kernels.logistic(draws, zeros, self.visible.live, self.keys, self._seed())
        return draws[:, :1] > 0

    def _repeated(self, n_copies: int, start: int, stop: int) -> "Machines":
        xp = self._xp
        copies = xp.arange((stop - start) * n_copies)
        rows = start + copies // n_copies
        keys = self.keys[rows] + (copies % n_copies * 0x632BE5AB % 2**32).astype(np.uint32)
        return Machines(
            self.visible.take(rows), self.hidden.take(rows), self.base, keys, self.device
        )

    def _in_chunks(self, n_copies: int) -> list[tuple[int, int]]:
        floats = self.device.chunk_floats(_COPIES * _MAX_FLOATS) // _COPIES
        step = max(floats // (n_copies * (len(self.visible.live) + len(self.hidden.live))), 1)
        return [(i, min(i + step, len(self.keys))) for i in range(0, len(self.keys), step)]

    def _average(
        self, log_weights: Array, means: Array | None, n_copies: int
    ) -> tuple[Array, Array]:
        """Give the log of each machine's total weight, and its weighted mean of ``means``."""
        xp = self._xp
        log_weights = log_weights.astype(np.float64).reshape(-1, n_copies)
        top = log_weights.max(axis=1, keepdims=True)
        shares = xp.exp(log_weights - top)
        mass = shares.sum(axis=1, keepdims=True)
        if means is None:
            return (top + xp.log(mass))[:, 0], shares[:, :0]
        means = means.reshape(len(shares), n_copies, -1) * (shares / mass)[..., None]
        return (top + xp.log(mass))[:, 0], means.sum(axis=1)

    def _enumerate(
        self, start: int, stop: int, states: Array, with_means: bool
    ) -> tuple[Array, Array]:
        copies = self._repeated(len(states), start, stop)
        by_visible = self.visible.size <= self.hidden.size
        listed, summed = (copies.visible, copies.hidden)[:: 1 if by_visible else -1]
        fields = self._xp.tile(states @ summed.incoming, (stop - start, 1))
        means = states = self._xp.tile(states, (stop - start, 1))
        log_weights = (states * listed.biases).sum(axis=1) + copies._summed_out(summed, fields)
        if with_means and not by_visible:
            means = copies.respond(copies.visible, states, draw=False)
        log_mass, means = self._average(log_weights, means if with_means else None, 2**listed.size)
        own = (self.hidden if by_visible else self.visible).take(slice(start, stop))
        return log_mass + self._softplus_sums(own), means

    def _pass_through(self, gains: np.ndarray, frames: Array) -> tuple[Array, Array]:
        """Move frames along the path that joins the base, at gain 0, to the machines, at 1.

        The base has no weights, and the visible biases ``base``. Give the last frames, and the log
        of the importance weight of each chain.
        """
        hidden = self.hidden
        visible = self.visible
        log_weights = self.device.zeros(len(frames))
        excess = visible.biases - self.base
        for before, after in itertools.pairwise(gains.tolist()):
            fields = frames @ hidden.incoming
            self._kernels.anneal(
                fields,
                hidden.biases,
                hidden.live,
                before,
                after,
                self.keys,
                self._seed(),
                log_weights,
            )
            drive = fields @ visible.incoming
            self._kernels.follow(
                drive,
                frames,
                self.base,
                excess,
                visible.live,
                before,
                after,
                self.keys,
                self._seed(),
                log_weights,
            )
            frames = drive
        return frames, log_weights

    def _base_log_partition(self) -> Array:
        base = Layer(self.base[None], self.visible.live, self.visible.size, None)
        return self._softplus_sums(base) + self._softplus_sums(self.hidden)

    def draw_from_base(self) -> Array:
        zeros = self.device.zeros(*self.visible.biases.shape)
        frames = zeros + self.base
        self._kernels.logistic(frames, zeros, self.visible.live, self.keys, self._seed())
        return frames

    def anneal(self, n_steps: int) -> tuple[Array, Array]:
        """Draw from the base and anneal. Give the frames, and an estimate of each log Z."""
        frames, log_weights = self._pass_through(
            np.linspace(0, 1, n_steps + 1), self.draw_from_base()
        )
        return frames, log_weights + self._base_log_partition()

    def cautious_log_likelihood(self, frames: Array, n_steps: int) -> Array:
        """Anneal from the frames back to the base (Burda, Grosse and Salakhutdinov, 2015).

        On average this is below the log-probability that ``anneal`` draws the frame. Forward
        estimates flatter a machine that mixes badly, so only this one is safe to stop training by.
        """
        _, log_weights = self._pass_through(np.linspace(1, 0, n_steps + 1), frames)
        return self.log_weight(frames) + log_weights - self._base_log_partition()

    def _estimate(
        self, start: int, stop: int, n_chains: int, n_steps: int, with_means: bool
    ) -> tuple[Array, Array]:
        chains = self._repeated(n_chains, start, stop)
        means = None
        frames, log_weights = chains.anneal(n_steps)
        if with_means:  # Further sweeps leave the weights valid, and cut the variance.
            means = self.device.zeros(*frames.shape)
            for _ in range(n_steps):
                on = chains.respond(chains.hidden, frames, draw=True)
                means += chains.respond(chains.visible, on, draw=False) / n_steps
                frames = chains.respond(chains.visible, on, draw=True)
        log_mass, means = self._average(log_weights, means, n_chains)
        return log_mass - math.log(n_chains), means

    def normalise(
        self, n_chains: int, n_steps: int, *, exact: bool, with_means: bool = False
    ) -> tuple[Array, Array]:
        """Give the log partition functions and, if asked, the visible units' means."""
        if exact:
            small = min(self.visible, self.hidden, key=lambda layer: layer.size)
            bits = (
                np.arange(2**small.size)[:, None] >> np.minimum(np.arange(len(small.live)), 62) & 1
            )
            states = self.device.floats(bits)
            parts = [
                self._enumerate(*rows, states, with_means) for rows in self._in_chunks(len(bits))
            ]
        else:
            parts = [
                self._estimate(*rows, n_chains, n_steps, with_means)
                for rows in self._in_chunks(n_chains)
            ]
        log_partitions, means = zip(*parts, strict=True)
        return self._xp.concatenate(log_partitions), self._xp.concatenate(means)
