"""The operator's end of a cluster: read the roster, submit a run, follow it, collect its costs."""

import asyncio
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError, Invalid, NotBegun, RunFailed, Unanswered
from veilmesh.protocols.primitives.holdout.settings import Holdout
from veilmesh.protocols.runtime.wire.frames import (
    Finished,
    Roster,
    RosterQuery,
    StatsQuery,
    StatsReply,
    Submit,
)
from veilmesh.protocols.runtime.wire.plan import RELAYED, Limits, Member, Placement, Plan
from veilmesh.protocols.runtime.wire.reports import Outcome, ProcessStats
from veilmesh.sim.cluster.caller import Caller
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.cluster.inquiry import inquire

COLLECTING = "collecting each process's costs"  # the progress that follows the last round
_ROSTER_POLL_S = 0.05
_LAST_CALL_BEATS = 5  # for a host that the collector has already waited out


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """A run to submit, before it is known which hosts will carry it."""

    protocol: str
    dataset: str
    settings: object
    catalogue: object
    limits: Limits
    friends: list[list[int]] | None = None
    more_keyservers: Sequence[str] = ()
    holdout: Holdout | None = None

    def plan(self, members: Sequence[Member], now: float) -> Plan:
        held = {m.name: m.datasets[self.dataset] for m in members if m.datasets.get(self.dataset)}
        if not held:
            known = ", ".join(sorted({name for member in members for name in member.datasets}))
            raise InputError(
                f"no peer holds a data set {self.dataset!r}; they hold: {known or 'none'}"
            )
        holder: dict[str, str] = {}
        for name, users in held.items():
            for user in users:
                if holder.setdefault(user, name) != name:
                    raise InputError(f"{holder[user]} and {name} both hold the user {user}")
        index = {user: terminal for terminal, user in enumerate(in_roster_order(list(holder)))}
        hosts = [
            Placement(
                name=member.name,
                address=member.address,
                terminals=sorted(index[user] for user in set(held[member.name])),
                others=[user for user in member.users if holder.get(user) != member.name],
            )
            for member in sorted(members, key=lambda member: (len(member.name), member.name))
            if member.name in held
        ]
        return Plan(
            id=os.urandom(8).hex(),
            protocol=self.protocol,
            dataset=self.dataset,
            settings=encode(self.settings),
            catalogue=encode(self.catalogue),
            users=list(index),
            hosts=hosts,
            limits=self.limits,
            expires=now + self.limits.timeout,
            friends=self.friends,
            more_keyservers=list(self.more_keyservers),
            holdout=encode(self.holdout) if self.holdout else msgspec.UNSET,
        )


@dataclass(frozen=True)
class RunReports:
    """What came back from a run. A process that was lost has no stats."""

    plan: Plan
    outcome: Outcome
    stats: dict[str, ProcessStats]
    certificate: bytes  # the operator's, which every host was sent


@dataclass(frozen=True)
class Charges:
    were_made: bool
    hidden: list[str]  # silent hosts behind the relay, which may be what silenced them


