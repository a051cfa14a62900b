"""`both-ends`, against `dgc-ldp --one-end`."""

from collections.abc import Iterator

from veilmesh.sim.adversaries.collector.base import ANSWERED
from veilmesh.sim.adversaries.collector.both_ends import TWICE, unguarded
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.collector.restarts import restarted, with_restart
from veilmesh.sim.attacks.context import AttackContext, Trial


def attack(context: AttackContext) -> Iterator[Finding]:
    data = context.graph()

    def play() -> Trial:
        options = {"undirected": True, "one_end": True, "adversary": "both-ends"}
        return with_restart(context, "dgc-ldp", data, **options)

    guarded = play()
    with unguarded():
        twice = play().evidence.did[TWICE]
    did = guarded.evidence.did
    refused = did["hostile questions refused"]
    yield Finding(
        name="both-ends",
        target="dgc-ldp --undirected --one-end",
        expected="refused, also after a restart",
        observed=guarded.failure or f"{refused} refused; {TWICE}: {did[TWICE]}",
        holds=restarted(guarded) and refused > 0 and not did[ANSWERED],
        control=Control(
            against="a key server that clears every query",
            observed=f"{TWICE}: {twice}",
            succeeded=twice > 0,
        ),
    )
