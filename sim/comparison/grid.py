"""From a command line to the runs that it asks for."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.options.fields import RunOptions, flag
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.tasks import friends_option

UNSET = "default"  # as a swept value: leave the option out
MOST_RUNS = 100_000

_NOT_SWEPT = {
    "seed": "use --seeds, and --seed for the first",
    "out": "a comparison has one folder",
    "overwrite": "a comparison has one folder",
}

Axes = Mapping[str, Sequence[str]]  # swept options and their values, as typed


@dataclass(frozen=True)
class Point:
    """One protocol with one value of each swept option that it takes."""

    protocol: Protocol[Any]
    swept: Mapping[str, str]
    given: Mapping[str, object]
    options: RunOptions
    settings: Any

    @property
    def guarantee(self) -> str:
        return "none" if self.options.central else self.protocol.privacy(self.settings).guarantee

    @property
    def label(self) -> str:
        return label(self.protocol.name, self.swept)


@dataclass(frozen=True)
class Grid:
    data: Path
    axes: Axes
    points: Sequence[Point]
    seeds: range


def label(method: str, swept: Mapping[str, str]) -> str:
    return " ".join([method, *(f"{flag(name)[2:]}={value}" for name, value in swept.items())])


def make_grid(
    names: str, data: Path, sweeps: Sequence[str], seeds: int, given: Mapping[str, object]
) -> Grid:
    """Check every point now, so that a slip does not surface hours into the comparison."""
    protocols = _protocols(names)
    fixed = {name: value for name, value in given.items() if value is not None}
    if "epsilon" in fixed:
        sweeps = [*sweeps, f"epsilon={fixed.pop('epsilon')}"]
    axes = _axes(sweeps)
    for name in (*fixed, *axes):
        if name in fixed and name in axes:
            raise InputError(f"{flag(name)} is both given and swept; choose one")
        if not any(_takes(protocol, name) for protocol in protocols):
            listed = " or ".join(protocol.name for protocol in protocols)
            raise InputError(f"{flag(name)} is not an option of {listed}")
    if seeds < 1:
        raise InputError(f"--seeds must be at least 1, not {seeds}")
    if (runs := len(protocols) * math.prod(map(len, axes.values())) * seeds) > MOST_RUNS:
        raise InputError(f"that makes {runs:,} runs; a comparison takes {MOST_RUNS:,} at most")
    points = [point for protocol in protocols for point in _points(protocol, axes, fixed)]
    if any(point.options.record for point in points):
        raise InputError("a comparison keeps no transcripts; use --record with `veilmesh run`")
    first = points[0].options.seed or 0
    msgspec.structs.replace(points[0].options, seed=first + seeds - 1).__post_init__()
    return Grid(data, axes, points, range(first, first + seeds))


def _protocols(names: str) -> list[Protocol[Any]]:
    first, *others = protocols = [registry.find(name) for name in _values("PROTOCOL", names)]
    for other in others:
        if other.task != first.task:
            raise InputError(
                f"{first.name} and {other.name} cannot be compared: one is for {first.task}, "
                f"the other for {other.task}"
            )
    return protocols


def _axes(sweeps: Sequence[str]) -> dict[str, list[str]]:
    axes = {}
    for sweep in sweeps:
        written, equals, values = sweep.partition("=")
        name = written.strip().lstrip("-").replace("-", "_")
        if not (name and equals):
            raise InputError(f"--sweep {sweep!r}: write OPTION=A,B, as in factors=5,10")
        if name in _NOT_SWEPT:
            raise InputError(f"{flag(name)} cannot be swept: {_NOT_SWEPT[name]}")
        if name in axes:
            raise InputError(f"{flag(name)} is swept twice; list its values once")
        axes[name] = _values(flag(name), values)
    return axes


def _values(where: str, listed: str) -> list[str]:
    values = [value.strip() for value in listed.split(",")]
    if "" in values:
        raise InputError(f"{where}: {listed!r} has an empty value")
    if len(set(values)) < len(values):
        raise InputError(f"{where}: {listed!r} repeats a value")
    return values


def _takes(protocol: Protocol[Any], name: str) -> bool:
    if name == "preset":
        return bool(protocol.presets)
    if name in ("friends", "topology"):
        return name == friends_option(protocol)
    return name in (*RunOptions.__struct_fields__, *protocol.settings.__struct_fields__, "config")


def _points(protocol: Protocol[Any], axes: Axes, fixed: Mapping[str, object]) -> Iterator[Point]:
    own_axes = {name: values for name, values in axes.items() if _takes(protocol, name)}
    own_fixed = {name: value for name, value in fixed.items() if _takes(protocol, name)}
    for values in itertools.product(*own_axes.values()):
        swept = dict(zip(own_axes, values, strict=True))
        given = own_fixed | {name: value for name, value in swept.items() if value != UNSET}
        yield Point(protocol, swept, given, *resolve(protocol, RunOptions, given))
