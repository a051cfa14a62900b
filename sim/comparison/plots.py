"""Quality against each swept option, and against bytes."""

import io
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager, style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from veilmesh.sim.comparison.grid import Grid, label
from veilmesh.sim.comparison.table import CONFIDENCE, Estimate, Row
from veilmesh.sim.comparison.trade_off import trade_off_points
from veilmesh.sim.options.fields import flag
from veilmesh.sim.report import units
from veilmesh.sim.results.summary import lower_is_better

_STYLE = {
    "text.parse_math": False,  # a value with dollar signs is not a formula
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 2.8,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
_GREYS = ("#444444", "#999999")
_DASHES = ("--", ":", "-.", (0, (8, 2)), (0, (4, 1.5, 1, 1.5, 1, 1.5)))
_LONGEST_VALUE = 32
_LEGEND_ROWS = 20
_LOG_FROM_RATIO = 4
_SPREAD = 0.4


def draw(grid: Grid, scored: Sequence[Row]) -> dict[str, bytes]:
    """Files by name."""
    files: dict[str, bytes] = {}
    with style.context(["default", _STYLE]):
        for axis in grid.axes:
            files |= _saved(f"quality-{flag(axis)[2:]}", against_option(grid, scored, axis))
        if "epsilon" not in grid.axes and any("epsilon_spent" in row.costs for row in scored):
            files |= _saved("quality-epsilon", against_cost(grid, scored, "epsilon_spent"))
        files |= _saved("quality-bytes", against_cost(grid, scored, "total_bytes"))
    return files


def against_option(grid: Grid, rows: Sequence[Row], axis: str) -> Figure:
    figure, axes = _frame(grid, rows)
    values = grid.axes[axis]
    numbers = _numbers(values)
    places = dict(zip(values, numbers or range(len(values)), strict=True))
    _add_series(
        axes, _series(rows, axis), lambda row: places.get(row.swept.get(axis, "")), bool(numbers)
    )
    if axis == "epsilon":
        for row in trade_off_points(rows):
            _ring(axes, places[row.swept[axis]], _headline(row).mean)
    if numbers and _wants_log(numbers):
        axes.set_xscale("log")
    elif not numbers:
        axes.set_xlim(-0.5, len(values) - 0.5)
    slant: dict[str, Any] = {"rotation": 25, "ha": "right"} if len("".join(values)) > 48 else {}
    axes.set_xticks(list(places.values()), [_shown(value) for value in values], **slant)
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel(flag(axis)[2:])
    return figure


def against_cost(grid: Grid, rows: Sequence[Row], cost: str) -> Figure:
    """Points are joined along epsilon, or failing that along the last numeric sweep."""
    figure, axes = _frame(grid, rows)
    ordered = [axis for axis, values in grid.axes.items() if _numbers(values)]
    along = "epsilon" if "epsilon" in ordered else ordered[-1] if ordered else None

    def place(row: Row) -> float | None:
        return row.costs[cost].mean if cost in row.costs else None

    series = _series([row for row in rows if not row.is_baseline], along)
    series |= _series([row for row in rows if row.is_baseline], None)
    _add_series(axes, series, place, joined=True, along=along)
    if cost != "total_bytes":
        axes.set_xlabel(cost.replace("_", " "))
        return figure
    sizes = [size for size in map(place, rows) if size]
    if sizes and _wants_log(sizes):
        axes.set_xscale("log")
        steps = (1, 2, 5) if max(sizes) < 200 * min(sizes) else (1,)
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        axes.set_xlim(0, 1.15 * max(sizes, default=1))
    axes.xaxis.set_major_formatter(lambda size, _: units.size(size))
    marked = f"; points are marked with {flag(along)[2:]}" if along else ""
    axes.set_xlabel(f"bytes sent in a run{marked}")
    return figure


def _frame(grid: Grid, rows: Sequence[Row]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 4))
    axes = figure.add_subplot()
    seeds = units.counted(len(grid.seeds), "seed")
    bars = f"bars are {CONFIDENCE:.0%} intervals" if len(grid.seeds) > 1 else "no intervals"
    short = any(_headline(row).count < len(grid.seeds) for row in rows)
    title = f"{_shown('/'.join(grid.data.parts[-2:]), 48)}\n{'up to ' * short}{seeds}; {bars}"
    axes.set_title(title, loc="left", fontsize=10)
    headlines = dict.fromkeys(next(iter(row.quality)) for row in rows)
    sense = " (lower is better)" if all(map(lower_is_better, headlines)) else ""
    axes.set_ylabel(" or ".join(map(units.metric, headlines)) + sense)
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    return figure, axes


