"""Compilation of CPU kernels, in as little time as Numba allows.

Numba treats every function as if Python might call it: it wraps it twice, optimises it three times
and makes machine code of it, and then does all that again inside each function above it. Here only
a kernel that Python does call is finished, in one pass, with all that it calls linked in.

Counting references to arrays doubles the code to compile, so a ``kernel`` cannot allocate. Its
caller passes in the outputs and the working space.
"""

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba import types
from numba.core import caching, codegen, compiler, registry
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

# "nnan" and "ninf" are left out, so that a diverging fit still shows as NaN or infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
# These serve comprehensions and whole-array expressions, which allocate.
_UNNEEDED_PASSES = {"inline_closure_likes", "nopython_rewrites"}


class _UnoptimizedCode(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)


class _KernelCode(_UnoptimizedCode):
    """The code of a kernel that Python calls."""

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            is_wrapper = function.name.startswith("_ZN7cpython")
            if not (is_wrapper or function.is_declaration):
                function.linkage = "internal"  # So that it is dropped once it is inlined.
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = True
        builder = binding.create_pass_builder(self.codegen._tm, options)
        builder.getModulePassManager().run(module, builder)


class _CalleeCode(_UnoptimizedCode):
    """The code of a function that kernels call. It is finished as a part of each of them."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        if self.state.library is None:
            self.state.library = _KernelCode(self.state.targetctx.codegen(), "kernel")
            self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            step for step in pipeline.passes if step[0].name() not in _UNNEEDED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class _Kernel(registry.CPUDispatcher):
    """A function that Python and other kernels may call, the latter with positional arguments."""

    def __init__(self, function: Callable[..., Any], *, is_inlined: bool) -> None:
        options = {"nopython": True, "_nrt": False, "forceinline": is_inlined}
        super().__init__(function, {}, _OPTIONS | options, _Compiler)

    def compile(self, signature: Any) -> Any:
        # Compiling makes millions of small objects, which set off sweeps of the whole heap.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()

    @cached_property
    def _numba_type_(self) -> Any:
        """What compiled code sees in place of this object: a function that it links in."""
        callees: dict[tuple[Any, ...], Any] = {}
        compile_callee = self._compile_callee

        class Call(AbstractTemplate):
            key = self.py_func

            def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
                if args not in callees:
                    callees[args] = compile_callee(args)
                return callees[args].signature

        @lower_builtin(self.py_func, types.VarArg(types.Any))
        def emit_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            callee = callees[signature.args]
            context.add_linking_libs([callee.library])
            return context.call_internal(builder, callee.fndesc, signature, args)

        return types.Function(Call)

    def _compile_callee(self, args: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_compile = True
        flags.no_cpython_wrapper = True
        code = _CalleeCode(registry.cpu_target.target_context.codegen(), self.py_func.__name__)
        return compiler.compile_extra(
            self.typingctx, self.targetctx, self.py_func, args, None, flags, {}, code, _Compiler
        )


@cache
def _digest_of_sources() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


class _Cache(caching.FunctionCache):
    """Numba's cache on disk, which goes stale with any source file of the package.

    Numba looks only at the kernel's own file, and so would miss a change to a helper or a constant.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        index = self._cache_file
        index._source_stamp = (index._source_stamp, _digest_of_sources())


def _cached(dispatcher: Any) -> Any:
    with suppress(RuntimeError):  # Numba found no writable folder for its cache.
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL and makes no arrays."""
    return _cached(_Kernel(function, is_inlined=False))


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that LLVM merges into the kernels that call it."""
    return _Kernel(function, is_inlined=True)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that makes arrays, which only Python may call. It is slower to compile."""
    return _cached(numba.njit(**_OPTIONS)(function))
