import json
import math
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.cluster.standing import succeeds, veilmesh, wait_until
from veilmesh.peers.balances import read_balances
from veilmesh.peers.ledger import Ledger
from veilmesh.peers.policy import IN_FORCE, InForce, Policy
from veilmesh.protocols.core.description import Budget
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.runtime.store import STORE_FILE, Store, StoreFailed, create_store

HOSTILE = "[bold]\x1b[2J\nbob"
OPENS = """
import sys, pathlib
from veilmesh.protocols.runtime.store import Store
store = Store(pathlib.Path(sys.argv[1]), durable=True, on_change=lambda: None)
"""


@pytest.fixture
def peer(tmp_path):
    create_store(tmp_path)
    (tmp_path / "users.toml").write_text(f"users = {json.dumps(['ann', HOSTILE])}")
    (tmp_path / "policy.toml").write_text("protocols = []\nbudget = 10")
    return tmp_path


def opened(folder):
    return closing(Store(folder, durable=True, on_change=lambda: None))


def charge(store, run, total, dataset="d", **budget):
    budget = Budget(**{"unit": "arc", "allowance": 4.0} | budget)
    Ledger(store, dataset, run, budget, 10).charge("ann", total)
    store.commit()


def anns(folder):
    found = read_balances(folder)
    return {(it.dataset, it.unit): (it.spent, it.left) for it in found if it.user == "ann"}


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_a_peer_that_has_spent_nothing_shows_its_limits(peer):
    assert anns(peer) == {("*", "*"): (0, 10)}
    (peer / "data").mkdir()
    for name in "de":
        (peer / "data" / f"{name}.csv").touch()
    (peer / "policy.toml").write_text('protocols = []\nbudgets = {d = 4, "d/arc" = 2}')
    assert anns(peer) == {("d", "arc"): (0, 2), ("d", "*"): (0, 4), ("e", "*"): (0, 16)}


def test_an_entry_counts_once_whether_it_is_in_the_journal_a_row_or_both(peer):
    with opened(peer) as store:
        charge(store, "a", 1.0)
        assert anns(peer)["d", "arc"] == (1, 9)
        store.erase("some run")  # which settles the journal
        charge(store, "a", 2.0)
        charge(store, "a", 3.0)
        charge(store, "b", 1.0, reports=2, allowance=1.0)
        assert anns(peer)["d", "arc"] == (5, 5)


def test_what_is_left_is_what_the_ledger_lets_a_run_take(peer):
    with opened(peer) as store:
        charge(store, "a", 0.1, delta=4e-4)  # a zCDP rho
        [it] = [each for each in read_balances(peer) if each.spent]
        assert (it.spent > 1, it.delta_spent, it.delta_left) == (True, 4e-4, 6e-4)

        def check(allowance, delta):
            budget = Budget(unit="arc", allowance=allowance, delta=delta)
            Ledger(store, "d", "b", budget, 10).check_affordable("ann")

        check(it.left, it.delta_left)
        for more in ((it.left + 1e-6, 0), (1, it.delta_left + 1e-9)):
            with pytest.raises(Refused):
                check(*more)


@pytest.mark.wide
def test_the_limits_are_those_it_started_with_until_it_stops(peer):
    with opened(peer) as store:
        store.put(IN_FORCE, InForce(policy=Policy(protocols=[], budget=math.inf), datasets=["d"]))
        charge(store, "a", 4.0)
        assert anns(peer) == {("d", "arc"): (4, math.inf)}
        assert json.loads(succeeds("budget", peer, "--json").stdout)[-1]["left"] is None
    assert anns(peer) == {("d", "arc"): (4, 6)}
    printed = succeeds("budget", peer).stdout
    assert "last ran with other limits: epsilon no limit" in printed
    assert "\x1b" not in printed
    assert r"[bold]\x1b[2J\nbob" in printed


def test_reading_in_the_peers_own_process_keeps_its_lock(peer):
    with opened(peer):
        read_balances(peer)
        second = subprocess.run([sys.executable, "-c", OPENS, peer], capture_output=True, text=True)
    assert "another process is using it" in second.stderr


def test_an_older_store_is_read_and_left_as_it_is(peer):
    with opened(peer) as store:
        store.erase("some run")
        store.put(("ledger/d/arc", "ann", "a"), 3.0)
        store.commit()
    with closing(sqlite3.connect(peer / STORE_FILE)) as database:
        database.execute("PRAGMA user_version = 1")
    before = contents(peer)
    assert anns(peer) == {("d", "arc"): (3, 7)}
    assert contents(peer) == before


def test_a_commit_that_a_crash_cut_short_does_not_count(peer):
    with opened(peer) as store:
        charge(store, "a", 1.0)
    crash = """
run = store._database.execute
run("PRAGMA cache_size = 1"); run("BEGIN"); run("DELETE FROM records")
for n in range(20): run("INSERT INTO records VALUES ('x', '', ?, 0, zeroblob(50000))", (n,))
import os; os._exit(0)
"""
    subprocess.run([sys.executable, "-c", OPENS + crash, peer], check=True)
    before = contents(peer)
    assert before[peer / f"{STORE_FILE}-journal"][0][0], "the rollback file is not live"
    assert anns(peer)["d", "arc"] == (1, 9)
    assert contents(peer) == before


def test_no_charge_is_missed_while_the_peer_commits_without_pause(peer):
    busy = """
for n in range(10**6):
    store.put(("ledger/d/arc", "ann", f"{n * 7919 % 10**6:06}"), 1.0)
    store.put(("run", "", str(n)), bytes(9000))
    if n % 20 == 0: store.erase("run")
    store.commit()
    print(n + 1, flush=True)
"""
    with (log := peer / "log").open("w") as file:
        writer = subprocess.Popen([sys.executable, "-c", OPENS + busy, peer], stdout=file)

    def committed():
        return log.read_text().count("\n")

    try:
        wait_until(lambda: committed() > 300)
        for _ in range(10):
            before, (spent, _), after = committed(), anns(peer)["d", "arc"], committed()
            assert before <= spent <= after + 1
        assert writer.poll() is None
    finally:
        writer.kill()
        writer.wait()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("DELETE FROM records", "a record is missing"),
        ("UPDATE records SET value = x'00'", "fails its checksum"),
        ("PRAGMA user_version = 99", "it has format 99"),
    ],
)
def test_a_damaged_store_does_not_pass_for_an_unspent_one(peer, damage, cause):
    with opened(peer) as store:
        charge(store, "a", 1.0)
    with closing(sqlite3.connect(peer / STORE_FILE, isolation_level=None)) as database:
        database.execute(damage)
    with pytest.raises(StoreFailed, match=cause):
        read_balances(peer)


def test_a_wrong_folder_and_a_lost_store_are_named(peer):
    (peer / STORE_FILE).unlink()
    done = veilmesh("budget", peer)
    assert (done.returncode, "state.db cannot be read: No such file" in done.stderr) == (3, True)
    done = veilmesh("budget", peer.parent)
    assert (done.returncode, "is not a peer's folder" in done.stderr) == (2, True)
