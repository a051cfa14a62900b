"""docker-compose.yml, read without Compose."""

import re

import yaml

from tests.support import ROOT

FILE = ROOT / "docker-compose.yml"
VARIABLE = re.compile(r"\$\{(\w+):([-+])([^}]*)\}")
PEERS = ("peer-1", "peer-2", "peer-3")
ROLES = ("keyserver", "collector", *PEERS)
FURTHER = tuple(f"keyserver-{n}" for n in range(2, 6))  # each only under a profile
ONE_SHOTS = ("init", "experimenter")


def load(variables):
    def value(found):
        name, sign, text = found.groups()
        return (variables.get(name) or text) if sign == "-" else text * bool(variables.get(name))

    def filled(node):
        if isinstance(node, dict):
            return {key: filled(child) for key, child in node.items()}
        if isinstance(node, list):
            return [filled(child) for child in node]
        if isinstance(node, str):
            return VARIABLE.sub(value, node)
        return node

    return filled(yaml.safe_load(FILE.read_text()))


def mounts(service):
    """Each mount's target, with its source and whether it is read-only."""
    found = {}
    for mount in service["volumes"]:
        if isinstance(mount, str):
            source, target, *mode = mount.split(":")
            found[target] = (source, mode == ["ro"])
        else:
            found[mount["target"]] = (mount["source"], mount.get("read_only", False))
    return found
