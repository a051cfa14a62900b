"""A query as a terminal sees it: checked, unpacked, and ready to be answered.

Nothing here holds a user's data, so one object serves all the terminals of a host.
"""

from typing import Protocol, TypeVar

import numpy as np

from veilmesh.protocols.builtin.clustering import costs
from veilmesh.protocols.builtin.clustering.ends import falls_to
from veilmesh.protocols.builtin.clustering.messages import (
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
    pack_set,
    unpack_labels,
    unpack_set,
)
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.mechanisms import NoisyCounts, RandomisedEdges
from veilmesh.protocols.primitives.privacy.samplers import CERTAIN

MAX_GROUPS = 1024  # bounds the work and the bytes that one query can demand

Report = TypeVar("Report", covariant=True)


class Checked(Protocol[Report]):
    seconds: float  # the modelled CPU time of one answer

    def answer(self, user: int, random: Random, arcs: Integers) -> Report: ...


def unpack_columns(columns: bytes | None, users: int) -> Integers:
    return np.arange(users) if columns is None else unpack_set(columns, users)


class _Lookup:
    """Gives some users a value each and the rest `bound`, and finds the values of some arcs."""

    def __init__(self, users: int, columns: Integers, values: Integers, bound: int) -> None:
        self._values = np.full(users, bound, np.min_scalar_type(bound))
        self._values[columns] = values

    def __call__(self, arcs: Integers) -> Integers:
        return self._values[arcs].astype(np.int64)


class CheckedEdges:
    def __init__(self, query: EdgesQuery, users: int, one_end: bool = False) -> None:
        self._mechanism, self._one_end = RandomisedEdges(query.epsilon, query.keep), one_end
        self._columns = columns = unpack_columns(query.columns, users)
        self._size = len(columns)
        self._positions = _Lookup(users, columns, np.arange(self._size), self._size)
        self.seconds = costs.edges_answer(self._size * self._mechanism.false_chance / CERTAIN)

    def answer(self, user: int, random: Random, arcs: Integers) -> EdgesReport:
        reported = self._mechanism.release(random, self._positions(arcs), self._size)
        if self._one_end:  # every other bit is then 0, whatever the arcs
            reported = reported[falls_to(np.array(user), self._columns[reported])]
        return EdgesReport(pack_set(reported, self._size))


class CheckedCounts:
    def __init__(self, query: CountsQuery, users: int) -> None:
        self._mechanism = NoisyCounts(query.epsilon)
        if not 1 <= query.groups <= MAX_GROUPS:
            raise Invalid(f"a query must have from 1 to {MAX_GROUPS} groups")
        columns = unpack_columns(query.columns, users)
        labels = unpack_labels(query.group_of, len(columns), query.groups)
        self._size = query.groups
        self._groups = _Lookup(users, columns, labels, query.groups)
        self.seconds = costs.counts_answer(query.groups)

    def answer(self, user: int, random: Random, arcs: Integers) -> CountsReport:
        counts = self._mechanism.release(random, self._groups(arcs), self._size)
        return CountsReport(counts.tolist())
