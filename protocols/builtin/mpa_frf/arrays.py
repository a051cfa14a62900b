"""Flags and node numbers as they travel. Decoding raises `Invalid`."""

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.forest.features import Ints
from veilmesh.protocols.builtin.mpa_frf.forest.tree import Flags
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.primitives.crypto.integers import byte_length


def pack_flags(flags: Flags) -> bytes:
    return np.packbits(flags).tobytes()


def unpack_flags(data: bytes, count: int) -> Flags:
    if len(data) != byte_length(count):
        raise Invalid("a list of flags has the wrong length")
    return np.unpackbits(np.frombuffer(data, np.uint8), count=count).astype(bool)


def pack_nodes(nodes: Ints) -> bytes:
    return nodes.astype(np.int8).tobytes()


def unpack_nodes(data: bytes, count: int, most: int) -> Ints:
    nodes = np.frombuffer(data, np.int8).astype(np.intp)
    if len(nodes) != count or ((nodes < -1) | (nodes >= most)).any():
        raise Invalid(f"each user needs one number, from -1 to {most - 1}")
    return nodes
