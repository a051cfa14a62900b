"""A run's conditions, from its options to its result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.wire.plan import RELAYED, Plan
from veilmesh.sim.conditions.links import find_links
from veilmesh.sim.conditions.shaping import LinkConditions
from veilmesh.sim.conditions.topology import Topology, build_topology, social_graph
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.options.fields import Options, RunOptions
from veilmesh.sim.results.summary import Conditions
from veilmesh.sim.system.cpu import cores
from veilmesh.sim.tasks import friends_option


@dataclass(frozen=True)
class RunConditions:
    topology_name: str | None
    topology: Topology
    link_conditions: LinkConditions | None = None
    cores: int | None = None
    slowdown: float | None = None

    @classmethod
    def of(
        cls,
        protocol: Protocol[Any],
        options: Options,
        users: Sequence[str],
        table: Table | None,
        inputs: Inputs | None = None,
    ) -> "RunConditions":
        """`users` is in roster order."""
        accepted = friends_option(protocol)
        for name in ("topology", "friends"):
            if getattr(options, name) is not None and name != accepted:
                why = f"give --{accepted}" if accepted else "peers never talk"
                why = "its two organisations talk to each other" if protocol.partner else why
                raise InputError(f"--{name} is not an option of {protocol.name}: {why}")
        seed = getattr(options, "seed", None)
        random = Random(os.urandom(32)) if seed is None else Random.from_seed(seed, "conditions")
        file = (inputs or Inputs(options)).get(accepted or "topology")
        if accepted == "friends":
            named = str(file or "none")
            topology = social_graph(file, users)
        else:
            named = options.topology or ""
            topology = build_topology(named or "complete", users, table, random, file)
        if not isinstance(options, RunOptions):
            return cls(named or None, topology)
        link_conditions = None
        if options.links is not None or options.dropout or options.churn:
            link_conditions = LinkConditions(
                key=random.token(32),
                links=None if options.links is None else find_links(options.links),
                dropout=options.dropout,
                churn=options.churn,
                outage=options.outage,
            )
        if options.engine != "virtual":
            return cls(named or None, topology, link_conditions)
        return cls(
            named or None, topology, link_conditions, options.cores or cores(), options.slowdown
        )

    def describe(self, plan: Plan) -> Conditions:
        link_conditions = self.link_conditions or LinkConditions(key=b"")
        return Conditions(
            hosts=len(plan.hosts),
            quorum=plan.limits.quorum,
            deadline=plan.limits.deadline,
            patience=plan.limits.patience,
            cores=self.cores,
            slowdown=self.slowdown,
            topology=self.topology_name,
            links=msgspec.to_builtins(link_conditions.links),
            relay=any(host.address == RELAYED for host in plan.hosts),
            dropout=link_conditions.dropout,
            churn=link_conditions.churn,
            outage=link_conditions.outage if link_conditions.churn else None,
        )
