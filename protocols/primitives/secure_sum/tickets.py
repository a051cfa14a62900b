"""The collector's check of each upload in one sum, and the key servers' tickets that it takes."""

import asyncio
from typing import TypeVar

from veilmesh.protocols.core.errors import Disproved, Invalid
from veilmesh.protocols.core.party import KEYSERVERS, Party, Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.secure_sum.keyserver import TICKET_BYTES, answer_seconds
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSumQuery,
    TicketQuery,
    Tickets,
    Upload,
)
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.proof import Challenge

M = TypeVar("M", bound=Message)

SLOWEST_MACHINE = 20  # times the modelled cost


async def ask_keyservers(
    party: Party, step: Step, query: PadSumQuery | TicketQuery, expect: type[M]
) -> list[M]:
    """All at once. They may share a machine, and the first one's failure is the one raised."""
    servers = KEYSERVERS[: query.terms.keyservers]
    allow = SLOWEST_MACHINE * len(servers) * answer_seconds(query)
    asking = (party.request(server, step, query, expect, allow=allow) for server in servers)
    answers = []
    for answer in await asyncio.gather(*asking, return_exceptions=True):
        if isinstance(answer, BaseException):
            raise answer
        answers.append(answer)
    return answers


class Checker:
    """Uploads come in any order, so every ticket is fetched before the question goes out.

    One batch stays in memory, and the others wait in the store. So memory does not grow with the
    cohort.
    """

    def __init__(self, party: Party, step: Step, terms: SumParameters, question: bytes) -> None:
        self._party, self._step, self._terms, self._question = party, step, terms, question
        self._name = f"{step.round}/{step.name}"
        # The same after a restart, as key servers would refuse another.
        self._seed = party.random(f"sum challenge/{self._name}").token(32)
        self._held: dict[int, list[bytes]] = {}
        self._stored: list[int] = []

    async def fetch(self, terminals: list[int]) -> None:
        """Unless the round was over before a restart."""
        party, terms, size = self._party, self._terms, self._terms.shape.ticket_size
        if party.restore(f"checked/{self._name}", bool):
            return
        self._challenge = Challenge(terms.shape, self._seed)
        most = max(TICKET_BYTES // (size * terms.keyservers), 1)
        for first in range(0, len(terminals), most):
            for terminal, tickets in self._held.items():
                party.checkpoint(self._key(terminal), tickets)
            self._stored += self._held
            self._held, batch = {}, terminals[first : first + most]
            query = TicketQuery(terms, self._question, batch, self._seed)
            answers = await ask_keyservers(party, self._step, query, Tickets)
            for server, answer in zip(KEYSERVERS, answers, strict=False):
                if [*map(len, answer.each)] != [size] * len(batch):
                    raise Invalid(f"{party.run.describe(server)} sent tickets of the wrong size")
            self._held = {
                terminal: [answer.each[at] for answer in answers]
                for at, terminal in enumerate(batch)
            }

    def check(self, terminal: int, upload: Upload) -> None:
        tickets = self._held.get(terminal) or self._party.restore(self._key(terminal), list[bytes])
        assert tickets
        self._party.worked(self._terms.shape.seconds)
        if not self._challenge.accepts(upload.padded, upload.proof, tickets):
            raise Disproved("its upload failed the proof of length")

    def close(self) -> None:
        """With no wait since the round ended, so that both are stored together."""
        self._party.checkpoint(f"checked/{self._name}", True)
        for terminal in self._stored:
            self._party.checkpoint(self._key(terminal), [])
        self._held = {}

    def _key(self, terminal: int) -> str:
        return f"tickets/{terminal}/{self._name}"
