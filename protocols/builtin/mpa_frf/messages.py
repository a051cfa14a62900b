"""What the collector asks of the organisations, and what A asks of B.

A list of users is never sent: both hold the shared ids, sorted, and arrays follow that order.
Flags are a bit each. `nodes` has a signed byte a user: their node from 0, or -1 for none.
"""

from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.core.records import Message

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
