"""Protocols that other installed packages offer by entry point."""

from functools import cache
from importlib import metadata
from typing import Any

import msgspec

from veilmesh.protocols.core.description import SUM_KEYSERVER, Protocol, PublicModel, Settings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.task import Task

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
    task = protocol.task
    if not isinstance(task, Task) and task not in _SETTINGS_OF_TASK:
        return f"its task must be one of {', '.join(_SETTINGS_OF_TASK)}, or a Task, not {task!r}"
    if not issubclass(protocol.settings, Settings):
        return "its settings must be a subclass of Settings"
    if protocol.model and not isinstance(protocol.model, PublicModel):
        return "its model must be a PublicModel"
    if protocol.model:  # a wrong kind would otherwise show only after a run had been paid for
        msgspec.msgpack.Decoder(protocol.model.output_type)
    defaults = protocol.settings()
    for needed in () if isinstance(task, Task) else _SETTINGS_OF_TASK[task]:
        if not hasattr(defaults, needed):
            return f"its settings lack {needed!r}, which the task {task} reads"
    # A peer's policy knows a sum's servers and cohort only from what `sum_privacy` declares.
    if (protocol.privacy(defaults).noise is None) == (protocol.keyserver == SUM_KEYSERVER):
        return "a secure sum needs both keyserver=SUM_KEYSERVER and privacy from sum_privacy"
    if isinstance(task, Task):
        return _problem_with_table(protocol, protocol.owners(defaults))
    return None


def _problem_with_table(protocol: Protocol[Any], owners: tuple[str, ...]) -> str | None:
    """A built-in task knows its table. A protocol's own must be told one that it can split."""
    ids = [column.name for column in protocol.schema.columns if column.kind == "id"]
    if not owners or not set(owners) <= set(ids):
        return f"its owners must be among its schema's columns of ids ({', '.join(ids) or 'none'})"
    if protocol.catalogue not in (None, Items):
        return "with a task of its own, its catalogue must be Items or None"
    if protocol.catalogue and "item" not in ids:
        return "a catalogue needs a column of ids named item in its schema"
    return None
