"""From runs to rows: means over seeds with confidence intervals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from veilmesh.protocols.core.description import Privacy
from veilmesh.sim.comparison.evidence import BySeed, Estimate, Measured, Measures
from veilmesh.sim.comparison.grid import Grid, Point, label
from veilmesh.sim.comparison.store import Finished
from veilmesh.sim.results.summary import NO_NOISE, Device


@dataclass(frozen=True)
class Run:
    point: Point
    seed: int
    finished: Finished | None
    cause: str  # why it has no result, if it has none


@dataclass(frozen=True, kw_only=True)
class Row:
    """A point, or a baseline, over all seeds."""

    name: str
    swept: Mapping[str, str]
    scores: Mapping[str, BySeed]  # the headline metric comes first
    point: Point | None = None  # a baseline has none
    beside: str | None = None  # the protocol whose runs gave a baseline, where that matters
    given_by: frozenset[str] = frozenset()  # every protocol whose runs gave a baseline
    finished: Sequence[Finished] = ()
    failed: int = 0

    @property
    def is_baseline(self) -> bool:
        return self.point is None

    @property
    def method(self) -> str:
        return f"{self.name} ({self.beside})" if self.beside else self.name

    @property
    def label(self) -> str:
        return label(self.method, self.swept)

    @cached_property
    def quality(self) -> dict[str, Estimate]:
        """With intervals over seeds alone."""
        return {
            metric: Estimate.of([score.value for score in by_seed.values()])
            for metric, by_seed in self.scores.items()
        }

    @cached_property
    def costs(self) -> dict[str, Estimate]:
        repeats = [costs(each) for each in self.finished]
        names = dict.fromkeys(name for figures in repeats for name in figures)
        return {name: Estimate.of([own[name] for own in repeats if name in own]) for name in names}

    @cached_property
    def privacy(self) -> Privacy | None:
        """As it was run: a graph that says it is undirected changes the unit."""
        if self.point and self.finished:
            return replace(self.point.privacy, unit=self.finished[0].result.privacy.unit)
        return self.point.privacy if self.point else None

    @property
    def guarantee(self) -> str:
        return self.privacy.guarantee if self.privacy else ""

    @property
    def epsilon(self) -> float | None:
        """The most that any of its runs spent."""
        spent = [each.result.privacy.epsilon for each in self.finished]
        return max((epsilon for epsilon in spent if epsilon is not None), default=None)

    @property
    def time(self) -> Estimate | None:
        """The protocol's own, on whichever clock it ran."""
        return self.costs.get("virtual_s") or self.costs.get("network_s")

    @property
    def claimed_by(self) -> str | None:
        return self.finished[0].result.privacy.claimed_by if self.finished else None

    @property
    def own_headline(self) -> str | None:
        """The metric by which its own task judges it."""
        return next(iter(self.finished[0].result.quality), None) if self.finished else None


def costs(finished: Finished) -> dict[str, float]:
    """A time is left out if other runs competed for the clock that measured it."""
    result, alone = finished.result, finished.jobs == 1
    device = result.device or Device()
    figures = {
        "epsilon_spent": result.privacy.epsilon,
        "total_bytes": sum(result.traffic.by_link.values()),
        "wire_bytes": result.traffic.wire_bytes,
        "terminal_bytes_p50": result.traffic.per_terminal_bytes.p50,
        "terminal_bytes_max": result.traffic.per_terminal_bytes.max,
        "messages": result.traffic.messages,
        "terminals_missing": result.terminals.enrolled - result.terminals.finished,
        "virtual_s": result.time.network_s if result.engine == "virtual" else None,
        "network_s": result.time.network_s if alone and result.engine != "virtual" else None,
        "wall_s": result.time.wall_s if alone else None,
        "device_bytes": device.bytes.p50 if device.bytes else None,
        "device_bytes_max": device.bytes.max if device.bytes else None,
        "device_setup_bytes": device.setup_bytes.p50 if device.setup_bytes else None,
    }
    return {name: value for name, value in figures.items() if value is not None}


def summarise(grid: Grid, runs: Sequence[Run]) -> list[Row]:
    by_point = defaultdict(list)
    for run in runs:
        by_point[run.point.label].append(run)
    rows = []
    for own in by_point.values():
        point, finished = own[0].point, {run.seed: run.finished for run in own if run.finished}
        rows.append(
            Row(
                name=point.protocol.name,
                swept=point.swept,
                scores=_by_metric({seed: each.scores.own for seed, each in finished.items()}),
                point=point,
                finished=list(finished.values()),
                failed=len(own) - len(finished),
            )
        )
    rivals = [(run, run.finished.scores.rivals) for run in runs if run.finished]
    for name in dict.fromkeys(name for _, scored in rivals for name in scored):
        rows += _baseline_rows(grid, name, [(run, own[name]) for run, own in rivals if name in own])
    return rows


def _by_metric(by_seed: Mapping[int, Measures]) -> dict[str, dict[int, Measured]]:
    scores: dict[str, dict[int, Measured]] = defaultdict(dict)
    for seed, metrics in by_seed.items():
        for metric, score in metrics.items():
            scores[metric][seed] = score
    return dict(scores)


def _baseline_rows(grid: Grid, name: str, results: Sequence[tuple[Run, Measures]]) -> Iterator[Row]:
    """Every run scores the baselines, so keep only the swept options that made a difference."""
    scored = [
        ({"protocol": run.point.protocol.name, **run.point.swept}, run.seed, metrics)
        for run, metrics in results
    ]

    def grouped(axes: Sequence[str]) -> dict[tuple[str, ...], dict[int, Measures]] | None:
        """Scores by the values of `axes` and by seed, unless those fail to decide them."""
        groups: dict[tuple[str, ...], dict[int, Measures]] = defaultdict(dict)
        for swept, seed, metrics in scored:
            group = groups[tuple(swept.get(axis, "") for axis in axes)]
            if group.setdefault(seed, metrics) != metrics:
                return None
        return groups

    kept = ["protocol", *grid.axes]
    several = len({point.protocol.name for point in grid.points}) > 1
    for axis in kept[name == NO_NOISE and several :]:  # that one is always a protocol's own
        fewer = [other for other in kept if other != axis]
        seen = {swept.get(axis) for swept, _, _ in scored}
        if seen.issuperset(grid.axes.get(axis, ())) and grouped(fewer):
            kept = fewer
    groups = grouped(kept)
    assert groups, "a point has one run for each seed"
    for values, by_seed in groups.items():
        swept = {axis: value for axis, value in zip(kept, values, strict=True) if value}
        beside = swept.pop("protocol", None)
        given_by = frozenset([beside] if beside else (own["protocol"] for own, _, _ in scored))
        yield Row(
            name=name, beside=beside, given_by=given_by, swept=swept, scores=_by_metric(by_seed)
        )
