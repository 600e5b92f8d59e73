"""Releases on disk: embleak's own safetensors file, and .npz with one array for each sequence."""

import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from embleak.errors import InputError, first_line
from embleak.files import whole_file
from embleak.tokens.release import Origin, Release

FORMAT = "embleak-tokens"
FORMAT_VERSION = 1

ReleaseSource = str | os.PathLike[str] | Release | Sequence[Tensor | NDArray[Any]]


def read_release(source: ReleaseSource) -> Release:
    """A release from a file, recognised by its content, or from one array for each sequence."""
    if isinstance(source, Release):
        return source
    if not isinstance(source, str | os.PathLike):
        return Release([_tensor(rows) for rows in source])
    path = Path(source)
    try:
        with path.open("rb") as file:
            head = file.read(9)
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _read_npz(path)
        if head[8:] == b"{":
            return _read_own(path)
    except OSError as error:
        raise InputError(f"Cannot read the release {path}: {error.strerror or error}.") from error
    except (SafetensorError, zipfile.BadZipFile, zlib.error, EOFError, MemoryError) as error:
        raise InputError(
            f"{path} is truncated or damaged ({first_line(error)}). Copy or write it again."
        ) from error
    raise InputError(
        f"{path} is {'not a release' if head else 'empty'}. Expected a .safetensors file from "
        "`embleak tokens encode`, or an .npz file with one (tokens, dimensions) array a sequence."
    )


def write_release(release: Release, path: Path) -> None:
    """Write .npz if the name ends so, and embleak's own format otherwise."""
    with whole_file(path) as draft:
        if path.suffix.lower() == ".npz":
            with draft.open("wb") as file:
                np.savez(file, *(rows.numpy() for rows in release.vectors))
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
            "defence": "none",
        }
        try:
            save_file(tensors, draft, metadata)
        except SafetensorError as error:
            raise InputError(f"Cannot write {path}: {first_line(error)}.") from error


def _read_own(path: Path) -> Release:
    with safe_open(path, framework="pt") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != FORMAT:
            raise InputError(
                f"{path} is a safetensors file that embleak did not write. Save your own vectors "
                "as .npz, with one (tokens, dimensions) array for each sequence."
            )
        if metadata.get("format_version") != str(FORMAT_VERSION):
            raise InputError(
                f"{path} has format version {metadata.get('format_version')}, and this embleak "
                f"reads version {FORMAT_VERSION}. Upgrade embleak."
            )
        vectors, lengths, documents = map(file.get_tensor, ("vectors", "lengths", "documents"))
    try:
        origin = Origin(metadata["encoder"], metadata["revision"], int(metadata["layer"]))
        sequences = vectors.split(lengths.tolist())
    except (KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged: its lengths or metadata do not fit its vectors. Write it again."
        ) from error
    return Release(sequences, documents.tolist(), origin, name=str(path))


def _read_npz(path: Path) -> Release:
    vectors = []
    with np.load(path, allow_pickle=False) as archive:
        for key in sorted(archive.files, key=_by_number):
            try:
                rows = archive[key]
            except ValueError as error:
                raise InputError(
                    f"{path}: '{key}' is damaged or holds pickled objects, which are never "
                    "loaded. Save the sequences with numpy.savez(file, *arrays)."
                ) from error
            if not isinstance(rows, np.ndarray):
                raise InputError(f"{path} is a zip or PyTorch file, not .npz. Use numpy.savez.")
            if rows.dtype.kind != "f":
                raise InputError(
                    f"{path}: '{key}' holds {rows.dtype} values, not vectors. Token ids or text "
                    "would give the text away with no attack at all. Keep only the vectors."
                )
            vectors.append(_tensor(rows))
    return Release(vectors, name=str(path))


def _by_number(key: str) -> list[str | int]:
    """Sort arr_10 after arr_9."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", key))]


def _tensor(rows: Tensor | NDArray[Any]) -> Tensor:
    if not isinstance(rows, Tensor):
        rows = np.asarray(rows)
        if rows.dtype.kind not in "fiub":
            raise InputError(f"The release holds {rows.dtype} values. Expected arrays of vectors.")
        rows = torch.from_numpy(np.require(rows, rows.dtype.newbyteorder("="), ["C", "W"]))
    # A model's output for one sequence has a batch axis in front.
    return (rows[0] if rows.ndim == 3 and len(rows) == 1 else rows).detach().cpu()
