"""The two queries that a terminal answers. A column is a user's place in `Run.users`.

`columns` is a set packed by `packing.pack_set`, or None for every column.
"""

from veilmesh.protocols.core.records import Message


class EdgesQuery(Message, frozen=True):
    """Report each arc into `columns` with probability `keep`, among false ones."""

    columns: bytes | None
    epsilon: float
    keep: float


class EdgesReport(Message, frozen=True):
    arcs: bytes  # a packed set of positions among the query's columns


class CountsQuery(Message, frozen=True):
    """Count the arcs into each group. A column has one group, so groups cannot overlap."""

    columns: bytes | None
    epsilon: float
    groups: int
    group_of: bytes  # for each column in turn, packed by `packing.pack_labels`


class CountsReport(Message, frozen=True):
    counts: list[int]
