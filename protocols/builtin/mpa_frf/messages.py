"""What the collector asks of the organisations, and what A asks of B.

The collector calls the stages in turn, and learns nothing from them. Flags and node numbers
travel as bytes, and unpacking raises `Invalid` for any that do not fit.
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices, Mask
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.crypto.integers import byte_length

TREES_AT_ONCE = 8  # so that neither organisation waits for the other, or for the network


class Stage(NamedTuple):
    name: str
    doing: str
    trees: range = range(0)
    alone: bool = False  # B takes no part, and is not told of it


def stages_of(settings: MpaFrfSettings) -> list[Stage]:
    stages = []
    if settings.uses_groups:
        stages.append(Stage("intersect", "finding the shared users"))
    if settings.method == "static":
        stages.append(Stage("static", "grouping by the partner's static columns"))
    if alone := settings.epsilon is not None:
        stages.append(Stage("cells", "asking for the partner's randomised cells"))
    if settings.method == "full":
        doing = "clustering active users" + ", and sending their labels" * (not alone)
        stages.append(Stage("label", doing, alone=alone))
        trees = range(settings.vertical_trees)
        for first in trees[::TREES_AT_ONCE]:
            batch = trees[first : first + TREES_AT_ONCE]
            stages.append(Stage("grow", f"growing tree {first + 1} of {len(trees)}", batch, alone))
    return [*stages, Stage("recommend", "reading preferences, and recommending", alone=True)]


A, B = 0, 1  # the organisations' terminals

Index = Annotated[int, Meta(ge=0, lt=1 << 31)]


class Advance(Message, frozen=True):
    """Answered, with nothing, once this stage is over."""

    stage: Index


class Offer(Message, frozen=True):
    points: bytes  # A's ids, blinded


class CounterOffer(Message, frozen=True):
    countersigned: bytes  # A's points, blinded again
    points: bytes  # B's ids, blinded


class Matches(Message, frozen=True):
    shared: bytes  # a flag for each of B's points
    proof: bytes  # that A knows their ids


class Labels(Message, frozen=True):
    n: bytes  # A's public key; empty under --plaintext
    h: bytes
    labelled: bytes  # a flag for each shared user
    ciphertexts: bytes  # one for each labelled user


class Width(Message, frozen=True):
    features: Index  # in each tree


class HistogramQuery(Message, frozen=True):
    tree: Index
    level: Index
    nodes: bytes  # of labelled users


class Histograms(Message, frozen=True):
    ciphertexts: bytes


class SplitQuery(Message, frozen=True):
    tree: Index
    level: Index
    nodes: bytes  # of shared users
    cuts: list[tuple[Index, Index]]  # each node's feature, and the last bucket that goes left


class Sides(Message, frozen=True):
    left: bytes  # a flag for each user who is in a node


class StaticQuery(Message, frozen=True):
    pass


class StaticGroups(Message, frozen=True):
    groups: bytes  # of shared users, in the form of `nodes`


class CellsQuery(Message, frozen=True):
    pass


class NoisyCells(Message, frozen=True):
    cells: bytes  # of shared users, in the form of `nodes`


def pack_flags(flags: Mask) -> bytes:
    return np.packbits(flags).tobytes()


def unpack_flags(data: bytes, count: int) -> Mask:
    if len(data) != byte_length(count):
        raise Invalid("a list of flags has the wrong length")
    return np.unpackbits(np.frombuffer(data, np.uint8), count=count).astype(bool)


def pack_nodes(nodes: Indices) -> bytes:
    return nodes.astype(np.int8).tobytes()


def unpack_nodes(data: bytes, count: int, most: int) -> Indices:
    nodes = np.frombuffer(data, np.int8).astype(np.intp)
    if len(nodes) != count or ((nodes < -1) | (nodes >= most)).any():
        raise Invalid(f"each user needs one number, from -1 to {most - 1}")
    return nodes
