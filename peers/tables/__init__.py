"""The one table reader, and the writer of shards. Hosts import it, so it needs no NumPy."""

from veilmesh.peers.tables.reader import read_table
from veilmesh.peers.tables.source import Readable, Source
from veilmesh.peers.tables.writer import write_table

__all__ = ["Readable", "Source", "read_table", "write_table"]
