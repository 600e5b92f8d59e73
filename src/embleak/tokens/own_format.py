"""embleak's own format for a release: a safetensors file, or a folder of such shards."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from embleak import progress
from embleak.errors import InputError
from embleak.files import put_in_place, whole_file
from embleak.tokens import containers
from embleak.tokens.clear_text import find_clear_text, summed
from embleak.tokens.parts import Lazy, in_shards, lengths_of
from embleak.tokens.release import Origin, Release, check_vectors
from embleak.tokens.tokenizer import Ids
from embleak.work import Work

FORMAT = "embleak-tokens"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_SHARD_BYTES = 10**9


@dataclass(frozen=True)
class Contents:
    """A release whose vectors have yet to be made."""

    lengths: Ids
    documents: Ids
    origin: Origin | None
    dim: int
    parts: Sequence[slice]
    make: Callable[[Sequence[slice]], Iterable[Tensor]]  # for each of some parts: (tokens, dim)
    key: object  # all that decides the vectors, or None if they must be made in one run
    activity: str

    def in_memory(self) -> Release:
        vectors: list[Tensor] = []
        with progress.step(self.activity, self.lengths.sum()) as advance:
            for part, rows in zip(self.parts, self.make(self.parts), strict=True):
                vectors += rows.split(self.lengths[part].tolist())
                advance(len(rows))
        return Release(vectors, self.documents.tolist(), self.origin)


def write_draft(contents: Contents, work: Work) -> Path:
    with progress.step(contents.activity, contents.lengths.sum()) as advance:
        return _complete(contents, contents.parts, work, advance)


def write_folder(contents: Contents, folder: Path, work: Work) -> None:
    starts = 4 * contents.dim * (contents.lengths.cumsum() - contents.lengths)
    with progress.step(contents.activity, contents.lengths.sum()) as advance:
        shards = [
            _complete(contents, list(parts), work, advance)
            for _, parts in groupby(contents.parts, lambda p: starts[p.start] // _SHARD_BYTES)
        ]
    names = [f"shard-{number:05}.safetensors" for number in range(len(shards))]
    # The manifest comes first, so that a folder which lacks a shard is refused.
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "shards": names}
    with whole_file(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    for shard, name in zip(shards, names, strict=True):
        put_in_place(shard, folder / name)


def _complete(
    contents: Contents, parts: Sequence[slice], work: Work, advance: Callable[[float], None]
) -> Path:
    """A file of these parts. The vectors come last in it, so its size tells which are done."""
    span = slice(parts[0].start, parts[-1].stop)
    head = _head(contents, span)
    sizes = np.array([0, *(contents.lengths[part].sum() for part in parts)])
    ends = len(head) + 4 * contents.dim * sizes.cumsum()
    path = work.file(contents.key, span, head)
    path.touch(0o600)
    with path.open("r+b") as file:
        done = int(ends[1:].searchsorted(path.stat().st_size, "right")) if contents.key else 0
        file.write(head)
        file.seek(file.truncate(int(ends[done])))
        advance(sizes[: done + 1].sum())
        for rows in contents.make(parts[done:]):
            file.write(np.ascontiguousarray(rows.numpy(), "<f4"))
            file.flush()
            os.fsync(file.fileno())
            advance(len(rows))
    return path


def _head(contents: Contents, span: slice) -> bytes:
    """All that precedes the vectors. The safetensors library writes only what is in memory."""
    lengths, origin = contents.lengths[span], contents.origin or Origin("", "", 0)
    metadata = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(origin)}
    count, tokens = len(lengths), int(lengths.sum())
    ends = [0, 8 * count, 16 * count, 16 * count + 4 * tokens * contents.dim]
    header = json.dumps(
        {
            "__metadata__": {key: str(value) for key, value in metadata.items()},
            "lengths": {"dtype": "I64", "shape": [count], "data_offsets": ends[:2]},
            "documents": {"dtype": "I64", "shape": [count], "data_offsets": ends[1:3]},
            "vectors": {"dtype": "F32", "shape": [tokens, contents.dim], "data_offsets": ends[2:]},
        }
    ).encode()
    header += b" " * (-len(header) % 8)
    numbers = np.concatenate([lengths, contents.documents[span]]).astype("<i8")
    return len(header).to_bytes(8, "little") + header + numbers.tobytes()


def read_own(path: Path) -> Release | None:
    """None for any other file. The vectors stay on disk."""
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
    except SafetensorError, OSError:
        return None
    if metadata.get("format") != FORMAT:
        return None
    _check_version(metadata.get("format_version"), path)
    try:
        encoder, revision, layer, defence = (metadata[field.name] for field in fields(Origin))
        origin = Origin(encoder, revision, int(layer), defence)
        with safe_open(path, "np") as file:
            arrays = {key: file.get_tensor(key) for key in {*file.keys()} - {"vectors"}}
            tokens, _ = file.get_slice("vectors").get_shape()
            file.get_slice("vectors")[:1]  # NumPy lacks some number types.
        lengths, documents = (
            arrays[key].astype(np.int64, casting="safe") for key in ("lengths", "documents")
        )
        if lengths.sum() != tokens or lengths.min() < 1 or documents.shape != (len(lengths),):
            raise ValueError
    except (KeyError, ValueError, TypeError, SafetensorError) as error:
        raise InputError(
            f"{path} is damaged: its lengths or metadata do not fit its vectors. Write it again."
        ) from error
    ends, where = lengths.cumsum(), path.absolute()

    def take(places: Ids) -> list[Tensor]:
        # Opened anew each time, since the pages that were read count as memory until it is closed.
        with safe_open(where, "np") as file:
            table = file.get_slice("vectors")
            spans = zip((ends - lengths)[places].tolist(), ends[places].tolist(), strict=True)
            vectors = [torch.from_numpy(table[start:stop]) for start, stop in spans]
        check_vectors(vectors, places.tolist(), str(path))
        return vectors

    clear = find_clear_text(list(containers.entries(arrays | {"__metadata__": metadata})), tokens)
    vectors = Lazy(take, lengths)
    return Release(vectors, documents.tolist(), origin, str(path), clear=clear, format=FORMAT)


def joined(shards: Sequence[Release], folder: Path) -> Release:
    """Without a manifest, they may be separate releases, which each number documents from 0."""
    if len({(shard.origin, shard.dim) for shard in shards}) > 1:
        raise InputError(f"{folder} mixes different releases. Give one at a time.")
    documents = None
    if (listed := _listed(folder / MANIFEST)) is not None:
        if odd := set(listed) ^ {Path(shard.name).name for shard in shards}:
            raise InputError(
                f"{folder} does not match its manifest: {min(odd)} is missing or does not belong. "
                "Copy or write the folder again."
            )
        documents = [number for shard in shards for number in shard.documents or ()]
    vectors = in_shards(lambda n: shards[n].vectors, [lengths_of(s.vectors) for s in shards])
    clear = summed([shard.clear for shard in shards], [shard.tokens for shard in shards])
    return replace(shards[0], vectors=vectors, documents=documents, name=str(folder), clear=clear)


def _listed(path: Path) -> list[str] | None:
    if not path.is_file():
        return None
    try:
        manifest = json.loads(path.read_bytes())
        if manifest.get("format") != FORMAT:
            return None
        version, names = manifest["format_version"], list(map(str, manifest["shards"]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged. Copy or write the folder again.") from error
    _check_version(version, path)
    return names


def _check_version(version: object, path: Path) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version}, and this embleak reads version "
            f"{FORMAT_VERSION}. Upgrade embleak."
        )
