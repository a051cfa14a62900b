import sqlite3
import stat
from contextlib import closing

import msgpack
import pytest

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.runtime.store import STORE_FILE, Store, StoreFailed, create_store

CHARGE = ("ledger/d/arc", "alice", "run")


def opened(folder):
    return closing(Store(folder, durable=True, on_change=lambda: None))


@pytest.fixture
def folder(tmp_path):
    """Its charges have rows of their own, and a later one is in the journal."""
    create_store(tmp_path)
    with opened(tmp_path) as store:
        store.put(CHARGE, 4.0)
        for n in range(200):
            store.put(("ledger/d/arc", f"user {n}", "run"), float(n))
        store.erase("an earlier run")
        store.commit()
        store.put(("ledger/d/arc", "user 1", "run"), 1.5)
        store.commit()
    return tmp_path


def tamper(folder, statement):
    with closing(sqlite3.connect(folder / STORE_FILE)) as database, database:
        return database.execute(statement).fetchall()


def test_only_committed_records_survive(folder):
    with opened(folder) as store:
        store.put(CHARGE, 5.0)
        assert store.get(CHARGE, float) == 5.0
    with opened(folder) as store:
        assert store.get(CHARGE, float) == 4.0
        store.put(CHARGE, 6.0)
        store.put(("run", "0", "model"), b"secret")
        store.commit()
        store.erase("run")
        store.commit()
    with opened(folder) as store:
        assert store.get(CHARGE, float) == 6.0
        assert store.get(("run", "0", "model"), bytes) is None
    assert all(b"secret" not in path.read_bytes() for path in folder.iterdir())


def test_the_file_is_private_versioned_and_plain_msgpack(folder):
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert tamper(folder, "PRAGMA user_version") == [(3,)]
    [(value,)] = tamper(folder, "SELECT value FROM records WHERE owner = 'alice'")
    assert msgpack.unpackb(value) == 4.0


def test_creating_again_keeps_the_ledger(folder):
    create_store(folder)
    with opened(folder) as store:
        assert store.get(CHARGE, float) == 4.0


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("DELETE FROM records WHERE owner = 'alice'", "a record is missing"),
        ("UPDATE records SET value = x'00' WHERE owner = 'alice'", "fails its checksum"),
        ("UPDATE records SET owner = 'bob' WHERE owner = 'alice'", "fails its checksum"),
        ("DROP TABLE records", "no such table"),
        ("DELETE FROM records WHERE scope = 'journal'", "a record is missing"),
        ("UPDATE records SET value = x'80' WHERE scope = 'journal'", "fails its checksum"),
        ("PRAGMA user_version = 4", "it has format 4; this release reads 3"),
    ],
)
def test_an_edited_store_does_not_open(folder, statement, cause):
    tamper(folder, statement)
    with pytest.raises(StoreFailed, match=cause):
        opened(folder)


@pytest.mark.parametrize("keep", [None, 0, 100, 8192])
def test_a_deleted_or_truncated_store_is_not_a_fresh_one(folder, keep):
    path = folder / STORE_FILE
    if keep is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(StoreFailed, match="cannot be opened"):
        opened(folder)
    assert path.exists() == (keep is not None)


def test_no_flipped_bit_changes_what_was_spent(folder):
    path = folder / STORE_FILE
    whole, random, refused = path.read_bytes(), Random.from_seed(1), 0
    with opened(folder) as store:
        ledger = list(store.scan(CHARGE[0], float))
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[random.below(len(whole))] ^= 1 << random.below(8)
        path.write_bytes(damaged)
        try:
            with opened(folder) as store:
                assert list(store.scan(CHARGE[0], float)) == ledger
        except StoreFailed:
            refused += 1
    assert refused > 100


@pytest.mark.wide
def test_two_processes_cannot_share_a_ledger(folder):
    with opened(folder), pytest.raises(StoreFailed, match="another process is using it"):
        opened(folder)


def test_after_a_full_disk_nothing_commits_and_the_ledger_stands(folder):
    with opened(folder) as store:
        store._database.execute("PRAGMA max_page_count = 1")
        store.put(CHARGE, 8.0)
        store.put(("run", "0", "answer"), bytes(100_000))
        for _ in range(2):
            with pytest.raises(StoreFailed, match="cannot be written: database or disk is full"):
                store.commit()
    with opened(folder) as store:
        assert store.get(CHARGE, float) == 4.0


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_format_opens_whole_and_is_then_closed_to_its_own_readers(folder, version):
    tamper(folder, f"PRAGMA user_version = {version}")
    with opened(folder) as store:
        assert store.get(CHARGE, float) == 4.0
    assert tamper(folder, "PRAGMA user_version") == [(3,)]


def test_a_commit_is_flushed_past_the_drives_cache(folder):
    with opened(folder) as store:
        pragma = lambda name: store._database.execute(f"PRAGMA {name}").fetchone()[0]  # noqa: E731
        assert (pragma("synchronous"), pragma("fullfsync")) == (2, 1)


def test_a_burst_of_small_records_is_one_row(tmp_path):
    create_store(tmp_path)
    with opened(tmp_path) as store:
        for terminal in range(1000):
            store.put(("run", str(terminal), "answer"), [terminal])
            store.put(("ledger/d/arc", f"user {terminal}", "run"), 1.0)
        store.commit()
    assert tamper(tmp_path, "SELECT count(*) FROM records") == [(1,)]
    with opened(tmp_path) as store:
        assert store.get(("run", "7", "answer"), list[int]) == [7]
        store.erase("run")
        store.commit()
    assert tamper(tmp_path, "SELECT scope, count(*) FROM records GROUP BY 1") == [
        ("ledger/d/arc", 1000)
    ]


def test_the_journal_is_bounded_however_often_a_record_changes(tmp_path):
    create_store(tmp_path)
    with closing(Store(tmp_path, durable=False, on_change=lambda: None)) as store:
        for turn in range(100):
            for owner in range(50):
                store.put(("run", str(owner), "state"), bytes([turn]) * 1000)
            store.commit()
            assert (tmp_path / STORE_FILE).stat().st_size < 3 << 19


@pytest.mark.parametrize("seed", range(6))
def test_it_keeps_what_a_dict_would_through_erasures_and_crashes(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("veilmesh.protocols.runtime.store._JOURNAL_BYTES", 2000)
    random, committed = Random.from_seed(seed), {}
    addresses = [(scope, owner, key) for scope in "rs" for owner in "abc" for key in "xy"]
    create_store(tmp_path)
    for _ in range(20):
        with closing(Store(tmp_path, durable=False, on_change=lambda: None)) as store:
            assert {at: it for at in addresses if (it := store.get(at, bytes))} == committed
            state = dict(committed)
            for _ in range(random.below(40)):
                address = addresses[random.below(len(addresses))]
                if random.below(20):
                    state[address] = random.token(2000 if random.below(12) == 0 else 8)
                    store.put(address, state[address])
                    assert store.get(address, bytes) == state[address]
                else:
                    prefix = address[: 1 + random.below(2)]
                    state = {at: it for at, it in state.items() if at[: len(prefix)] != prefix}
                    store.erase(*prefix)
                if random.below(2):
                    store.commit()
                    committed = dict(state)
                    found = [((s, o, k), it) for s in "rs" for o, k, it in store.scan(s, bytes)]
                    assert found == sorted(state.items())
                    assert store.holds(*address[:2]) == any(at[:2] == address[:2] for at in state)
