"""From a command line to the runs that it asks for."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.comparison.applying import own_share, recommends, takers
from veilmesh.sim.options.fields import RunOptions, flag
from veilmesh.sim.options.resolve import not_an_option, resolve
from veilmesh.sim.report.units import counted

UNSET = "default"  # as a swept value: leave the option out
MOST_RUNS = 100_000
USUAL_HOLDOUT = 0.2
USUAL_SEEDS = 5

_NOT_SWEPT = {
    "seed": "use --seeds, and --seed for the first",
    "folds": "every row must have the same folds",
    "out": "a comparison has one folder",
    "overwrite": "a comparison has one folder",
}
_NO_PRIVACY = Privacy(guarantee="none", unit="nothing", leaks=())

Axes = Mapping[str, Sequence[str]]  # swept options and their values, as typed
Sweeps = Sequence[str | tuple[str, Sequence[str]]]  # each "OPTION=A,B", or already taken apart


@dataclass(frozen=True)
class Point:
    """One protocol with one value of each swept option that it takes."""

    protocol: Protocol[Any]
    swept: Mapping[str, str]
    given: Mapping[str, object]
    options: RunOptions
    settings: Any

    @property
    def privacy(self) -> Privacy:
        return _NO_PRIVACY if self.options.central else self.protocol.privacy(self.settings)

    @property
    def guarantee(self) -> str:
        return self.privacy.guarantee

    @property
    def label(self) -> str:
        return label(self.protocol.name, self.swept)


@dataclass(frozen=True)
class Grid:
    data: Path
    axes: Axes
    points: Sequence[Point]
    seeds: range
    in_memory: Mapping[str, object] = field(default_factory=dict)  # tables, by option
    skipped: Mapping[str, str] = field(default_factory=dict)  # protocols left out of `all`, and why
    notes: Sequence[str] = ()  # what was assumed
    command: str = ""  # that asked for it, if one did

    @property
    def folds(self) -> int | None:
        return self.points[0].options.folds

    @property
    def repeats(self) -> str:
        """What each mean is over."""
        if not self.folds:
            return counted(len(self.seeds), "seed")
        shuffles = len(self.seeds) // self.folds
        return f"{self.folds} folds" + f" of {shuffles} shuffles" * (shuffles > 1)

    @property
    def common_top(self) -> int | None:
        """Across tasks, the length at which every protocol's lists are scored."""
        if len({point.protocol.task for point in self.points}) == 1:
            return None
        return min(int(point.settings.top) for point in self.points)


def label(method: str, swept: Mapping[str, str]) -> str:
    return " ".join([method, *(f"{flag(name)[2:]}={value}" for name, value in swept.items())])


def make_grid(
    names: str,
    data: Path,
    sweeps: Sweeps,
    seeds: int | None,
    given: Mapping[str, object],
    always_scored: bool = False,
) -> Grid:
    """Check every point now, so that a slip does not surface hours into the comparison."""
    protocols = _protocols(names)
    axes, fixed = swept_and_fixed(sweeps, given)
    for name in (*fixed, *axes):
        if not takers(protocols, name):
            raise not_an_option(name, flag(name), protocols)
    if seeds is not None and seeds < 1:
        raise InputError(f"--seeds must be at least 1, not {seeds}")
    usual = next(points_of(protocols[0], protocols, axes, fixed)).options
    # With folds, a run's seed picks both the shuffle and the fold, and each has its own noise.
    folds = usual.folds or 1
    first, repeats = (
        (usual.seed or 0) * folds,
        (seeds or (1 if usual.folds else USUAL_SEEDS)) * folds,
    )
    if (runs := len(protocols) * math.prod(map(len, axes.values())) * repeats) > MOST_RUNS:
        raise InputError(f"that makes {runs:,} runs; a comparison takes {MOST_RUNS:,} at most")
    points = [point for each in protocols for point in points_of(each, protocols, axes, fixed)]
    if any(point.options.record for point in points):
        raise InputError("a comparison keeps no transcripts; use --record with `veilmesh run`")
    if any(point.options.folds != usual.folds for point in points):
        raise InputError(f"--folds cannot be swept: {_NOT_SWEPT['folds']}")
    msgspec.structs.replace(points[0].options, seed=first + repeats - 1).__post_init__()
    across_tasks = len({protocol.task for protocol in protocols}) > 1
    notes = list(_partly_applied(points, [*axes, *fixed]))
    if (across_tasks or always_scored) and any(map(_lacks_truth, points)):
        points = [_with(p, holdout=USUAL_HOLDOUT) if _lacks_truth(p) else p for p in points]
        notes.append(
            f"With no --test or --holdout, {USUAL_HOLDOUT:.0%} of each user's items are held out "
            "at random, to score against."
        )
    if across_tasks:
        points = [_with(p, common_split=True) if _splits(p) else p for p in points]
    return Grid(data, axes, points, range(first, first + repeats), notes=notes)


