"""Terminals that lie to a clustering collector, with answers that are all well formed.

Under one `--adversary`, equal shares pick the same terminals: `fake-degree,fake-edges` tells both
lies. Liars know each other and share a secret, but see no honest user's arcs or answers.
"""

from typing import Any

import numpy as np

from veilmesh.protocols.builtin.clustering import plan
from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.messages import (
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
    pack_set,
)
from veilmesh.protocols.builtin.clustering.queries import NOISE_REACH
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import Request
from veilmesh.protocols.core.records import Message
from veilmesh.sim.adversaries.base import Adversary, Honest

GUESSED_MEAN_DEGREE = 20
TEAMS = 2  # more teams make more false clusters, but fainter ones
QUIET_ARCS = 90  # about the most that screening lets through on a thousand nodes at epsilon 4


class _Liar(Adversary):
    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        return None if protocol.task == "clustering" else "it lies about the arcs of a graph"


def _asks_degree(query: Message) -> bool:
    return isinstance(query, CountsQuery) and query.columns is None and query.groups == 1


class FakeDegree(_Liar):
    """Claims to know everyone, to enter the core, and skews the probe that sizes the core."""

    async def answer(self, request: Request[Any], honest: Honest) -> Message:
        query, users, settings = request.message, len(self.party.run.users), self.settings
        if not _asks_degree(query):
            return await honest(request)
        self.did("false degrees")
        if request.step.name != "probe":
            return CountsReport([users - 1])
        reach = int(NOISE_REACH / query.epsilon)  # the collector discards anything further out
        fits = plan.everyone_fits(
            GUESSED_MEAN_DEGREE, users, settings.allowance, settings.reporters
        )
        return CountsReport([-reach if fits else users + reach])


class FakeEdges(_Liar):
    """Teams split the graph at random. Each names its own members and all of its part."""

    async def answer(self, request: Request[Any], honest: Honest) -> Message:
        query = request.message
        if _asks_degree(query):
            return await honest(request)
        columns = unpack_columns(query.columns, len(self.party.run.users))
        part = self._parts()
        team = int(part[self.party.me])
        if isinstance(query, EdgesQuery):
            self.did("false reports of arcs")
            named = self.choose(np.flatnonzero(part[columns] == team), columns)
            return EdgesReport(pack_set(named, len(columns)))
        # One cluster seems to draw all the arcs, so honest arcs into it seem to mean nothing.
        self.did("false counts")
        counts = [0] * query.groups
        counts[team % query.groups] = self.count(len(columns))
        return CountsReport(counts)

    def choose(self, own_part: Integers, columns: Integers) -> Integers:
        """Which places among `columns` to name, of those in the team's part."""
        return own_part

    def count(self, columns: int) -> int:
        return columns

    def _parts(self) -> Integers:
        users = len(self.party.run.users)
        part = self.context.secret.child("parts").permutation(users) % TEAMS
        part[self.context.accomplices] = np.arange(len(self.context.accomplices)) % TEAMS
        return part


class QuietEdges(FakeEdges):
    """`fake-edges` for a collector that screens: each names its team, and a sample of the part."""

    def choose(self, own_part: Integers, columns: Integers) -> Integers:
        draws = self.context.secret.child("sample", self.party.me).uniform(len(own_part))
        fellow = np.isin(columns[own_part], self.context.accomplices)
        chosen: Integers = own_part[fellow | (draws * len(own_part) < QUIET_ARCS)]
        return chosen

    def count(self, columns: int) -> int:
        return min(columns, GUESSED_MEAN_DEGREE)
