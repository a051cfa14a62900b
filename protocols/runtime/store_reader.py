"""Reading a store from outside, while its process may be writing it. Nothing is changed.

A process locks its store for as long as it runs, so a reader takes no lock. It reads a few rows at
a time, and keeps them only if no commit touched the file meanwhile. A commit writes the file only
while SQLite's rollback file is live, and changes the sum of checksums, so those two tell.

The file is opened only through SQLite: closing any other handle would drop the lock of a store that
this same process holds.
"""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.runtime.store import (
    JOURNAL,
    STORE_FILE,
    SUM_MODULUS,
    Address,
    Records,
    StoreFailed,
    check_format,
    checked,
)

_ROLLBACK_FILE = f"{STORE_FILE}-journal"
_PAGE_ROWS = 256  # few enough to be read between two commits
_RETRY_S = 0.001
_PATIENCE_S = 10.0
_LAST = "\U0010ffff"


@dataclass(frozen=True)
class Excerpt:
    in_use: bool  # whether a process holds the store
    # Each record's value when the reading began, or a later one, and perhaps older ones before it.
    records: list[tuple[Address, bytes]]


class _Disturbed(Exception):
    """A commit overlapped the reading."""


def read_store(folder: Path, prefixes: Sequence[str]) -> Excerpt:
    """The records whose scope starts with one of `prefixes`. Raises `StoreFailed`."""
    path = folder / STORE_FILE
    try:
        path.stat()
        try:
            in_use = _is_in_use(path)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
            return _after_rollback(folder, prefixes)
        return Excerpt(in_use, _read(path, prefixes))
    except OSError as error:
        raise StoreFailed(f"{path} cannot be read: {error.strerror}") from None
    except sqlite3.Error as error:
        raise StoreFailed(f"{path} cannot be read: {error}") from None


def _connect(path: Path, how: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?{how}", uri=True, timeout=0))


def _is_in_use(path: Path, mode: str = "ro") -> bool:
    try:
        with _connect(path, f"mode={mode}") as database:
            database.execute("PRAGMA user_version")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return True
        raise
    return False


def _after_rollback(folder: Path, prefixes: Sequence[str]) -> Excerpt:
    """Its process died in a commit, which it will undo when it starts. Here a copy is undone."""
    with tempfile.TemporaryDirectory() as private:
        for name in (_ROLLBACK_FILE, STORE_FILE):
            shutil.copyfile(folder / name, Path(private, name))
        copy = Path(private, STORE_FILE)
        _is_in_use(copy, "rw")
        return Excerpt(False, _read(copy, prefixes))


def _read(path: Path, prefixes: Sequence[str]) -> list[tuple[Address, bytes]]:
    # A process that is writing has checked the sum itself, as it started.
    with suppress(_Disturbed):
        query = "SELECT checksum FROM records UNION ALL SELECT -checksum FROM total"
        checksums = [checksum for (checksum,) in _between_commits(path, query)]
        if not all(isinstance(each, int) for each in checksums) or sum(checksums) % SUM_MODULUS:
            raise sqlite3.DatabaseError("it is damaged: a record is missing")
    # Records move from the journal to rows of their own, so in this order none is missed.
    bursts = [decode(burst, Records) for _, burst in _rows(path, JOURNAL, JOURNAL)]
    records = [row for prefix in prefixes for row in _rows(path, prefix, prefix + _LAST)]
    for burst in bursts:
        for (scope, key), values in burst.items():
            if scope.startswith(tuple(prefixes)):
                records += (((scope, owner, key), value) for owner, value in values.items())
    return records


def _rows(path: Path, first: str, last: str) -> Iterator[tuple[Address, bytes]]:
    """Those of the scopes from `first` to `last`."""
    start, past = (first, "", ""), ">="
    while page := _patiently(
        path,
        f"SELECT * FROM records WHERE (scope, owner, key) {past} (?, ?, ?) AND scope <= ? "
        f"ORDER BY scope, owner, key LIMIT {_PAGE_ROWS}",
        (*start, last),
    ):
        for scope, owner, key, checksum, value in page:
            start, past = (scope, owner, key), ">"
            yield start, checked(start, checksum, value)
        if len(page) < _PAGE_ROWS:
            return


def _patiently(path: Path, query: str, values: Sequence[str] = ()) -> list[Any]:
    give_up_at = time.monotonic() + _PATIENCE_S
    while time.monotonic() < give_up_at:
        with suppress(_Disturbed):
            return _between_commits(path, query, values)
        time.sleep(_RETRY_S)
    raise sqlite3.OperationalError(f"its process has been writing it for {_PATIENCE_S:g} s")


def _between_commits(path: Path, query: str, values: Sequence[str] = ()) -> list[Any]:
    before = _total(path)
    if _is_committing(path):
        raise _Disturbed
    try:
        with _connect(path, "immutable=1") as database:
            check_format(database)
            return database.execute(query, values).fetchall()
    finally:  # an error, too, means nothing if the file was changing
        if _is_committing(path) or _total(path) != before:
            raise _Disturbed


def _total(path: Path) -> object:
    try:
        with _connect(path, "immutable=1") as database:
            return database.execute("SELECT checksum FROM total").fetchall()
    except sqlite3.DatabaseError:
        return None


def _is_committing(path: Path) -> bool:
    """SQLite's own test: it fills in the first byte before it writes to the database."""
    try:
        with path.with_name(_ROLLBACK_FILE).open("rb") as file:
            return file.read(1) not in (b"", b"\0")
    except FileNotFoundError:
        return False
