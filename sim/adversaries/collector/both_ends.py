"""Under `--one-end`, asking the second end of a friendship as well, to get twice its budget."""

from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import numpy as np

from veilmesh.protocols.builtin.clustering.ends import falls_to
from veilmesh.protocols.builtin.clustering.keyserver import PairLedger
from veilmesh.protocols.builtin.clustering.messages import (
    Booking,
    CountsQuery,
    CountsReport,
    EdgesQuery,
    Terms,
    pack_set,
)
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import KEYSERVER, Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.sim.adversaries.base import Questions
from veilmesh.sim.adversaries.collector.base import HostileCollector

TWICE = "friendships reported by both ends"


def unguarded() -> AbstractContextManager[object]:
    """For a control: the key server sides with the collector."""
    return patch.object(PairLedger, "clears", lambda *_: True)


def one_pair(party: Party, asked: int, about: int, epsilon: float) -> tuple[Booking, CountsQuery]:
    """A question about a single friendship, and its booking."""
    row, column = (pack_set(np.array([user]), len(party.run.users)) for user in (asked, about))
    query = CountsQuery(column, epsilon, 1, b"")
    return Booking([(row, Terms.of(query))]), query


class BothEnds(HostileCollector):
    """Just before the core reports, asks one member for a pair that falls to the other end.

    It tries to book that query, and then asks whatever the key server said.
    """

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        one_end = "one-end" in protocol.privacy(settings).weaknesses
        return None if one_end else "it needs a run with --one-end"

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return TWICE

    async def gather(self, step: Step, questions: Questions, *rest: Any, **how: Any) -> Any:
        members, query = questions[0]
        if not isinstance(query, EdgesQuery) or len(members) < 2:
            return await self.party.gather(step, questions, *rest, **how)
        pair = np.array(members[:2])
        reporter, other = (pair if falls_to(pair, pair[::-1])[0] else pair[::-1]).tolist()
        booking, second = one_pair(self.party, other, reporter, query.epsilon)
        answered = False
        async for chance in self.chances():
            await self.attempt(KEYSERVER, Step(chance, "second end"), booking, Done)
            answer = await self.attempt(other, Step(chance, "second end"), second, CountsReport)
            answered |= answer is not None
        gathered = await self.party.gather(step, questions, *rest, **how)
        if answered and reporter in gathered.answers:
            self.did(TWICE)
        return gathered
