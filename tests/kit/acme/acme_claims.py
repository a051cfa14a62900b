"""Plug-ins that claim an epsilon, and can be set to lie about it."""

from dataclasses import replace

import numpy as np
from acme_base import Ask, Numbers, protocol

from veilmesh.protocols import kit


class Settings(kit.Settings, frozen=True, kw_only=True):
    epsilon: float = 1.0
    top: int = 5
    lie: str = ""


class Report(kit.Message, frozen=True):
    places: list[int]


def _local(unit, delta=0.0):
    return lambda settings: kit.Privacy(
        guarantee="ldp",
        unit=f"one {unit}",
        leaks=(),
        budget=kit.Budget(
            unit="user" if settings.lie == "unit" else unit, allowance=settings.epsilon, delta=delta
        ),
    )


async def listing_terminal(party, settings, catalogue, rows):
    lie, mine = settings.lie, set(rows["item"])

    def randomise():
        party.charge(settings.epsilon / (4 if lie == "charge" else 1))
        if lie == "refusal" and len(mine) % 2:
            raise kit.Refused("not today")
        if lie == "aside":
            party.set_aside([party.me], f"it has {len(mine)} items")
        owned = np.flatnonzero([item in mine for item in catalogue.items])
        mechanism = kit.RandomisedEdges(settings.epsilon * (3 if lie == "noise" else 1), keep=0.5)
        return Report(mechanism.release(party.random("list"), owned, len(catalogue.items)).tolist())

    async def answer(request):
        if lie == "neighbour":
            await party.send(kit.neighbours(party)[0], request.step, Numbers([len(mine)]))
        return party.once("list", Report, randomise)

    await party.serve(kit.on(Ask, "collector", answer))
    return kit.Recommendations(items=[])


async def listing_collector(party, settings, catalogue):
    await party.broadcast(kit.Step(1, "lists"), Ask(), Report)


LISTING = protocol(
    "listing",
    listing_terminal,
    listing_collector,
    task="top-n",
    schema=kit.PAIRS,
    catalogue=kit.Items,
    settings=Settings,
    privacy=_local("item"),
    uses_friends=True,
)


async def noising_terminal(party, settings, catalogue, rows):
    def release():
        kit.spend(party, rho := kit.rho_of(settings.epsilon, 1e-5))
        noise = kit.GaussianNoise(rho * (4 if settings.lie == "noise" else 1), clip=1)
        vector = [0 if settings.lie == "silent" else sum(rows["value"]), 0, 0, 0]
        return Numbers(noise.release(party.random("noise"), vector).tolist())

    await party.serve(kit.on(Ask, "collector", lambda _: party.once("noised", Numbers, release)))


async def noising_collector(party, settings, catalogue):
    gathered = await party.broadcast(kit.Step(1, "noised"), Ask(), Numbers)
    return np.mean([each.values for each in gathered.answers.values()], axis=0).tolist()


NOISING = protocol(
    "noising", noising_terminal, noising_collector, settings=Settings, privacy=_local("user", 1e-5)
)


async def repeating_terminal(party, settings, catalogue, rows):
    def release(round):
        kit.spend(party, rho := kit.rho_of(settings.epsilon, 1e-5) / 2)
        party.set_aside([party.me], f"it has {len(rows['value'])} rows")  # its peer withholds this
        random = party.random("noise", 0 if settings.lie == "stream" else round)
        vector = [bool(rows["value"]) / round]
        return Numbers(kit.GaussianNoise(rho, clip=1).release(random, vector).tolist())

    def answer(request):
        return party.once(str(round := request.step.round), Numbers, lambda: release(round))

    await party.serve(kit.on(Ask, "collector", answer))


async def repeating_collector(party, settings, catalogue):
    for round in (1, 2):
        await party.broadcast(kit.Step(round, "noised"), Ask(), Numbers)
    return []


REPEATING = protocol(
    "repeating",
    repeating_terminal,
    repeating_collector,
    settings=Settings,
    privacy=_local("user", 1e-5),
)


class SumSettings(kit.SumSettings, frozen=True, kw_only=True):
    epsilon: float = 1.0


class Packed(kit.Message, frozen=True):
    content: bytes


