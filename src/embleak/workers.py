"""Run independent jobs side by side: on this machine, or on a Dask cluster inside `using`."""

import ctypes
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from multiprocessing import current_process
from typing import TYPE_CHECKING

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from embleak import progress
from embleak.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

    from embleak.cluster import Cluster

type Scheduler = str | Client | None
type Mapper[Item, Result] = Callable[[Callable[[Item], Result], Iterable[Item]], Iterable[Result]]

# Each job holds its own working arrays, so more threads than this cost memory and gain little.
_MOST_THREADS = 8

_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def using(scheduler: Scheduler, *large: object) -> Iterator[None]:
    """Let `spread` use a Dask scheduler's address, or a client. Jobs may share what is `large`,
    such as a model, which then goes to each worker once."""
    if scheduler is None:
        yield
        return
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask. Install it: pip install 'dask[distributed]'")
    from embleak.cluster import connected

    with connected(scheduler, large) as cluster, _cluster.set(cluster):
        yield


def spread[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item], locally: Mapper[Item, Result] = map
) -> Iterator[Result]:
    """The results, in order. A job may run in another process, so it must change nothing here.

    Items are taken only a little ahead of the results, and need not all fit the memory.
    """
    cluster = _cluster.get()
    return iter((cluster.map if cluster else locally)(job, items))


def one_core() -> AbstractContextManager[object]:
    """For work in many small steps. Threads gain it little, and on a busy machine they spin while
    they wait for each other, which makes it several times slower."""
    return threadpool_limits(1)  # type: ignore[no-any-return]


def each[Item, Result](job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """In this process's threads, for jobs that release the interpreter's lock. Each gets a core."""
    pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
    try:
        with one_core():
            return list(pool.map(job, items))
    finally:
        pool.shutdown(cancel_futures=True)


def apart[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], description: str, *, here: bool = False
) -> list[Result]:
    """In processes, for jobs that spend much of their time in the interpreter. Not if `here`."""
    results = []
    # A cluster's worker may not start any.
    processes = 1 if here or len(items) < 2 or current_process().daemon else -1
    # Large arrays would otherwise go through temporary files, and arrive read-only.
    pool = Parallel(processes, return_as="generator", max_nbytes=None, initializer=reuse_memory)
    with progress.step(description, len(items)) as advance, warnings.catch_warnings():
        # joblib takes a process that has imported PyTorch for one that leaks, and replaces it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        for result in pool(map(delayed(job), items)):
            results.append(result)
            advance(1)
    return results


@cache
def reuse_memory() -> None:
    """For a worker's process. glibc hands large blocks back as soon as they are freed, and a model
    then spends a quarter of its time asking for them again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for option, size in {trim_threshold: 2**28, top_pad: 2**26, mmap_threshold: 2**25}.items():
            ctypes.CDLL(None).mallopt(option, size)
