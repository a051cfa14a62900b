"""A disk that fills up, fails commits, and loses in a power cut whatever was not synced.

SQLite is trusted to keep a commit that it has reported. Nothing is really synced, which is faster.
"""

import errno
import os
import shutil
import sqlite3
import stat
from pathlib import Path

from veilmesh.protocols.runtime.store import STORE_FILE


def _version(status):
    return status.st_ino, status.st_size, status.st_mtime_ns


class Disk:
    def __init__(self, patch):
        self._contents = set()
        self._names = {}  # in each folder, as of its last sync
        self._full = set()
        patch.setattr(os, "fsync", self._sync)

    def _sync(self, handle):
        status = os.fstat(handle)
        if stat.S_ISDIR(status.st_mode):
            self._note_names(handle)
        elif any(_version(status) in self._versions_in(folder) for folder in self._full):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        else:
            self._contents.add(_version(status))

    def _note_names(self, folder):
        with os.scandir(folder) as entries:
            self._names[os.stat(folder).st_ino] = {(each.name, each.inode()) for each in entries}

    @staticmethod
    def _versions_in(folder):
        return {_version(path.stat()) for path in folder.rglob("*")}

    def sync_all(self, root):
        """The launcher's folders last for one run, so it does not sync them as `init` does."""
        for folder, _, files in os.walk(root):
            self._note_names(folder)
            self._contents.update(_version(os.stat(f"{folder}/{name}")) for name in files)

    def cut_power(self, folder):
        synced = self._names.get(folder.stat().st_ino, ())
        for entry in list(os.scandir(folder)):
            if (entry.name, entry.inode()) not in synced:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry.path)
            elif entry.is_dir():
                self.cut_power(Path(entry))
            elif entry.name != STORE_FILE and _version(entry.stat()) not in self._contents:
                os.truncate(entry.path, 0)

    def fill(self, node):
        self._full.add(node.folder)
        node.store._database.execute("PRAGMA max_page_count = 1")  # which means its present size

    def free(self, node):
        self._full.discard(node.folder)
        if not node.stopped:
            node.store._database.execute("PRAGMA max_page_count = 1000000")

    @staticmethod
    def fail_commit(node, *, though_kept):
        node.store._database = _FailingCommits(node.store._database, though_kept)


class _FailingCommits:
    def __init__(self, database, though_kept):
        self._database, self._though_kept = database, though_kept
        self.close, self.executemany = database.close, database.executemany

    def execute(self, statement, *values):
        if statement != "COMMIT":
            return self._database.execute(statement, *values)
        if self._though_kept:
            self._database.execute(statement)
        raise sqlite3.OperationalError("disk I/O error")
