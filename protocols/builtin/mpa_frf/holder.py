"""Organisation A, which holds the ratings. It leads each stage, and keeps all that it learns."""

import asyncio
from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from veilmesh.protocols.builtin.mpa_frf import remote, tastes
from veilmesh.protocols.builtin.mpa_frf.costs import CELL_S, RECOMMENDING_S
from veilmesh.protocols.builtin.mpa_frf.forest.roster import Roster
from veilmesh.protocols.builtin.mpa_frf.forest.tree import Tree
from veilmesh.protocols.builtin.mpa_frf.messages import Advance, Stage, stages_of
from veilmesh.protocols.builtin.mpa_frf.records import Advice, Catalogue, Placing
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.errors import InputError, Refused, RunFailed
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows


async def holder(
    party: Party, settings: MpaFrfSettings, catalogue: Catalogue, rows: Rows
) -> Advice | None:
    read = partial(tastes.History.of, catalogue, rows, settings.like)
    try:
        history = await party.offload(read, 3 * CELL_S * len(rows["user"]))
    except InputError:  # the cause may quote a rating
        raise Refused("none of its ratings is a like; lower --like") from None
    await party.serve(on(Advance, "collector", ActiveParty(party, settings, history).advance))
    return party.restore("advice", Advice)


class ActiveParty:
    """A stage stores its result as it ends. One that a crash cuts short asks B the same again."""

    def __init__(self, party: Party, settings: MpaFrfSettings, history: tastes.History) -> None:
        self._party, self._settings, self._history = party, settings, history
        self._stages = stages_of(settings)
        self._turn = asyncio.Lock()
        self._roster: Roster | None = None
        self._channel: remote.Channel | None = None

    async def advance(self, request: Request[Advance]) -> Done:
        party = self._party
        async with self._turn:
            done = party.restore("stages done", int) or 0
            # A second try would let a lying partner test another guess at the labels.
            if failure := party.restore("failure", str):
                raise Refused(failure)
            if request.message.stage > min(done, len(self._stages) - 1):
                raise Refused("that stage is not the next")
            if request.message.stage == done:
                try:
                    await self._run(self._stages[done])
                except RunFailed as error:
                    party.checkpoint("failure", str(error))
                    raise
                party.checkpoint("stages done", done + 1)
        return Done()

    async def _run(self, stage: Stage) -> None:
        party = self._party
        match stage.name:
            case "intersect":
                shared = set(await remote.intersect(party, self._history.users))
                users = enumerate(self._history.users)
                party.checkpoint("shared", [at for at, user in users if user in shared])
            case "static":
                groups = await remote.ask_static_groups(party, self._settings, len(self._shared))
                party.checkpoint("static groups", groups.tolist())
            case "cells":
                cells = await remote.ask_cells(party, self._settings, len(self._shared))
                party.checkpoint("cells", cells.tolist())
            case "label":
                await self._label()
            case "grow":
                await self._grow(stage.trees)
            case "recommend":
                await self._recommend()

    async def _label(self) -> None:
        await self._cluster()
        roster = await self._open_roster()
        if roster.can_learn and self._settings.epsilon is None:
            channel = await self._open_channel()
            self._party.checkpoint("width", await channel.send_labels(roster.clusters))

    async def _cluster(self) -> None:
        history, random = self._history, self._party.random("clusters")
        cluster = partial(tastes.cluster_active, history, self._settings.groups, random)
        try:
            clusters = await self._party.offload(cluster, 100 * CELL_S * len(history.users))
        except InputError:  # the cause counts its users
            raise Refused("it has fewer active users than --groups") from None
        self._party.checkpoint("clusters", clusters.tolist())

    async def _open_roster(self) -> Roster:
        if self._roster is None:
            party, settings, shared = self._party, self._settings, self._shared
            clusters, random = self._stored("clusters")[shared], party.random("roster")

            def make() -> Roster:
                own = tastes.placing_features(self._history, random.child("features"))
                return Roster.of(clusters, own[shared], settings, random)

            self._roster = await party.offload(make, 50 * CELL_S * len(self._history.users))
        return self._roster

    async def _open_channel(self) -> remote.Channel:
        if self._channel is None:
            party, settings, roster = self._party, self._settings, await self._open_roster()
            key = await remote.own_key(party, settings)
            self._channel = remote.Channel(party, settings, key, roster.labelled)
        return self._channel

    async def _planter(self, roster: Roster) -> Callable[[int], Tree]:
        """Makes the tree of each number."""
        settings, random = self._settings, partial(self._party.random, "tree")
        if settings.epsilon is not None:
            cells = self._stored("cells")
            return lambda number: roster.tree_alone(cells, settings, random(number))
        channel, width = await self._open_channel(), self._party.restore("width", int) or 0
        return lambda number: roster.tree(
            remote.RemoteFeatures(channel, number, width), settings, random(number)
        )

    async def _grow(self, numbers: range) -> None:
        party, roster = self._party, await self._open_roster()
        if not roster.can_learn:
            return
        plant = await self._planter(roster)

        async def votes_of(number: int) -> Indices:
            party.worked(CELL_S * len(roster.clusters))
            return await plant(number).votes()

        trees = [asyncio.ensure_future(votes_of(number)) for number in numbers]
        try:
            votes = np.sum(await asyncio.gather(*trees), axis=0).ravel()
        finally:
            for tree in trees:
                tree.cancel()
        party.checkpoint("votes", (votes + self._stored("votes") if numbers[0] else votes).tolist())

    async def _recommend(self) -> None:
        party, history, groups, placing = self._party, self._history, None, None
        if self._settings.uses_groups:
            known, placing = await self._placed()
            alone = partial(tastes.place_alone, history, known)
            groups = await party.offload(alone, 20 * CELL_S * len(known))
        random = party.random("tastes")
        recommender = await party.offload(
            partial(tastes.Recommender, history, groups, self._settings, random),
            RECOMMENDING_S * self._settings.groups,
        )
        lists = [
            await party.offload(partial(recommender.recommend, chunk), RECOMMENDING_S * len(chunk))
            for chunk in recommender.chunks()
        ]
        advice = msgspec.structs.replace(recommender.advice(lists), placing=placing)
        party.checkpoint("advice", advice)

    async def _placed(self) -> tuple[Indices, Placing]:
        """Everyone's group, as far as A's clusters and the partner give it."""
        shared = self._shared
        if self._settings.method == "static":
            groups = np.full(len(self._history.users), tastes.UNPLACED)
            groups[shared] = self._stored("static groups")
            if (self._history.active & (groups >= 0)).any():
                return groups, Placing(shared=len(shared), together=int((groups >= 0).sum()))
            await self._cluster()  # the partner's groups have no tastes to go by
        groups = self._stored("clusters")
        if self._party.restore("votes", list[int]) is None:
            return groups, Placing(shared=len(shared))
        roster = await self._open_roster()
        guesses = self._stored("votes").reshape(-1, self._settings.groups).argmax(axis=1)
        truth = roster.clusters[~roster.labelled]
        groups[shared[~roster.labelled]] = np.where(truth >= 0, truth, guesses)
        return groups, Placing(
            shared=len(shared),
            together=int((truth < 0).sum()),
            held_out=int((truth >= 0).sum()),
            right=int((guesses == truth).sum()),
            majority=int((truth == np.bincount(roster.clusters[roster.labelled]).argmax()).sum()),
        )

    @property
    def _shared(self) -> Indices:
        """As positions among A's users."""
        return self._stored("shared")

    def _stored(self, key: str) -> Indices:
        return np.array(self._party.restore(key, list[int]), np.intp)
