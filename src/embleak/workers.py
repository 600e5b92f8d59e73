"""Run independent jobs side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each job holds its own working arrays, so more threads than this cost memory and gain little.
_MOST_THREADS = 8


def each(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """In threads, for jobs that release the interpreter's lock. Each gets one core."""
    pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
    try:
        with threadpool_limits(1):
            return list(pool.map(job, items))
    finally:
        pool.shutdown(cancel_futures=True)
