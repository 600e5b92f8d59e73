"""Releases on disk: embleak's own format, and whatever an owner's script saved."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from embleak.errors import InputError, first_line
from embleak.files import whole_file
from embleak.text.corpus import files_in
from embleak.text.decode import read_text
from embleak.tokens import containers
from embleak.tokens.clear_text import ClearText, find_clear_text, sentence
from embleak.tokens.containers import Entry
from embleak.tokens.layouts import ONE_TABLE, find_layout, in_order
from embleak.tokens.release import Origin, Release

FORMAT = "embleak-tokens"
FORMAT_VERSION = 1
_NOT_THE_TEXT = ("readme", "licen", "config", "vocab", "merges", "tokenizer")

# Also an array of any library, or lists and mappings of them.
ReleaseSource = str | os.PathLike[str] | Release | Sequence[Any] | Mapping[str, Any] | Any


def read_release(source: ReleaseSource) -> Release:
    """From a file, a folder of shards, or arrays laid out as they would be in a file."""
    if isinstance(source, Release):
        return source
    if not isinstance(source, str | os.PathLike):
        release = _from_entries(list(containers.entries(source)), "`release`", "memory")
        lone = isinstance(source, list | tuple) and release.layout == ONE_TABLE
        return replace(release, layout="an array a sequence") if lone else release
    path = Path(source)
    if path.is_dir():
        return _read_folder(path)
    kind, found = containers.read_entries(path)
    return _from_entries(found, str(path), kind)


def release_files(source: ReleaseSource | None) -> list[Path]:
    return files_in(Path(source)) if isinstance(source, str | os.PathLike) else []


@contextmanager
def telling_of(clear: Mapping[str, ClearText]) -> Iterator[None]:
    """No refusal may hide that a file holds its text in the clear."""
    try:
        yield
    except InputError as error:
        if warning := sentence(list(clear.values())):
            raise type(error)(f"{error} {warning}") from error
        raise


def _read_folder(folder: Path) -> Release:
    """A file may be a shard, or hold only masks, ids or text for the shards beside it."""
    found: list[Entry] = []
    kinds: dict[str, None] = {}
    own = []
    for path in sorted(files_in(folder), key=lambda path: in_order(str(path))):
        place = path.relative_to(folder).with_suffix("").parts
        if path.suffix.lower() in (".txt", ".md", ".json", ".csv", ".tsv", ".yaml", ".log"):
            if not path.name.lower().startswith(_NOT_THE_TEXT):
                found.append((place, read_text(path, "latin-1").splitlines()))
            continue
        kind, entries = containers.read_entries(path)
        kinds[kind] = None
        if _is_own(entries):
            own.append(_own(dict(entries), str(path)))
        else:
            found += [((*place, *key), value) for key, value in entries]
    if not own:
        return _from_entries(found, str(folder), " and ".join(kinds))
    if len({shard.origin for shard in own}) > 1 or any(isinstance(v, Tensor) for _, v in found):
        raise InputError(f"{folder} mixes different releases. Give one at a time.")
    vectors = [rows for shard in own for rows in shard.vectors]
    clear = find_clear_text(found, sum(map(len, vectors)))
    return replace(own[0], vectors=vectors, documents=None, name=str(folder), clear=clear)


def _is_own(found: Sequence[Entry]) -> bool:
    return any(key == ("__metadata__", "format") and value == [FORMAT] for key, value in found)


def _from_entries(found: Sequence[Entry], name: str, kind: str) -> Release:
    if _is_own(found):
        return _own(dict(found), name)
    rows = (
        v.shape[:-1].numel() for _, v in found if isinstance(v, Tensor) and v.is_floating_point()
    )
    with telling_of(find_clear_text(found, sum(rows))):
        layout = find_layout(found, name, stacks_layers=kind == "HDF5")
        vectors, *other_layers = layout.layers
        release = Release(vectors, name=name)
    clear = find_clear_text(found, release.tokens)
    return replace(
        release, other_layers=other_layers, format=kind, layout=layout.description, clear=clear
    )


def write_release(release: Release, path: Path) -> None:
    """Write .npz if the name ends so, and embleak's own format otherwise."""
    with whole_file(path) as draft:
        if path.suffix.lower() == ".npz":
            with draft.open("wb") as file:
                np.savez(file, *(rows.float().numpy() for rows in release.vectors))
            return
        if release.origin is None or release.documents is None:
            raise InputError(f"{release.name} does not name its encoder. Save it as .npz.")
        tensors = {
            "vectors": torch.cat(list(release.vectors)),
            "lengths": torch.tensor([len(rows) for rows in release.vectors]),
            "documents": torch.tensor(release.documents),
        }
        metadata = {
            "format": FORMAT,
            "format_version": str(FORMAT_VERSION),
            "encoder": release.origin.encoder,
            "revision": release.origin.revision,
            "layer": str(release.origin.layer),
            "defence": release.origin.defence,
        }
        try:
            save_file(tensors, draft, metadata)
        except SafetensorError as error:
            raise InputError(f"Cannot write {path}: {first_line(error)}.") from error


def _own(found: Mapping[tuple[str, ...], Any], name: str) -> Release:
    metadata = {key[1]: value[0] for key, value in found.items() if key[0] == "__metadata__"}
    if metadata.get("format_version") != str(FORMAT_VERSION):
        raise InputError(
            f"{name} has format version {metadata.get('format_version')}, and this embleak "
            f"reads version {FORMAT_VERSION}. Upgrade embleak."
        )
    try:
        encoder, revision, layer, defence = (metadata[field.name] for field in fields(Origin))
        origin = Origin(encoder, revision, int(layer), defence)
        vectors, lengths, documents = (found[key,] for key in ("vectors", "lengths", "documents"))
        sequences = vectors.split(lengths.tolist())
    except (KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{name} is damaged: its lengths or metadata do not fit its vectors. Write it again."
        ) from error
    clear = find_clear_text(list(found.items()), len(vectors))
    return Release(sequences, documents.tolist(), origin, name, clear=clear, format=FORMAT)
