"""The key server of cdmf tells which of two sets of visits each user has. Fair coins decide."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from veilmesh.protocols.builtin.cdmf import messages
from veilmesh.protocols.builtin.cdmf.maths.layout import PRODUCT_SLOTS
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.primitives.crypto.packing import SLOTS
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious import hub
from veilmesh.sim.attacks.curious.tally import Tally, at_chance, known_leak
from veilmesh.sim.attacks.curious.unprotected import masks_reused
from veilmesh.sim.attacks.curious.watching import Coins, chance_for, toss, watch, with_columns
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.transcripts import View

_NAME = "keyserver-view"
_USERS = 200
_TAUGHT = 60  # users whose coins the key server is told, to learn from
_DECRYPTED = (
    messages.MaskedBatch, messages.MaskedErrors, messages.MaskedProducts, messages.MaskedRows,
    messages.Open,
)  # fmt: skip


def attack(context: AttackContext) -> Iterator[Finding]:
    data, what = context.checkins(6, 40), "users' inputs told apart"
    with masks_reused():
        reused = tell_apart(context, data)
    masked = tell_apart(context, data)
    yield at_chance(_NAME, "cdmf, as many visits", what, masked, "masks reused", reused)
    yield known_leak(_NAME, "cdmf, twice the visits", what, tell_apart(context, data, ratio=2))


def tell_apart(context: AttackContext, data: Dataset, ratio: int = 1, **options: object) -> Tally:
    """The plaintext twin gives the key server the same masked numbers, for far less work."""
    _, job = context.prepare("cdmf", data, plaintext=True, **options)
    coins = toss(chance_for(context, _NAME), _USERS)
    inputs = _two_inputs(job, ratio)
    view = watch(context, with_visits(job, [inputs[coin] for coin in coins.tolist()]), KEYSERVER)
    return learn_coins(features(view), coins)


def learn_coins(found: Sequence[dict[str, float]], coins: Coins) -> Tally:
    """Learn from the first users' features and coins, and guess the others'."""
    table = DictVectorizer(sparse=False, sort=False).fit_transform(found)
    # One threshold on one feature: masks that fail give some value away outright.
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)
    stump.fit(table[:_TAUGHT], coins[:_TAUGHT])
    return Tally.of_coins(stump.predict(table[_TAUGHT:]), coins[_TAUGHT:])


def _two_inputs(job: Job, ratio: int) -> tuple[list[int], list[int]]:
    """Some of the busiest user's places, and `ratio` times as many others."""
    size = len(cast(Places, job.catalogue).items)
    busiest = max(hub.visits_in(job), key=len)
    visited = sorted(busiest)[: size // 6]
    others = [place for place in reversed(range(size)) if place not in visited]
    return visited, others[: ratio * len(visited)]


def with_visits(job: Job, visits: Sequence[list[int]]) -> Job:
    places = hub.one_city(job)
    users, at = zip(*((str(u), p) for u, own in enumerate(visits) for p in own), strict=True)
    described = {"item": places.items, "lat": places.lat, "lon": places.lon}
    columns = {name: np.array(values)[list(at)].tolist() for name, values in described.items()}
    job = replace(job, users=sorted(set(users)), catalogue=places)
    return with_columns(job, {"user": users, **columns})


def features(view: View) -> list[dict[str, float]]:
    """For each terminal: its rate, its counts, and each slot, alone and less the last row's."""
    found: list[dict[str, float]] = [{} for _ in view.users]
    for kind in _DECRYPTED:
        slots = PRODUCT_SLOTS if kind is messages.MaskedProducts else SLOTS
        count = slots.capacity(view.settings.modulus_bits)
        for entry, plaintexts in view.decrypted(kind):
            own, name = found[entry.others[0]], f"{entry.round} {entry.step}"
            rows = [slots.unpack(plaintext, count) for plaintext in plaintexts]
            own[name] = len(rows)
            for row, values in enumerate(rows):
                for at, value in enumerate(values):
                    own[f"{name} {row} {at}"] = math.asinh(value)
                    own[f"{name} {row} {at} less last"] = math.asinh(value - rows[-1][at])
    for entry, errors in view.received(messages.MaskedErrors):
        found[entry.others[0]]["rate"] = errors.user_rate
    return found
