"""Protocols that other installed packages offer by entry point."""

from functools import cache
from importlib import metadata
from typing import Any

from veilmesh.protocols.core.description import Protocol, Settings
from veilmesh.protocols.core.errors import InputError

GROUP = "veilmesh.protocols"
# The tasks that other packages may use, and the settings that each reads.
_SETTINGS_OF_TASK = {
    "clustering": ("undirected", "check_size"),
    "ratings": ("top",),
    "top-n": ("top",),
}


def offered() -> dict[str, list[metadata.EntryPoint]]:
    """By name. Nothing is imported, and a package installed a moment ago is seen."""
    entries: dict[str, list[metadata.EntryPoint]] = {}
    for entry in sorted(metadata.entry_points(group=GROUP), key=lambda entry: entry.name):
        entries.setdefault(entry.name, []).append(entry)
    return entries


def sole(name: str) -> metadata.EntryPoint | None:
    entries = offered().get(name, [])
    if len(entries) > 1:
        packages = " and ".join(sorted(map(package_of, entries)))
        raise InputError(f"{packages} each offer a protocol {name!r}; uninstall one")
    return entries[0] if entries else None


def package_of(entry: metadata.EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


@cache
def load(entry: metadata.EntryPoint) -> Protocol[Any]:
    try:
        protocol: Protocol[Any] = entry.load()
        problem = _problem(entry.name, protocol)
    except Exception as error:  # whatever its code raises, the other protocols still work
        problem = f"{type(error).__name__}: {error}"
    if problem:
        raise InputError(f"{entry.name}, from {package_of(entry)}, cannot be used: {problem}")
    return protocol


def _problem(name: str, protocol: object) -> str | None:
    if not isinstance(protocol, Protocol):
        return "its entry point must name a Protocol, as module:NAME"
    if protocol.name != name:
        return f"its Protocol is named {protocol.name!r}, and its entry point {name!r}"
    if protocol.task not in _SETTINGS_OF_TASK:
        return f"its task must be one of {', '.join(_SETTINGS_OF_TASK)}, not {protocol.task!r}"
    if not issubclass(protocol.settings, Settings):
        return "its settings must be a subclass of Settings"
    defaults = protocol.settings()
    for needed in _SETTINGS_OF_TASK[protocol.task]:
        if not hasattr(defaults, needed):
            return f"its settings lack {needed!r}, which the task {protocol.task} reads"
    protocol.privacy(defaults)
    return None
