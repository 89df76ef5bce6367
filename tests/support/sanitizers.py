"""Recording launches on the stand-in, and running them again under the compiler's sanitizers."""

import os
import subprocess
from collections import Counter, defaultdict

import numpy as np

from .cupy_double import as_bytes
from .host_kernels import HERE, as_host_code, build, scheduler

SANITIZERS = ["address", "thread"]
_SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0",
    "TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0",
}


def _numbers(*values):
    return np.array(values, np.uintp).tobytes()


def _sized(data):
    return _numbers(len(data)) + data


def _arguments(values):
    """Encode the arrays, with overlapping ones as one; then each argument, or where it points."""
    arrays = sorted((v for v in values if isinstance(v, np.ndarray)), key=lambda v: v.ctypes.data)
    starts, contents, places = [], [], {}
    for array in arrays:
        start = array.ctypes.data
        if not starts or start >= starts[-1] + len(contents[-1]):
            starts.append(start)
            contents.append(bytearray())
        offset = start - starts[-1]
        contents[-1][offset : offset + array.nbytes] = array.tobytes()
        places[id(array)] = _numbers(len(starts), offset)
    parts = [_numbers(len(contents)), *map(_sized, contents), _numbers(len(values))]
    for value in values:
        own = as_bytes(value)
        parts += [_numbers(len(own)), places.get(id(value)) or _numbers(0) + _sized(own)]
    return b"".join(parts)


class Recorder:
    """An observer of the stand-in that keeps launches, with their arguments as they were.

    It keeps two launches of a kernel for each choice of null pointers, until ``renew`` is called.
    """

    def __init__(self):
        self.launches = defaultdict(list)
        self.kernels = set()
        self._seen = Counter()

    def renew(self):
        self._seen.clear()

    def __call__(self, source, name, n_blocks, block_size, shared_bytes, values):
        form = (source, name, *(isinstance(value, np.ndarray) for value in values))
        self._seen[form] += 1
        if self._seen[form] > 2:
            return
        self.kernels.add(name)
        geometry = _numbers(n_blocks, block_size, shared_bytes)
        launch = _sized(f"launch_{name}\0".encode()) + geometry + _arguments(values)
        self.launches[source].append(launch)

    def replay(self, sanitizer):
        """Give the sanitizer's report, which is empty if all is well."""
        flag = f"-fsanitize={sanitizer}"
        threads = scheduler("-DWATCH_RACES") if sanitizer == "thread" else scheduler()
        replayer = build((HERE / "replay.cpp").read_text(), flag, "-rdynamic", threads, "-ldl")
        record = [_numbers(sum(map(len, self.launches.values())))]
        for source, launches in self.launches.items():
            library = build(as_host_code(source), flag, "-g1", "-shared")
            record += [_sized(f"{library}\0".encode()) + launch for launch in launches]
        done = subprocess.run(
            [replayer], input=b"".join(record), capture_output=True, env=os.environ | _SETTINGS
        )
        return done.stderr.decode() or (f"Exit status {done.returncode}" if done.returncode else "")
