"""The command: its subcommands, and how errors and warnings reach the terminal."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, TextIO

from cyclopts import App, CycloptsError, Parameter

from mdmanifold.cli.basins import basins
from mdmanifold.cli.cluster import cluster
from mdmanifold.cli.explain import explain
from mdmanifold.cli.export import export
from mdmanifold.cli.fes import fes
from mdmanifold.cli.maps import compare, embed, info, matrix, project
from mdmanifold.cli.report import report
from mdmanifold.errors import InputError
from mdmanifold.progress import showing_progress
from mdmanifold.version import __version__

app = App(
    name="mdmanifold",
    help="""Maps and free-energy landscapes from molecular-dynamics trajectories.""",
    help_epilogue="""Example:

    mdmanifold embed run.xtc --top protein.pdb -o cv.h5
    mdmanifold basins cv.h5 -o states""",
    version=__version__,
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative=()),
)
_COMMANDS: list[Any] = [embed, project, matrix, compare, fes, basins, cluster, explain, report, export, info]
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order, help_epilogue="")  # each has examples of its own


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        with warnings.catch_warnings(), showing_progress(), redirect_stdout(_Printing(sys.stdout)):
            warnings.showwarning = _show_warning
            app(
                arguments,
                exit_on_error=False,
                print_error=False,
                result_action="return_none",
            )
            sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See `mdmanifold {' '.join([*(error.command_chain or ()), '--help'])}`.", 2)
    except InputError as error:
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("The machine ran out of memory. Take fewer frames with --stride, or fewer atoms with --select.", 1)
    except BrokenPipeError:  # the reader of our output, such as head, has seen enough
        pass
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.", 1)
    except KeyboardInterrupt:
        return _fail("Interrupted. Earlier outputs are unchanged.", 130)
    return 0


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a queue's time limit also clears up partial files
    gc.set_threshold(500_000)  # imports make many objects and no garbage; searching them costs a fifth of a short job
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    status = run(sys.argv[1:])
    gc.freeze()  # and as much again at the exit
    try:
        sys.stdout.flush()
    except OSError:  # Python would try once more, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


class _Printing:
    """Standard output, whose failures say that they are its own."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        return self._attempt(self._stream.write, text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    @staticmethod
    def _attempt(action: Callable[..., Any], *arguments: str) -> Any:
        try:
            return action(*arguments)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(f"Could not write to standard output: {error.strerror}. Send it elsewhere.") from error


def _fail(message: str, status: int) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
