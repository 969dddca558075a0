"""One ordered map over pieces of work, on this machine's cores or on a Dask cluster.

Kernels are serial and release the GIL, and these threads are their only owner. That keeps Ctrl-C prompt and avoids
numba's threading layers, which hang after a fork or abort when called from several threads.
"""

import os
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import starmap
from typing import Any, TypeVar

from mdmanifold.errors import collected_warnings, warn
from mdmanifold.progress import track

T = TypeVar("T")
R = TypeVar("R")

_LARGEST_BATCH = 64  # pieces in one task of a cluster: a second or two of work
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _core_count() -> int:
    import joblib

    return joblib.cpu_count()  # honours affinity and container quotas


def thread_count() -> int:
    return _threads.get() or _core_count()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own copy of BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[Any]:
    """BLAS's own threads would fight ours for the cores, and make results depend on their number."""
    return _blas().limit(limits=1, user_api="blas")


def spans(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length` rows."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def ordered_map(function: Callable[[T], R], items: Sequence[T], label: str | None = None) -> Iterable[R]:
    """Yield `function(item)` in order, with few results in flight. A map within a map runs serially."""
    workers = thread_count()
    results = _threaded(function, items, workers) if workers > 1 and len(items) > 1 else map(function, items)
    return track(results, label, len(items))


def for_each(function: Callable[[T], object], items: Sequence[T], label: str | None = None) -> None:
    deque(ordered_map(function, items, label), maxlen=0)


@cache
def _pool(workers: int, _process: int) -> ThreadPoolExecutor:
    """Kept, since starting threads outlasts a small kernel; per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(workers, "mdmanifold", initializer=_threads.set, initargs=(1,))


def _threaded(function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    pool = _pool(workers, os.getpid())
    pending: deque[Future[tuple[R, list[str]]]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(_with_warnings, function, item))
            if len(pending) > 3 * workers:
                yield _warned(*pending.popleft().result())
        while pending:
            yield _warned(*pending.popleft().result())
    finally:
        wait([future for future in pending if not future.cancel()])


def _with_warnings(function: Callable[[T], R], item: T) -> tuple[R, list[str]]:
    """A worker's warnings travel with its result, to be given where the job runs, and in the order of the items."""
    with collected_warnings(withheld=True) as messages:
        return function(item), messages


def _warned(result: R, messages: list[str]) -> R:
    for message in messages:
        warn(message)
    return result


def cluster_map(client: Any, function: Callable[[T], R], items: Sequence[T], label: str | None = None) -> Iterable[R]:
    """As `ordered_map`, on the workers of a Dask client. The function travels once, and survives a worker's death."""
    return track(_distributed(client, function, items), label, len(items))


def _distributed(client: Any, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    workers = max(sum(client.nthreads().values()), 1)
    batches = spans(len(items), min(_LARGEST_BATCH, 1 + len(items) // (4 * workers)))
    # A task that returns the function can be run again if its worker dies; scattered data would be lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    pending: deque[Any] = deque()
    try:
        for batch in batches:
            pending.append(client.submit(_run_batch, shared, pickle.dumps(items[batch]), pure=False))
            if len(pending) > 8 * workers:  # so that neither the scheduler nor the results pile up
                yield from starmap(_warned, pending.popleft().result())
        while pending:
            yield from starmap(_warned, pending.popleft().result())
    finally:
        client.cancel([shared, *pending])


def _run_batch(function: Callable[[T], R], items: bytes) -> list[tuple[R, list[str]]]:
    _blas().limit(limits=1, user_api="blas")  # and left so: other threads of this worker may be at work
    with using_threads(1):
        return [_with_warnings(function, item) for item in pickle.loads(items)]
