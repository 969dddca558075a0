"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

from mdmanifold.kernels.cache import KernelCache
from mdmanifold.progress import announce

# Full fastmath would compile tests for NaN and infinity away.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _FirstCompilation(event.Listener):
    announced = False

    def on_start(self, happening: Any) -> None:
        if not self.announced and happening.data["dispatcher"].py_func.__module__.startswith("mdmanifold"):
            self.announced = True
            announce("Compiling code that has not run on this machine before. That takes some seconds, and is kept.")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher._cache = KernelCache(function)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the result on disk. Sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath=_FAST_MATH)


def strict_kernel(function: Callable[..., Any]) -> Any:
    """As `kernel`, with floating-point operations exactly as written."""
    return _compile(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A piece of a kernel. It has no entry point for Python, which shortens compilation.

    It cannot allocate, and so does not count references to its arrays, which would cost more than its arithmetic.
    """
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)(function)
