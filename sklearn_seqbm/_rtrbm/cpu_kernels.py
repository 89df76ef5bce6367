"""The binary layers' innermost loops on the CPU, under the names that ``cuda_kernels`` has too."""

from .cpu_frames import anneal, follow, logistic

__all__ = ["anneal", "follow", "logistic"]
