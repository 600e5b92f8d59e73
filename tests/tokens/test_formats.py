import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import save_file

from embleak import InputError, tokens
from embleak.files import put_in_place
from embleak.tokens.formats import write_npz
from embleak.tokens.own_format import Contents, write_draft
from embleak.tokens.parts import lengths_of, parts_of
from embleak.tokens.release import Origin, Release
from embleak.work import Work

GOOD = np.ones((3, 4), dtype=np.float32)
METADATA = {"format": "embleak-tokens", "format_version": "1", "defence": "none"}
METADATA |= {"encoder": "some/model", "revision": "abc", "layer": "7"}


def numbered(count):
    vectors = [torch.full((2 + index % 3, 4), index + 1.0) for index in range(count)]
    return Release(vectors, [index // 5 for index in range(count)], Origin("some/model", "abc", 7))


def write_release(release, path):
    def make(parts):
        return (torch.cat(release.vectors[part]) for part in parts)

    lengths, documents = lengths_of(release.vectors), np.array(release.documents)
    contents = Contents(lengths, documents, release.origin, 4, parts_of(lengths), make, None, "")
    with Work.beside(path) as work:
        if path.suffix == ".npz":
            write_npz(release, path, work)
        else:
            put_in_place(write_draft(contents, work), path)


@pytest.mark.parametrize("name", ["a.safetensors", "a.npz"])
def test_a_release_reads_back_in_order_whatever_it_is_called(tmp_path, name):
    release = numbered(12)
    write_release(release, tmp_path / name)
    found = tokens.read_release((tmp_path / name).rename(tmp_path / "vectors.dat"))
    assert [rows.tolist() for rows in found.vectors] == [rows.tolist() for rows in release.vectors]


def test_format_version_1_is_written_and_read_as_documented(tmp_path):
    write_release(numbered(2), tmp_path / "new")
    with safe_open(tmp_path / "new", "np") as file:
        assert file.metadata() == METADATA
        assert set(file.keys()) == {"vectors", "lengths", "documents"}
    stored = {"vectors": GOOD, "lengths": np.array([1, 2]), "documents": np.array([0, 4])}
    save_file(stored, tmp_path / "old", METADATA)
    found = tokens.read_release(tmp_path / "old")
    assert [len(rows) for rows in found.vectors] == [1, 2]
    assert (found.documents, found.origin) == ([0, 4], Origin("some/model", "abc", 7))


@pytest.mark.parametrize(
    ("change", "lengths", "message"),
    [
        ({"format_version": "2"}, 3, "Upgrade"),
        ({}, 9, "damaged"),
    ],
)
def test_a_newer_or_damaged_release_is_refused(tmp_path, change, lengths, message):
    stored = {"vectors": GOOD, "lengths": np.array([lengths]), "documents": np.array([0])}
    save_file(stored, tmp_path / "a", METADATA | change)
    with pytest.raises(InputError, match=message):
        tokens.read_release(tmp_path / "a")


def test_npz_keys_sort_by_number_and_any_float_layout_reads(tmp_path):
    arrays = {"s10": (3 * GOOD)[None], "s2": (2 * GOOD).astype(">f8"), "s1": GOOD.astype("f2").T.T}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    assert [rows[0, 0] for rows in tokens.read_release(tmp_path / "a.npz").vectors] == [1, 2, 3]


@given(share=st.floats(0, 0.999), name=st.sampled_from(["cut.safetensors", "cut.npz"]))
def test_a_release_cut_anywhere_is_refused(tmp_path_factory, share, name):
    path = tmp_path_factory.getbasetemp() / name
    write_release(numbered(5), path)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=name):
        tokens.read_release(path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([], "no sequences"),
        ([GOOD, GOOD * np.nan], "sequence 1 holds NaN"),
        ([GOOD * np.inf], "infinite"),
        ([GOOD, GOOD[:, :3]], "3 dimensions"),
        ([GOOD[0]], "each sentence is not supported"),
        ([np.vstack([GOOD, 0 * GOOD, GOOD]), GOOD], "zero vectors amid"),
        ([np.ones((2, 70_000))], "limit is 65,536"),
        ([np.ones((2, 2, 2, 2, 4))], "axes"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", *arrays)
    with pytest.raises(InputError, match=message):
        tokens.read_release(tmp_path / "a.npz")


def test_nothing_is_unpickled(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.savez(tmp_path / "a.npz", np.array([Marker()]))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(Marker()))
    torch.save(Marker(), tmp_path / "c.npz")
    for name in ("a.npz", "b.npz", "c.npz"):
        with pytest.raises(InputError):
            tokens.read_release(tmp_path / name)
    assert not (tmp_path / "ran").exists()
