"""How adversaries get into a run's processes, and how what they did gets back out.

An `Injection` is part of an engine's `Setup`, which the experimenter hands to the processes that it
starts. No frame or plan carries one, and a standing cluster's roles never import this module.
"""

import pkgutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import msgpack
import msgspec

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.description import RoleCode
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER, Party
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.runtime.endpoint import Endpoint
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.machine import Instruments
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.protocols.runtime.session import Session
from veilmesh.sim.adversaries.base import (
    Adversary,
    AdversaryContext,
    BaseAdversary,
    NetworkAdversary,
)
from veilmesh.sim.adversaries.taps import TappedLink

EVIDENCE_FILE = "adversary.msgpack"
HOSTILE_HOST = "hostile-host"  # holds the terminals of adversaries that own their host


class Injection(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    location: str  # "module:Class"
    share: float = 1.0
    # It chooses the terminals. Under one key, a larger share holds a smaller one.
    key: bytes = bytes(32)
    terminals: tuple[int, ...] | None = None  # places in the roster, instead of a share
    options: dict[str, Any] = {}

    @property
    def kind(self) -> type[BaseAdversary]:
        kind: type[BaseAdversary] = pkgutil.resolve_name(self.location)
        return kind

    def parties(self, enrolled: int) -> list[int]:
        """Who turns hostile."""
        if self.kind.role != "terminal":
            return {"collector": [COLLECTOR], "keyserver": [KEYSERVER]}.get(self.kind.role, [])
        if self.terminals is not None:
            return sorted(self.terminals)
        order = Random(self.key).child("hostile").permutation(enrolled)
        return sorted(order[: max(1, round(self.share * enrolled))].tolist())


@dataclass
class Evidence:
    """What a run's adversaries said of themselves. It is there even if the run failed."""

    acts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by name
    learnt: dict[str, list[Any]] = field(default_factory=dict)  # by key, as plain msgpack values
    set_aside: dict[str, list[int]] = field(default_factory=dict)  # by a collector that failed

    @property
    def did(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for acts in self.acts.values():
            total.update(acts)
        return total

    def collect(self, root: Path) -> None:
        for path in sorted(root.glob(f"*/{EVIDENCE_FILE}")):
            with path.open("rb") as file:
                for verb, name, key, value in msgpack.Unpacker(file, strict_map_key=False):
                    if verb == "did":
                        self.acts[name][key] += value
                    elif verb == "set aside":
                        self.set_aside[key] = value
                    else:
                        self.learnt.setdefault(key, []).append(value)


class Intrusion(Instruments):
    """The adversaries of one process."""

    def __init__(self, injections: Sequence[Injection]) -> None:
        self._injections = injections
        self._session: Session | None = None
        self._briefings: list[tuple[type[BaseAdversary], AdversaryContext, set[int]]] = []
        self._network: list[NetworkAdversary] = []

    def link(self, endpoint: Endpoint, dialled: str | None = None) -> Link:
        return TappedLink(partial(self._network_of, endpoint), endpoint, dialled)

    def _network_of(self, endpoint: Endpoint) -> Sequence[NetworkAdversary]:
        session: Session | None = getattr(endpoint, "session", None)
        if session is None or not session.go.is_set():
            return ()
        self._brief(session)
        return self._network

    def code(self, party: NodeParty, honest: RoleCode) -> RoleCode:
        self._brief(party.session)
        for kind, context, hostile in self._briefings:
            if party.me in hostile and issubclass(kind, Adversary):
                honest = partial(_play, kind, context, honest)
        if party.me == COLLECTOR:
            return partial(_accounting_for_failure, party.session, honest)
        return honest

    def _brief(self, session: Session) -> None:
        if session is self._session:
            return
        self._session, self._briefings, self._network = session, [], []
        tell = partial(_tell, session.node.folder / EVIDENCE_FILE)
        for injection in self._injections:
            kind, hostile = injection.kind, injection.parties(len(session.plan.users))
            context = AdversaryContext(
                session=session,
                share=injection.share,
                accomplices=hostile,
                options=injection.options,
                secret=Random(injection.key).child("secret", injection.name),
                did=partial(tell, "did", injection.name),
                learnt=partial(tell, "learnt", injection.name),
            )
            self._briefings.append((kind, context, set(hostile)))
            if issubclass(kind, NetworkAdversary):
                self._network.append(kind(context))


def _tell(path: Path, verb: str, name: str, key: str, value: object) -> None:
    """Written at once, since a run that fails has its processes killed."""
    with path.open("ab") as file:
        file.write(encode((verb, name, key, value)))


async def _accounting_for_failure(session: Session, role: RoleCode, *arguments: Any) -> object:
    """Nobody is asked for their meter after a run that fails."""
    try:
        return await role(*arguments)
    except BaseException:
        for reason, terminals in session.meter.set_aside.items():
            _tell(session.node.folder / EVIDENCE_FILE, "set aside", "", reason, sorted(terminals))
        raise


async def _play(
    kind: type[Adversary],
    context: AdversaryContext,
    honest: RoleCode,
    party: Party,
    settings: object,
    catalogue: object,
    *rows: Any,
) -> object:
    adversary = kind(context, party)
    rows = tuple(map(adversary.rows, rows))
    return await adversary.play(partial(honest, cast(Party, adversary), settings, catalogue, *rows))
