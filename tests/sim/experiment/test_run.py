"""`veilmesh.sim.run`, and the options that it shares with the command line."""

import asyncio
import gc
import threading
from types import SimpleNamespace

import psutil
import pytest

from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.sim import InputError, generate, run
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    return generate.checkins(tmp_path_factory.mktemp("visits"), users=6, places=30, visits=4).train


@pytest.mark.wide
@pytest.mark.parametrize("runs", [5, 30])
def test_many_runs_leave_no_child_descriptor_or_thread(visits, runs):
    def once():
        return run("cdmf", visits, plaintext=True, epochs=1, seed=1).output.to_csv()

    async def inside_a_loop():
        return once()

    def held():
        gc.collect()
        me = psutil.Process()
        return me.children(recursive=True), me.num_fds(), threading.active_count()

    expected, before = once(), held()
    assert {once() for _ in range(runs - 2)} | {asyncio.run(inside_a_loop())} == {expected}
    assert held() == before


@pytest.mark.wide
def test_one_process_a_user_runs_or_is_refused_with_an_estimate(visits, monkeypatch):
    result = run("cdmf", visits, plaintext=True, hosts="all")
    assert [process.role for process in result.summary.processes].count("host") == 6
    assert list(result.output.columns) == ["user", "rank", "item"]
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=50 << 20))
    with pytest.raises(InputError, match=r"8 processes need about 0\.1 GiB.*about 4 would fit"):
        run("cdmf", visits, plaintext=True, hosts="all")


def test_flags_win_over_the_file_and_the_file_over_the_preset(tmp_path):
    config = tmp_path / "run.toml"
    config.write_text('preset = "paper"\nepochs = 7\nwalk-steps = 2\nitems = "places.csv"\n')
    options, settings = resolve(CDMF, RunOptions, {"config": config, "epochs": "3", "hosts": "4"})
    assert (settings.walk, settings.walk_steps, settings.epochs) == ("tree", 2, 3)
    assert (options.hosts, options.items) == (4, tmp_path / "places.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 2", r"run\.toml: epoch is not an option of cdmf"),
        ("epochs = 2.5", r"run\.toml: epochs: 2\.5 will not do"),
        ("\nepochs =", r"run\.toml: .*line 2|end of document"),
        ('preset = "fast"', "no preset 'fast'; it has paper"),
    ],
)
def test_a_bad_config_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        resolve(CDMF, RunOptions, {"config": tmp_path / "run.toml"})


def test_an_option_of_another_protocol_is_refused(visits):
    with pytest.raises(InputError, match="--labels is not an option of cdmf"):
        run("cdmf", visits, labels=visits)
    with pytest.raises(InputError, match="unknown protocol 'cdfm'; choose from"):
        run("cdfm", visits)


def test_numbers_are_read_as_people_type_them():
    options, settings = resolve(CDMF, RunOptions, {"holdout": ".2", "epochs": "+3", "hosts": "02"})
    assert (options.holdout, settings.epochs, options.hosts) == (0.2, 3, 2)
    with pytest.raises(InputError, match=r"'0,2' will not do \(it must be a number, such as 0\.5"):
        resolve(CDMF, RunOptions, {"holdout": "0,2"})
