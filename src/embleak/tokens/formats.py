"""Releases on disk: embleak's own format, and whatever an owner's script saved."""

import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from embleak.errors import InputError
from embleak.files import put_in_place
from embleak.text.corpus import files_in
from embleak.text.decode import read_text
from embleak.tokens import containers, own_format
from embleak.tokens.clear_text import ClearText, find_clear_text, sentence, summed
from embleak.tokens.containers import Entry
from embleak.tokens.layouts import ONE_TABLE, find_layout, in_order, names_a_role
from embleak.tokens.parts import Lazy, in_shards, lengths_of
from embleak.tokens.release import Release
from embleak.tokens.tokenizer import Ids
from embleak.work import Work

_TEXT_SUFFIXES = (".txt", ".md", ".json", ".csv", ".tsv", ".yaml", ".log")
# A release with fewer numbers is read at once, and no longer depends on its file.
_FEW_NUMBERS = 2**24
_NOT_THE_TEXT = ("readme", "licen", "config", "vocab", "merges", "tokenizer")

# Also an array of any library, or lists and mappings of them.
ReleaseSource = str | os.PathLike[str] | Release | Sequence[Any] | Mapping[str, Any] | Any


def read_release(source: ReleaseSource) -> Release:
    """From a file, a folder of shards, or arrays laid out as they would be in a file."""
    if isinstance(source, Release):
        return source
    if isinstance(source, Lazy):  # Another release's `vectors`.
        return Release(source)
    if not isinstance(source, str | os.PathLike):
        release = _from_entries(list(containers.entries(source)), "`release`", "memory")
        lone = isinstance(source, list | tuple) and release.layout == ONE_TABLE
        return replace(release, layout="an array a sequence") if lone else release
    path = Path(source)
    return _held(_read_folder(path) if path.is_dir() else _read_file(path))


def _held(release: Release) -> Release:
    is_small = isinstance(release.vectors, Lazy) and release.tokens * release.dim < _FEW_NUMBERS
    return replace(release, vectors=release.vectors[:]) if is_small else release


def _read_file(path: Path) -> Release:
    if own := own_format.read_own(path):
        return own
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
    files = {}
    for path in sorted(files_in(folder), key=lambda path: in_order(str(path))):
        place = path.relative_to(folder).with_suffix("").parts
        if path.suffix.lower() not in _TEXT_SUFFIXES:
            files[path] = place
        elif not path.name.lower().startswith(_NOT_THE_TEXT):
            found.append((place, read_text(path, "latin-1").splitlines()))
    if own := [shard for path in files if (shard := own_format.read_own(path))]:
        if len(own) < len(files):
            raise InputError(f"{folder} mixes different releases. Give one at a time.")
        release = own_format.joined(own, folder)
    elif shards := _one_by_one(files, folder):
        release = shards
    else:
        kinds: dict[str, None] = {}
        for path, place in files.items():
            kind, entries = containers.read_entries(path)
            kinds[kind] = None
            found += [((*place, *key), value) for key, value in entries]
        return _from_entries(found, str(folder), " and ".join(kinds))
    return replace(release, clear={**release.clear, **find_clear_text(found, release.tokens)})


def _one_by_one(files: Mapping[Path, tuple[str, ...]], folder: Path) -> Release | None:
    """If each file is a release by itself, only one need be in memory at a time."""
    if len(files) < 2 or any(names_a_role("/".join(place)) for place in files.values()):
        return None
    paths, kinds = [path.absolute() for path in files], dict[str, None]()
    lengths, clears, shapes = [], [], set()
    for path in paths:
        try:
            shard = _read_file(path)
        except InputError:
            return None
        shapes.add((shard.dim, len(shard.other_layers)))
        if shard.layout == ONE_TABLE or len(shapes) > 1:
            return None
        lengths.append(lengths_of(shard.vectors))
        clears.append(shard.clear)
        kinds[shard.format] = None

    def load(layer: int, number: int) -> list[Tensor]:
        kind, found = containers.read_entries(paths[number])
        return find_layout(found, str(paths[number]), stacks_layers=kind == "HDF5").layers[layer]

    vectors, *others = (
        in_shards(partial(load, layer), lengths) for layer in range(1 + len(shard.other_layers))
    )
    clear = summed(clears, [int(part.sum()) for part in lengths])
    return Release(
        vectors, None, None, str(folder), others, clear, " and ".join(kinds), shard.layout
    )


def _from_entries(found: Sequence[Entry], name: str, kind: str) -> Release:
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


def write_npz(release: Release, path: Path, work: Work) -> Release:
    """An array for each sequence. Returns the release as that file holds it."""
    finished, where = work.file("npz"), path.absolute()
    finished.touch(0o600)
    with zipfile.ZipFile(finished, "w") as archive:
        for number, rows in enumerate(release.vectors):
            with archive.open(f"arr_{number}.npy", "w") as member:
                np.lib.format.write_array(member, rows.numpy())
    put_in_place(finished, path)

    def take(places: Ids) -> list[Tensor]:
        with np.load(where) as arrays:
            return [torch.from_numpy(arrays[f"arr_{at}"]) for at in places]

    vectors = Lazy(take, lengths_of(release.vectors))
    return _held(Release(vectors, release.documents, release.origin, str(path), format="npz"))
