"""``python -m sklearn_seqbm compile`` leaves no kernel for a first fit to compile."""

import sys

import numba.extending

from sklearn_seqbm.__main__ import main

# Only for models in older formats, for CPUs of one kind, or to compare speeds with.
NOT_NEEDED = ("sklearn_seqbm._saved", "sklearn_seqbm._compute.products")


def test_the_command_compiles_every_kernel(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["sklearn_seqbm", "compile"])
    main()
    kernels = {
        value
        for name, module in list(sys.modules.items())
        if name.startswith("sklearn_seqbm.")
        for value in vars(module).values()
        if numba.extending.is_jitted(value) and not value.__module__.startswith(NOT_NEEDED)
    }
    # A kernel that came from the cache has its callees built in, so they show no signature.
    compiled = [kernel for kernel in kernels if kernel.signatures]
    callees = set()
    while compiled:
        function = compiled.pop().py_func
        named = (function.__globals__.get(name) for name in function.__code__.co_names)
        compiled += [value for value in named if numba.extending.is_jitted(value)]
        callees.add(function)
    assert len(callees) > 30
    assert not [kernel.__name__ for kernel in kernels if kernel.py_func not in callees]
