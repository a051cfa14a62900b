"""A process's durable state: one SQLite file, committed in groups.

`veilmesh init` creates the file. A role never does, so a lost or damaged file cannot pass for a
fresh one, with a fresh budget.

A commit writes all its small records as one row, a burst, which is as durable as any other row.
The bursts form the journal, which is also kept in memory and hides older rows. Its records get rows
of their own, or *settle*, when a run is erased or the journal is full. Most are erased first.
"""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime.folder import sync_folder, write_private

T = TypeVar("T")

STORE_FILE = "state.db"
# All have the same tables. Readers of 1 would run a pruned run again, and of 2 miss the journal.
STORE_FORMAT = 3
_APPLICATION_ID = 0x7665696C
SUM_MODULUS = 1 << 62
JOURNAL = "journal"  # the scope of bursts
_SMALL_BYTES = 1024
_AT = "FROM records WHERE scope = ? AND owner = ? AND key = ?"
_RECORD_OVERHEAD = 64  # so that tiny records are bounded in number too
_JOURNAL_BYTES = 1 << 20
_JOURNAL_BYTES_AN_OWNER = 2048

# A record's address: its scope (a run's id, or a lasting scope such as "ledger"), owner and key.
Address = tuple[str, str, str]
_Prefix = tuple[str, ...]  # a scope, or a scope and an owner
# Values by scope and key, which many owners share, and then by owner.
Records = dict[tuple[str, str], dict[str, bytes]]


class StoreFailed(RunFailed):
    """The store cannot be trusted or written. The process must stop answering."""


def create_store(folder: Path) -> None:
    """An existing store is kept: it may hold a ledger."""
    path, draft = folder / STORE_FILE, folder / f".{STORE_FILE}.new"
    if path.exists():
        return
    write_private(draft, b"")
    try:
        with closing(sqlite3.connect(draft)) as database:
            database.executescript(f"""
                PRAGMA journal_mode = MEMORY;
                PRAGMA synchronous = OFF;
                PRAGMA auto_vacuum = FULL;
                BEGIN;
                PRAGMA application_id = {_APPLICATION_ID};
                PRAGMA user_version = {STORE_FORMAT};
                CREATE TABLE records (
                    scope TEXT, owner TEXT, key TEXT,
                    checksum INTEGER NOT NULL, value BLOB NOT NULL,
                    PRIMARY KEY (scope, owner, key));
                CREATE TABLE total (checksum INTEGER NOT NULL);
                INSERT INTO total VALUES (0);
                COMMIT;
            """)
        write_private(path, draft.read_bytes())
    except sqlite3.Error as error:
        raise StoreFailed(f"{path} cannot be created: {error}") from None
    finally:
        draft.unlink()
    sync_folder(folder)


def _checksum(address: Address, value: bytes) -> int:
    hasher = hashlib.sha256(encode(address))
    hasher.update(value)
    return int.from_bytes(hasher.digest()[:8]) % SUM_MODULUS


def checked(address: Address, checksum: int, value: object) -> bytes:
    if not isinstance(value, bytes) or checksum != _checksum(address, value):
        raise sqlite3.DatabaseError("it is damaged: a record fails its checksum")
    return value


def check_format(database: sqlite3.Connection) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise sqlite3.DatabaseError("it is not a veilmesh store")
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found not in range(1, STORE_FORMAT + 1):
        raise sqlite3.DatabaseError(f"it has format {found}; this release reads {STORE_FORMAT}")
    return found


def _under(prefix: _Prefix) -> str:
    return "FROM records WHERE scope = ?" + " AND owner = ?" * (len(prefix) - 1)


