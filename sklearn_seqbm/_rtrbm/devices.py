"""Which classes do an RTRBM's arithmetic on each device."""

from typing import Any, TypeVar

from .._compute.device import Device
from .cuda.frames import CudaFrameObjective, CudaFramePredictor
from .cuda.symbols import CudaSymbolObjective, CudaSymbolPredictor
from .frames.objective import FrameObjective
from .frames.predictor import FramePredictor
from .symbols.objective import SymbolObjective
from .symbols.predictor import SymbolPredictor

T = TypeVar("T")

_ON_A_GPU: dict[type, Any] = {
    FrameObjective: CudaFrameObjective,
    FramePredictor: CudaFramePredictor,
    SymbolObjective: CudaSymbolObjective,
    SymbolPredictor: CudaSymbolPredictor,
}


def for_device(cpu_class: type[T], device: Device) -> type[T]:
    """Give the class, or its counterpart for a GPU, which has the same arguments and methods."""
    return _ON_A_GPU[cpu_class] if device.is_gpu else cpu_class
