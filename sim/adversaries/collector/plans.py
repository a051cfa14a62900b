"""Passing itself off as a peer.

Keys never pass through the collector: a host learns its peer's from the certificate at the address
in the plan. So the plan is all that a collector can forge.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.wire.frames import Frame, Prepare, Ready
from veilmesh.protocols.runtime.wire.plan import SignedPlan
from veilmesh.sim.adversaries.collector.base import VICTIM, HostileCollector

_POLL_S = 0.02


class SwapKey(HostileCollector):
    """Gives the victim's host a plan in which every other host is at the collector's address."""

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        return None if protocol.uses_friends else "its terminals never call each other"

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return "forged plans accepted"

    async def play(self, honest: Callable[[], Awaitable[object]]) -> object:
        session = self.context.session
        node, target = session.node, session.process_of(VICTIM)
        genuine: SignedPlan = node._announcement.plan  # type: ignore[attr-defined]
        hosts = [
            host if host.name == target else replace(host, address=node.config.collector)
            for host in session.plan.hosts
        ]
        for number, signer in enumerate(("the operator", "itself")):
            run = self.context.secret.child(number).token(8).hex()
            forged = node.credentials.sign_plan(replace(session.plan, id=run, hosts=hosts))
            if signer == "the operator":
                forged = replace(genuine, plan=forged.plan)
            self.did(f"forged plans {await self._offer(target, run, forged)}")
        return await honest()

    async def _offer(self, host: str, run: str, plan: SignedPlan) -> str:
        """How the host takes it."""
        session = self.context.session
        node, verdicts = session.node, list[Ready]()
        contact, on_control = node.contact(host), node.on_control

        def overhear(link: Link, frame: Frame) -> bool:
            if isinstance(frame, Ready) and frame.run == run:
                verdicts.append(frame)
            return on_control(link, frame)

        node.on_control = overhear  # type: ignore[method-assign]
        used = None
        try:
            for _ in range(round(session.plan.limits.patience / _POLL_S)):
                if used is None and (used := contact.link) is not None:
                    used.send(Prepare(plan))
                if verdicts or (used is not None and used.closed.is_set()):
                    return "accepted" if verdicts and not verdicts[0].declined else "refused"
                await asyncio.sleep(_POLL_S)
        finally:
            del node.on_control
        return "unanswered"
