"""The terminal: it answers the collector and its friends, and trusts neither."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import numpy as np

from veilmesh.protocols.builtin.cdmf import messages
from veilmesh.protocols.builtin.cdmf.costs import ENROLMENT_ALLOWANCE
from veilmesh.protocols.builtin.cdmf.maths.geography import Atlas, best_places
from veilmesh.protocols.builtin.cdmf.register import rules_digest
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.cdmf.terminal.closing import Closing
from veilmesh.protocols.builtin.cdmf.terminal.member import Member, Stage
from veilmesh.protocols.builtin.cdmf.terminal.model import (
    Gradient,
    Model,
    StoredModel,
    add_to,
    entries,
)
from veilmesh.protocols.builtin.cdmf.terminal.scoring import score_places
from veilmesh.protocols.builtin.cdmf.terminal.tour import Tour
from veilmesh.protocols.builtin.cdmf.terminal.training import train_epoch
from veilmesh.protocols.builtin.cdmf.terminal.tree import Tree
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.outputs import Places, Recommendations
from veilmesh.protocols.core.party import KEYSERVER, Party, Request, Step, on
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.crypto.packing import SCALE_BITS, Overflow

M = TypeVar("M", bound=Message)
Answer = Callable[[Request[Any]], Awaitable[Message]]

_SCORE_OF_ONE = 1 << SCALE_BITS


async def terminal(
    party: Party, settings: CdmfSettings, catalogue: Places, rows: Rows
) -> Recommendations | None:
    atlas = party.public.memo("atlas", lambda: Atlas(catalogue))
    limit = None if settings.candidates == "all" else settings.candidates
    home = atlas.home(rows.get("item", ()), limit)
    learner: Learner | None = None

    async def ask_keyserver(name: str, message: Message, expect: type[M]) -> M:
        allow = ENROLMENT_ALLOWANCE
        return await party.request(KEYSERVER, Step(0, name), message, expect, allow=allow)

    async def enrol(_: Request[messages.Enrol]) -> Done:
        join = messages.Join(home.city, rules_digest(party.run, settings))
        return await ask_keyserver("join", join, Done)

    def enrolled(pick: Callable[[Learner], Answer]) -> Answer:
        """The terms come from the key server: the collector can shrink a group, not fake one."""

        async def answer(request: Request[Any]) -> Message:
            nonlocal learner
            if learner is None:
                terms = party.restore("terms", messages.Terms)
                if terms is None:
                    terms = await ask_keyserver("terms", messages.WantTerms(), messages.Terms)
                    party.checkpoint("terms", terms)
                learner = learner or Learner(Member(party, settings, atlas, home, terms))
            return await pick(learner)(request)

        return answer

    await party.serve(
        on(messages.Enrol, "collector", enrol),
        on(messages.RollCall, "collector", lambda _: Done()),
        on(messages.Train, "collector", enrolled(lambda it: it.train)),
        on(messages.Recommend, "collector", enrolled(lambda it: it.recommend)),
        on(messages.StartTour, "collector", enrolled(lambda it: it.tour.start)),
        on(messages.Token, "terminal", enrolled(lambda it: it.tour.visit)),
        on(messages.Spread, "collector", enrolled(lambda it: it.closing.spread)),
        on(messages.WantFactors, "terminal", enrolled(lambda it: it.closing.give)),
        on(messages.Hand, "collector", enrolled(lambda it: it.tree.hand)),
        on(messages.Parcels, "terminal", enrolled(lambda it: it.tree.take)),
    )
    return party.restore("recommendations", Recommendations)


class Learner:
    """Epochs only go forward. One that a terminal has missed is skipped, never made up."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._busy = asyncio.Lock()
        self.closing = Closing(member)
        self.tour = Tour(member, self.closing)
        self.tree = Tree(member)

    async def train(self, request: Request[messages.Train]) -> Done:
        member, party, epoch = self._member, self._member.party, request.message.epoch
        settings = member.settings
        if not 1 <= epoch <= settings.epochs:
            raise Refused(f"the run has {settings.epochs} epochs, and no epoch {epoch}")
        async with self._busy:
            if epoch <= member.stage.trained:
                return Done()
            try:
                model, gradient = await train_epoch(member, await self._begin(epoch), epoch)
            except Overflow:
                raise Refused(messages.OVERFLOW) from None
            party.checkpoint("model", model.stored(member.cipher))
            party.checkpoint("gradient", gradient)
            party.count("examples", len(gradient.lanes[0].places))
            member.advance(Stage(begun=epoch, trained=epoch))
            if settings.route == "tour" and len(member.group) >= settings.min_cohort:
                await self.tour.prepare(epoch)
        return Done()

    async def recommend(self, _: Request[messages.Recommend]) -> Done:
        member, party, settings = self._member, self._member.party, self._member.settings
        async with self._busy:
            if party.restore("recommendations", Recommendations) is not None:
                return Done()
            model = await self._begin(settings.epochs + 1) if member.stage.trained else None
            if model is None:
                raise Refused("it has not trained")
            in_columns = self.closing.received(settings.epochs) is not None
            try:
                scores = await score_places(member, model, in_columns)
            except Overflow:
                raise Refused(messages.OVERFLOW) from None
            ordered = np.array([scores[place] for place in member.home.unvisited()], np.float64)
            items = best_places(settings, member.city, member.home, ordered / _SCORE_OF_ONE)
            party.checkpoint("recommendations", Recommendations(items=items))
        return Done()

    async def _begin(self, epoch: int) -> Model | None:
        """End the last epoch's sharing, and return the model with its changes to u applied."""
        member, cipher, trained = self._member, self._member.cipher, self._member.stage.trained
        if epoch < member.stage.begun:
            raise Refused(f"it has gone past epoch {epoch}")
        member.advance(Stage(begun=epoch, trained=trained))
        self.tour.discard()
        stored = member.party.restore("model", StoredModel)
        gradient = member.party.restore("gradient", Gradient)
        if stored is None or gradient is None:
            return None
        common = self.closing.received(trained)
        changes = [] if common else [gradient.lanes[0]]  # a tour's total includes its own
        if member.settings.route == "tree":
            changes += self.tree.others_gradients(trained)
        if common:
            member.forget_factors(stored.common)
        caught_up = common is not None and self.tour.was_behind(trained)

        def settle() -> Model:
            model, candidates = Model.load(cipher, stored), set(member.home.candidates)
            model.common = common or model.common
            if caught_up:  # the totals that it missed may hold the changes that it kept
                model.public.clear()
            for vectors in changes:
                for place, change in entries(cipher, vectors):
                    if place in candidates:
                        add_to(cipher, model.public, place, change)
            return model

        count = sum(len(vectors.places) for vectors in changes)
        return await member.party.offload(settle, member.costs.adding(count))
