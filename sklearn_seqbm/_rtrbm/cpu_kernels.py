"""The RTRBMs' innermost loops on the CPU, under the names that ``cuda_kernels`` has too."""

from .cpu_frames import anneal, follow, logistic
from .cpu_recurrence import backward, forward, pool, step, transpose
from .cpu_symbols import (
    add_loss,
    contrastive_deltas,
    exact_deltas,
    log_proba,
    output_gradient,
    tabulate,
)

__all__ = [
    "add_loss",
    "anneal",
    "backward",
    "contrastive_deltas",
    "exact_deltas",
    "follow",
    "forward",
    "log_proba",
    "logistic",
    "output_gradient",
    "pool",
    "step",
    "tabulate",
    "transpose",
]
