"""A plug-in for each piece of the kit."""

from collections import Counter
from dataclasses import replace

import msgspec
from acme_base import NUMBERS, Ask, Numbers, protocol

from veilmesh.protocols import kit


class SumSettings(kit.SumSettings, frozen=True, kw_only=True):
    shares: list[float] = msgspec.field(default_factory=lambda: [1.0])
    length: int = 2
    local: float = 0.0  # the share of the budget that each terminal spends on noise of its own
    declares: bool = False


async def summing_terminal(party, settings, catalogue, rows):
    async def vector(request):
        if settings.declares:
            party.set_aside([party.me], f"its total is {sum(rows['value'])}")
        return await party.offload(lambda: [sum(rows["value"]), *request.message.values], 0.001)

    def spend():
        kit.spend(party, settings.local * kit.sum_rho(settings))
        return kit.Done()

    def mind_data(request):
        raise kit.Invalid("it does not like that")

    async def local(request):
        if settings.declares:
            await kit.ask_neighbours(party, request.step, Ask(), kit.Done)
            return kit.Done()
        return party.once("local", kit.Done, spend)

    await party.serve(
        await kit.on_sum(party, settings, Numbers, vector),
        kit.on(Ask, "collector", local),
        kit.on_neighbour(party, Ask, mind_data),
    )


async def summing_collector(party, settings, catalogue):
    if settings.local or settings.declares:
        await party.broadcast(kit.Step(0, "local"), Ask(), kit.Done)
    found = []
    for round, share in enumerate(settings.shares, 1):
        step, question = kit.Step(round, "sum"), Numbers([0.5])
        summed = await kit.secure_sum(
            party, settings, step, question, length=settings.length, clip=24, share=share
        )
        found += [*summed.total.tolist(), summed.sigma, len(summed.terminals)]
    return found


SUMMING = protocol(
    "summing",
    summing_terminal,
    summing_collector,
    kit.SUM_KEYSERVER,
    settings=SumSettings,
    privacy=kit.sum_privacy,
)


class Bytes(kit.Message, frozen=True):
    content: bytes


async def paillier_keyserver(party, settings, catalogue):
    key = await kit.paillier_key(party)

    def decrypt(request):
        return party.once("opened", Numbers, lambda: Numbers(key.decrypt(request.message.content)))

    await party.serve(
        kit.on(Ask, "terminal", lambda _: Bytes(key.public)),
        kit.on(Ask, "collector", lambda _: Bytes(key.public)),
        kit.on(Bytes, "collector", decrypt),
    )


async def _cipher(party):
    public = await party.request(kit.KEYSERVER, kit.Step(0, "key"), Ask(), Bytes)
    return kit.Paillier(party, public.content)


async def paillier_terminal(party, settings, catalogue, rows):
    async def encrypt(request):
        cipher, total = await _cipher(party), round(sum(rows["value"]))
        encrypted = cipher.encrypt(party.random("total"), [total, -1])
        return Bytes(bytes(len(encrypted)) if total == 0 else encrypted)  # the first user cheats

    await party.serve(kit.on(Ask, "collector", encrypt))


async def paillier_collector(party, settings, catalogue):
    cipher = await _cipher(party)
    gathered = await party.broadcast(
        kit.Step(1, "totals"), Ask(), Bytes, check=lambda _, each: cipher.check(each.content, 2)
    )
    total = cipher.add(*(each.content for each in gathered.answers.values()))
    derived = total + cipher.multiply(total, [-2, 0]) + cipher.dot(total, [3, 10])
    query = Bytes(cipher.refresh(party.random("refresh"), derived))
    return (await party.request(kit.KEYSERVER, kit.Step(2, "open"), query, Numbers)).values


ENCRYPTING = protocol("encrypting", paillier_terminal, paillier_collector, paillier_keyserver)


async def gossip_terminal(party, settings, catalogue, rows):
    """Its output is its own mean, then each neighbour's, and last -1 if a stranger refused it."""
    own = Numbers([sum(rows["value"]) / len(rows["value"])])

    async def gossip(request):
        heard = await kit.ask_neighbours(party, request.step, Ask(), Numbers)
        values = [*own.values, *(each.values[0] for each in heard.values())]
        strangers = set(range(len(party.run.users))) - {party.me, *kit.neighbours(party)}
        try:
            if strangers:
                await party.request(min(strangers), request.step, Ask(), Numbers)
        except kit.RunFailed as error:
            values += [-1] * ("neighbours only" in str(error))
        party.checkpoint("heard", values)
        return kit.Done()

    await party.serve(kit.on(Ask, "collector", gossip), kit.on_neighbour(party, Ask, lambda _: own))
    return party.restore("heard", list[float])


async def gossip_collector(party, settings, catalogue):
    await party.broadcast(kit.Step(1, "gossip"), Ask(), kit.Done)


def _gossip_score(outputs, truth):
    mean = sum(sum(rows["value"]) for rows in truth.data.values()) / (3 * len(truth.data))
    means = {user: [value for value in heard if value >= 0] for user, heard in outputs.items()}
    return {"mean_error": {user: abs(sum(own) / len(own) - mean) for user, own in means.items()}}


GOSSIP = protocol(
    "gossip",
    gossip_terminal,
    gossip_collector,
    uses_friends=True,
    task=replace(
        NUMBERS,
        per_user=True,
        metrics={"mean_error": "lower"},
        score=_gossip_score,
        baselines=lambda truth: {
            "unshared-own": {user: rows["value"][1:2] for user, rows in truth.data.items()}
        },
    ),
)


class TopSettings(kit.Settings, frozen=True, kw_only=True):
    top: int = 10


class Names(kit.Message, frozen=True):
    items: list[str]


async def popular_terminal(party, settings, catalogue, rows):
    def keep(request):
        party.checkpoint("best", request.message.items)
        return kit.Done()

    mine = Names(sorted(rows["item"]))
    await party.serve(kit.on(Ask, "collector", lambda _: mine), kit.on(Names, "collector", keep))
    best = [item for item in party.restore("best", list[str]) if item not in mine.items]
    return kit.Recommendations(items=best[: settings.top])


async def popular_collector(party, settings, catalogue):
    lists = (await party.broadcast(kit.Step(1, "lists"), Ask(), Names)).answers.values()
    counts = Counter(item for each in lists for item in each.items)
    await party.broadcast(
        kit.Step(2, "best"), Names([i for i, _ in counts.most_common()]), kit.Done
    )


POPULAR = protocol(
    "popular",
    popular_terminal,
    popular_collector,
    task="top-n",
    schema=kit.PAIRS,
    catalogue=kit.Items,
    settings=TopSettings,
)
