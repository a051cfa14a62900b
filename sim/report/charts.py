"""The geometry of the page's pictures. Lengths are percentages, so text never shrinks."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from veilmesh.sim.results.pictures import Density
from veilmesh.sim.results.summary import Round

MAX_BARS = 12
MAX_LANES = 12
SLICES = 100  # of a lane; rounds that start in the same one share a mark
_THINNEST = 0.3
_WIDE_COLUMNS = 8


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    percent: float


@dataclass(frozen=True)
class Arrow:
    sender: str
    receiver: str
    count: int
    thickness: float


@dataclass(frozen=True)
class Span:
    """One round, or several that are too close together to be seen apart."""

    left: float
    width: float
    rounds: list[Round]

    @property
    def short(self) -> bool:
        return any(one.answered < one.asked for one in self.rounds)


@dataclass(frozen=True)
class Lane:
    """All rounds of one kind, so that hundreds of rounds take no more room than a few."""

    name: str
    spans: list[Span]
    count: int
    total_s: float
    typical_s: float
    slowest_s: float


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    length_s: float


@dataclass(frozen=True)
class Cell:
    text: str
    shade: int  # percent


@dataclass(frozen=True)
class Heat:
    rows: list[list[Cell]]
    per: int  # a cell's figure is its arcs for this many pairs of nodes
    inside: float  # the share of these arcs that stay in their cluster


def bars(values: Sequence[tuple[str, float]]) -> list[Bar]:
    longest = max((value for _, value in values if 0 < value < math.inf), default=1)
    return [
        Bar(label, value, round(100 * value / longest, 2) if 0 < value < math.inf else 0)
        for label, value in values
    ]


def score_bars(labels: Sequence[str], values: Sequence[float], lower_is_better: bool) -> list[Bar]:
    """A longer bar is always the better, so an error's is how far it is below the worst."""
    scores = list(zip(labels, values, strict=True))
    if not lower_is_better:
        return bars(scores)
    worst = max(values)
    gains = bars([(label, worst - score) for label, score in scores])
    return [Bar(*score, gain.percent) for score, gain in zip(scores, gains, strict=True)]


def largest(counts: Mapping[str, int]) -> list[Bar]:
    """Largest first, with a long tail summed."""
    ranked = sorted(counts.items(), key=lambda pair: -pair[1])
    if len(ranked) > MAX_BARS:
        ranked, tail = ranked[: MAX_BARS - 1], ranked[MAX_BARS - 1 :]
        ranked.append((f"{len(tail)} others", sum(count for _, count in tail)))
    return bars(ranked)


def arrows(by_link: Mapping[str, int]) -> dict[str, Arrow]:
    most = max(by_link.values(), default=0)
    drawn = {}
    for link, count in by_link.items():
        if count:
            sender, _, receiver = link.partition(">")
            drawn[link] = Arrow(sender, receiver, count, round(1 + 7 * (count / most) ** 0.5, 2))
    return drawn


def timeline(rounds: Sequence[Round], network_s: float) -> Timeline:
    length = max([network_s, *(one.start_s + one.duration_s for one in rounds)])
    scale = 100 / length if length > 0 else 0.0
    kinds: dict[str, list[Round]] = defaultdict(list)
    for one in rounds:
        kind = re.sub(r"[\W_]*\b\d+\b", "", one.name) or "round"
        kinds[kind if kind in kinds or len(kinds) < MAX_LANES - 1 else "others"].append(one)
    lanes = [
        Lane(
            name=kind,
            spans=_spans(members, scale),
            count=len(members),
            total_s=sum(one.duration_s for one in members),
            typical_s=statistics.median(one.p50_ms for one in members) / 1000,
            slowest_s=max(one.p99_ms for one in members) / 1000,
        )
        for kind, members in kinds.items()
    ]
    return Timeline(lanes, length)


def _spans(rounds: Sequence[Round], scale: float) -> list[Span]:
    sliced = defaultdict(list)
    for one in rounds:
        sliced[int(one.start_s * scale * SLICES / 100)].append(one)
    spans = []
    for members in sliced.values():
        left = min(one.start_s for one in members) * scale
        # Their summed time, so that a lane is as dark as it was busy.
        width = min(max(sum(one.duration_s for one in members) * scale, _THINNEST), 100)
        spans.append(Span(round(min(left, 100 - width), 2), round(width, 2), members))
    return spans


def heat(density: Density) -> Heat:
    """Scaled so that the densest cell has three digits, or two where a phone needs that."""
    sizes, arcs = density.sizes, density.arcs
    shares = [
        [count / max(sizes[i] * (sizes[j] - (i == j)), 1) for j, count in enumerate(row)]
        for i, row in enumerate(arcs)
    ]
    most = max(map(max, shares)) or 1
    widest = 999.4 if len(sizes) <= _WIDE_COLUMNS else 99.4
    per = 10 ** max(math.floor(math.log10(widest / most)), 2)

    def cell(share: float) -> Cell:
        text = "<1" if 0 < share * per < 1 else f"{share * per:.0f}"
        return Cell(text, round(100 * math.sqrt(share / most)))

    rows = [list(map(cell, row)) for row in shares]
    inside = sum(row[at] for at, row in enumerate(arcs))
    return Heat(rows, per, inside / max(sum(map(sum, arcs)), 1))
