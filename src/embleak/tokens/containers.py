"""The arrays and strings in a file, whichever library saved them. Nothing in a file is run."""

import json
import math
import pickle
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from torch import Tensor

from embleak.array_files import format_of
from embleak.errors import InputError, first_line
from embleak.text.decode import read_text

# A path of keys and numbers, and what stands there.
Entry = tuple[tuple[str, ...], Tensor | list[str]]

# Deflate packs no tighter than this.
_MOST_COMPRESSION = 1100
_DEEPEST = 12
_SMALL = 2**24  # bytes
_DAMAGE = (SafetensorError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


def read_entries(path: Path) -> tuple[str, list[Entry]]:
    """The file's format and its content, mapped into memory where the format allows."""
    try:
        if (name := format_of(path)) is None:
            raise InputError(
                f"{path} is {'not a file of token vectors' if path.stat().st_size else 'empty'}. "
                f"Expected one of: {', '.join(_READERS)}. Pickles are never loaded."
            )
        return name, list(entries(_READERS[name](path)))
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are never loaded. Save only "
            "tensors, in plain lists and dicts."
        ) from error
    except (*_DAMAGE, OSError, NotImplementedError, KeyError, OverflowError) as error:
        if isinstance(error, OSError) and error.strerror and error.filename:
            raise InputError(f"Cannot read the release {path}: {error.strerror}.") from error
        raise InputError(
            f"{path} is truncated or damaged ({first_line(error)}). Copy or write it again."
        ) from error


def entries(value: Any, path: tuple[str, ...] = ()) -> Iterator[Entry]:
    """The leaves of nested lists and mappings. A list of numbers or of strings is one leaf."""
    if len(path) > _DEEPEST:
        raise ValueError("it is nested too deeply")
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from entries(item, (*path, str(key)))
    elif isinstance(value, Tensor):
        if value.layout != torch.strided or value.is_meta:
            raise ValueError("it has a tensor without its values")
        # A broadcast tensor can stand for any amount of data.
        _refuse_promise(value.nbytes, max(value.untyped_storage().nbytes(), _SMALL))
        yield path, value.detach().cpu()
    elif isinstance(value, str | bytes):
        yield path, [_string(value)]
    elif isinstance(value, np.ndarray) and value.dtype.names:
        yield from entries({name: value[name] for name in value.dtype.names}, path)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        native = np.int64 if value.dtype.kind == "u" else value.dtype.newbyteorder("=")
        yield path, torch.from_numpy(np.require(value, native, ["C", "W", "A"]))
    elif isinstance(value, np.ndarray):
        yield from entries(value.ravel().tolist() if value.dtype.kind in "OSU" else [], path)
    elif isinstance(value, int | float):
        yield path, torch.tensor(float(value) if abs(value) >= 2**63 else value)
    elif isinstance(value, list | tuple) and value:
        if all(isinstance(item, str | bytes) for item in value):
            yield path, list(map(_string, value))
        elif (array := _numbers(value)) is not None:
            yield from entries(array, path)
        else:
            yield from entries(dict(enumerate(value)), path)


