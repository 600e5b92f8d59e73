"""The chance in a defence. Whoever can replay it can take the noise off, or undo the shuffle."""

import hashlib
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from embleak.errors import InputError
from embleak.files import PathLike, whole_file

_KEY_BYTES = 32
_NUMBERS_AT_ONCE = 2**20


@dataclass(frozen=True, repr=False)
class Secret:
    """Numbers come from SHAKE: an ordinary generator's state can be worked out from the noise on
    a few known sentences. A secret always gives the same ones, so take a `part` for each use."""

    key: bytes

    @classmethod
    def seeded(cls, seed: int) -> Secret:
        """For simulations only."""
        return cls(b"").part(seed)

    def part(self, *purpose: object) -> Secret:
        return Secret(hashlib.sha256(self.key + repr(purpose).encode()).digest())

    def uniform(self, count: int) -> NDArray[np.float64]:
        return np.asarray((np.frombuffer(self._bytes(8 * count), "<u8") // 2**12 + 0.5) / 2**52)

    def normal(self, *shape: int) -> NDArray[np.float32]:
        values = np.empty(math.prod(shape), dtype=np.float32)
        for start in range(0, len(values), _NUMBERS_AT_ONCE):
            block = values[start : start + _NUMBERS_AT_ONCE]
            drawn = np.frombuffer(self.part(start)._bytes(4 * len(block)), "<u4")
            block[:] = ndtri((drawn + 0.5) / 2**32)
        return values.reshape(shape)

    def axes(self, dim: int, count: int) -> NDArray[np.float32]:
        """Unit vectors at right angles, with every direction as likely: (dim, count)."""
        axes, triangle = np.linalg.qr(self.normal(dim, count).astype(np.float64))
        return np.asarray(axes * np.sign(triangle.diagonal()), dtype=np.float32)

    def _bytes(self, count: int) -> bytes:
        return hashlib.shake_128(self.key).digest(count)


@contextmanager
def secret_for(output: PathLike | None) -> Iterator[Secret]:
    """From the operating system. It is kept beside `output` until that is whole, so that a run
    which was stopped and its repeat never put two draws of noise on the same vectors."""
    if output is None:
        yield Secret(secrets.token_bytes(_KEY_BYTES))
        return
    release = Path(output)
    kept = release.with_name(f".{release.name}.secret")
    if not _is_unfinished(kept, release):
        with whole_file(kept, private=True) as draft:
            draft.write_bytes(secrets.token_bytes(_KEY_BYTES))
    try:
        yield Secret(kept.read_bytes())
    except InputError:  # The same command would only fail again.
        kept.unlink(missing_ok=True)
        raise
    kept.unlink(missing_ok=True)


def _is_unfinished(kept: Path, release: Path) -> bool:
    """Whether this user left it, no one else can read it, and no release has been made with it."""
    if not kept.is_file(follow_symlinks=False) or os.name != "posix":
        return False
    found = kept.stat()
    is_own = (found.st_uid, found.st_mode & 0o077, found.st_size) == (os.getuid(), 0, _KEY_BYTES)
    return is_own and not (release.exists() and release.stat().st_mtime >= found.st_mtime)
