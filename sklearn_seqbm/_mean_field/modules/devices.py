"""Which code runs the modules on each device."""

from typing import Any

from ..._compute.device import Device
from ..._training.rows import Rows
from .cpu_network import Network
from .cpu_objective import CpuObjective
from .cuda.network import CudaNetwork
from .cuda.objective import CudaObjective
from .objective import LossSettings, ModuleObjective
from .shape import Settling, Shape


def objective_for(
    shape: Shape, settling: Settling, settings: LossSettings, rows: Rows, device: Device
) -> ModuleObjective:
    """Give the loss to descend, on rows like these."""
    make = CudaObjective if device.is_gpu else CpuObjective
    return make(shape, settling, settings, rows, device)


def network_for(shape: Shape, settling: Settling, device: Device) -> Any:
    """Give a network whose ``forward`` has the ``scores``, ``inputs`` and ``means`` on the host."""
    return CudaNetwork(shape, settling, device) if device.is_gpu else Network(shape, settling)
