"""What mdmanifold raises and warns when the cause lies with the input or the machine."""

import importlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from mdmanifold.memory import free_memory, ulimits

P = ParamSpec("P")
R = TypeVar("R")

# The lists that a warning joins, and whether it is kept from the user.
_collectors: ContextVar[tuple[tuple[list[str], ...], bool]] = ContextVar("collectors", default=((), False))


class InputError(ValueError):
    """A problem the user can fix. The message names the file, the cause and the remedy."""


class InputWarning(UserWarning):
    """Something the user should know before trusting the result."""


def warn(message: str) -> None:
    collectors, withheld = _collectors.get()
    for messages in collectors:
        if message not in messages:
            messages.append(message)
    if not withheld:
        warnings.warn(message, InputWarning, stacklevel=3)


@contextmanager
def collected_warnings(*, withheld: bool = False) -> Iterator[list[str]]:
    """A list that grows by each distinct message given to `warn`, whatever Python's filters do with it.

    That includes those from the threads and clusters of `parallel`, but not those of another job in this process.
    `withheld` ones reach neither the user nor an enclosing collection.
    """
    messages: list[str] = []
    outer, quiet = ((), True) if withheld else _collectors.get()
    token = _collectors.set(((*outer, messages), quiet))
    try:
        yield messages
    finally:
        _collectors.reset(token)


def keeping_warnings(job: Callable[P, R]) -> Callable[P, R]:
    """Add what a job warns of to the `warnings` of the dataclass that it returns."""

    @wraps(job)
    def run(*arguments: P.args, **keywords: P.kwargs) -> R:
        with collected_warnings() as messages:
            made: Any = job(*arguments, **keywords)
        return replace(made, warnings=tuple(dict.fromkeys([*messages, *made.warnings])))

    return run


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse, before it starts, a job that cannot fit in memory."""
    if n_bytes < 1e8 and not ulimits():  # asking takes longer than a small job
        return
    free, limit = free_memory()
    if n_bytes > free:
        way_out = f" under {limit}. Raise that limit, or make the job smaller" if limit else ""
        raise InputError(
            f"{job} needs about {_amount(n_bytes)} of memory, and {_amount(free)} is free{way_out}. {remedy}"
        )


def _amount(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e8 else f"{n_bytes / 1e6:.1f} MB"


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs {module}. Install it by running, in the mdmanifold folder: pip install ".[{extra}]"'
        ) from error
