"""Each process's way into the protocol."""

import asyncio
import hashlib
from contextlib import suppress

import msgspec

from veilmesh.protocols.builtin.mpa_frf.holder import holder
from veilmesh.protocols.builtin.mpa_frf.messages import A, Advance, B, stages_of
from veilmesh.protocols.builtin.mpa_frf.partner import partner
from veilmesh.protocols.builtin.mpa_frf.records import Advice, Catalogue
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.description import ORGANISATIONS
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows

# The collector is not told the tables' sizes. A lost organisation is found by its silence.
_STAGE_ALLOWANCE_S = 3600.0
_REMINDER_S = 30.0


async def organisation(
    party: Party, settings: MpaFrfSettings, catalogue: Catalogue, rows: Rows
) -> Advice | None:
    # What is stored names users by position, and a restart draws the same Paillier randomness.
    digest = hashlib.sha256(msgspec.msgpack.encode(dict(rows))).digest()
    if party.once("its table", bytes, lambda: digest) != digest:
        raise Refused("its table changed during the run")
    if party.me == A:
        return await holder(party, settings, catalogue, rows)
    await partner(party, settings, rows)
    return None


async def collector(party: Party, settings: MpaFrfSettings, catalogue: Catalogue) -> None:
    if tuple(party.run.users) != ORGANISATIONS:
        raise RunFailed("mpa-frf needs the users A and B alone, on separate hosts")
    for number, stage in enumerate(stages_of(settings)):
        party.progress(stage.doing)
        step = Step(number + 1, stage.name)
        asked = [A] if stage.alone else [A, B]
        question = Advance(number)
        reminders = [asyncio.ensure_future(_remind(party, to, step, question)) for to in asked]
        try:
            ended = await party.broadcast(step, question, Done, to=asked, allow=_STAGE_ALLOWANCE_S)
        finally:
            for reminder in reminders:
                reminder.cancel()
        for lost, why in ended.missing.items():  # whatever the quorum
            raise RunFailed(f"the collector waited for {party.run.describe(lost)}: {why}")


async def _remind(party: Party, to: int, step: Step, question: Advance) -> None:
    """The answer to a copy ends the round too, so a lost message does not cost half an hour."""
    while True:
        await asyncio.sleep(_REMINDER_S)
        with suppress(RunFailed):
            await party.request(to, step, question, Done)
            return
