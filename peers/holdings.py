"""What a host holds: its users, and the table of each data set."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from veilmesh.peers.tables import SHARD_SUFFIX, Readable, Source, read_own, read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.core.tables import Schema, Table
from veilmesh.protocols.runtime.folder import read_toml

USERS_FILE = "users.toml"
DATA_FOLDER = "data"
PROBLEM_FILE = "data-problem.txt"


class Users(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    users: list[str]  # all that the certificate names
    datasets: dict[str, list[str]] = {}  # who is in a data set, where it is not all of them


def data_files(folder: Path) -> dict[str, Path]:
    """A file's data set is its name up to the first dot.

    Dealing deletes a data set's CSV file, so one that lies beside a shard is the newer of the two.
    """
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix == SHARD_SUFFIX and path.with_suffix(".csv").exists():
            continue
        dataset = path.name.partition(".")[0]
        if files.setdefault(dataset, path) != path:
            raise InputError(f"{folder}: {files[dataset].name} and {path.name} name one data set")
    return files


class Holdings:
    def __init__(self, folder: Path, data: Mapping[str, Readable]) -> None:
        """`data` names data sets' tables, besides those in the folder's `data`."""
        self._folder = folder
        listed = read_toml(folder / USERS_FILE, Users)
        self.users, self._members = listed.users, listed.datasets
        self.tables = {**data_files(folder / DATA_FOLDER), **data}
        self._failed_to_read: dict[str, object] = {}  # each such data set's version at the time

    def users_in(self, dataset: str) -> list[str]:
        return self._members.get(dataset, self.users)

    def source_of(self, dataset: str) -> Source:
        table = self.tables[dataset]
        return table if isinstance(table, Source) else Source(table, str(table))

    def read(self, dataset: str, schema: Schema, owners: Sequence[str]) -> Table:
        """An organisation's table has no `owners`."""
        source = self.source_of(dataset)
        # Terminals take what they know of items from the run's catalogue.
        source = replace(source, options=replace(source.options, has_catalogue=True))
        if owners and len(users := self.users_in(dataset)) == 1:
            return read_own(source, schema, owners, users[0])
        return read_table(source, schema, allow_empty=bool(owners) or schema.attributes)

    def version_of(self, dataset: str) -> object:
        """Raises `OSError` unless its file opens."""
        path = self.source_of(dataset).content
        if not isinstance(path, Path):
            return None
        handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            status = os.fstat(handle)
        finally:
            os.close(handle)
        return status.st_ino, status.st_size, status.st_ctime_ns

    def note_failure(self, dataset: str) -> None:
        with suppress(OSError):
            self._failed_to_read[dataset] = self.version_of(dataset)

    def forget_failure(self, dataset: str) -> None:
        self._failed_to_read.pop(dataset, None)

    def unreadable(self) -> list[str]:
        """Only a run says what kind of table a file is, so a bad row shows once a run meets it."""
        problems = []
        for dataset, table in self.tables.items():
            try:
                if (dataset, self.version_of(dataset)) in self._failed_to_read.items():
                    problems.append(f"{table} (the cause is in {self._folder / PROBLEM_FILE})")
            except OSError as error:
                problems.append(f"{table} ({error.strerror})")
        return problems
