"""The geometry of line charts. Places are percentages, from the top left of the axes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from veilmesh.sim.results.pictures import Curve

INSET = 5  # so that the outermost labels stay inside
_MOST_TICKS = 5

Tick = tuple[str, float]
Scale = Callable[[float], float]


@dataclass(frozen=True)
class Line:
    name: str
    style: str  # a class in page.css
    points: list[tuple[float, float]]
    dotted: bool = False


@dataclass(frozen=True)
class Plot:
    lines: list[Line]
    across: list[Tick]
    up: list[Tick]
    whiskers: list[tuple[float, float, float]] = field(default_factory=list)  # x, and both ends


def learning(curve: Curve, levels: Sequence[tuple[str, str, float]]) -> Plot | None:
    """`levels` are flat lines, each with its name and style. None if nothing is finite."""
    series = {
        each.name: points
        for each in curve.series
        if (points := [point for point in each.points if math.isfinite(point[1])])
    }
    if not series:
        return None
    levels = [level for level in levels if math.isfinite(level[2])]
    steps, values = zip(*(point for points in series.values() for point in points), strict=True)
    up, y = upright([*values, *(value for *_, value in levels)])
    first, last = min(steps), max(steps)
    x = scale(first, last, INSET, 100 - INSET)
    stride = max(int(_stride(last - first)), 1)
    marked = range(-(-first // stride) * stride, last + 1, stride)
    lines = [
        Line(name, f"series-{at % 4}", [(x(s), y(v)) for s, v in points], len(points) <= 25)
        for at, (name, points) in enumerate(series.items())
    ]
    lines += [Line(name, style, [(0, y(value)), (100, y(value))]) for name, style, value in levels]
    return Plot(lines, [(f"{step:,}", x(step)) for step in marked], up)


def upright(values: Iterable[float]) -> tuple[list[Tick], Scale]:
    low, *_, high = sorted([*values] * 2)
    least = max(abs(high), abs(low)) / 100 or 1  # or rounding errors would look like a trend
    stride = _stride(max(high - low, least))
    first = math.floor(low / stride)
    last = max(math.ceil(high / stride), first + 1)
    y = scale(first * stride, last * stride, 100, 0)
    return [(f"{at * stride:.4g}", y(at * stride)) for at in range(first, last + 1)], y


def _stride(span: float) -> float:
    """The smallest round number that marks the span with few enough ticks."""
    power = 10.0 ** math.floor(math.log10((span or 1) / _MOST_TICKS))
    return next(power * m for m in (1, 2, 5, 10) if span <= power * m * _MOST_TICKS * 1.000001)


def scale(low: float, high: float, start: float, end: float) -> Scale:
    def place(value: float) -> float:
        share = min(max((value - low) / (high - low), 0), 1) if high > low else 0.5
        return round(start + share * (end - start), 2)

    return place
