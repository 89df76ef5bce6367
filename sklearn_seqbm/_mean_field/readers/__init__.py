"""What differs between symbols and frames: a reader for each, by the name of its input type."""

from .base import Reader
from .frames import FrameReader
from .symbols import SymbolReader

READERS: dict[str, Reader] = {"symbols": SymbolReader(), "frames": FrameReader()}
