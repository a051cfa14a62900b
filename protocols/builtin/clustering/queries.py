"""The collector's side of the two queries: ask, check the answers, and return them as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering import costs
from veilmesh.protocols.builtin.clustering.ends import falls_to
from veilmesh.protocols.builtin.clustering.messages import (
    Booking,
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
    Terms,
    pack_labels,
    pack_set,
    unpack_set,
)
from veilmesh.protocols.builtin.clustering.noise import flip_chance
from veilmesh.protocols.core.arrays import Floats, Integers, Mask
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.party import KEYSERVER, Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.privacy.mechanisms import largest_keep

NOISE_REACH = 50  # honest noise passes this many times its scale with probability under 10⁻²¹


@dataclass(frozen=True)
class Grouping:
    """A counts question, and the users to put it to. Both id arrays are sorted."""

    users: Integers
    columns: Integers
    group_of: Integers
    groups: int


@dataclass(frozen=True)
class Counts:
    users: Integers  # those who answered
    counts: Floats  # a row for each, and a column for each group


@dataclass(frozen=True)
class Arcs:
    """Reported arcs, true and false: `users[tails[i]]` named `columns[heads[i]]`."""

    users: Integers  # those who answered
    columns: Integers
    tails: Integers
    heads: Integers
    epsilon: float
    coverage: float = 1.0  # the share of the columns on which a user reports

    @property
    def false_chance(self) -> float:
        """That a row names a column to which it has no arc."""
        return self.coverage * flip_chance(self.epsilon)

    def from_one_end(self) -> "Arcs":
        """Without any report on a pair that falls to its other end."""
        own = falls_to(self.users[self.tails], self.columns[self.heads])
        return replace(self, tails=self.tails[own], heads=self.heads[own], coverage=0.5)

    def among_answerers(self) -> tuple[Integers, Integers]:
        """The tails and heads, both as places in `users`, of arcs to those who answered."""
        answered = np.isin(self.columns, self.users)[self.heads]
        heads = np.searchsorted(self.users, self.columns)[self.heads[answered]]
        return self.tails[answered], heads

    def without(self, rows: Mask) -> "Arcs":
        """As if some of `users` had not answered."""
        kept = ~rows[self.tails]
        tails = (np.cumsum(~rows) - 1)[self.tails[kept]]
        return replace(self, users=self.users[~rows], tails=tails, heads=self.heads[kept])


class Queries:
    """Numbers the rounds. A round put to only some of the users needs no quorum of its own."""

    def __init__(self, party: Party, one_end: bool = False) -> None:
        self._party, self._one_end = party, one_end
        self._users = len(party.run.users)
        self._rounds = 0

    async def edges(self, name: str, users: Integers, columns: Integers, epsilon: float) -> Arcs:
        """Symmetric randomised response from sorted `users` on sorted `columns`."""
        answered, reports = await self._reports(name, users, columns, epsilon)
        tails = np.repeat(np.arange(len(answered)), np.diff(reports.indptr))
        return Arcs(answered, columns, tails, reports.indices.astype(np.int64), epsilon)

    async def rows(self, name: str, epsilon: float) -> tuple[Integers, sparse.csr_array]:
        """The same from everyone on everyone: who answered, and a row for each user."""
        everyone = np.arange(self._users)
        answered, reports = await self._reports(name, everyone, everyone, epsilon)
        bounds = reports.indptr[np.searchsorted(answered, np.arange(self._users + 1))]
        shape = (self._users, self._users)
        return answered, sparse.csr_array((reports.data, reports.indices, bounds), shape)

    async def _reports(
        self, name: str, users: Integers, columns: Integers, epsilon: float
    ) -> tuple[Integers, sparse.csr_array]:
        """Who answered, and a row for each of them."""
        size = len(columns)
        query = EdgesQuery(self._pack(columns), epsilon, largest_keep(epsilon))
        gathered = await self._party.broadcast(
            await self._open_round(name, [(users, query)]),
            query,
            EdgesReport,
            to=users.tolist(),
            check=lambda _, report: unpack_set(report.arcs, size),
            partial=len(users) < self._users,
        )
        reports = list(gathered.answers.values())
        cost = costs.read_edges(len(reports), len(reports) * size * flip_chance(epsilon))
        self._party.worked(cost)  # checking the reports was as much work as reading them is
        matrix = await self._party.offload(partial(_stack, reports, size), cost)
        return np.array(list(gathered.answers), np.int64), matrix

    async def counts(
        self, name: str, groupings: Sequence[Grouping], epsilon: float
    ) -> list[Counts]:
        """One round of noisy counts. No user may be in two groupings."""
        asked = {user: grouping for grouping in groupings for user in grouping.users.tolist()}
        reach = NOISE_REACH / epsilon

        def check(user: int, report: CountsReport) -> None:
            grouping = asked[user]
            if len(report.counts) != grouping.groups:
                raise Invalid(f"{len(report.counts)} counts for {grouping.groups} groups")
            if min(report.counts) < -reach or max(report.counts) > len(grouping.columns) + reach:
                raise Invalid("a count that no honest terminal could give")

        questions = [(each.users, self._counts_query(each, epsilon)) for each in groupings]
        gathered = await self._party.gather(
            await self._open_round(name, questions),
            [(users.tolist(), query) for users, query in questions],
            CountsReport,
            check=check,
            partial=len(asked) < self._users,
        )
        cost = sum(costs.read_counts(len(each.users), each.groups) for each in groupings)
        self._party.worked(cost)
        return await self._party.offload(
            lambda: [_tabulate(gathered.answers, each) for each in groupings], cost
        )

    async def degrees(self, name: str, epsilon: float) -> Counts:
        """Everyone's noisy out-degree, as one group."""
        everyone = np.arange(self._users)
        whole = Grouping(everyone, everyone, np.zeros_like(everyone), 1)
        return (await self.counts(name, [whole], epsilon))[0]

    def _counts_query(self, grouping: Grouping, epsilon: float) -> CountsQuery:
        labels = pack_labels(grouping.group_of, grouping.groups)
        return CountsQuery(self._pack(grouping.columns), epsilon, grouping.groups, labels)

    def _pack(self, columns: Integers) -> bytes | None:
        return None if len(columns) == self._users else pack_set(columns, self._users)

    async def _open_round(
        self, name: str, questions: Sequence[tuple[Integers, EdgesQuery | CountsQuery]]
    ) -> Step:
        self._rounds += 1
        step = Step(self._rounds, name)
        if self._one_end:
            booking = [(pack_set(to, self._users), Terms.of(query)) for to, query in questions]
            await self._party.request(KEYSERVER, step, Booking(booking), Done)
        return step


def _stack(reports: list[EdgesReport], columns: int) -> sparse.csr_array:
    """Five bytes an arc, since whole rows hold tens of millions."""
    rows = [np.empty(0, np.int32)]
    rows += [unpack_set(report.arcs, columns).astype(np.int32) for report in reports]
    heads, bounds = np.concatenate(rows), np.cumsum([len(row) for row in rows], dtype=np.int32)
    return sparse.csr_array((np.ones(len(heads), np.int8), heads, bounds), (len(reports), columns))


def _tabulate(answers: Mapping[int, CountsReport], grouping: Grouping) -> Counts:
    users = [user for user in grouping.users.tolist() if user in answers]
    counts = np.array([answers[user].counts for user in users], np.float64)
    return Counts(np.array(users, np.int64), counts.reshape(-1, grouping.groups))
