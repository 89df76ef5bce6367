"""Every kernel through NVIDIA's own compiler, which needs no GPU."""

import ctypes
import re
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path

import pytest

import sklearn_seqbm
from sklearn_seqbm._compute.cuda import OPTIONS, source_of
from sklearn_seqbm._compute.probe import MIN_CAPABILITY
from sklearn_seqbm._mean_field.modules.cuda import launching as modules
from sklearn_seqbm._rtrbm.cuda import launching as rtrbm

# The driver reserves a kernel's frame for every thread that the card can hold.
MAX_FRAME_BYTES = 4096

# No model's size is built into a source, so these frames hold at every size.
SOURCES = [
    ("_compute", ["probe.cu"], {}),
    ("_training", [], {}),
    ("_rtrbm.frames", [], {}),
    ("_rtrbm.cuda", rtrbm.FILES, rtrbm.CONSTANTS),
    ("_mean_field.modules.cuda", modules.FILES, modules.CONSTANTS),
]


def compile_with_nvrtc(source, capability):
    """Give whether it compiled, and the log, with the assembler's report on each kernel."""
    try:
        library = next(f for f in files("nvidia-cuda-nvrtc-cu12") if f.name == "libnvrtc.so.12")
    except PackageNotFoundError:
        pytest.skip("needs the nvidia-cuda-nvrtc-cu12 package")
    nvrtc = ctypes.CDLL(str(library.locate()))
    program = ctypes.c_void_p()
    assert not nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None
    )
    options = [*OPTIONS, f"-arch=sm_{capability}", "-ftz=true", "--ptxas-options=-v"]
    pointers = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), pointers)
    log = ctypes.create_string_buffer(2**20)
    nvrtc.nvrtcGetProgramLog(program, log)
    return status == 0, log.value.decode()


def frames_of(source, capability=90):
    """Give each kernel's stack frame, in bytes."""
    compiled, log = compile_with_nvrtc(source, capability)
    assert compiled, log
    found = re.findall(r"Function properties for (\w+)\s+(?:ptxas\s+\.\s+)?(\d+) bytes stack", log)
    assert len(found) >= log.count("Compiling entry function") > 0, log
    return {name: int(n_bytes) for name, n_bytes in found}


@pytest.mark.parametrize(("package", "names", "constants"), SOURCES)
def test_every_kernel_compiles_with_a_small_frame(package, names, constants):
    frames = frames_of(source_of(f"sklearn_seqbm.{package}", *names, **constants))
    assert max(frames.values()) < MAX_FRAME_BYTES, frames


def test_no_source_is_left_out():
    root = Path(sklearn_seqbm.__file__).parent
    listed = {root / "_compute" / "common.cu"}
    for package, names, _ in SOURCES:
        listed |= {root.joinpath(*package.split("."), name) for name in names or ["kernels.cu"]}
    assert listed == set(root.rglob("*.cu"))


def test_a_large_frame_is_reported():
    source = """extern "C" __global__ void large(int* out) {
        int own[2000];
        for (int i = 0; i < out[0]; ++i) own[i] = out[i];
        out[0] = own[out[1]];
    }"""
    assert frames_of(source) == {"large": 8000}


def test_the_stated_capability_is_the_least_that_compiles():
    source = source_of("sklearn_seqbm._compute", "probe.cu")
    assert compile_with_nvrtc(source, MIN_CAPABILITY)[0]
    compiled, log = compile_with_nvrtc(source, 53)
    assert not compiled
    assert "atomicAdd" in log