class Operator(Caller):
    async def roster(self, expected: Collection[str], wait: float) -> list[Member]:
        """The enrolled hosts, once each of `expected` is there or revoked, or after `wait`."""
        give_up_at = self.loop.time() + wait
        while True:
            reply = await self.call("keyserver", self.config.keyserver, RosterQuery(), Roster)
            revoked = self.gate.revocations.revoked
            awaited = set(expected) - revoked - {member.name for member in reply.members}
            if not awaited or self.loop.time() > give_up_at:
                return [member for member in reply.members if member.name not in revoked]
            self._progress(f"waiting for {len(awaited)} hosts to enrol")
            await asyncio.sleep(_ROSTER_POLL_S)

    def _sign(self, plan: Plan, told_all: Collection[str]) -> Submit:
        protocol, signed = registry.find(plan.protocol), self.credentials.sign_plan(plan)
        if protocol.needs_whole_roster(plan.friends):
            return Submit(signed)
        hosts = [host for host in plan.hosts if host.name not in told_all]
        return Submit(signed, self.credentials.sign_parts(plan, hosts, protocol.roster == "index"))

    async def conduct(self, plan: Plan, told_all: Collection[str] = ()) -> RunReports:
        """Raises `Unanswered` if the collector is lost, and `RunFailed` if the run fails.

        The hosts in `told_all` get the whole plan, even if the protocol needs only a part.
        """
        submit = self._sign(plan, told_all)
        left = max(plan.expires - self.machine.wall_clock(), 0)
        try:
            async with asyncio.timeout(left + self.patience):
                finished = await self.call("collector", self.config.collector, submit, Finished)
        except TimeoutError:
            raise Unanswered(
                f"the operator waited {plan.limits.timeout:g} s for Finished from the collector"
            ) from None
        outcome = finished.outcome
        if outcome.failure is not None:
            raise (RunFailed if outcome.began else NotBegun)(outcome.failure)
        if not all(0 <= each < len(plan.users) for each in (*outcome.absences, *outcome.rejected)):
            raise Invalid("the collector's result names a terminal that is not in the plan")
        self._progress(COLLECTING)
        wait = plan.deadline + plan.limits.patience
        servers = {"keyserver": self.config.keyserver, **plan.further_servers}
        servers["collector"] = self.config.collector
        calls = {name: (address, wait) for name, address in servers.items()}
        for host in plan.hosts:
            absences = (outcome.absences.get(terminal) for terminal in host.terminals)
            lost = all(absence and not absence.refused for absence in absences)
            calls[host.name] = (host.address, _LAST_CALL_BEATS * self.heartbeat if lost else wait)
        stats = await asyncio.gather(
            *(self._stats(name, *call, plan) for name, call in calls.items())
        )
        found = {name: each for name, each in zip(calls, stats, strict=True) if each}
        if silent := [host for host in plan.hosts if host.name not in found]:
            found |= await self._stats_of_moved(silent, plan)
        return RunReports(plan, outcome, found, submit.plan.certificate)

    async def _stats_of_moved(self, hosts: list[Placement], plan: Plan) -> dict[str, ProcessStats]:
        """A host may have come back since the plan was made, elsewhere or as outbound-only."""
        wait, planned = _LAST_CALL_BEATS * self.heartbeat, {h.name: h.address for h in hosts}
        try:
            async with asyncio.timeout(wait):
                members = await self.roster((), 0)
        except (Unanswered, TimeoutError):
            return {}
        moved = [each for each in members if planned.get(each.name, each.address) != each.address]
        for member in moved:
            self.hang_up(self.contact(member.name))
        stats = await asyncio.gather(*(self._stats(m.name, m.address, wait, plan) for m in moved))
        return {member.name: each for member, each in zip(moved, stats, strict=True) if each}

    async def charges(self, plan: Plan) -> Charges:
        """The word of the hosts that answer. Those that are asked will not begin the run later."""
        wait = _LAST_CALL_BEATS * self.heartbeat
        calls = (self._account(host.name, host.address, wait, plan) for host in plan.hosts)
        replies = await asyncio.gather(*calls)
        accounts = [reply.stats for reply in replies if reply and reply.stats]
        silent = (host for host, reply in zip(plan.hosts, replies, strict=True) if reply is None)
        return Charges(
            were_made=any(stats.most_spent or stats.scoring_spent for stats in accounts),
            hidden=[host.name for host in silent if host.address == RELAYED],
        )

    async def _stats(self, name: str, address: str, wait: float, plan: Plan) -> ProcessStats | None:
        reply = await self._account(name, address, wait, plan)
        return reply.stats if reply else None

    async def _account(self, name: str, address: str, wait: float, plan: Plan) -> StatsReply | None:
        query = StatsQuery(plan.id, plan.issued)
        reply = await inquire(self, name, address, query, StatsReply, wait)
        return None if isinstance(reply, str) else reply
