"""`all`: the protocols that can read a file, and why each other one is left out."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.comparison.applying import Protocols, recommends
from veilmesh.sim.comparison.grid import (
    Axes,
    Grid,
    Point,
    Sweeps,
    make_grid,
    points_of,
    swept_and_fixed,
)
from veilmesh.sim.comparison.reading import Tables
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.tasks import SideInputs, has_own_task

ALL = "all"

_OTHER_KIND = {
    True: "made to recommend items, and the data was read as a graph",
    False: "made to cluster a graph, and the data was read as users and items",
}


def choose_grid(
    names: str,
    data: Path,
    sweeps: Sweeps,
    seeds: int | None,
    given: Mapping[str, object],
    in_memory: Mapping[str, object],
) -> Grid:
    if names != ALL:
        return replace(make_grid(names, data, sweeps, seeds, given), in_memory=in_memory)
    able, skipped = _screen(Tables(data, in_memory), *swept_and_fixed(sweeps, given))
    try:
        grid = make_grid(",".join(able), data, sweeps, seeds, given, always_scored=True)
    except InputError as error:
        if "is not an option of" not in str(error):
            raise
        raise InputError(f"{error}, which can run on this data ({_reasons(skipped)})") from None
    return replace(grid, in_memory=in_memory, skipped=skipped)


def _screen(
    tables: Tables, axes: Axes, fixed: Mapping[str, object]
) -> tuple[list[str], dict[str, str]]:
    """Most tables can be read both as a graph and as users and items; the better fit wins."""
    protocols, skipped, fits = [], {}, []
    for name in registry.names():
        try:
            if has_own_task(protocol := registry.find(name)):
                skipped[name] = "its task is its own, and no metric scores it beside the others"
            else:
                protocols.append(protocol)
        except InputError as error:
            skipped[name] = str(error)
    causes, unread = {}, {}
    for protocol in protocols:
        point = _first_point(protocol, protocols, axes, fixed)
        try:
            inputs, table = tables.read(point)
        except InputError as error:
            needed = ", ".join(column.name for column in protocol.schema.columns if column.required)
            unread[protocol.name] = str(error)
            causes[protocol.name] = f"the data is no table of {needed} ({error})"
            continue
        fits.append((_fit(point, table), recommends(protocol)))
        try:
            tables.prepare(point, inputs, table)
        except InputError as error:
            causes[protocol.name] = str(error)
    if not fits:
        raise InputError(f"no protocol can read the data: {_reasons(unread)}")
    _, recommending = max(fits, key=lambda pair: pair[0])
    fitting = [protocol.name for protocol in protocols if recommends(protocol) == recommending]
    causes = {name: causes[name] for name in fitting if name in causes}
    if len(causes) == len(fitting):
        raise InputError(f"no protocol can run: {_reasons(causes)}")
    others = {p.name: _OTHER_KIND[recommends(p)] for p in protocols if p.name not in fitting}
    return [name for name in fitting if name not in causes], causes | skipped | others


def _first_point(
    protocol: Protocol[Any], among: Protocols, axes: Axes, fixed: Mapping[str, object]
) -> Point:
    """A setting that it refuses matters only if it can run, and is then an error, not a skip."""
    try:
        return next(points_of(protocol, among, axes, fixed))
    except InputError:
        general = [*RunOptions.__struct_fields__, "config"]
        axes = {name: values for name, values in axes.items() if name in general}
        fixed = {name: value for name, value in fixed.items() if name in general}
        return next(points_of(protocol, among, axes, fixed))


def _fit(point: Point, table: Table) -> tuple[bool, bool, int]:
    """Whether the options are for it, whether no column had to be guessed, and how many it took."""
    meant = any(
        getattr(point.options, name) is not None for name in SideInputs.__dataclass_fields__
    )
    guessed = any("--columns" in note for note in table.notes)
    return meant, not guessed, len(table.taken)


def by_reason(skipped: Mapping[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        names.setdefault(reason, []).append(name)
    return names


def _reasons(skipped: Mapping[str, str]) -> str:
    grouped = by_reason(skipped)
    if len(grouped) == 1:
        return next(iter(grouped))
    return "; ".join(f"for {', '.join(names)}, {reason}" for reason, names in grouped.items())
