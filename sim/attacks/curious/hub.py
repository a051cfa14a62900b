"""cdmf among users who have one friend in common. That friend sees the most that any user can."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import msgspec

from veilmesh.protocols.builtin.cdmf.maths.layout import Layout
from veilmesh.protocols.builtin.cdmf.messages import (
    Backtrack,
    Parcel,
    Parcels,
    Terms,
    Token,
)
from veilmesh.protocols.builtin.cdmf.settings import USUAL_COHORT, CdmfSettings
from veilmesh.protocols.builtin.cdmf.terminal.member import cipher_of
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious.watching import terminals_of
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.transcripts import View

HUB = 0


def around_hub(context: AttackContext, data: Dataset, **options: object) -> Job:
    _, job = context.prepare("cdmf", data, **options)
    if len(job.users) <= USUAL_COHORT:
        raise InputError(f"attacks on cdmf need the check-ins of more than {USUAL_COHORT} users")
    others = list(range(1, len(job.users)))
    return replace(job, catalogue=one_city(job), friends=[others, *[[HUB]] * len(others)])


def one_city(job: Job) -> Places:
    """So that a place's number is its position in the catalogue."""
    places = cast(Places, job.catalogue)
    return msgspec.structs.replace(places, city=[""] * len(places.city))


def visits_in(job: Job) -> list[set[int]]:
    terminals = terminals_of(job)
    numbers = {item: at for at, item in enumerate(cast(Places, job.catalogue).items)}
    visits: list[set[int]] = [set() for _ in terminals]
    for user, item in zip(job.table.columns["user"], job.table.columns["item"], strict=True):
        visits[terminals[user]].add(numbers[item])
    return visits


def entries_visited(job: Job) -> list[set[int]]:
    """`visits_in`, as the walk carries them: a tour may put two places in one ciphertext."""
    lanes = Layout(cast(CdmfSettings, job.settings), len(job.users)).public_lanes
    return [{place // lanes for place in visited} for visited in visits_in(job)]


def terms_in(view: View) -> tuple[Cipher, Layout]:
    ((_, terms),) = view.received(Terms)
    return cipher_of(view.settings, terms), Layout(view.settings, terms.city_size)


def own_parcels(view: View) -> Iterator[tuple[int, int, Parcel]]:
    """The epoch, the friend, and a parcel on the first step of its walk, so that friend's own."""
    for entry, message in view.received(Parcels):
        if message.step == 1:
            yield from ((message.epoch, entry.others[0], parcel) for parcel in message.parcels)


def contributions(view: View) -> Iterator[tuple[int, int, list[Ciphertext]]]:
    """The epoch, the friend, and what that friend alone added to a tour's sum."""
    cipher, _ = terms_in(view)
    for friend, sent, back in view.answers_to(Token, Backtrack):
        if back.token:
            yield sent.epoch, friend, added_between(cipher, sent, back.token)


def added_between(cipher: Cipher, before: Token, after: Token) -> list[Ciphertext]:
    pairs = zip(cipher.load(after.total), cipher.load(before.total), strict=True)
    return [cipher.dot(pair, (1, -1)) for pair in pairs]
