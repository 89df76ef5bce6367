"""The optimiser's update on a GPU. ``cpu_kernels`` documents it."""

from .._compute.cuda import multiply, program
from .._compute.device import Array

__all__ = ["multiply", "update"]


def update(
    state: Array,
    gradients: Array,
    bounds: Array,
    settings: Array,
    part: int,
    n_parts: int,
    *step: float,
) -> None:
    """Do all parts at once: a GPU has one host thread."""
    program(__package__).update(
        state.shape[1], state, gradients, len(gradients), bounds, settings, *step
    )
