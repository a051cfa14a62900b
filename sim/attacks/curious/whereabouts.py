"""The two servers tell users apart by what each one sends them. Fair coins decide who is who."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious import hub
from veilmesh.sim.attacks.curious.keyserver_view import learn_coins, with_visits
from veilmesh.sim.attacks.curious.tally import Tally, at_chance
from veilmesh.sim.attacks.curious.watching import chance_for, record, toss
from veilmesh.sim.experiment.transcripts import View

_NAME = "whereabouts"
USERS = 140
_BYTES = 48  # of each message
# The places of heads and of tails. The first six are a town, and the rest a city.
SECRETS = {"city": ([0, 1, 2], [6, 7, 8]), "number of places": ([6], list(range(6, 14)))}
CONTROL = {"plaintext": True, "sharing": "local"}  # servers get what they would under encryption


def attack(context: AttackContext) -> Iterator[Finding]:
    data = context.checkins(6, 40)
    for secret in SECRETS:
        tally, control = (
            tell(context, data, secret, "dp-places"),
            tell(context, data, secret, "cdmf", **CONTROL),
        )
        yield at_chance(
            _NAME, f"dp-places, a user's {secret}", "users placed", tally, "cdmf", control
        )


def tell(
    context: AttackContext, data: Dataset, secret: str, protocol: str, **options: object
) -> Tally:
    _, job = context.prepare(protocol, data, **options)
    places, coins = hub.one_city(job), toss(chance_for(context, _NAME, secret), USERS)
    size = len(places.items)
    visits = [[place % size for place in SECRETS[secret][coin]] for coin in coins.tolist()]
    cities = ["town" if place < 6 else "city" for place in range(size)]
    job = replace(with_visits(job, visits), catalogue=msgspec.structs.replace(places, city=cities))
    folder = record(context, job)
    return learn_coins(features([View(folder, COLLECTOR), View(folder, KEYSERVER)]), coins)


def features(views: list[View]) -> list[dict[str, float]]:
    """For each terminal and kind of message: how many came, their size, and their first bytes."""
    found: list[dict[str, float]] = [{} for _ in views[0].users]
    for view in views:
        for entry in view:
            if entry.event == "received" and entry.others[0] >= 0:
                own, name = found[entry.others[0]], f"{view.party} {entry.round} {entry.kind}"
                own[name] = own.get(name, 0) + 1
                own[f"{name} size"] = own.get(f"{name} size", 0) + len(entry.body)
                own |= {f"{name} {at}": byte for at, byte in enumerate(entry.body[:_BYTES])}
    return found
