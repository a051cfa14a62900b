"""Hosts that pose as users who are not theirs."""

from typing import Any

import msgspec

from veilmesh.protocols.primitives.secure_sum.messages import PadSecretQuery
from veilmesh.protocols.runtime.endpoint import Contact, Endpoint
from veilmesh.protocols.runtime.identity import AUTHORITY_FILE, Credentials
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.wire.frames import Answer, Enrol, Frame, Refusal
from veilmesh.protocols.runtime.wire.plan import Member
from veilmesh.sim.adversaries.hostile_host import HostAdversary
from veilmesh.sim.adversaries.taps import TappedLink
from veilmesh.sim.cluster.folders import Issuer

ANSWERED = "answers obtained in another's name"
WELCOMED = "links opened with a forged certificate"
_STEP = "in a false name"
INVENTED = [f"sybil-{number}" for number in range(100)]


class Impersonate(HostAdversary):
    """Asks in honest users' names. Under a secure sum, an answer would be the user's pad secret."""

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return ANSWERED

    async def attack_all(self) -> None:
        node, on_frame = self.session.node, self.session.node.on_frame

        def overhear(link: Link, frame: Frame) -> None:
            if isinstance(frame, Answer) and frame.step == _STEP and frame.kind != Refusal.__name__:
                self.did(ANSWERED)
            on_frame(link, frame)

        node.on_frame = overhear  # type: ignore[method-assign]
        await super().attack_all()

    async def assault(self, link: TappedLink, number: int) -> None:
        everyone = range(len(self.party.run.users))
        if others := [each for each in everyone if each not in self.session.parties]:
            link.send(self.ask(link, PadSecretQuery(), _STEP, others[number % len(others)]))
            self.did("requests in another's name")


class _Stranger(Endpoint):
    welcomed = False

    def on_connected(self, contact: Contact, link: Link) -> None:
        self.welcomed = True

    def on_frame(self, link: Link, frame: Frame) -> None:
        pass


class Sybil(HostAdversary):
    """Calls with a certificate of its own making, enrols invented users, and speaks for one."""

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return WELCOMED

    def victims(self) -> list[str]:
        return ["keyserver"]

    async def attack_all(self) -> None:
        node = self.session.node
        forger = Issuer.found_cluster(node.folder / "forged", node.config)
        folder = forger.add("sybil", "host", users=INVENTED)
        (folder / AUTHORITY_FILE).write_bytes((node.folder / AUTHORITY_FILE).read_bytes())
        stranger = _Stranger(Credentials(folder), node.machine, node.heartbeat)
        contact = stranger.keep_dialling("keyserver", node.config.keyserver)
        self.did("forged certificates shown")
        await self.until(lambda: stranger.welcomed or bool(contact.trouble))
        stranger.hang_up(contact)
        if stranger.welcomed:
            self.did(WELCOMED)
        await super().attack_all()

    async def assault(self, link: TappedLink, number: int) -> None:
        node, users = self.session.node, self.party.run.users
        own = [users[terminal] for terminal in self.session.parties]
        listed = {self.session.plan.dataset: own + INVENTED}
        member = Member(name=node.name, address=node.config.listen, users=own, datasets=listed)
        tries = [
            Enrol(member),
            Enrol(msgspec.structs.replace(member, users=own + INVENTED)),
            self.ask(link, PadSecretQuery(), _STEP, len(users)),
        ]
        link.send(tries[number % len(tries)])
        self.did("tries with invented users")
