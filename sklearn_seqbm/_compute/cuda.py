"""Compiling and launching CUDA kernels through CuPy.

Every kernel gives one thread to one item of work, and takes the number of items first. None uses a
barrier, shared memory or a warp operation, so any block size is valid.
"""

import importlib
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

BLOCK = 128
OPTIONS = ("--std=c++14",)

_SIGNATURE = re.compile(r"KERNEL (\w+)\(([^)]*)\)")
_DTYPES = {
    "int": np.int32,
    "i64": np.int64,
    "unsigned": np.uint32,
    "float": np.float32,
    "double": np.float64,
}


def source_of(package: str, **constants: int) -> str:
    """Give a package's ``kernels.cu``, after the shared header and compile-time constants."""
    defines = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    header = (files(__package__) / "common.cu").read_text(encoding="utf-8")
    return defines + header + (files(package) / "kernels.cu").read_text(encoding="utf-8")


def _converter(kernel: str, declaration: str) -> Callable[[Any], Any]:
    """CuPy passes arguments unchecked, so each is cast, or checked, against its declaration."""
    dtype = _DTYPES[declaration.replace("const", "").replace("*", " ").split()[0]]

    def check(array: Any) -> Any:
        if array.dtype != dtype or not array.flags.c_contiguous:
            raise TypeError(f"{kernel} needs a contiguous array for '{declaration.strip()}'.")
        return array

    return check if "*" in declaration else dtype


class Program:
    """The kernels of one source, as attributes: ``program.name(n_items, *arguments)``."""

    def __init__(self, cupy: Any, source: str) -> None:
        self._module = cupy.RawModule(code=source, options=OPTIONS)
        self._signatures = dict(_SIGNATURE.findall(source))

    def __getattr__(self, name: str) -> Callable[..., None]:
        function = self._module.get_function(name)
        converters = [_converter(name, part) for part in self._signatures[name].split(",")]

        def launch(*arguments: Any) -> None:
            if arguments[0]:
                pairs = zip(converters, arguments, strict=True)
                values = tuple(convert(value) for convert, value in pairs)
                function((-(-int(arguments[0]) // BLOCK),), (BLOCK,), values)

        setattr(self, name, launch)
        return launch


def cupy_module() -> Any:
    return importlib.import_module("cupy")


@cache
def _program(cupy: Any, device_id: int, package: str, constants: tuple[Any, ...]) -> Program:
    return Program(cupy, source_of(package, **dict(constants)))


def program(package: str, **constants: int) -> Program:
    """Give a package's kernels for the current GPU, compiled at first use."""
    cupy = cupy_module()
    return _program(cupy, cupy.cuda.runtime.getDevice(), package, tuple(constants.items()))
