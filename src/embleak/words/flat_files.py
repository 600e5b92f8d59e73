"""Files with a word and its numbers in each record: word2vec text and binary, GloVe and .vec."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from embleak.errors import InputError, first_line
from embleak.words.vectors import Matrix

log = logging.getLogger(__name__)

_HEADER = re.compile(rb"\s*(\d{1,10})[ \t]+(\d{1,6})\s*")
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_BYTES_AT_ONCE = 2**24
# Headers miscount by a few words, where a script dropped some. With more missing, a file was cut.
_MISCOUNT, _MISCOUNT_SHARE = 10, 0.25


def read_flat(
    file: io.BufferedIOBase, path: Path, advance: Callable[[], None]
) -> tuple[list[bytes], Matrix]:
    """The keys, not yet decoded, and their vectors."""
    first = file.readline(_BYTES_AT_ONCE).removeprefix(b"\xef\xbb\xbf")
    if re.search(rb"\d ?\r[^\r\n]", first):
        raise InputError(f"{path} ends its lines with CR alone. Save it with LF or CRLF.")
    header = _HEADER.fullmatch(first)
    lines = ([] if header else [first]) + file.readlines(2**16)
    numbers = [_numbers_at_end(line) for line in lines if line.strip()]
    stated, dim = map(int, header.groups()) if header else (0, min(numbers[:3], default=0))
    if not dim:
        raise InputError(
            f"{path} is not a file of word vectors. Expected word2vec text or binary, GloVe text, "
            "fastText .vec or .bin, or a gensim model."
        )
    blocks = chain([lines], iter(lambda: advance() or file.readlines(_BYTES_AT_ONCE), []))  # type: ignore[func-returns-value]
    if numbers and numbers[0] >= min(dim, 3):
        keys, vectors, ends_line = _read_text(blocks, dim, path, 2 if header else 1)
    else:
        keys, vectors, ends_line = *_read_binary(b"".join(lines) + file.read(), dim, path), True
    if (missing := stated - len(keys)) > 0:
        found = f"its header promises {stated:,} words, and it has {len(keys):,}"
        if missing > min(_MISCOUNT, _MISCOUNT_SHARE * stated + 1) or not ends_line:
            raise truncated(path, found)
        log.warning("%s may lack its end: %s.", path, found)
    return keys, vectors


def truncated(path: Path, sign: str) -> InputError:
    return InputError(f"{path} is truncated or damaged: {sign}. Copy or write it again.")


def _numbers_at_end(line: bytes) -> int:
    return len(list(takewhile(_NUMBER.fullmatch, reversed(line.split()[1:]))))


def _read_text(
    blocks: Iterator[list[bytes]], dim: int, path: Path, number: int
) -> tuple[list[bytes], Matrix, bool]:
    keys, parts, line = [], [], b""
    columns = {str(axis): pyarrow.float32() for axis in range(dim)}
    for block in blocks:
        rows = []
        for at, line in enumerate(block, number):
            key, _, row = line.rstrip().partition(b" ")
            if row.count(b" ") != dim - 1 or b"\t" in line:
                if not line.strip():
                    continue
                key, *fields = line.rsplit(None, dim)  # A key may have spaces in it.
                if len(fields) == dim - 1 and line[:1].isspace():  # It may even be one.
                    key, fields = b" ", [key.strip(), *fields]
                if len(fields) != dim or _numbers_at_end(key) > 1:
                    found = _numbers_at_end(line)
                    raise truncated(path, f"line {at:,} has {found} numbers, not {dim}")
                row = b" ".join(fields)
            keys.append(key)
            rows.append(row)
        number += len(block)
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.BufferReader(b"\n".join([*rows, b""]) or b"\n"),
                pyarrow.csv.ReadOptions(column_names=list(columns), block_size=2**22),
                pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
                pyarrow.csv.ConvertOptions(column_types=columns, null_values=[]),
            )
        except pyarrow.ArrowException as error:
            raise truncated(path, f"not every value is a number ({first_line(error)})") from error
        parts.append(np.stack([column.to_numpy() for column in table.columns], axis=1))
    return keys, np.concatenate(parts), line.endswith(b"\n")


def _read_binary(data: bytes, dim: int, path: Path) -> tuple[list[bytes], Matrix]:
    keys, rows, at, view = [], bytearray(), 0, memoryview(data)
    while (space := data.find(b" ", at)) >= 0 and space + 4 * dim < len(data):
        keys.append(data[at:space].lstrip(b"\r\n"))  # Some writers end each record with a newline.
        at = space + 1 + 4 * dim
        rows += view[space + 1 : at]
    if data[at:].strip():
        raise truncated(path, f"it ends in the middle of vector {len(keys) + 1:,}")
    return keys, np.frombuffer(rows, "<f4").reshape(-1, dim)
