"""Which code runs the modules on each device."""

from ..._compute.device import Device
from ..._training.rows import Rows
from .cpu_objective import CpuObjective
from .objective import ModuleObjective, Settings
from .shape import Settling, Shape


def objective_for(
    shape: Shape, settling: Settling, settings: Settings, rows: Rows, device: Device
) -> ModuleObjective:
    """Give the loss to descend, on rows like these."""
    return CpuObjective(shape, settling, settings, rows, device)
