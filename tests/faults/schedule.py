"""A seed's faults, and how they are dealt out during a run."""

import asyncio
import random
from dataclasses import dataclass, replace

import msgspec

from tests.faults.cases import CASES
from tests.harness import crash_at_commit
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.cluster.roles import server_names

SEED = 1  # of the roles, so that one clean run serves all of a case's schedules
PATIENCE_S, DEADLINE_S = 10, 20
TIMEOUT_S = 20_000  # so far past every deadline that only a wait without one gets there
FIRST_RELAYED = 1_000_000  # from this seed on, every host is outbound-only

_FAILED_COMMITS = ("fail a commit", "fail a kept commit")
_OPERATORS_VERBS = ("kill", "kill", "submit the same", "submit another")

# What a run must ride out with no harm at all, and then what may cost it terminals or its life.
_MILD = {
    "adversaries": {
        "delay": (0.1, 0.5),
        "duplicate": (0.1, 0.5),
        "reorder": (0.1, 0.5),
        "partition": (0.3, 0.6),
        "replay": (0.02,),
    },
    "verbs": ("kill", "kill at commit", "cut", "cut power", "fill disk", *_FAILED_COMMITS),
    "spells": (0.001, 0.05, 1),
    "conditions": {"links": (0.5, ("lan", "wan", "mobile")), "churn": (0.2, (0.05,))},
}
_HARSH = {
    "adversaries": _MILD["adversaries"]
    | {"drop": (0.02, 0.1, 0.2), "tamper": (0.02, 0.1), "replay": (0.02, 0.1)},
    "verbs": (*_MILD["verbs"], "kill", "freeze", "freeze"),
    "spells": (0.001, 0.05, 1, 8, 14, 40),  # on both sides of the patience and the deadline
    "conditions": _MILD["conditions"]
    | {"churn": (0.25, (0.05, 0.2)), "dropout": (0.3, (0.1, 0.2, 0.4))},
}


@dataclass(frozen=True)
class Blow:
    victim: str
    verb: str
    moment: float  # as a share of the frames of a clean run
    down: float | None  # seconds until it is started again, if ever


@dataclass(frozen=True)
class Schedule:
    seed: int
    case: str
    mild: bool
    options: dict
    tactics: dict  # of the network's adversaries
    blows: list[Blow]
    tls: bool = False  # or else a cheaper stand-in

    @classmethod
    def draw(cls, seed, case=None):
        dice = random.Random(seed)
        mild, hosts = dice.random() < 0.3, dice.choice([1, 2, 3, 3, 4, 4])
        case = case or list(CASES)[seed % len(CASES)]
        hosts = 2 if registry.find(CASES[case].protocol).partner else hosts
        menu = _MILD if mild else _HARSH
        spells, shares = menu["spells"], menu["adversaries"]
        options = {"hosts": hosts, "quorum": dice.choice([0.3, 0.3, 0.5, 0.5, 0.8])}
        options["relay"] = seed >= FIRST_RELAYED
        options["outage"] = dice.choice(spells[1:])
        for name, (chance, values) in menu["conditions"].items():
            if dice.random() < chance:
                options[name] = dice.choice(values)
        if names := dice.sample(list(shares), dice.choice([0, 1, 1, 2, 3])):
            options["adversary"] = ",".join(f"{n}:{dice.choice(shares[n])}" for n in names)
        tactics = {"seconds": dice.choice(spells), "after": dice.choice([0, 0.01, 0.3])}
        servers = server_names(CASES[case].options.get("keyservers", 1))
        victims = [*servers, *(f"host-{n + 1}" for n in range(hosts))]
        blows = []
        for _ in range(dice.choice([0, 1, 1, 2, 2, 3, 4]) or int(not names)):
            victim = dice.choice(victims)
            for_good = not mild and dice.random() < (0.25 if "host" in victim else 0.03)
            down = None if for_good else dice.choice(spells)
            blows.append(Blow(victim, dice.choice(menu["verbs"]), dice.random(), down))
        for _ in range(dice.choice([0, 0, 0, 1, 1, 2])):
            verb, late = dice.choice(_OPERATORS_VERBS), max(dice.random(), dice.random())
            blows.append(Blow("operator", verb, late, dice.choice(_HARSH["spells"])))
        blows.sort(key=lambda blow: blow.moment)
        return cls(seed, case, mild, options, tactics, blows, dice.random() < 0.1)

    def applied_to(self, job, witness, frames):
        key = Random.from_seed(self.seed, "faults").token(32)
        rekey = msgspec.structs.replace
        return replace(
            job,
            link_conditions=job.link_conditions and rekey(job.link_conditions, key=key),
            adversaries=[rekey(a, key=key, options=self.tactics) for a in job.adversaries],
            inject_faults=self.meddler(witness, frames),
        )

    def meddler(self, witness, frames):
        async def strike(engine, victim):
            for blow in self.blows:
                if blow.victim == victim:
                    await witness.frame(round(blow.moment * frames))
                    if not await self._deal(engine, blow, witness):
                        return

        async def inject_faults(engine):
            await asyncio.gather(*(strike(engine, name) for name in ("operator", *engine.nodes)))

        return inject_faults

    async def _deal(self, engine, blow, witness):
        """Whether the victim lives on."""
        name, disk = blow.victim, witness.disk
        if name == "operator":
            await witness.operators.strike(blow.verb, blow.down)
            witness.blows += 1
            return True
        node = engine.nodes[name]
        if blow.verb == "kill at commit":
            await crash_at_commit(name, 1, down=None)(engine)
        elif blow.verb in _FAILED_COMMITS:
            disk.fail_commit(node, though_kept="kept" in blow.verb)
            await asyncio.wait([node.halted])
        elif blow.verb == "fill disk":
            disk.fill(node)
            await asyncio.wait([node.halted], timeout=blow.down and blow.down + 1)
            disk.free(node)
            if not node.stopped:  # it needed no more room meanwhile
                return True
        witness.blows += 1
        if blow.verb == "cut":
            for link in list(node.links):
                link.abort()
            return True
        await (engine.freeze if blow.verb == "freeze" else engine.kill)(name)
        if blow.verb == "cut power":
            disk.cut_power(node.folder)
        if blow.down is None:
            return False
        await asyncio.sleep(blow.down)
        await engine.kill(name)
        # With its old seed, a process that had forgotten its noise would draw the same by luck.
        seed = SEED + witness.blows * (name in witness.speakers)
        engine.setup = msgspec.structs.replace(engine.setup, seed=seed)
        await engine.start(name)
        return True