def swept_and_fixed(sweeps: Sweeps, given: Mapping[str, object]) -> tuple[Axes, dict[str, object]]:
    fixed = {name: value for name, value in given.items() if value is not None}
    if "epsilon" in fixed:
        sweeps = [*sweeps, f"epsilon={fixed.pop('epsilon')}"]
    axes: dict[str, list[str]] = {}
    for sweep in sweeps:
        written, values = _taken_apart(sweep) if isinstance(sweep, str) else sweep
        name = written.strip().lstrip("-").replace("-", "_")
        if name in _NOT_SWEPT:
            raise InputError(f"{flag(name)} cannot be swept: {_NOT_SWEPT[name]}")
        if name in axes:
            raise InputError(f"{flag(name)} is swept twice; list its values once")
        if name in fixed:
            raise InputError(f"{flag(name)} is both given and swept; choose one")
        axes[name] = _checked(flag(name), values)
    return axes, fixed


def points_of(
    protocol: Protocol[Any], among: Sequence[Protocol[Any]], axes: Axes, fixed: Mapping[str, object]
) -> Iterator[Point]:
    own_axes = {name: values for name, values in axes.items() if protocol in takers(among, name)}
    for values in itertools.product(*own_axes.values()):
        swept = dict(zip(own_axes, values, strict=True))
        chosen = {name: value for name, value in swept.items() if value != UNSET}
        given = own_share(protocol, among, {**fixed, **chosen})
        # A swept value is in the row's name, so it must apply, or be refused.
        given |= {name: chosen[name] for name in chosen.keys() - given.keys() - {"config"}}
        yield Point(protocol, swept, given, *resolve(protocol, RunOptions, given))


def _protocols(names: str) -> list[Protocol[Any]]:
    protocols = [registry.find(name) for name in _checked("PROTOCOL", names.split(","))]
    first, *others = protocols
    for other in others:
        if other.task != first.task and not (recommends(first) and recommends(other)):
            raise InputError(
                f"{first.name} and {other.name} cannot be compared: one is for {first.task}, "
                f"the other for {other.task}, and no metric scores both"
            )
    return protocols


def _partly_applied(points: Sequence[Point], names: Sequence[str]) -> Iterator[str]:
    everyone = {point.protocol.name for point in points}
    flags: dict[str, list[str]] = {}
    for name in names:
        reached = [p.protocol.name for p in points if name in p.given or name in p.swept]
        if reached and set(reached) != everyone:
            flags.setdefault(", ".join(dict.fromkeys(reached)), []).append(flag(name))
    if flags:
        parts = (f"{', '.join(own)} to {protocols}" for protocols, own in flags.items())
        yield f"Some options apply to some protocols only: {'; '.join(parts)}."


def _lacks_truth(point: Point) -> bool:
    options = point.options
    return recommends(point.protocol) and not (options.test or _splits(point))


def _splits(point: Point) -> bool:
    return point.options.holdout is not None or point.options.folds is not None


def _with(point: Point, **added: object) -> Point:
    given = {**point.given, **added}
    return Point(point.protocol, point.swept, given, *resolve(point.protocol, RunOptions, given))


def _taken_apart(sweep: str) -> tuple[str, list[str]]:
    written, equals, values = sweep.partition("=")
    if not (written.strip().lstrip("-") and equals):
        raise InputError(f"--sweep {sweep!r}: write OPTION=A,B, as in factors=5,10")
    return written, values.split(",")


def _checked(where: str, listed: Iterable[str]) -> list[str]:
    values = [value.strip() for value in listed]
    if "" in values or not values:
        raise InputError(f"{where}: {','.join(values)!r} has an empty value")
    if len(set(values)) < len(values):
        raise InputError(f"{where}: {','.join(values)!r} repeats a value")
    return values
