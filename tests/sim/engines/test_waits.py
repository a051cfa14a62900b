"""No wait of an engine's is without end."""

import os
import signal

import psutil
import pytest

from tests.cluster.standing import wait_until
from veilmesh.protocols.core import registry
from veilmesh.protocols.runtime.link import Link
from veilmesh.sim import RunFailed, generate, run
from veilmesh.sim.engines import site
from veilmesh.sim.engines.base import Setup


@pytest.fixture
def stopped_site(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "key.pem").touch()
    setup = Setup(protocol="dgc-ldp", location=registry.location("dgc-ldp"))
    with site.Site(root, setup, "127.0.0.1") as opened:
        os.kill(opened.pid, signal.SIGSTOP)
        wait_until(lambda: psutil.Process(opened.pid).status() == psutil.STATUS_STOPPED)
        yield opened


@pytest.mark.parametrize("can_be_woken", [True, False])
def test_closing_ends_a_stopped_fork_server_and_clears_up(stopped_site, monkeypatch, can_be_woken):
    if not can_be_woken:
        monkeypatch.setattr("subprocess.Popen.send_signal", lambda *_: None)
        monkeypatch.setattr(site, "_FAREWELL_S", 1)
    stopped_site.close()
    assert not psutil.pid_exists(stopped_site.pid)
    assert not stopped_site.root.exists()


def test_commands_do_not_wait_for_ever_on_a_stopped_fork_server(stopped_site, monkeypatch):
    monkeypatch.setattr(site, "_COMMAND_S", 0.05)
    with pytest.raises(RunFailed, match="parent of the role processes"):  # noqa: PT012
        for _ in range(1 << 20):
            stopped_site.command()


@pytest.mark.wide
def test_the_virtual_engine_does_not_play_every_second_of_a_huge_wait(tmp_path, monkeypatch):
    beats, beat = [], Link.beat

    def counted(link):
        beats.append(1)
        assert len(beats) < 50_000
        return beat(link)

    monkeypatch.setattr(Link, "beat", counted)
    edges = generate.graph(tmp_path, nodes=20).edges
    waits = dict.fromkeys(("deadline", "patience"), 200_000) | {"timeout": 1_000_000}
    result = run("dgc-ldp", edges, engine="virtual", dropout=0.2, hosts=2, seed=1, **waits)
    assert result.summary.terminals.dropped == 4
    assert result.summary.time.network_s >= 200_000
    assert any("a heartbeat was played every 200 s" in note for note in result.summary.notes)
