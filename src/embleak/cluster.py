"""A Dask cluster as a `map`. Only `workers.using` imports this, since Dask is an extra."""

import io
import logging
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

from embleak import __version__
from embleak.errors import InputError, first_line
from embleak.workers import reuse_memory

# Items out at once for each worker. More even out unequal jobs, and take the cluster's memory.
_AHEAD = 3
# Jobs seed the process's random numbers and put hooks on its model, so a worker runs one at a time.
_turn = threading.Lock()

log = logging.getLogger(__name__)


@contextmanager
def connected(scheduler: str | Client, large: Iterable[object]) -> Iterator[Cluster]:
    try:
        own = Client(scheduler, set_as_default=False) if isinstance(scheduler, str) else None
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach the scheduler '{scheduler}': {first_line(error)}. Give the address that "
            "`dask scheduler` prints. With tls://, Dask's configuration must name the certificates."
        ) from error
    with nullcontext(scheduler) if own is None else own as client:
        assert isinstance(client, Client)
        if not client.nthreads():
            log.warning("The scheduler has no workers yet. Jobs will wait for one.")
        cluster = Cluster(client, large)
        try:
            yield cluster
        finally:
            cluster.close()


class Cluster:
    """A job goes to each worker once, as a plugin, which also reaches those that join later."""

    def __init__(self, client: Client, large: Iterable[object]) -> None:
        self._client, self._run = client, f"embleak-{uuid.uuid4().hex}"
        self._shared = {id(value): value for value in large if value is not None}
        self._sent: set[str] = set()
        client.register_plugin(_Tidy(client.id, self._run), self._run)

    def map[Item, Result](
        self, job: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        self._shared[id(job)] = job
        running: deque[Future[bytes]] = deque()
        try:
            for item in items:
                # As bytes, so that the scheduler need not open them.
                call = self._pickled((job, item))
                with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                    running.append(self._client.submit(_work, __version__, call, pure=False))
                while len(running) > _AHEAD * max(len(self._client.nthreads()), 1):
                    yield pickle.loads(running.popleft().result())
            while running:
                yield pickle.loads(running.popleft().result())
        except (KilledWorker, CancelledError) as error:
            raise ConnectionError(
                f"The cluster gave up: {first_line(error)}. Check the workers' memory and their "
                "logs, and run the same command again."
            ) from error

    def close(self) -> None:
        if self._client.status == "running":
            for name in self._sent:
                self._client.unregister_worker_plugin(name)
            self._client.unregister_scheduler_plugin(self._run)

    def _pickled(self, whole: object) -> bytes:
        """With a name in place of each part that is sent once."""

        def name_of(value: object) -> str | None:
            if value is whole or id(value) not in self._shared:
                return None
            if (name := f"{self._run}-{id(value)}") not in self._sent:
                self._client.register_plugin(_Parcel(self._pickled(value)), name)
                self._sent.add(name)
            return name

        pickler = cloudpickle.Pickler(content := io.BytesIO())
        pickler.persistent_id = name_of
        pickler.dump(whole)
        return content.getvalue()


@dataclass
class _Parcel(WorkerPlugin):
    content: bytes

    @cached_property
    def opened(self) -> Any:
        value, self.content = _Unpickler(io.BytesIO(self.content)).load(), b""
        return value


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        parcel = get_worker().plugins[name]
        assert isinstance(parcel, _Parcel)
        return parcel.opened


@dataclass
class _Tidy(SchedulerPlugin):
    """A job can hold private text, which must not stay on the cluster if its command is killed."""

    client: str
    run: str

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            for name in [name for name in scheduler.worker_plugins if name.startswith(self.run)]:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)
            scheduler.remove_plugin(self.run)


def _work(version: str, call: bytes) -> bytes:
    if version != __version__:
        raise InputError(f"A worker has embleak {__version__}, not {version}. Install the same.")
    reuse_memory()
    with _turn:
        job, item = _Unpickler(io.BytesIO(call)).load()
        return bytes(cloudpickle.dumps(job(item)))
