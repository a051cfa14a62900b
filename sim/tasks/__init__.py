"""What the experimenter does around a protocol: split, score and compare with baselines.

A task's code is imported on first use, so that help is quick.
"""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.task import Task as Described
from veilmesh.sim.hooks import hooks_of

if TYPE_CHECKING:
    from veilmesh.peers.tables import Readable
    from veilmesh.sim.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class SideInputs:
    """What a task may be given besides the data. Each is an option of the same name."""

    items: "Readable | None" = None
    scale: str | None = None
    friends: "Readable | None" = None
    partner: "Readable | None" = None
    labels: "Readable | None" = None
    test: "Readable | None" = None
    holdout: float | None = None
    folds: int | None = None
    common_split: bool | None = None  # hold out at random, and list only items that are trained on
    sampled_negatives: int | None = None


@dataclass(frozen=True)
class TaskKind:
    location: str  # of the `Task`, or of what makes one for a protocol's own, as "module:name"
    side_inputs: tuple[str, ...]  # the fields of `SideInputs` that apply


_OF_ITEMS = ("items", "test", "holdout", "folds", "common_split")
OF_SEQUENCES = TaskKind(f"{__name__}.sequences:SequencesTask", (*_OF_ITEMS, "sampled_negatives"))
_KINDS = {
    "clustering": TaskKind(f"{__name__}.clustering:ClusteringTask", ("labels",)),
    "places": TaskKind(f"{__name__}.places:PlacesTask", _OF_ITEMS),
    "ratings": TaskKind(f"{__name__}.ratings:RatingsTask", (*_OF_ITEMS, "scale", "friends")),
    "sequences": OF_SEQUENCES,
    "top-n": TaskKind(f"{__name__}.top_n:TopNTask", _OF_ITEMS),
}


def task_kind(protocol: Protocol[Any]) -> TaskKind:
    if isinstance(task := protocol.task, Described):
        return TaskKind(f"{__name__}.own:task_for", own_side_inputs(protocol, task))
    return hooks_of(protocol).load("task") or _KINDS[task]


def own_side_inputs(protocol: Protocol[Any], task: Described) -> tuple[str, ...]:
    """Of a task that a protocol brings with it. Part of a graph cannot be held out by user."""
    columns = [column.name for column in protocol.schema.columns]
    taken = {
        "items": protocol.catalogue is not None,
        "scale": protocol.catalogue is not None and "rating" in columns,
        "test": task.needs_test,
        "holdout": task.needs_test and "source" not in columns,
        "folds": task.needs_test and "source" not in columns,
    }
    return tuple(name for name, is_taken in taken.items() if is_taken)


def find_task(protocol: Protocol[Any]) -> "type[Task]":
    found = pkgutil.resolve_name(task_kind(protocol).location)
    task: type[Task] = found(protocol, protocol.task) if has_own_task(protocol) else found
    return task


def has_own_task(protocol: Protocol[Any]) -> bool:
    return isinstance(protocol.task, Described)


def friends_option(protocol: Protocol[Any]) -> str | None:
    """Friends are data to a task that learns from them, and a condition to any other."""
    if not protocol.uses_friends:
        return None
    return "friends" if "friends" in task_kind(protocol).side_inputs else "topology"
