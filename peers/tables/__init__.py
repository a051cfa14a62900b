"""The one table reader, and the writer of shards. Hosts import it, so it needs no NumPy.

`opening` picks the format's module, which gives a `RawTable`: cells as text, with the schema's
columns placed by `headers`. `reader` then parses the placed columns with `cells`.
"""

from veilmesh.peers.tables.reader import count_ids, describe, read_table
from veilmesh.peers.tables.shard_file import SHARD_SUFFIX, write_shard
from veilmesh.peers.tables.source import Readable, Source

__all__ = [
    "SHARD_SUFFIX",
    "Readable",
    "Source",
    "count_ids",
    "describe",
    "read_table",
    "write_shard",
]
