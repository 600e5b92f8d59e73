"""Token vectors as people save them, written with the real libraries."""

import io
import json
import zipfile

import h5py
import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from safetensors.numpy import save_file
from torch.nn.utils.rnn import pad_sequence

import embleak
from embleak import InputError, tokens

RNG = np.random.default_rng(0)
LENGTHS = np.array([3 + n * 5 % 7 for n in range(12)])
ROWS = [RNG.normal(size=(length, 8)).astype(np.float32) for length in LENGTHS]
IDS = [RNG.integers(1000, 30_000, length) for length in LENGTHS]
WORDS = [[f"w{token}" for token in ids] for ids in IDS]
TEXTS = [f"And so we said {' '.join(words)}" for words in WORDS]
FLAT = np.vstack(ROWS)


def padded(rows, filler=0.0):
    return pad_sequence([torch.tensor(r) for r in rows], True, filler).numpy()


BLOCK, MASK = padded(ROWS, 0.5), padded([np.ones(n, int) for n in LENGTHS])


def torch_file(value):
    return lambda path: torch.save(value, path)


def npz(*arrays, **named):
    def write(path):
        with path.open("wb") as file:
            np.savez(file, *arrays, **named)

    return write


def npy(array):
    def write(path):
        with path.open("wb") as file:
            np.save(file, array)

    return write


def hdf5(arrays, **options):
    def write(path):
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, **options)

    return write


def table(**columns):
    return lambda path: parquet.write_table(pa.table(columns), path)


def json_lines(records):
    return lambda path: path.write_text("".join(json.dumps(r) + "\n" for r in records))


def folder(files):
    def write(path):
        path.mkdir()
        for name, writer in files.items():
            writer(path / name)

    return write


def features(rows, words):
    layers = ([{"index": -n, "values": (n * row).tolist()} for n in (1, 2)] for row in rows)
    return {"linex_index": 0, "features": [{"token": w, "layers": next(layers)} for w in words]}


def tensors(**arrays):
    return {name: torch.tensor(array) for name, array in arrays.items()}


