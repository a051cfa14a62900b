"""Runs with custom roles, friend graphs and faults, below the public `run`.

A custom protocol is a module-level `Protocol`, whose roles may be any "module:function":

    LYING = variant(DGC_LDP, "lying", f"{__name__}:LYING", collector=f"{__name__}:lie")
    played = play(LYING, settings, table, users, engine="virtual", meddle=crash("host-1", at=0.5))
"""

import asyncio
import dataclasses
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.wire.meter import Meter
from veilmesh.protocols.runtime.wire.plan import Limits
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import Job, launch

ENGINES = ("virtual", "processes")
_LOCATIONS = {}


def variant(protocol, name, location, **changes):
    """`protocol` with other roles. Store it at `location`, where role processes will find it."""
    assert _LOCATIONS.setdefault(name, location) == location, f"two variants are named {name}"
    return dataclasses.replace(protocol, name=name, **changes)


def table_of(**columns):
    return Table("memory", columns, range(2, 2 + len(next(iter(columns.values())))))


@dataclass
class Played:
    reports: RunReports  # .plan.users, .outcome (notes, absences, rounds) and .stats
    delivered: dict[str, Any]  # each user's own output

    def published(self, kind=Any):
        return decode(self.reports.outcome.output, kind)

    @property
    def meter(self):
        total = Meter()
        for account in self.reports.stats.values():
            total.add(account.meter)
        return total

    @property
    def missing(self):
        users = self.reports.plan.users
        return {users[t]: absence.reason for t, absence in self.reports.outcome.absences.items()}


def play(protocol, settings, table, users, *, engine="virtual", seed=1, limits=None, **job):
    """Other arguments are `Job`'s: catalogue, delivered, friends, hosts, progress and meddle.

    Users are dealt to host-1, host-2, ... in turn, in roster order.
    """
    location = _LOCATIONS.get(protocol.name)
    with registry.registered(protocol.name, location) if location else nullcontext():
        return Played(
            *launch(
                Job(
                    protocol=protocol,
                    settings=settings,
                    table=table,
                    users=users,
                    engine=engine,
                    seed=seed,
                    limits=Limits(**(limits or {})),
                    **job,
                )
            )
        )


def crash(name, *, at, down=0.1):
    """Kill a process `at` seconds after the submission; restart it unless `down` is None."""

    async def inject_faults(engine):
        await asyncio.sleep(at)
        await engine.kill(name)
        if down is not None:
            await asyncio.sleep(down)
            await engine.start(name)

    return inject_faults


def crash_at_commit(name, count, *, down=0.1):
    """Virtual engine: kill a process just after its `count`-th commit, before anything leaves."""

    async def inject_faults(engine):
        node, reached = engine.nodes[name], asyncio.Event()
        commit, left = node.store.commit, count

        def counted():
            nonlocal left
            left -= node.store.dirty
            commit()
            if left == 0:
                node.stop()
                reached.set()

        node.store.commit = counted
        await reached.wait()
        inject_faults.happened = True
        if down is not None:
            await asyncio.sleep(down)
            await engine.start(name)

    inject_faults.happened = False
    return inject_faults
