"""Whitening the gradient of a matrix of weights, before Adam sees it.

Adam scales each weight on its own. But recurrent units are strongly correlated, so a few
directions hold most of their matrix's gradient ``G``, and the rest are learnt slowly. As in
Shampoo, ``G`` is therefore replaced by::

    (L + damping)**-0.5 @ G @ (R + damping)**-0.5,    L = sum(G @ G.T),    R = sum(G.T @ G)

``L`` and ``R`` are scaled so that their eigenvalues have a mean of 1. Everything is a matrix
product, so a GPU never waits for the host.

References
----------
Gupta, Koren and Singer (2018). Shampoo: preconditioned stochastic tensor optimization.
"""

import math

import numpy as np

from .._compute.device import Array, Device

DAMPING = 0.1
_TURNS = 4  # Each sum takes in one of this many gradients, to save time.
_MEMORY = 0.5  # The share of the sums that outlasts a refresh.


class Whitener:
    """The sums and their inverse roots, for one square matrix of this size."""

    def __init__(self, size: int, device: Device) -> None:
        self._device = device
        self._multiply = device.kernels(__package__).multiply
        self._identity = device.floats(np.eye(size))
        self._sums = device.zeros(2, size, size)
        self._roots = [self._identity, self._identity]
        self._halfway = device.empty(size, size)
        self._n_seen = 0

    def whiten(self, gradient: Array) -> None:
        """Whiten a gradient in place, and add it to a sum if it is that one's turn."""
        turn = self._n_seen % _TURNS
        if turn < 2:
            factor = gradient.T if turn else gradient
            self._multiply(factor, factor.T, self._sums[turn], add=True)
        self._n_seen += 1
        self._multiply(self._roots[0], gradient, self._halfway)
        self._multiply(self._halfway, self._roots[1], gradient)

    def refresh(self) -> None:
        """Take the roots of the sums so far. That takes about 80 products."""
        if self._n_seen >= 2:
            self._roots = [self._inverse_root(total) for total in self._sums]
            self._sums *= _MEMORY

    def _inverse_root(self, total: Array) -> Array:
        """Give the damped inverse square root of a sum, by the Newton-Schulz iteration."""
        identity = self._identity
        size = len(identity)
        trace = (total * identity).sum() + 1e-30
        # The iteration needs eigenvalues of at most 1. Each step raises the least 2.25 times.
        root = (total * (size / trace) + identity * DAMPING) / (size + DAMPING)
        inverse = identity
        for _ in range(math.ceil(math.log(size / DAMPING, 2.25)) + 2):
            correction = identity * 1.5 - self._product(inverse, root) * 0.5
            root = self._product(root, correction)
            inverse = self._product(correction, inverse)
        inverse /= math.sqrt(size + DAMPING)
        return inverse

    def _product(self, left: Array, right: Array) -> Array:
        out = self._device.empty(*left.shape)
        self._multiply(left, right, out)
        return out
