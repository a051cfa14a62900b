"""A process's durable state: one SQLite file, committed in groups.

`veilmesh init` creates the file. A role never does, so a lost or damaged file cannot pass for a
fresh one, with a fresh budget.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgpack

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime.folder import sync_folder, write_private

T = TypeVar("T")

STORE_FILE = "state.db"
STORE_FORMAT = 2  # 1 has the same tables, but its readers would run a pruned run again
_APPLICATION_ID = 0x7665696C
_SUM_MODULUS = 1 << 62

# A record's address: its scope (a run's id, or a lasting scope such as "ledger"), owner and key.
Address = tuple[str, str, str]
_Prefix = tuple[str, ...]  # a scope, or a scope and an owner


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
    hasher = hashlib.sha256(msgpack.packb(address))
    hasher.update(value)
    return int.from_bytes(hasher.digest()[:8]) % _SUM_MODULUS


def _under(prefix: _Prefix) -> str:
    return "FROM records WHERE scope = ?" + " AND owner = ?" * (len(prefix) - 1)


class Store:
    """Each record has a checksum, and the file has their sum, which shows a missing record."""

    def __init__(self, folder: Path, *, durable: bool, on_change: Callable[[], None]) -> None:
        self._path = folder / STORE_FILE
        self._on_change = on_change
        self._pending: dict[Address, bytes] = {}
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
        if run("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a veilmesh store")
        if (found := run("PRAGMA user_version").fetchone()[0]) not in (1, STORE_FORMAT):
            raise sqlite3.DatabaseError(f"it has format {found}; this release reads {STORE_FORMAT}")
        if run("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("it is damaged")
        self._total = 0
        for scope, owner, key, checksum, value in run("SELECT * FROM records"):
            self._checked((scope, owner, key), checksum, value)
            self._total = (self._total + checksum) % _SUM_MODULUS
        if run("SELECT checksum FROM total").fetchall() != [(self._total,)]:
            raise sqlite3.DatabaseError("it is damaged: a record is missing")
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

    @staticmethod
    def _checked(address: Address, checksum: int, value: object) -> bytes:
        if not isinstance(value, bytes) or checksum != _checksum(address, value):
            raise sqlite3.DatabaseError("it is damaged: a record fails its checksum")
        return value

    def put(self, address: Address, value: object) -> None:
        if not self._pending:
            self._on_change()
        self._pending[address] = encode(value)

    def get(self, address: Address, kind: type[T]) -> T | None:
        value = self._pending.get(address)
        if value is None:
            try:
                row = self._database.execute(
                    "SELECT checksum, value FROM records WHERE scope = ? AND owner = ? AND key = ?",
                    address,
                ).fetchone()
                if row is None:
                    return None
                value = self._checked(address, *row)
            except sqlite3.Error as error:
                raise self._fail("read", error) from None
        return decode(value, kind)

    def scan(self, scope: str, kind: type[T]) -> Iterator[tuple[str, str, T]]:
        """The owner, key and value of each committed record in a scope."""
        query = "SELECT owner, key, checksum, value FROM records WHERE scope = ? ORDER BY 1, 2"
        with self._guard("read"):
            for owner, key, checksum, value in self._database.execute(query, (scope,)):
                yield owner, key, decode(self._checked((scope, owner, key), checksum, value), kind)

    def holds(self, *prefix: str) -> bool:
        """Whether a scope, or one owner's part of it, has a committed record."""
        with self._guard("read"):
            found = self._database.execute(f"SELECT 1 {_under(prefix)} LIMIT 1", prefix)
            return found.fetchone() is not None

    def erase(self, *prefix: str) -> None:
        """A scope, or one owner's part of it."""
        self._pending = {at: it for at, it in self._pending.items() if at[: len(prefix)] != prefix}
        self._doomed.append(prefix)
        self._on_change()

    @property
    def dirty(self) -> bool:
        return bool(self._pending or self._doomed)

    @property
    def pending(self) -> tuple[int, int]:
        """How many records wait for the next commit, and their bytes."""
        return len(self._pending), sum(map(len, self._pending.values()))

    def commit(self) -> None:
        """Raises `StoreFailed`, now and ever after, if anything could not be kept."""
        if self.failure:
            raise self.failure
        if not self.dirty:
            return
        run = self._database.execute
        total = self._total
        with self._guard("written"):
            run("BEGIN")
            for prefix in self._doomed:
                erased = run(f"SELECT checksum {_under(prefix)}", prefix)
                total -= sum(checksum for (checksum,) in erased)
                run(f"DELETE {_under(prefix)}", prefix)
            for address, value in self._pending.items():
                row = (*address, _checksum(address, value), value)
                total += row[3]
                if not run("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)", row).rowcount:
                    where = "WHERE scope = ? AND owner = ? AND key = ?"
                    total -= run(f"SELECT checksum FROM records {where}", address).fetchone()[0]
                    run(f"UPDATE records SET checksum = ?, value = ? {where}", row[3:] + address)
            run("UPDATE total SET checksum = ?", (total % _SUM_MODULUS,))
            run("COMMIT")
        self._total = total % _SUM_MODULUS
        self._pending.clear()
        self._doomed.clear()

    def close(self) -> None:
        """Drops what is not committed."""
        self._database.close()
