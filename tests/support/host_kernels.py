"""Compiling CUDA sources as host C++, and launching their kernels. See ``shim.h``."""

import ctypes
import functools
import hashlib
import itertools
import os
import re
import subprocess
import threading
from pathlib import Path

HERE = Path(__file__).parent
_BUILT = HERE / "__pycache__" / "kernels"
_COMPILER = ["g++", "-std=c++17", "-fPIC", "-fno-strict-aliasing", f"-I{HERE}"]
_SHARED = re.compile(r"(extern )?__shared__ (?:__align__\(\d+\) )?([\w ]+?) (\w+ *[\[,][^;]*|\w+);")


class Launch(ctypes.Structure):
    _fields_ = (
        ("n_blocks", ctypes.c_uint),
        ("block_size", ctypes.c_uint),
        ("shared_bytes", ctypes.c_uint),
        ("n_arguments", ctypes.c_uint),
        ("values", ctypes.POINTER(ctypes.c_char_p)),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
    )


def build(code, *options):
    """Compile C++, unless an earlier run or another worker has, and give the result's path."""
    recipe = repr((code, options, (HERE / "shim.h").read_text()))
    path = _BUILT / hashlib.sha256(recipe.encode()).hexdigest()[:24]
    if not path.exists():
        _BUILT.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        command = [*_COMPILER, "-x", "c++", "-", "-x", "none", *options, "-o", unfinished]
        subprocess.run(command, input=code, text=True, check=True)
        unfinished.replace(path)
    return path


def scheduler(*options):
    return build((HERE / "scheduler.cpp").read_text(), "-O2", "-c", *options)


def _with_shared_arrays(source):
    """Turn each ``__shared__`` declaration into a reference to memory that the block owns."""
    ids = itertools.count(1)

    def declare(match):
        is_dynamic, kind, declarators = match.groups()
        lines = []
        for name, shape in re.findall(r"(\w+) *((?:\[[^\]]*\])*)", declarators):
            if is_dynamic:
                lines.append(f"{kind}* {name} = ({kind}*)shared_array(0, 0);")
            else:
                array = f"shared_array({next(ids)}, sizeof({kind}{shape}))"
                lines.append(f"auto& {name} = *({kind}(*){shape}){array};")
        return " ".join(lines)

    return _SHARED.sub(declare, source)


@functools.cache
def kernel_names(source):
    command = ["g++", "-E", "-x", "c++", "-"]
    expanded = subprocess.run(command, input=source, text=True, capture_output=True, check=True)
    return re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", expanded.stdout)


def as_host_code(source):
    launchers = "".join(f"\nLAUNCHER({name})" for name in kernel_names(source))
    return f'#include "shim.h"\n#line 1 "kernels.cu"\n{_with_shared_arrays(source)}{launchers}\n'


@functools.cache
def _library(source):
    path = build(as_host_code(source), "-O1", "-shared", "-Wl,-Bsymbolic", scheduler())
    # The scheduler's state is global, so a launch keeps the interpreter's lock.
    return ctypes.PyDLL(str(path))


def launch(source, name, n_blocks, block_size, shared_bytes, values):
    """Run a kernel on arguments given as bytes."""
    launcher = getattr(_library(source), f"launch_{name}")
    launcher.restype = ctypes.c_char_p
    pointers = (ctypes.c_char_p * len(values))(*values)
    sizes = (ctypes.c_size_t * len(values))(*map(len, values))
    failure = launcher(
        ctypes.byref(Launch(n_blocks, block_size, shared_bytes, len(values), pointers, sizes))
    )
    assert not failure, f"In {name}, {failure.decode()}."