def _string(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")


def _numbers(value: list[Any] | tuple[Any, ...]) -> NDArray[Any] | None:
    """A list of numbers, or of equally long lists of them. Written-out floats were float32."""
    first = value[0]
    if isinstance(first, list) and first:
        first = first[0] if len(set(map(np.shape, value))) == 1 else None
    if not isinstance(first, int | float):
        return None
    array = np.array(value)
    return array.astype(np.float32) if array.dtype.kind in "fO" else array


def _refuse_promise(promised: int, held: int) -> None:
    if promised > held:
        raise ValueError(f"a header promises {promised:,} bytes, more than the file holds")


def _check_array(file: IO[bytes], size: int, path: Path) -> None:
    arrays = np.lib.format
    old = arrays.read_magic(file) == (1, 0)
    shape, _, dtype = (arrays.read_array_header_1_0 if old else arrays.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled objects, which are never loaded. Save sequences of different "
            "lengths with numpy.savez(file, *arrays)."
        )
    _refuse_promise(math.prod(shape) * dtype.itemsize, size - file.tell())
    file.seek(0)


def _npy(path: Path) -> Any:
    with path.open("rb") as file:
        _check_array(file, path.stat().st_size, path)
    return np.load(path, mmap_mode="c")


def _npz(path: Path) -> Any:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                raise InputError(f"{path} is a zip file, not .npz. Unpack it first.")
            held = min(member.compress_size, path.stat().st_size) * _MOST_COMPRESSION
            with archive.open(member) as file:
                _check_array(file, min(member.file_size, held), path)
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(file)
    return arrays


def _safetensors(path: Path) -> Any:
    with safe_open(path, framework="pt") as file:
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - not a dict
        return tensors | {"__metadata__": file.metadata() or {}}


def _pytorch(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(
                f"{path} is in the format of PyTorch before 1.6, which cannot be loaded safely. If "
                "you trust it, load it yourself and save it again with torch.save."
            )
    numbers = (np.dtype(code) for code in "?bBhilefd")
    arrays = [np.ndarray, np.dtype, np.zeros(0).__reduce__()[0], *map(type, numbers)]
    with torch.serialization.safe_globals(arrays):  # type: ignore[arg-type]
        return torch.load(str(path), "cpu", weights_only=True, mmap=True)


def _hdf5(path: Path) -> Any:
    import h5py

    found: dict[str, Any] = {}
    mapped = np.memmap(path, mode="c")

    def visit(name: str, item: Any) -> None:
        found.update({f"{name}/{key}": value for key, value in item.attrs.items()})
        if not isinstance(item, h5py.Dataset):
            return
        if item.external or item.is_virtual:
            raise InputError(f"{path} keeps its data in other files. Save it as one file.")
        held = min(item.id.get_storage_size(), len(mapped))
        _refuse_promise(item.nbytes, max(held * _MOST_COMPRESSION, _SMALL))
        if item.dtype.kind == "f" and (start := item.id.get_offset()) is not None:
            found[name] = np.ndarray(item.shape, item.dtype, mapped, start)
        else:
            found[name] = item[()]

    with h5py.File(path, "r") as file:
        visit("", file)
        file.visititems(visit)
    return found


def _parquet(path: Path) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import parquet

    def is_list(column: Any) -> bool:
        return isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)

    def convert(column: Any) -> Any:
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        if not is_list(column):
            numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            return (
                column.to_numpy(zero_copy_only=False) if numeric else column.drop_null().to_pylist()
            )
        sizes = pc.list_value_length(column).fill_null(0).to_numpy()
        inner = convert(column.flatten())
        if isinstance(inner, np.ndarray) and len(set(sizes)) == 1:
            return inner.reshape(len(sizes), sizes[0], *inner.shape[1:])
        return [inner[stop - size : stop] for size, stop in zip(sizes, sizes.cumsum(), strict=True)]

    table = parquet.read_table(path, memory_map=True)
    return {name: convert(table[at].combine_chunks()) for at, name in enumerate(table.column_names)}


def _json_lines(path: Path) -> Any:
    records = []
    for line in filter(str.strip, read_text(path, None).split("\n")):
        record = json.loads(line)
        try:  # BERT's extract_features.py
            features = record["features"]
            layers = [[layer["values"] for layer in token["layers"]] for token in features]
            record = {
                "tokens": [token["token"] for token in features],
                "layer": list(np.array(layers, dtype=np.float32).swapaxes(0, 1)),
            }
        except KeyError, TypeError:
            pass
        records.append(record)
    return records


_READERS: dict[str, Callable[[Path], Any]] = {
    "safetensors": _safetensors,
    "npy": _npy,
    "npz": _npz,
    "PyTorch": _pytorch,
    "HDF5": _hdf5,
    "Parquet": _parquet,
    "JSON Lines": _json_lines,
}
