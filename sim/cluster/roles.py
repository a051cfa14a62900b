"""Each role's process, by name."""

from pathlib import Path

from veilmesh.collector.server import Collector
from veilmesh.keyserver.server import KeyServer
from veilmesh.peers.host import Host
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.node import Node

VITAL = ("keyserver", "collector")  # every other name is a host's


def role_of_process(name: str) -> str:
    return name if name in VITAL else "host"


def make_node(name: str, folder: Path, machine: Machine, seed: int | None) -> Node:
    kinds: dict[str, type[Node]] = {"keyserver": KeyServer, "collector": Collector}
    return kinds.get(name, Host)(folder, machine, seed)