def _series(rows: Sequence[Row], along: str | None) -> dict[str, list[Row]]:
    series = defaultdict(list)
    for row in rows:
        others = {name: _shown(value) for name, value in row.swept.items() if name != along}
        exposed = " (not private)" if row.guarantee == "none" else ""
        series[label(row.method, others) + exposed].append(row)
    return series


def _add_series(
    axes: Axes,
    series: Mapping[str, Sequence[Row]],
    place: Callable[[Row], float | None],
    joined: bool,
    along: str | None = None,
) -> None:
    """A row with no place on the axis is a level line. `along` orders and marks the points."""
    solid = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    faint = zip(itertools.cycle(_GREYS), itertools.cycle(_DASHES))
    handles: list[Any] = []
    on_axis = [name for name, rows in series.items() if place(rows[0]) is not None]
    for name, rows in series.items():
        look: dict[str, Any]
        if rows[0].is_baseline:
            colour, dashes = next(faint)
            look = {"color": colour, "linestyle": dashes, "linewidth": 1.1}
            if name in on_axis and not (joined and len(rows) > 1):
                look["marker"] = "x"
        else:
            colour, marker = next(solid)
            look = {"color": colour, "marker": marker, "linestyle": "-" if joined else "none"}
        placed = [(x, row) for row in rows if (x := place(row)) is not None]
        if not placed:
            look |= {
                "marker": "none",
                "linestyle": look["linestyle"] if rows[0].is_baseline else "-",
            }
            handles.append(axes.axhline(_headline(rows[0]).mean, **look))
            continue
        placed.sort(key=lambda pair: float(pair[1].swept.get(along or "", pair[0])))
        # Among named values, series stand side by side so that equal scores stay visible.
        shift = 0 if joined else _SPREAD * ((on_axis.index(name) + 0.5) / len(on_axis) - 0.5)
        xs, scores = [x + shift for x, _ in placed], [_headline(row) for _, row in placed]
        margins = [math.nan if score.margin is None else score.margin for score in scores]
        means = [score.mean for score in scores]
        handles += axes.plot(xs, means, markersize=5, **look)
        axes.errorbar(xs, means, margins, fmt="none", color=colour, elinewidth=1, capsize=2)
        for (x, row), mean in zip(placed, means, strict=True):
            if mark := row.swept.get(along or ""):
                offset: dict[str, Any] = {"xytext": (5, 3), "textcoords": "offset points"}
                axes.annotate(_shown(mark), (x, mean), fontsize=8, color=colour, **offset)
    columns = math.ceil(len(handles) / _LEGEND_ROWS)
    axes.legend(handles, list(series), loc="upper left", bbox_to_anchor=(1.02, 1), ncols=columns)


def _ring(axes: Axes, x: float, y: float) -> None:
    axes.plot(x, y, "o", markersize=13, markerfacecolor="none", color=_GREYS[0])
    axes.annotate("trade-off", (x, y), (8, 8), fontsize=8, textcoords="offset points")


def _headline(row: Row) -> Estimate:
    return next(iter(row.quality.values()))


def _numbers(values: Sequence[str]) -> list[float] | None:
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def _wants_log(numbers: Sequence[float]) -> bool:
    return min(numbers) > 0 and max(numbers) >= _LOG_FROM_RATIO * min(numbers)


def _shown(text: str, longest: int = _LONGEST_VALUE) -> str:
    """Cut in the middle, with escapes for what the font would draw as an empty box."""
    text = "".join(c if c.isprintable() and ord(c) in _glyphs() else ascii(c)[1:-1] for c in text)
    return text if len(text) <= longest else f"{text[: longest // 3]}…{text[-2 * longest // 3 :]}"


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def _saved(stem: str, figure: Figure) -> dict[str, bytes]:
    files = {}
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=150, bbox_inches="tight", metadata=metadata)
        files[f"{stem}.{kind}"] = content.getvalue()
    return files
