"""The sizes of the modules, and the arrays that hold their weights.

Given the sequence, each group of each class is an independent *chain* of slices. Chain
``class * n_groups + group`` is the last axis of the modules' weights, so one vector instruction, or
one warp, serves many chains. With ``units`` to a group, from the bottom up:

=============  ===============================  ===================================================
vectors        codes, embedding_size            each symbol's vector; END is "beyond the string"
shared         window * width, n_shared         from the vectors in view to the shared units
shared_fields  3 + n_positions, n_shared        their biases: anywhere; at the start; at the end;
                                                by relative position
inputs         n_inputs, units, chains          from the shared units, or else from the window
fields         3 + n_positions, units, chains   the hidden units' biases, in the same order
within         units, units, chains             inside a slice, above the diagonal
between        units, units, chains             from one slice to the next
visible        1 + n_positions, codes, classes  one-hot symbols' own biases: anywhere; by position
intercept      classes
=============  ===============================  ===================================================

An array that a shape has no use for has an axis of length 0.
"""

from dataclasses import dataclass

from ..._compute.simd import padded
from ..._parts import part

BIAS, AT_START, AT_END, BY_POSITION = range(4)
"""The rows of an array of fields."""


@part
@dataclass(frozen=True)
class Shape:
    """The sizes of a set of modules."""

    n_classes: int
    n_codes: int
    """The symbols, with END and UNKNOWN; 0 for frames."""
    n_groups: int
    n_units: int
    window: int
    n_positions: int
    embedding_size: int = 0
    """The length of the vectors that are read. With symbols, 0 reads them one-hot."""
    n_shared: int = 0
    gain: float = 1.0
    """What minus the free energy is multiplied by, to give the score."""

    @property
    def is_one_hot(self) -> bool:
        return self.n_codes > 0 and self.embedding_size == 0

    @property
    def width(self) -> int:
        """The numbers that stand for one position."""
        return self.embedding_size or self.n_codes

    @property
    def n_active(self) -> int:
        """How many of the numbers in a window are other than zero."""
        return self.window * (self.embedding_size or 1)

    @property
    def n_chains(self) -> int:
        return self.n_classes * self.n_groups

    @property
    def multiply_adds(self) -> int:
        """About the work of scoring one position."""
        n_in_view = self.window * self.width
        n_hidden = self.n_chains * self.n_units
        return n_in_view * self.n_shared + (self.n_shared or n_in_view) * n_hidden + 100 * n_hidden

    def arrays(self, *, pad: bool = False) -> dict[str, tuple[int, ...]]:
        """Give the shape of each array. The kernels need the last axes padded to whole vectors."""
        rounded = padded if pad else int
        n_chains = rounded(self.n_chains)
        n_shared = rounded(self.n_shared)
        n_in_view = self.window * self.width
        n_fields = BY_POSITION + self.n_positions
        units = self.n_units
        return {
            "vectors": (self.n_codes, self.embedding_size),
            "shared": (n_in_view, n_shared),
            "shared_fields": (n_fields, n_shared),
            "inputs": (n_shared or n_in_view, units, n_chains),
            "fields": (n_fields, units, n_chains),
            "within": (units, units, n_chains),
            "between": (units, units, n_chains),
            "visible": (1 + self.n_positions, self.n_codes * self.is_one_hot, self.n_classes),
            "intercept": (self.n_classes,),
        }


@part
@dataclass(frozen=True)
class Settling:
    """How to infer the hidden units. At T = 1, sweeps go on until no unit moves by ``tol``."""

    exact: bool = False
    temperatures: tuple[float, ...] = (1.0,)
    tol: float = 0.03
    max_sweeps: int = 30
