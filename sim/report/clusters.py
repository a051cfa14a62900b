"""The geometry of the picture of clusters: discs on a ring, and a stacked bar for each round."""

import math
from dataclasses import dataclass
from itertools import accumulate

from veilmesh.sim.results.pictures import Clusters

SIDE = 400
_RING, _LARGEST_RADIUS, _SMALLEST_RADIUS = 138, 58, 3.0
_GAP = 24  # along the ring, so that neighbours' names and the line between them have room
_THICKEST = 26
_GOLDEN_ANGLE = 137.5
FAINTEST_LINK = 0.04


@dataclass(frozen=True)
class Disc:
    name: str
    size: int
    hue: int
    x: float
    y: float
    radius: float
    sure_radius: float


@dataclass(frozen=True)
class Line:
    start: Disc
    end: Disc
    share: float
    width: float


@dataclass(frozen=True)
class Segment:
    hue: int | None  # None for the clusters that are not drawn
    left: float
    width: float


def hue(cluster: int) -> int:
    return round(220 + _GOLDEN_ANGLE * cluster) % 360


def discs(picture: Clusters) -> list[Disc]:
    """Areas are in proportion to members, and linked clusters are neighbours."""
    order = [0]
    while rest := [at for at in range(len(picture.sizes)) if at not in order]:
        order.append(max(rest, key=lambda at: _share(picture, order[-1], at)))
    roots = [math.sqrt(size) for size in picture.sizes]
    room = 0.95 * 2 * math.pi * _RING - _GAP * len(roots)
    scale = min(_LARGEST_RADIUS / max(roots), room / (2 * sum(roots)))
    spans = [2 * scale * roots[at] + _GAP for at in order]
    ring = min(_RING, sum(spans) / 4) if len(order) > 1 else 0
    sure = picture.stages[-1].sure if picture.stages else picture.sizes
    found = {}
    for at, span, end in zip(order, spans, accumulate(spans), strict=True):
        angle = 2 * math.pi * (end - span / 2 - spans[0] / 2) / sum(spans)
        x, y = SIDE / 2 - ring * math.cos(angle), SIDE / 2 - ring * math.sin(angle)
        radius = max(scale * roots[at], _SMALLEST_RADIUS)
        inner = radius * min(math.sqrt(sure[at]) / roots[at], 1)
        lengths = (round(length, 1) for length in (x, y, radius, inner))
        found[at] = Disc(picture.names[at], picture.sizes[at], hue(at), *lengths)
    return [found[at] for at in sorted(found)]


def lines(picture: Clusters, drawn: list[Disc]) -> list[Line]:
    return [
        Line(drawn[first], drawn[second], share, round(1 + _THICKEST * share, 1))
        for first in range(len(drawn))
        for second in range(first)
        if (share := _share(picture, first, second)) >= FAINTEST_LINK
    ]


def segments(sure: list[int], sure_elsewhere: int, nodes: int) -> list[Segment]:
    widths = [100 * count / nodes for count in (*sure, sure_elsewhere)]
    hues = [*map(hue, range(len(sure))), None]
    return [
        Segment(colour, round(end - width, 2), round(width, 2))
        for colour, width, end in zip(hues, widths, accumulate(widths), strict=True)
        if width
    ]


def _share(picture: Clusters, first: int, second: int) -> float:
    links = picture.links
    return max(links[first][second], links[second][first]) if links else 0.0
