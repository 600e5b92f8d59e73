"""What is kept between runs: a job's finished parts, and the cache."""

import multiprocessing
import os

import numpy as np
import pytest

from embleak import InputError, cache
from embleak.comparison import Tested as Result
from embleak.comparison import sweep
from embleak.stats import Estimate, Risk
from embleak.work import Work

ARRAYS = {"a": np.arange(50_000.0), "b": np.ones((2, 3), dtype=np.int16).T, "c": np.array(7.0)}


def test_two_runs_do_not_share_a_work_folder(tmp_path):
    with Work.beside(tmp_path / "out") as first:
        first.file("a").touch()
        with pytest.raises(InputError, match="Another run"), Work.beside(tmp_path / "out") as other:
            other.file("a")
        assert first.file("a").exists()


@pytest.mark.parametrize("is_link", [False, True])
def test_a_work_folder_that_others_can_reach_is_refused(tmp_path, is_link):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs").chmod(0o700 if is_link else 0o755)
    if is_link:
        (tmp_path / ".out.work").symlink_to("theirs")
    else:
        (tmp_path / "theirs").rename(tmp_path / ".out.work")
    with pytest.raises(InputError, match="not private"), Work.beside(tmp_path / "out") as work:
        work.file("a")


def test_a_sweep_repeats_only_the_defences_that_it_lacks(tmp_path):
    rate, measured = Estimate(0.5, 0.25, 0.75), []

    def measure(name):
        measured.append(name)
        if measured == ["a", "b", "c"]:
            raise KeyboardInterrupt
        risk = Risk(1, 0.5, 1, "x") if name == "a" else None
        return Result(risk, None, {"x": rate}), rate, risk and rate

    def run(*settings):
        with Work.inside(tmp_path, *settings) as work:
            return [(s.defence, s.tested, s.token_neighbours) for s in sweep("abc", measure, work)]

    with pytest.raises(KeyboardInterrupt):
        run()
    resumed = run()
    assert "".join(measured) == "abcc"
    assert resumed == run()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EMBLEAK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("place", [3, 40, 2000, -1])
def test_an_entry_with_one_wrong_bit_is_rebuilt(folder, place):
    cache.save("readout", [], ARRAYS)
    assert np.array_equal(cache.cached("readout", [], pytest.fail)["a"], ARRAYS["a"])
    (path,) = folder.iterdir()
    damaged = bytearray(path.read_bytes())
    damaged[place] ^= 1
    path.write_bytes(damaged)
    assert list(cache.cached("readout", [], lambda: {"new": np.zeros(1)})) == ["new"]
    assert list(cache.load("readout", [])) == ["new"]


def keep_saving():
    for _ in range(100):
        cache.save("readout", [], ARRAYS)


def test_two_runs_can_share_an_entry(folder):
    cache.save("readout", [], ARRAYS)
    (other := multiprocessing.get_context("spawn").Process(target=keep_saving)).start()
    while other.is_alive():
        cache.save("readout", [], ARRAYS)
        assert np.array_equal(cache.load("readout", [])["a"], ARRAYS["a"])
    assert (other.exitcode, len(list(folder.iterdir()))) == (0, 1)


def test_the_cache_is_listed_and_cleared_of_its_own_files_alone(folder, cli):
    assert "0 files" in cli("cache").output
    cache.save("readout", [], ARRAYS)
    for name in ("model.safetensors", f".{os.urandom(8).hex()}.part"):
        (folder / name).touch()
    listed = cli("cache", "list").output
    assert all(part in listed for part in ("0.4 MB  readout", "unfinished", "2 files"))
    assert "Deleted 2 files" in cli("cache", "clear").output
    assert [path.name for path in folder.iterdir()] == ["model.safetensors"]
