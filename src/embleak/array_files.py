"""Tell the formats of token vectors apart, without the libraries that read them."""

import zipfile
from pathlib import Path


def format_of(path: Path) -> str | None:
    """By the content, whatever the name. None for any other, as for word vectors."""
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "PyTorch" if b"/data.pkl" in head or _is_torch_archive(path) else "npz"
    if head[8:9] == b"{" and not head[5:8].strip(b"\0"):
        return "safetensors"
    starts = {
        b"\x93NUMPY": "npy",
        b"\x89HDF": "HDF5",
        b"PAR1": "Parquet",
        b"\x80\x02\x8a\nl\xfc\x9cF": "PyTorch",
        b'{"': "JSON Lines",
        b'\xef\xbb\xbf{"': "JSON Lines",
    }
    return next((name for start, name in starts.items() if head.startswith(start)), None)


def _is_torch_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/data.pkl") for name in archive.namelist())
    except zipfile.BadZipFile, EOFError, ValueError, RuntimeError:
        return False
