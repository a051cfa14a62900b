"""Real processes, with each peer in a network namespace where only the servers can be called.

`python -m tests.relay.test_namespaces SECONDS` counts an idle peer's bytes on its interface.
Both need root and iproute2. The servers' side is a namespace made for the purpose too.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.cluster.standing import VEILMESH, Standing, succeeds, veilmesh, wait_until
from veilmesh.sim import generate

SERVERS = "10.78.0.1"
PEERS = ("ann", "bob")
LOSS = re.compile("learned alone|(was|been) left out")  # of a tour
_INSIDE = ["unshare", "--net", sys.executable, "-m", "tests.relay.test_namespaces", "inside"]


@pytest.mark.long
def test_peers_that_cannot_be_reached_run_sleep_and_move(tmp_path):
    subprocess.run([*_INSIDE, tmp_path], check=True)


def _ip(arguments, inside=()):
    return subprocess.check_output([*inside, "ip", *arguments.split()], text=True)


class Islands(Standing):
    """Each peer, and the operator, has a route to the servers' address and to no other."""

    def __init__(self, folder):
        super().__init__(folder)
        self._islands = {}
        _ip("link set lo up")
        _ip(f"address add {SERVERS}/32 dev lo")

    def address(self, name):
        if name in ("keyserver", "collector"):
            return f"{SERVERS}:{7401 + (name == 'collector')}"
        return f"10.78.{self._islands[name][0]}.2:7411"

    def add_island(self, name):
        holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        self.callback(holder.wait)
        self.callback(holder.kill)
        wait_until(lambda: psutil.Process(holder.pid).name() == "sleep")
        number, inside = len(self._islands) + 1, ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        self._islands[name] = (number, inside)
        _ip(f"link add port{number} type veth peer name eth0 netns {holder.pid}")
        _ip(f"address add 10.78.{number}.1/24 dev port{number}")
        for device, where in ((f"port{number}", ()), ("eth0", inside), ("lo", inside)):
            _ip(f"link set {device} addrgenmode none", where)  # or IPv6 would look for routers
            _ip(f"link set {device} up", where)
        self.move(name, 2)

    def inside(self, name):
        return self._islands[name][1] if name in self._islands else ()

    def move(self, name, to):
        """Nobody is told: what is sent to the old address is lost."""
        number, inside = self._islands[name]
        _ip("address flush dev eth0", inside)
        _ip(f"address add 10.78.{number}.{to}/24 dev eth0", inside)
        _ip(f"route replace {SERVERS}/32 via 10.78.{number}.1", inside)

    def _spawn(self, arguments, log, **options):
        inside = self.inside("operator" if arguments[0] == "submit" else log.stem)
        with log.open("a") as file:
            command = [*inside, *VEILMESH, *map(str, arguments)]
            process = subprocess.Popen(command, stdout=file, stderr=file, **options)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def listening(self, name):
        return subprocess.check_output([*self.inside(name), "ss", "-Hlntux"], text=True)

    def moved_bytes(self, name):
        (device,) = json.loads(_ip("-s -j link show eth0", self.inside(name)))
        return sum(device["stats64"][way]["bytes"] for way in ("rx", "tx"))

    def after(self, name, event, action):
        before = self.events(name).count(event)
        result = action()
        wait_until(lambda: self.events(name).count(event) > before)
        return result


def _found(cluster, peers):
    visits = generate.checkins(cluster.folder / "visits", users=6, places=10, visits=3)
    for name in (*peers, "operator"):
        cluster.add_island(name)
    data = ("--data", visits.train, "--protocol=cdmf", "--items", visits.items)
    done = cluster.init(peers, *data, "--allow=short-key")
    assert done.returncode == 0, done.stderr
    for name in ("keyserver", "collector"):
        cluster.start(name, "--seed=1")
    small = ("--insecure-key-bits=256", "--factors=2", "--epochs=2")
    return ("cdmf", "train", "--items", visits.items, *small)