async def weighing_terminal(party, settings, catalogue, rows):
    """Its sum is private. The weight that it sends beside it is not."""
    weight = Packed(np.float32(len(rows["value"])).tobytes())
    await party.serve(
        await kit.on_sum(party, settings, Numbers, lambda _: [sum(rows["value"])]),
        kit.on(Ask, "collector", lambda _: weight),
    )


async def weighing_collector(party, settings, catalogue):
    await party.broadcast(kit.Step(1, "weights"), Ask(), Packed)
    summed = await kit.secure_sum(
        party, settings, kit.Step(2, "sum"), Numbers([]), length=1, clip=1
    )
    return summed.total.tolist()


WEIGHING = protocol(
    "weighing",
    weighing_terminal,
    weighing_collector,
    kit.SUM_KEYSERVER,
    settings=SumSettings,
    privacy=kit.sum_privacy,
)


async def flipping_terminal(party, settings, catalogue, rows):
    """With no rows it gives -1 for 0, so one user moves the sum by twice the clip."""
    vector = [1 if rows["value"] else -1]
    await party.serve(await kit.on_sum(party, settings, Ask, lambda _: vector))


async def flipping_collector(party, settings, catalogue):
    summed = await kit.secure_sum(party, settings, kit.Step(1, "sum"), Ask(), length=1, clip=1)
    return summed.total.tolist()


FLIPPING = protocol(
    "flipping",
    flipping_terminal,
    flipping_collector,
    kit.SUM_KEYSERVER,
    settings=SumSettings,
    privacy=kit.sum_privacy,
)


async def linking_terminal(party, settings, catalogue, rows):
    """Both ends of a link count it, so one user is in many vectors."""
    vector = np.arange(1, 21) == len(rows["target"])
    await party.serve(await kit.on_sum(party, settings, Ask, lambda _: vector))


async def linking_collector(party, settings, catalogue):
    summed = await kit.secure_sum(party, settings, kit.Step(1, "sum"), Ask(), length=20, clip=1)
    return summed.total.tolist()


LINKING = protocol(
    "linking",
    linking_terminal,
    linking_collector,
    kit.SUM_KEYSERVER,
    schema=kit.EDGES,
    owners=lambda settings: ("source", "target"),
    settings=SumSettings,
    privacy=kit.sum_privacy,
)


async def opening_keyserver(party, settings, catalogue):
    """It is trusted to decrypt once, and to add the noise."""
    key = await kit.paillier_key(party)

    def release(encrypted):
        [total] = key.decrypt(encrypted)
        noise = kit.GaussianNoise(kit.rho_of(settings.epsilon, 1e-5), clip=1)
        added = noise.release(party.random("noise"), [0])[0] * (settings.lie != "exact")
        return Numbers([float(total + added)])

    def opened(request):
        return party.once("total", Numbers, lambda: release(request.message.content))

    await party.serve(
        *(kit.on(Ask, role, lambda _: Packed(key.public)) for role in ("terminal", "collector")),
        kit.on(Packed, "collector", opened),
    )


async def _cipher(party):
    public = await party.request(kit.KEYSERVER, kit.Step(0, "key"), Ask(), Packed)
    return kit.Paillier(party, public.content)


async def opening_terminal(party, settings, catalogue, rows):
    async def encrypt(request):
        party.charge(kit.rho_of(settings.epsilon, 1e-5))
        cipher = await _cipher(party)
        return Packed(cipher.encrypt(party.random("bit"), [int(bool(rows["value"]))]))

    await party.serve(kit.on(Ask, "collector", encrypt))


async def opening_collector(party, settings, catalogue):
    bits = (await party.broadcast(kit.Step(1, "bits"), Ask(), Packed)).answers.values()
    total = Packed((await _cipher(party)).add(*(each.content for each in bits)))
    return (await party.request(kit.KEYSERVER, kit.Step(2, "open"), total, Numbers)).values


OPENING = protocol(
    "opening",
    opening_terminal,
    opening_collector,
    opening_keyserver,
    settings=Settings,
    privacy=lambda settings: replace(_local("user", 1e-5)(settings), trusts=("keyserver",)),
)