STACKS = {str(n): np.stack([rows, 2 * rows, 3 * rows]) for n, rows in enumerate(ROWS)}
NESTED = [rows.tolist() for rows in ROWS]
# How it is written, and what it holds in the clear.
LAYOUTS = {
    "npy, zeros": (npy(padded(ROWS)), []),
    "npz, one each": (npz(*ROWS), []),
    "npz, mask": (npz(x=BLOCK, attention_mask=MASK, token_type_ids=0 * MASK), []),
    "npz, float mask": (npz(x=BLOCK, mask=MASK.astype("f4")), []),
    "npz, lengths": (npz(x=BLOCK, lengths=LENGTHS, labels=LENGTHS % 2), []),
    "npz, offsets": (npz(x=FLAT, offsets=np.append(0, LENGTHS.cumsum())), []),
    "npz, unnamed ids": (npz(padded(ROWS), padded(IDS).astype("u2")), ["token ids"]),
    "npz, text": (npz(*ROWS, notes=np.array(TEXTS)), ["text"]),
    "pt, list": (torch_file([torch.tensor(rows)[None] for rows in ROWS]), []),
    "pt, arrays": (torch_file(ROWS), []),
    "pt, batches": (torch_file([torch.tensor(padded(ROWS[n : n + 5])) for n in (0, 5, 10)]), []),
    "pt, model output": (
        torch_file(
            tensors(last_hidden_state=BLOCK, pooler_output=BLOCK[:, 0], attention_mask=MASK)
            | tensors(input_ids=padded(IDS))
        ),
        ["token ids"],
    ),
    "pt, hidden states": (
        torch_file({"hidden_states": (torch.tensor(BLOCK), 2 * torch.tensor(BLOCK)), "mask": MASK}),
        [],
    ),
    "pt, records": (
        torch_file([{"tokens": w, "vectors": r} for w, r in zip(WORDS, ROWS, strict=True)]),
        ["token strings"],
    ),
    "safetensors, flat": (lambda path: save_file({"x": FLAT, "n": LENGTHS}, path), []),
    "safetensors, metadata": (
        lambda path: save_file({"x": padded(ROWS)}, path, {"source": " ".join(TEXTS)}),
        ["text"],
    ),
    "HDF5, layers": (hdf5(STACKS), []),
    "HDF5, compressed": (hdf5({str(n): r for n, r in enumerate(ROWS)}, compression="gzip"), []),
    "HDF5, ELMo": (
        hdf5(STACKS | {"sentence_to_index": [json.dumps({t: n for n, t in enumerate(TEXTS)})]}),
        ["text"],
    ),
    "HDF5, text as keys": (hdf5({f"{n} {TEXTS[n]}": r for n, r in enumerate(ROWS)}), ["text"]),
    "extract_features": (
        json_lines(list(map(features, ROWS, WORDS, strict=True))),
        ["token strings"],
    ),
    "JSON Lines": (json_lines([{"id": n, "embedding": r} for n, r in enumerate(NESTED)]), []),
    "Parquet, nested": (table(text=TEXTS, vectors=NESTED, file=["a.txt"] * 12), ["text"]),
    "Parquet, a row a token": (
        table(sentence=np.repeat(range(12), LENGTHS), vector=FLAT.tolist(), t=np.hstack(WORDS)),
        ["token strings"],
    ),
    "Parquet, labels": (
        table(
            sentence=np.repeat(range(12), LENGTHS),
            v=FLAT.tolist(),
            sentence_name=np.repeat([f"s{n}" for n in range(12)], LENGTHS),
        ),
        [],
    ),
    "folder, one each": (folder({f"s{n}.npy": npy(r) for n, r in enumerate(ROWS)}), []),
    "folder, shards": (folder({"p10.npz": npz(*ROWS[7:]), "p9.npz": npz(*ROWS[:7])}), []),
    "folder, side files": (
        folder(
            {"x.npy": npy(BLOCK), "mask.npy": npy(MASK), "input_ids.npy": npy(padded(IDS))}
            | {"lines.txt": lambda path: path.write_text("\n".join(TEXTS))}
        ),
        ["text", "token ids"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_sequences_and_shows_its_clear_text(layout, tmp_path):
    write, clear = LAYOUTS[layout]
    write(tmp_path / "vectors")
    release = tokens.read_release(tmp_path / "vectors")
    assert [rows.tolist() for rows in release.vectors] == NESTED
    assert sorted(found.kind for found in release.clear.values()) == clear
    inspection = embleak.inspect(tmp_path / "vectors")
    assert (inspection.sequences, inspection.vectors, inspection.dim) == (12, len(FLAT), 8)
    assert inspection.gives_text_away == bool(clear)
    assert WORDS[0][0] not in str(inspection)


@given(layout=st.sampled_from([n for n in LAYOUTS if "folder" not in n]), data=st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path_factory, layout, data):
    path = tmp_path_factory.mktemp("damaged") / "vectors"
    LAYOUTS[layout][0](path)
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at:] = data.draw(st.sampled_from([b"", b"\xff" + content[at + 1 :]]))
    path.write_bytes(content)
    try:
        outcome = tokens.read_release(path).name
    except InputError as error:
        outcome = str(error)
    assert str(path) in outcome


def test_a_header_that_promises_too_much_is_refused(tmp_path):
    header = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (10**7, 512, 768)}
    np.lib.format.write_array_header_1_0(header, shape)
    (tmp_path / "a.npy").write_bytes(header.getvalue() + bytes(100))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("0", shape["shape"], "f4", chunks=(1, 8, 768))
    torch.save(torch.ones(1).expand(shape["shape"]), tmp_path / "a.pt")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="promises"):
            tokens.read_release(path)


def test_the_old_pytorch_format_is_refused_by_name(tmp_path):
    torch.save(torch.ones(3, 4), tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r"before 1\.6"):
        tokens.read_release(tmp_path / "a.pt")


def test_a_refusal_still_tells_of_text_in_the_clear(tmp_path):
    json_lines([{"text": text, "embedding": [0.5] * 8} for text in TEXTS])(tmp_path / "a")
    with pytest.raises(InputError, match=r"not make it harmless.* in the clear, as text"):
        tokens.read_release(tmp_path / "a")


def test_inspect_describes_word_vectors_too(cli, tmp_path):
    (tmp_path / "w.txt").write_text("2 3\ncat 1 2 3\ndog 4 5 6\n")
    assert "2 vectors: 3 dimensions" in cli("inspect", "w.txt").output
    assert cli("inspect", "missing").exit_code == 2
