"""The finished parts of a long job, kept so that the same command goes on where it stopped."""

import gzip
import json
import logging
import os
import shutil
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from embleak import __version__, workers
from embleak.cache import digest
from embleak.errors import InputError
from embleak.files import PathLike, whole_file

log = logging.getLogger(__name__)


class Work:
    """A folder that only its owner can enter. It is made when it is first needed, and goes when
    the job is done. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None = None, *settings: object) -> None:
        """`settings` are all that decides every part's result, short of the part itself."""
        self._folder, self._settings = folder, digest([__version__, *settings])
        self._lock: FileLock | None = None
        self._made: list[Path] = []

    @classmethod
    def beside(cls, output: PathLike | None, *settings: object) -> Self:
        path = None if output is None else Path(output)
        return cls(path and path.with_name(f".{path.name}.work"), *settings)

    @classmethod
    def inside(cls, output: PathLike | None, *settings: object) -> Self:
        return cls(None if output is None else Path(output, ".embleak.work"), *settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._folder is None or self._lock is None:
            return
        self._lock.release()
        if error and not isinstance(error, InputError):  # Bad input would only fail again.
            log.warning(
                "Run the same command to go on from the work in %a. It is as private as the text.",
                str(self._folder),
            )
            return
        shutil.rmtree(self._folder, ignore_errors=True)
        for parent in self._made:
            with suppress(OSError):  # It has the output in it.
                parent.rmdir()

    def file(self, *key: object) -> Path:
        """`key` is all that decides the content."""
        folder = self._folder
        assert folder
        if self._lock is None:
            self._made = [parent for parent in folder.parents if not parent.exists()]
            folder.mkdir(0o700, parents=True, exist_ok=True)
            found = folder.lstat()
            if os.name == "posix" and (found.st_uid != os.getuid() or found.st_mode & 0o077):
                raise InputError(f"{folder} is not private to you. Delete it, or write elsewhere.")
            lock = FileLock(folder / "lock", timeout=0, mode=0o600)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(f"Another run is working in {folder}. Wait for it.") from None
            self._lock = lock
        return folder / digest([self._settings, *key])

    def spread[Item, Result](
        self,
        job: Callable[[Item], Result],
        items: Iterable[Item],
        key: Callable[[Item], object],
        read: Callable[[Any], Result],
    ) -> Iterator[Result]:
        """Like `workers.spread`, but nothing is done twice. `read` makes a result of its JSON."""
        if self._folder is None:
            yield from workers.spread(job, items)
            return
        waiting: deque[tuple[Path, bool]] = deque()

        def unfinished() -> Iterator[Item]:
            for item in items:
                path = self.file(key(item))
                waiting.append((path, _load(path) is not None))
                if not waiting[-1][1]:
                    yield item

        def finished() -> Iterator[Result]:
            while waiting and waiting[0][1]:
                yield read(_load(waiting.popleft()[0]))

        for result in workers.spread(job, unfinished()):
            with whole_file(next(p for p, done in waiting if not done), private=True) as draft:
                draft.write_bytes(packed(result))
            yield from finished()
            waiting.popleft()
            yield result
        yield from finished()


def packed(value: object) -> bytes:
    """Arrays and dataclasses too, as JSON with a checksum."""
    text = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else vars(v))
    return gzip.compress(text.encode(), 1)


def unpacked(content: bytes) -> Any:
    return json.loads(gzip.decompress(content))


def _load(path: Path) -> Any:
    try:
        return unpacked(path.read_bytes())
    except OSError, EOFError, ValueError, zlib.error:
        return None
