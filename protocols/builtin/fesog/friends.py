"""Embeddings between friends. They go from terminal to terminal, and to nobody else."""

import asyncio
import math

import numpy as np

from veilmesh.protocols.builtin.fesog.messages import Embedding, WantEmbedding
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.errors import Invalid, Refused, RunFailed
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.primitives.learning import arrays

LONGEST = 2.0  # about the reach of the rating scale


def friends_of(party: Party, terminal: int) -> list[int]:
    """A run with no graph has no friends, rather than everyone."""
    return [] if party.run.friends is None else list(party.run.friends[terminal])


class Friends:
    __slots__ = ("_asked", "_party", "_settings", "_trusted")

    def __init__(self, party: Party, settings: FesogSettings) -> None:
        self._party, self._settings = party, settings
        friends = friends_of(party, party.me) if settings.shares_embeddings else []
        self._trusted = frozenset(friends)
        if len(friends) > settings.max_friends:
            chosen = party.random("friends").permutation(len(friends))[: settings.max_friends]
            friends = [friends[at] for at in sorted(chosen)]
        self._asked = friends

    def check(self, asker: int) -> None:
        if not self._settings.shares_embeddings:
            raise Refused("no embedding leaves a terminal in this run")
        if asker not in self._trusted:
            raise Refused("it gives its embedding to friends only")

    async def embeddings(self, round: int) -> bytes:
        """Theirs from before this round. A friend who is lost or talks nonsense is left out."""
        step = Step(round, "embedding")
        return b"".join(await asyncio.gather(*(self._ask(one, step) for one in self._asked)))

    async def _ask(self, friend: int, step: Step) -> bytes:
        try:
            answer = await self._party.request(friend, step, WantEmbedding(), Embedding)
            if not answer.values:
                return b""
            values = arrays.unpack(answer.values, self._settings.factors, "an embedding")
        except RunFailed as error:
            if isinstance(error, Invalid):
                self._party.set_aside([friend], "their embeddings were invalid")
            self._party.count("friends_left_out", 1)
            return b""
        length = math.hypot(*values.tolist())
        if length <= LONGEST:
            return answer.values
        return arrays.pack(values.astype(np.float64) * (LONGEST / length))
