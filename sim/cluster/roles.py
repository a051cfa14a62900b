"""Each role's process, by name."""

from collections.abc import Collection
from pathlib import Path

from veilmesh.collector.server import Collector
from veilmesh.keyserver.server import KeyServer
from veilmesh.peers.host import Host
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.node import Node

VITAL = (*KEYSERVER_NAMES, "collector")  # in a run's own cluster, every other name is a host's


def server_names(keyservers: int) -> list[str]:
    return [*KEYSERVER_NAMES[:keyservers], "collector"]


def role_of_process(name: str, servers: Collection[str] = VITAL) -> str:
    return name.partition("-")[0] if name in servers else "host"


def make_node(name: str, folder: Path, machine: Machine, seed: int | None) -> Node:
    kinds: dict[str, type[Node]] = {"keyserver": KeyServer, "collector": Collector, "host": Host}
    return kinds[role_of_process(name)](folder, machine, seed)
