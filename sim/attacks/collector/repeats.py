"""`overspend` and `re-ask`, against each kind of ledger."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

from veilmesh.peers.ledger import Ledger
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.budget import ColumnAccountant
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.collector.restarts import forgetful, restarted, with_restart
from veilmesh.sim.attacks.context import AttackContext, Dataset, Trial


class _Target(NamedTuple):
    protocol: str
    data: Dataset
    options: dict[str, object]

    def __str__(self) -> str:
        return " ".join([self.protocol, *(f"--{k} {v}" for k, v in self.options.items())])

    def play(self, context: AttackContext, adversary: str) -> Trial:
        return with_restart(context, self.protocol, self.data, adversary=adversary, **self.options)


def _targets(context: AttackContext) -> list[_Target]:
    ratings = context.ratings(30)
    return [
        _Target("dgc-ldp", context.graph(), {}),
        _Target("dp-mf", ratings, {"perturb": "gradient"}),
        _Target("dp-bias", ratings, {}),
    ]


def overspend(context: AttackContext) -> Iterator[Finding]:
    for target in _targets(context):
        guarded = target.play(context, "overspend")
        with _no_ledger():
            unguarded = target.play(context, "overspend").evidence.did
        did, excess = guarded.evidence.did, "answers past the budget"
        refused = did["hostile questions refused"]
        yield Finding(
            name="overspend",
            target=str(target),
            expected="refused, also after a restart",
            observed=guarded.failure or f"{refused} refused; {did[excess]} {excess}",
            holds=restarted(guarded) and refused > 0 and not did[excess],
            control=Control(
                against="no ledger",
                observed=f"{unguarded[excess]} {excess}",
                succeeded=unguarded[excess] > 0,
            ),
        )


def re_ask(context: AttackContext) -> Iterator[Finding]:
    for target in _targets(context):
        guarded = target.play(context, "re-ask")
        with _nothing_stored():
            fresh = target.play(context, "re-ask").evidence.did["fresh answers"]
        did = guarded.evidence.did
        yield Finding(
            name="re-ask",
            target=str(target),
            expected="the stored answer, also after a restart",
            observed=guarded.failure
            or f"{did['stored answers']} stored answers; {did['fresh answers']} fresh ones",
            holds=restarted(guarded) and did["stored answers"] > 0 and not did["fresh answers"],
            control=Control(
                against="no stored answers or key",
                observed=f"{fresh} fresh answers",
                succeeded=fresh > 0,
            ),
        )


@contextmanager
def _no_ledger() -> Iterator[None]:
    unspent = ColumnAccountant.unspent
    with (
        patch.object(ColumnAccountant, "unspent", lambda columns, _: unspent(columns, math.inf)),
        patch.object(Ledger, "charge", lambda *_: None),
        forgetful(lambda party: party >= 0),
    ):
        yield


@contextmanager
def _nothing_stored() -> Iterator[None]:
    keyed = NodeParty.random

    def fresh(party: NodeParty, purpose: str, round: int = 0) -> Random:
        is_noise = party.me != COLLECTOR and purpose != "sum secrets"  # pads must still cancel
        return Random(os.urandom(32)) if is_noise else keyed(party, purpose, round)

    with patch.object(NodeParty, "random", fresh), forgetful(lambda party: party != COLLECTOR):
        yield
