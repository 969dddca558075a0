"""Outputs appear whole or not at all, and never replace a file that is not an earlier output of their kind."""

import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from mdmanifold.errors import InputError


def claim(path: str | os.PathLike[str], is_ours: Callable[[Path], bool], inputs: Iterable[object] = ()) -> Path:
    """Check, before the long work, that `path` may be written. `is_ours` recognises an earlier output."""
    path = Path(path)
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it or choose another.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: no permission to write in {path.parent}. Choose another folder.")
    if path.exists():
        files = (item for item in inputs if isinstance(item, str | os.PathLike) and os.path.exists(item))
        if any(path.samefile(file) for file in files):
            raise InputError(f"{path} is an input of this job and will not be replaced. Choose another output name.")
        if not (path.is_file() and is_ours(path)):
            raise InputError(
                f"{path} exists and is not an earlier mdmanifold output of this kind, so it will not be replaced. "
                "Choose another output name, or move it away."
            )
        # Renaming over a file asks only for the folder's permission, and root passes any test of access.
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError(
                f"{path} is write-protected, so it will not be replaced. Choose another output name, or allow writing."
            )
    return path


class Destination:
    """The name that the user gave, or else `default` or its first numbered variant that is free.

    A variant must also be free with each of the companion suffixes.
    """

    def __init__(self, given: str | os.PathLike[str] | None, default: str, *companions: str) -> None:
        self._given, self._default, self._companions = given, Path(default), companions

    @property
    def likely(self) -> Path:
        """The name as things stand, to `claim` before the long work. Another job may yet take it."""
        return Path(self._given) if self._given else next(filter(self._is_free, self._variants()))

    @contextmanager
    def reserved(self) -> Iterator[Path]:
        """The name to write. Held only while writing, so that a job that is killed at its work blocks no name."""
        if self._given:
            yield Path(self._given)
            return
        for path in filter(self._is_free, self._variants()):
            marker = path.with_name(f".{path.name}.reserved")
            with _as_input_error(path):
                try:
                    marker.touch(exist_ok=False)  # atomic also on network file systems, where locks may not work
                except FileExistsError:
                    continue
            try:
                if self._is_free(path):  # the marker's last holder may have just finished
                    yield path
                    return
            finally:
                marker.unlink(missing_ok=True)

    def _variants(self) -> Iterator[Path]:
        yield self._default
        yield from (self._default.with_stem(f"{self._default.stem}_{number}") for number in count(2))

    def _is_free(self, path: Path) -> bool:
        return not any(map(os.path.lexists, [path, *map(path.with_suffix, self._companions)]))


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a hidden file to write, and move it to `path` once it is complete and on disk."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    with _as_input_error(path):
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # a private file stays private; there may be none, or no permissions at all
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _as_input_error(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Could not write {path}: {cause}. Any earlier file of that name is unchanged.") from error


def write_folder(
    folder: Path, files: Mapping[str, bytes], is_ours: Callable[[Path], bool], inputs: Collection[object] = ()
) -> None:
    """Replace an earlier output's files with these, and remove the rest of them, which would pass for current."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        _fill(folder, files, is_ours, inputs)
    except BaseException:
        for each in new:
            with suppress(OSError):
                each.rmdir()
        raise


def _fill(
    folder: Path, files: Mapping[str, bytes], is_ours: Callable[[Path], bool], inputs: Collection[object]
) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    stale = [path for path in folder.iterdir() if path.name not in files and path.is_file() and is_ours(path)]
    for path in *stale, *(folder / name for name in files):
        claim(path, is_ours, inputs)
    with ExitStack() as stack:  # nothing is replaced until everything is written
        for name, content in files.items():
            stack.enter_context(writing(folder / name)).write_bytes(content)
    for path in stale:
        path.unlink()