def _check(cluster):
    run = _found(cluster, PEERS)

    def outputs(result):
        assert (result["terminals"]["finished"], result["terminals"]["missing"]) == (6, {})
        assert len(result["processes"]) == 4  # each gave the operator its account
        assert not LOSS.search(str(result["notes"]))
        assert result["traffic"]["by_link"]["terminal>terminal"]
        latest = (cluster.root / name / "output" / "latest" for name in PEERS)
        return [path.read_bytes() for folder in latest for path in sorted(folder.glob("*.csv"))]

    # The control: peers that listen are reached neither by each other nor by the operator.
    for name in PEERS:
        cluster.start(name, "--seed=1")
    for name in PEERS:
        wait_until(lambda name=name: cluster.events(name).count("connected") >= 2)
        assert cluster.listening(name)
    assert "0 of 6 terminals finished" in cluster.submit(*run, "--patience=5", code=3)

    for name in PEERS:
        cluster.kill(name)
        cluster.after(
            "keyserver", "enrolled", lambda n=name: cluster.start(n, "--seed=1", "--outbound-only")
        )
    control = cluster.submit(*run, "--patience=5")  # takes it up, and now gets the accounts
    assert LOSS.search(str(control["notes"])), control["notes"]
    expected = outputs(cluster.submit(*run))
    assert len(expected) == len(PEERS)
    for name in PEERS:
        assert cluster.listening(name) == ""
        succeeds("health", cluster.root / name)

    # Between runs: one moves, and the other sleeps and wakes somewhere else.
    time.sleep(6)
    cluster.processes["bob"].send_signal(signal.SIGSTOP)
    began = time.monotonic()
    cluster.after("ann", "connected", lambda: cluster.move("ann", 3))
    print(f"back after a change of address in {time.monotonic() - began:.1f} s")
    assert "address-changed" in cluster.events("ann")
    assert veilmesh("health", cluster.root / "bob").returncode == 3
    time.sleep(3)
    cluster.move("bob", 3)
    cluster.after("bob", "connected", lambda: cluster.processes["bob"].send_signal(signal.SIGCONT))
    assert "woke" in cluster.events("bob")
    assert outputs(cluster.submit(*run)) == expected

    # In a run, for longer than a silent link is kept.
    submit, out = cluster.after("bob", "run-began", lambda: cluster.begin(*run))
    cluster.processes["bob"].send_signal(signal.SIGSTOP)
    cluster.move("bob", 4)
    cluster.move("ann", 4)
    time.sleep(35)
    assert submit.poll() is None
    cluster.processes["bob"].send_signal(signal.SIGCONT)
    assert submit.wait() == 0, cluster.log(out.name)
    assert outputs(json.loads((out / "result.json").read_text())) == expected


def _count_idle_bytes(cluster, seconds):
    _found(cluster, PEERS)
    cluster.start("ann", "--outbound-only")
    cluster.start("bob")
    wait_until(lambda: "disconnected" in cluster.events("ann"))  # from the key server
    time.sleep(10)
    before = {name: cluster.moved_bytes(name) for name in PEERS}
    time.sleep(seconds)
    for name, manner in zip(PEERS, ("outbound-only", "listening"), strict=True):
        moved = cluster.moved_bytes(name) - before[name]
        print(f"{manner}: {moved:,} bytes in {seconds} s, or {moved * 86_400 // seconds:,} a day")


if __name__ == "__main__":
    if sys.argv[1] != "inside":
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(subprocess.call([*_INSIDE, scratch, sys.argv[1]]))
    assert os.readlink("/proc/self/ns/net") != os.readlink(f"/proc/{os.getppid()}/ns/net")
    with Islands(Path(sys.argv[2])) as islands:
        if sys.argv[3:]:
            _count_idle_bytes(islands, int(sys.argv[3]))
        else:
            _check(islands)
