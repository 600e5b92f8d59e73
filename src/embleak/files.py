"""Write outputs so that they appear whole or not at all."""

import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from embleak.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def whole_file(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a file to fill, which then replaces `path`. A private one is for its owner only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        draft.touch(mode=0o600 if private else 0o666, exist_ok=False)
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)  # Some libraries replace the file that they are given.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def put_in_place(finished: Path, path: Path, *, private: bool = False) -> None:
    """Move a file there from a work folder, with the permissions that a new one would get."""
    with whole_file(path, private=private) as draft:
        finished.replace(draft)


def write_together(contents: Mapping[Path, str], *, private: Collection[Path]) -> None:
    """All are written before any replaces an older one, so a full disk leaves no mixture."""
    with ExitStack() as files:
        for path, content in contents.items():
            draft = files.enter_context(whole_file(path, private=path in private))
            draft.write_text(content, encoding="utf-8")


def check_output(path: Path, *, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before the long work, a file that cannot be written or that is also an input."""
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Give the name of a file.")
    if path.exists():
        if not path.is_file():
            raise InputError(f"The output {path} is not an ordinary file. Choose another name.")
        if any(path.samefile(source) for source in inputs):
            raise InputError(f"The output {path} is also an input. Choose another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you can write to.")
