"""The terminal: holds one user's arcs, and answers within a budget that it enforces itself."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from veilmesh.protocols.builtin.clustering.answers import (
    Checked,
    CheckedCounts,
    CheckedEdges,
    unpack_columns,
)
from veilmesh.protocols.builtin.clustering.messages import (
    ClearanceQuery,
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
    Terms,
)
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import KEYSERVER, Party, Request, on
from veilmesh.protocols.core.records import Done, Record
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.privacy.budget import ColumnAccountant

MAX_QUERIES = 64  # a run's storage stays bounded, however thinly the collector slices the budget
MAX_SHARED = 512  # and so does a host's memory: what it forgets, it can work out again

T = TypeVar("T")
Q = TypeVar("Q", EdgesQuery, CountsQuery)
History = tuple[bytes, ...]  # the digests of the queries answered, in order


class Cost(Record, frozen=True, kw_only=True):
    """What one query charges. It is public, so a host stores it once for all its terminals."""

    columns: bytes | None
    epsilon: float


async def terminal(party: Party, settings: ClusteringSettings, catalogue: None, rows: Rows) -> None:
    arcs = own_arcs(party, rows, settings.undirected)
    if settings.reporters == "one end":
        end = OneEnd(party, arcs, settings.allowance)
        await party.serve(
            on(EdgesQuery, "collector", end.cleared_edges),
            on(CountsQuery, "collector", end.cleared_counts),
        )
    else:
        star = AdjacencyList(party, arcs, settings.allowance)
        await party.serve(
            on(EdgesQuery, "collector", star.edges), on(CountsQuery, "collector", star.counts)
        )


def own_arcs(party: Party, rows: Rows, undirected: bool) -> Integers:
    """The columns that this user points to, without loops, repeats or unknown ids."""
    me, index = party.run.users[party.me], party.run.index
    pairs = list(zip(rows.get("source", ()), rows.get("target", ()), strict=True))
    others = {target for source, target in pairs if source == me}
    if undirected:
        others |= {source for source, target in pairs if target == me}
    # An unknown id can match any column by chance, even one that is taken. It must count once.
    columns = {index.get(other, party.me) for other in others}
    return np.array(sorted(columns - {party.me}), np.int64)


class AdjacencyList:
    """One user's out-arcs, behind the column ledger."""

    __slots__ = ("_allowance", "_arcs", "_history", "_party")

    def __init__(self, party: Party, arcs: Integers, allowance: float) -> None:
        self._party = party
        self._arcs = arcs
        self._allowance = allowance
        self._history: History = tuple(party.restore("charged", list[bytes]) or ())

    def edges(self, request: Request[EdgesQuery]) -> EdgesReport:
        return self._answer(request.digest, request.message, CheckedEdges, EdgesReport)

    def counts(self, request: Request[CountsQuery]) -> CountsReport:
        return self._answer(request.digest, request.message, CheckedCounts, CountsReport)

    def _answer(
        self, digest: bytes, query: Q, check: Callable[[Q, int], Checked[T]], kind: type[T]
    ) -> T:
        """Pay for a new query and store its answer, or give the stored answer again."""
        party, key = self._party, f"answer {digest.hex()}"
        if digest in self._history:
            stored = party.restore(key, kind)
            if stored is None:
                raise Refused("the stored answer to this query is lost")
            return stored
        if len(self._history) >= MAX_QUERIES:
            raise Refused(f"a terminal answers at most {MAX_QUERIES} queries in a run")
        history = (*self._history, digest)
        checked, total = self._shared(
            ("admitted", history), lambda: self._admit(digest, query, check)
        )
        self._charge(total)
        party.checkpoint("charged", list(history))
        self._history = history
        party.worked(checked.seconds)
        return party.once(
            key, kind, lambda: checked.answer(party.me, party.random(key), self._arcs)
        )

    def _charge(self, total: float) -> None:
        self._party.charge(total)

    def _admit(
        self, digest: bytes, query: Q, check: Callable[[Q, int], Checked[T]]
    ) -> tuple[Checked[T], float]:
        """The query ready to answer, and the largest column total once it is paid for."""
        users = len(self._party.run.users)
        cost = Cost(columns=query.columns, epsilon=query.epsilon)
        # A refused query leaves nothing large behind: it is kept only after both checks.
        ledger = self._pay(self._ledger(self._history), cost)
        checked = self._shared(("query", digest), lambda: check(query, users))
        self._party.public.keep(f"cost {digest.hex()}", cost)
        self._shared(("ledger", (*self._history, digest)), lambda: ledger)
        return checked, ledger.largest

    def _ledger(self, history: History) -> ColumnAccountant:
        """The ledger after some queries; if it was forgotten, rebuilt from their stored costs."""

        def rebuild() -> ColumnAccountant:
            if not history:
                return ColumnAccountant.unspent(len(self._party.run.users), self._allowance)
            cost = self._party.public.fetch(f"cost {history[-1].hex()}", Cost)
            if cost is None:
                raise Refused("the record of an earlier query is lost, so the budget is unknown")
            return self._pay(self._ledger(history[:-1]), cost)

        return self._shared(("ledger", history), rebuild)

    def _pay(self, ledger: ColumnAccountant, cost: Cost) -> ColumnAccountant:
        return ledger.after(unpack_columns(cost.columns, len(self._party.run.users)), cost.epsilon)

    def _shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute once a host. A refusal is shared too, so a bad broadcast is checked once."""
        recent: OrderedDict[Hashable, Any] = self._party.public.memo("recent", OrderedDict)
        if key not in recent:
            try:
                recent[key] = compute()
            except Refused as refusal:
                recent[key] = type(refusal)(*refusal.args)  # without the traceback and all it holds
            if len(recent) > MAX_SHARED:
                recent.popitem(last=False)
        recent.move_to_end(key)
        outcome: T | Refused = recent[key]
        if isinstance(outcome, Refused):
            raise type(outcome)(*outcome.args)
        return outcome


class OneEnd(AdjacencyList):
    """One user's friendships under `--one-end`.

    The other end cannot see what this one is asked, so the key server must clear each query. The
    column ledger still holds: a key server that clears everything lets each end spend epsilon.
    """

    __slots__ = ()

    async def cleared_edges(self, request: Request[EdgesQuery]) -> EdgesReport:
        await self._clear(request)
        check = partial(CheckedEdges, one_end=True)
        return self._answer(request.digest, request.message, check, EdgesReport)

    async def cleared_counts(self, request: Request[CountsQuery]) -> CountsReport:
        await self._clear(request)
        return self.counts(request)

    async def _clear(self, request: Request[Q]) -> None:
        if request.digest not in self._history:
            terms = self._shared(
                ("terms", request.digest),
                lambda: Terms.of(request.message, request.digest).digest(),
            )
            await self._party.request(KEYSERVER, request.step, ClearanceQuery(terms), Done)

    def _charge(self, total: float) -> None:
        """All of it: the other end may spend what this one does not, and this one is never told."""
        self._party.charge(self._allowance)
