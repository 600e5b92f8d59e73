"""Run independent jobs side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from embleak import progress

# Each job holds its own working arrays, so more threads than this cost memory and gain little.
_MOST_THREADS = 8


def one_core() -> AbstractContextManager[object]:
    """For work in many small steps. Threads gain it little, and on a busy machine they spin while
    they wait for each other, which makes it several times slower."""
    return threadpool_limits(1)  # type: ignore[no-any-return]


def each[Item, Result](job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """In threads, for jobs that release the interpreter's lock. Each gets one core."""
    pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
    try:
        with one_core():
            return list(pool.map(job, items))
    finally:
        pool.shutdown(cancel_futures=True)


def apart[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """In processes, for jobs that spend much of their time in the interpreter."""
    results = []
    with progress.step(description, len(items)) as advance:
        for result in Parallel(-1, return_as="generator")(map(delayed(job), items)):
            results.append(result)
            advance(1)
    return results
