"""Doing once, before forking, what every role would do for itself on first use."""

import gc
import importlib
import sqlite3
import ssl
from contextlib import closing
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from veilmesh.peers.policy import Policy
from veilmesh.peers.tables import read_table, write_shard
from veilmesh.protocols.core.description import Settings
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Message, Record
from veilmesh.protocols.core.schemas import EDGES
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.folder import NodeConfig

_GAP_SIZES = (16_000, 4000, 1000, *range(496, 0, -16))
_BYTES_A_SIZE = 1 << 17
_fillers: list[bytes] = []


def _fill_gaps() -> None:
    """A role that put an object into a gap in the shared heap would copy that whole page."""
    for size in _GAP_SIZES:
        _fillers.extend(bytes(size) for _ in range(_BYTES_A_SIZE // (size + 32)))


def prepare_to_fork(scratch: Path) -> None:
    """Nothing here is secret. Roles then share what it built, and never touch the builders."""
    for encoding in ("idna", "utf_8_sig"):
        importlib.import_module(f"encodings.{encoding}")
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    Ed25519PrivateKey.from_private_bytes(Random(bytes(32)).token(32)).sign(b"")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("SELECT 1")
    msgspec.toml.decode(b"")
    for kind in (NodeConfig, Policy):
        msgspec.msgpack.Decoder(kind)
    for family in (Record, Message, Settings):
        for member in family.__subclasses__():
            msgspec.msgpack.Decoder(member)
    sample = scratch / "sample.shard"
    write_shard(sample, Table("", {"source": ["1"], "target": ["2"]}, [2]), EDGES)
    read_table(sample, EDGES)
    _fill_gaps()
    gc.freeze()  # or the garbage collector's scans would copy every shared page
