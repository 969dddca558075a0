"""Compiled kernels on disk. What is stale, damaged or cannot be written only costs a compilation.

numba's own cache watches one source file per kernel, though helpers and constants from other files are compiled in.
It also runs whatever its index points to, and jobs on different processors can give two entries the same file.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

_IMPORT = re.compile(r"^(?:from (\S+) )?import (\([^)]*\)|.*)", re.MULTILINE)
_DIGEST_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Entries(Path(self.cache_path, self._impl.filename_base), _stamp(function.__module__))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that compiling needs, which takes longer than a small job."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _Entries:
    """A file for each signature and processor. It starts with a digest of the sources and of its own content."""

    def __init__(self, stem: Path, stamp: bytes) -> None:
        self._stem, self._stamp = stem, stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:_DIGEST_SIZE] == self._digest(content[_DIGEST_SIZE:]):
                stored_key, code = pickle.loads(content[_DIGEST_SIZE:])
                return code if stored_key == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        payload, path = serialize.dumps((key, code)), self._path(key)
        path.unlink(missing_ok=True)  # it may be another user's, in a shared folder
        path.write_bytes(self._digest(payload) + payload)

    def flush(self) -> None:
        for path in self._stem.parent.glob(f"{self._stem.name}.*.nbc"):
            path.unlink()

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._stamp + payload).digest()


@cache
def _stamp(module: str) -> bytes:
    """A digest of numba's version, the module, and all that it imports of its own package, however indirectly."""
    package, reached = module.partition(".")[0], [module]
    digest = hashlib.sha256(numba.__version__.encode())
    for name in reached:
        source, imports = _read(name)
        digest.update(source)
        reached += [other for other in imports if other.partition(".")[0] == package and other not in reached]
    return digest.digest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's source, and the modules that it imports at its top level."""
    path = getattr(sys.modules.get(module), "__file__", None)
    source = Path(path).read_bytes() if path else b""
    names = []
    for parent, listed in _IMPORT.findall(source.decode(errors="replace")):
        names += [parent, *(f"{parent}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", listed))]
    return source, [name for name in names if name in sys.modules]
