"""A real scheduler and two workers, on loopback. Their results must be those of a local run."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import dask
import psutil
import pytest
import torch
from distributed import Client

from embleak import InputError, reproduce, tokens, words, workers
from embleak.reproduce.tokens import protocol
from embleak.text.public import lee_news

DASK = [sys.executable, "-m", "dask"]
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    found = ["--scheduler-file", folder / "scheduler.json", *PRIVATE]
    threads = str(torch.get_num_threads())
    environment = os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    environment["PYTHONPATH"] = str(Path(__file__).parents[1])
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1"]] * 2]
    started = [psutil.Popen([*DASK, *c, *found], cwd=folder, env=environment) for c in commands]
    try:
        with Client(scheduler_file=found[1], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for process in [one for p in started for one in (p, *p.children(recursive=True))]:
            process.kill()
        psutil.wait_procs(started)


@pytest.fixture
def scheduler(client):
    """Its address. The test must give it work, and leave nothing there."""

    def done():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    before = done()
    yield client.scheduler.address
    assert done() > before
    wait_until(lambda: not parcels(client))


def parcels(client):
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for names in plugins.values() for name in names if name.startswith("embleak")]


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Model:
    """Leaves a line in a file each time that it arrives somewhere."""

    def __init__(self, log):
        self.log = log

    def __reduce__(self):
        return eval, (
            f"open({str(self.log)!r}, 'a', 1).write(str(__import__('os').getpid()) + '\\n')",
        )


def test_a_model_goes_to_each_worker_once(scheduler, tmp_path):
    model = Model(tmp_path / "log")
    with workers.using(scheduler, model):
        for power in (2, 3):
            found = workers.spread(lambda n, p=power: (time.sleep(0.05), model, n**p), range(12))
            assert [result for *_, result in found] == [n**power for n in range(12)]
    arrivals = (tmp_path / "log").read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2


def test_encoding_and_inverting_survive_a_killed_worker(
    small, news, client, scheduler, short_parts, tmp_path
):
    def run(name, **more):
        tokens.encode(news, encoder=encoder, output=tmp_path / name, **more)
        tokens.invert(tmp_path / name, output=tmp_path / f"{name}.jsonl", **options, **more)
        return [(tmp_path / file).read_bytes() for file in (name, f"{name}.jsonl")]

    def die_once(*_):
        if os.getpid() != owner and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    encoder, options, owner, marker = small["encoder"], small, os.getpid(), tmp_path / "killed"
    with encoder.model.register_forward_hook(die_once):
        assert run("cluster", scheduler=scheduler) == run("local")
    assert marker.exists()
    client.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize("defence", [None, "quantise:8"])
def test_a_token_audit_is_the_same(small, news, client, scheduler, short_parts, defence):
    one, other = (
        tokens.audit(news[:2], sample=None, defence=defence, scheduler=given, **small).findings
        for given in (None, client)
    )
    assert replace(one, seconds={}) == replace(other, seconds={})


def untimed(comparison):
    return [replace(setting, seconds=0) for setting in comparison.findings.settings]


def test_a_sweep_of_defences_is_the_same(small, scheduler):
    one, other = (
        tokens.compare(lee_news()[:8], defences=["quantise:8"], sample=5, scheduler=given, **small)
        for given in (None, scheduler)
    )
    assert untimed(one) == untimed(other)


def test_shadow_runs_are_the_same(scheduler):
    items = lee_news()
    pretrained = words.train(items[200:], dimensions=16, min_count=1)
    options = {"pretrained": pretrained, "min_count": 1}
    release = words.train(items[:2], **options)
    one, other = (
        words.invert(release, public=items[20:90], attack="word-list", scheduler=given, **options)
        for given in (None, scheduler)
    )
    assert one.pairs == other.pairs != []


def test_a_sweep_of_word_defences_is_the_same(client, scheduler, monkeypatch):
    def lessen(patch):
        patch("embleak.words.attacker._FITTING_WORDS", 100)
        patch("embleak.words.attacker._CHECKING_WORDS", 100)
        patch("embleak.words.attacks.refine._MOST_ROUNDS", 1)

    lessen(monkeypatch.setattr)
    client.run(lambda: lessen(pytest.MonkeyPatch().setattr))
    monkeypatch.setattr("embleak.words.comparing._FEWEST_DOCUMENTS", 8)
    options = {"public": lee_news()[20:60], "defences": ["none"], "dimensions": 16, "max_risk": 0}
    one, other = (words.compare(lee_news()[:12], scheduler=s, **options) for s in (None, scheduler))
    assert untimed(one) == untimed(other)


def test_reproduction_cells_are_the_same(small_model, scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "_TESTED", (20, 20))
    # Training ends by its epochs. The clock would stop it at another step on a busy machine.
    monkeypatch.setattr(protocol, "_MINUTES", (60, 60))
    monkeypatch.setattr(protocol, "Effort", partial(protocol.Effort, epochs=10))
    (book := tmp_path / "book.txt").write_text("\n\n".join(lee_news()[:12]), encoding="utf-8")
    options = {"lines": [50, 60], "attacks": ["classify"], "quick": True, "encoder": small_model}
    one, other = (
        [cell["scores"] for cell in result.figures["cells"]]
        for result in (reproduce.invbert(book, scheduler=s, **options) for s in (None, scheduler))
    )
    assert one == other != []


def test_an_error_on_a_worker_is_raised_here(scheduler):
    def refuse(_):
        raise InputError("It is bad.")

    with pytest.raises(InputError, match="It is bad"), workers.using(scheduler):
        list(workers.spread(refuse, [1]))


def test_a_killed_command_leaves_no_job_on_the_cluster(client, scheduler):
    code = "from embleak import workers\nimport sys, time\nwith workers.using(sys.argv[1]):\n"
    code += "    print(*workers.spread(lambda n: n + 1, [1]), flush=True), time.sleep(99)"
    with subprocess.Popen([sys.executable, "-c", code, scheduler], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline().strip() == b"2"
        assert parcels(client)
        run.kill()


def test_a_wrong_address_is_bad_input(cli, small_model, tmp_path):
    (tmp_path / "a.txt").write_text("The fire.")
    command = ["tokens", "encode", "a.txt", "--encoder", small_model, "-o", "a.npz"]
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        result = cli(*command, "--scheduler", "nonsense://")
    assert (result.exit_code, "Cannot reach the scheduler" in result.output) == (2, True)