class Store:
    """Each record has a checksum, and the file has their sum, which shows a missing record."""

    def __init__(self, folder: Path, *, durable: bool, on_change: Callable[[], None]) -> None:
        self._path = folder / STORE_FILE
        self._on_change = on_change
        self.owners = 0  # the parties that write here; the journal has room for each
        self._pending: Records = {}
        self._journal: Records = {}
        self._bursts = self._journal_bytes = 0
        self._settled: defaultdict[str, set[str]] = defaultdict(set)  # each scope's keys with rows
        self._doomed: list[_Prefix] = []
        self.failure: StoreFailed | None = None
        with self._guard("opened"):
            uri = f"{self._path.resolve().as_uri()}?mode=rw"
            self._database = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=2)
            try:
                self._open(durable)
            except BaseException:
                self._database.close()
                raise

    def _open(self, durable: bool) -> None:
        run = self._database.execute
        # A rollback journal keeps every commit in the one file; a lost write-ahead log would
        # silently undo charges. The lock keeps a second process off the same budget.
        run("PRAGMA locking_mode = EXCLUSIVE")
        run(f"PRAGMA journal_mode = {'TRUNCATE' if durable else 'MEMORY'}")
        run(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
        run("PRAGMA fullfsync = ON")  # macOS otherwise leaves a commit in the drive's cache
        run("PRAGMA secure_delete = ON")
        run("BEGIN EXCLUSIVE")
        found = check_format(self._database)
        if run("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("it is damaged")
        self._total = 0
        for scope, owner, key, checksum, value in run("SELECT * FROM records"):
            checked((scope, owner, key), checksum, value)
            self._total = (self._total + checksum) % SUM_MODULUS
            self._settled[scope].add(key)
        if run("SELECT checksum FROM total").fetchall() != [(self._total,)]:
            raise sqlite3.DatabaseError("it is damaged: a record is missing")
        for (burst,) in run(f"SELECT value {_under((JOURNAL,))} ORDER BY key", (JOURNAL,)):
            self._take_burst(decode(burst, Records))
        if found != STORE_FORMAT:
            run(f"PRAGMA user_version = {STORE_FORMAT}")
        run("COMMIT")

    @contextmanager
    def _guard(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._fail(verb, error) from None

    def _fail(self, verb: str, error: sqlite3.Error) -> StoreFailed:
        busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        cause = "another process is using it" if busy else error
        self.failure = StoreFailed(f"{self._path} cannot be {verb}: {cause}")
        self._on_change()
        return self.failure

    def put(self, address: Address, value: object) -> None:
        scope, owner, key = address
        if (values := self._pending.get((scope, key))) is None:
            self._on_change()
            self._pending[scope, key] = {owner: encode(value)}
        else:
            values[owner] = encode(value)

    def get(self, address: Address, kind: type[T]) -> T | None:
        scope, owner, key = address
        for records in (self._pending, self._journal):
            if (values := records.get((scope, key))) and owner in values:
                return decode(values[owner], kind)
        if key not in self._settled.get(scope, ()):
            return None
        with self._guard("read"):
            row = self._database.execute(f"SELECT checksum, value {_AT}", address).fetchone()
            return None if row is None else decode(checked(address, *row), kind)

    def scan(self, scope: str, kind: type[T]) -> Iterator[tuple[str, str, T]]:
        """The owner, key and value of each committed record in a scope, in order."""
        query = "SELECT owner, key, checksum, value FROM records WHERE scope = ?"
        with self._guard("read"):
            found = {
                (owner, key): checked((scope, owner, key), checksum, value)
                for owner, key, checksum, value in self._database.execute(query, (scope,))
            }
        for (own_scope, key), values in self._journal.items():
            if own_scope == scope:
                found |= {(owner, key): value for owner, value in values.items()}
        return ((owner, key, decode(value, kind)) for (owner, key), value in sorted(found.items()))

    def owners_in(self, scope: str) -> set[str]:
        """Those with a committed record in a scope."""
        with self._guard("read"):
            rows = self._database.execute(f"SELECT owner {_under((scope,))}", (scope,)).fetchall()
        journalled = (values for (own, _), values in self._journal.items() if own == scope)
        return {owner for (owner,) in rows}.union(*journalled)

    def holds(self, scope: str, *owner: str) -> bool:
        """Whether a scope, or one owner's part of it, has a committed record."""
        for (own_scope, _), values in self._journal.items():
            if own_scope == scope and (not owner or owner[0] in values):
                return True
        prefix = (scope, *owner)
        with self._guard("read"):
            found = self._database.execute(f"SELECT 1 {_under(prefix)} LIMIT 1", prefix)
            return found.fetchone() is not None

    def erase(self, *prefix: str) -> None:
        """A scope, or one owner's part of it."""
        _drop(self._pending, *prefix)
        self._doomed.append(prefix)
        self._on_change()

    @property
    def dirty(self) -> bool:
        return bool(self._pending or self._doomed)

    @property
    def pending(self) -> tuple[int, int]:
        """How many records wait for the next commit, and their bytes."""
        return _weigh(self._pending)

    def commit(self) -> None:
        """Raises `StoreFailed`, now and ever after, if anything could not be kept."""
        if self.failure:
            raise self.failure
        if not self.dirty:
            return
        with self._guard("written"):
            self._database.execute("BEGIN")
            large = _take_large(self._pending)
            room = _JOURNAL_BYTES + _JOURNAL_BYTES_AN_OWNER * self.owners
            # The journal hides rows, so it must not outlive a row that replaces one of its records.
            if self._doomed or self._journal_bytes > room or _overlap(large, self._journal):
                self._settle()
            elif self._pending:
                self._write({(JOURNAL, f"{self._bursts:012}"): {"": encode(self._pending)}})
                self._take_burst(self._pending)
            self._write(large)
            self._total %= SUM_MODULUS
            self._database.execute("UPDATE total SET checksum = ?", (self._total,))
            self._database.execute("COMMIT")
        self._pending, self._doomed = {}, []

    def _take_burst(self, burst: Records) -> None:
        count, size = _weigh(burst)
        self._bursts += 1
        self._journal_bytes += size + count * _RECORD_OVERHEAD
        _merge(self._journal, burst)

    def _settle(self) -> None:
        """Empty the journal, and give a row to each record of it, or pending, that is to stay."""
        run = self._database.execute
        for prefix in [(JOURNAL,), *self._doomed]:
            erased = run(f"SELECT checksum {_under(prefix)}", prefix)
            self._total -= sum(checksum for (checksum,) in erased)
            run(f"DELETE {_under(prefix)}", prefix)
            _drop(self._journal, *prefix)
            if len(prefix) == 1:
                self._settled.pop(prefix[0], None)
        _merge(self._journal, self._pending)
        self._write(self._journal)
        self._journal, self._bursts, self._journal_bytes = {}, 0, 0

    def _write(self, records: Records) -> None:
        for (scope, key), values in records.items():
            if key in self._settled[scope]:
                for owner in values:
                    found = self._database.execute(f"SELECT checksum {_AT}", (scope, owner, key))
                    self._total -= sum(checksum for (checksum,) in found)
            self._settled[scope].add(key)
            rows = [
                (scope, owner, key, _checksum((scope, owner, key), value), value)
                for owner, value in sorted(values.items())
            ]
            self._total += sum(row[3] for row in rows)
            self._database.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        """Drops what is not committed."""
        self._database.close()


def _weigh(records: Records) -> tuple[int, int]:
    groups = records.values()
    return sum(map(len, groups)), sum(sum(map(len, values.values())) for values in groups)


def _take_large(records: Records) -> Records:
    large: Records = {}
    for name, values in list(records.items()):
        if owners := [owner for owner, value in values.items() if len(value) > _SMALL_BYTES]:
            large[name] = {owner: values.pop(owner) for owner in owners}
        if not values:
            del records[name]
    return large


def _overlap(few: Records, many: Records) -> bool:
    return any(owner in many.get(name, ()) for name, values in few.items() for owner in values)


def _merge(records: Records, newer: Records) -> None:
    for name, values in newer.items():
        records.setdefault(name, {}).update(values)


def _drop(records: Records, scope: str, owner: str | None = None) -> None:
    for name in [name for name in records if name[0] == scope]:
        if owner is not None:
            records[name].pop(owner, None)
        if owner is None or not records[name]:
            del records[name]
