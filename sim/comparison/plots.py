"""Figures for a paper: quality against each swept option, against epsilon and against bytes."""

import io
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from veilmesh.sim.comparison import lettering
from veilmesh.sim.comparison.choices import POPULARITY, metric_of
from veilmesh.sim.comparison.evidence import Estimate
from veilmesh.sim.comparison.grid import Grid, label
from veilmesh.sim.comparison.lettering import Mark, shown
from veilmesh.sim.comparison.table import Row
from veilmesh.sim.comparison.trade_off import trade_off_points
from veilmesh.sim.options.fields import flag
from veilmesh.sim.report import glossary, units
from veilmesh.sim.results.summary import CONFIDENCE, NO_NOISE, lower_is_better

_STYLE = {
    "text.parse_math": False,  # a value with dollar signs is not a formula
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "legend.handlelength": 3.6,
    "lines.scale_dashes": False,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vPX<>*h"
_GREYS = ("#333333", "#8c8c8c")
_DASHES = (1.2, 5, 11)  # lengths, in points
_LOG_FROM_RATIO = 4
_SPREAD = 0.4
_MOST_BASELINES = 4
_LEGEND_CHARACTERS = 104  # across one panel

Series = Mapping[str, Sequence[Row]]
Place = Callable[[Row], float | None]


def draw(grid: Grid, rows: Sequence[Row], metrics: Sequence[str]) -> dict[str, bytes]:
    """Files by name. Those of any metric but the first have it in theirs."""
    files: dict[str, bytes] = {}
    with style.context(["default", _STYLE]):
        for metric in metrics:
            plot = Plot(grid, rows, metric)
            figures = {flag(axis)[2:]: plot.against_option(axis) for axis in plot.swept}
            if any(row.epsilon for row in plot.rows):
                figures["epsilon"] = plot.against_epsilon()
            figures["bytes"] = plot.against_bytes()
            for name, figure in figures.items():
                files |= _saved(f"quality-{name}{f'-{metric}' * (metric != metrics[0])}", figure)
    return files


@dataclass(frozen=True)
class Plot:
    grid: Grid
    everyone: Sequence[Row]
    metric: str

    @cached_property
    def rows(self) -> list[Row]:
        """Of many baselines, only the best of each kind and popularity. The tables have all."""
        scored = [row for row in self.everyone if metric_of(row, self.metric)]
        baselines = [row for row in scored if row.is_baseline]
        if len({row.method for row in baselines}) <= _MOST_BASELINES:
            return scored
        baselines.sort(key=lambda row: self._score(row).mean, reverse=lower_is_better(self.metric))
        best = {
            glossary.baseline(row.name)[0]: row.name for row in baselines if row.name != NO_NOISE
        }
        return [
            row for row in scored if not row.is_baseline or row.name in (POPULARITY, *best.values())
        ]

    @property
    def swept(self) -> list[str]:
        """A swept epsilon is plotted as spent, unless nothing was."""
        spends = any(row.epsilon for row in self.rows)
        return [axis for axis in self.grid.axes if not (axis == "epsilon" and spends)]

    def against_option(self, axis: str) -> Figure:
        figure, [axes] = self._frame(1)
        values = self.grid.axes[axis]
        numbers = _numbers(values)
        places = dict(zip(values, numbers or range(len(values)), strict=True))
        series = self._series(axis)
        self._add(axes, series, lambda row: places.get(row.swept.get(axis, "")), bool(numbers))
        if numbers:
            _tick_at(axes, dict(zip(numbers, values, strict=True)))
        else:
            names = [self._value(axis, value) for value in values]
            slant: dict[str, Any] = {"rotation": 30, "ha": "right"}
            crowded = len(names) * max(map(len, names)) > 48
            axes.set_xticks(range(len(values)), names, **slant if crowded else {})
            axes.set_xlim(-0.5, len(values) - 0.5)
        axes.set_xlabel(flag(axis)[2:])
        return self._finished(figure, series)

    def against_epsilon(self) -> Figure:
        """A panel for each unit: an epsilon for one rating is not one for a whole user."""
        spending = dict.fromkeys(_unit(row) for row in self.rows if row.epsilon)
        figure, panels = self._frame(len(spending))
        series, marks = self._series("epsilon"), []
        for axes, unit in zip(panels, spending, strict=True):
            own = [row for row in self.rows if row.epsilon and _unit(row) == unit]
            names = {row.name for row in own}
            # A noised baseline has the unit of the protocol whose runs gave it.
            others = [
                row
                for row in self.rows
                if _epsilon(row) and _unit(row) != unit and not row.given_by & names
            ]
            self._add(axes, series, _epsilon, joined=True, without=others)
            _tick_at(axes, {at: f"{at:.3g}" for at in map(_epsilon, own) if at})
            axes.set_xlabel(f"ε for {shown(unit, 48)}")
            for row in trade_off_points(own) if self.metric == "rmse" else ():
                point = (_epsilon(row) or 0, self._score(row).mean)
                axes.plot(*point, "o", markersize=13, markerfacecolor="none", color=_GREYS[0])
                marks.append(Mark(axes, point, "trade-off", _GREYS[0]))
        return self._finished(figure, series, marks)

    def against_bytes(self) -> Figure:
        """Points are joined along epsilon, or failing that along the last numeric sweep."""
        figure, [axes] = self._frame(1)
        ordered = [
            axis for axis, values in self.grid.axes.items() if values[1:] and _numbers(values)
        ]
        along = "epsilon" if "epsilon" in ordered else ordered[-1] if ordered else None

        def place(row: Row) -> float | None:
            return row.costs["device_bytes"].mean if "device_bytes" in row.costs else None

        series = self._series(along, join_baselines=False)
        marks = self._add(axes, series, place, joined=True, along=along)
        sizes = [size for size in map(place, self.rows) if size]
        if sizes and _wants_log(sizes):
            axes.set_xscale("log")
            axes.set_xlim(min(sizes) / 1.5, max(sizes) * 1.5)
            steps = (1, 2, 5) if max(sizes) < 200 * min(sizes) else (1,)
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
            axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        else:
            axes.set_xlim(0, 1.2 * max(sizes, default=1))
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6))
        axes.xaxis.set_major_formatter(lambda size, _: units.size(size))
        marked = f"; points are marked with {_name(along)}" if along else ""
        axes.set_xlabel(f"bytes that a device sends and receives{marked}")
        return self._finished(figure, series, marks)

    def _score(self, row: Row) -> Estimate:
        return row.quality[metric_of(row, self.metric) or ""]

    def _frame(self, count: int) -> tuple[Figure, list[Axes]]:
        """No title: a paper has a caption."""
        figure = Figure(figsize=(3.4 + 2.8 * count, 3.8), dpi=200)
        panels = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
        figure.subplots_adjust(left=0.1, right=0.98, bottom=0.13, top=0.98, wspace=0.08)
        names = dict.fromkeys(metric_of(row, self.metric) or "" for row in self.rows)
        sense = " (lower is better)" * lower_is_better(self.metric)
        panels[0].set_ylabel(" or ".join(map(units.metric, names)) + sense)
        for axes in panels:
            axes.grid(color="#eeeeee")
            axes.set_axisbelow(True)
            axes.margins(0.08)
        return figure, panels

    def _value(self, axis: str, value: str) -> str:
        """A file goes by the shortest end of its path that tells it from the others."""
        paths = [other.split("/") for other in self.grid.axes[axis]]
        kept = next(
            count
            for count in range(1, max(map(len, paths)) + 1)
            if len({tuple(path[-count:]) for path in paths}) == len(paths)
        )
        return shown("/".join(value.split("/")[-kept:]))

    def _series(self, along: str | None, join_baselines: bool = True) -> dict[str, list[Row]]:
        """A protocol that lacks the metric has an empty one, so that the rest keep their looks."""
        series, drawn = defaultdict[str, list[Row]](list), set(map(id, self.rows))
        for row in self.everyone:
            if row.is_baseline and id(row) not in drawn:
                continue
            joined = along if join_baselines or not row.is_baseline else None
            others = {a: self._value(a, value) for a, value in row.swept.items() if a != joined}
            name = label(shown(row.method, 48), others)
            if row.guarantee == "none":
                name += " (not private)"
            elif row.privacy and row.privacy.budget:
                varies = along == "epsilon" or "epsilon" in row.swept or not row.epsilon
                spent = "" if varies else f" {row.epsilon:.3g}"
                name += f" (ε{spent} for {shown(_unit(row), 48)})"
            elif not row.is_baseline:
                name += " (no ε)"
            series[name] += [row] * (id(row) in drawn)
        return series

    def _add(
        self,
        axes: Axes,
        series: Series,
        place: Place,
        joined: bool,
        along: str | None = None,
        without: Sequence[Row] = (),
    ) -> list[Mark]:
        """A row with no place on the axis is a level line. `along` orders and marks the points."""
        marks, left_out = [], set(map(id, without))
        on_axis = [name for name, rows in series.items() if rows and place(rows[0]) is not None]
        for (name, rows), look in zip(series.items(), looks(series), strict=True):
            if not rows or id(rows[0]) in left_out:
                continue
            placed = [(x, row) for row in rows if (x := place(row)) is not None]
            if not placed:
                for score in {self._score(row).mean for row in rows}:
                    ends, level = (0.04, 0.96), axes.get_yaxis_transform()
                    axes.plot(ends, (score, score), transform=level, label=name, **look)
                continue
            placed.sort(key=lambda pair: float(pair[1].swept.get(along or "", pair[0])))
            if rows[0].is_baseline and not (joined and len(placed) > 1):
                look["marker"] = "x"
            if not joined and not rows[0].is_baseline:
                look["linestyle"] = "none"
            # Among named values, series stand side by side so that equal scores stay visible.
            shift = 0 if joined else _SPREAD * ((on_axis.index(name) + 0.5) / len(on_axis) - 0.5)
            xs, scores = [x + shift for x, _ in placed], [self._score(row) for _, row in placed]
            margins = [math.nan if score.margin is None else score.margin for score in scores]
            means, colour = [score.mean for score in scores], look["color"]
            axes.plot(xs, means, label=name, **look)
            axes.errorbar(xs, means, margins, fmt="none", color=colour, elinewidth=1, capsize=2)
            for (x, row), mean in zip(placed, means, strict=True):
                if mark := row.swept.get(along or ""):
                    marks.append(Mark(axes, (x, mean), shown(mark), colour))
        return marks

    def _finished(self, figure: Figure, series: Series, marks: Sequence[Mark] = ()) -> Figure:
        """The legend goes below, so that the figure keeps a column's width."""
        lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
        names, seeds = [name for name in series if name in lines], len(self.grid.seeds)
        short = any(self._score(row).count < seeds for row in self.rows)
        bars = f"Bars are {CONFIDENCE:.0%} intervals over {'up to ' * short}{self.grid.repeats}"
        room = _LEGEND_CHARACTERS * figure.get_figwidth() / 6.2
        lettering.arrange(figure, marks)
        figure.legend(
            [lines[name] for name in names],
            names,
            title=bars if seeds > 1 else "One seed, so no intervals",
            loc="upper center",
            bbox_to_anchor=(0.52, lettering.bottom(figure)),
            ncols=min(max(int(room // (max(map(len, names)) + 9)), 1), 3),
        )
        return figure


def looks(series: Series) -> list[dict[str, Any]]:
    """No two alike. Protocols differ by marker and baselines by dashes, so grey print will do."""
    counts, made = {True: 0, False: 0}, []
    for rows in series.values():
        is_baseline = any(row.is_baseline for row in rows)
        at = counts[is_baseline]
        counts[is_baseline] += 1
        look: dict[str, Any] = {"markersize": 5, "linewidth": 1.4}
        if is_baseline:
            look |= {"color": _GREYS[at % 2], "linestyle": _dashes(at), "linewidth": 1.1}
            look["zorder"] = 1.5
        else:
            lap = at // (len(_COLOURS) * len(_MARKERS))
            look |= {"color": _COLOURS[at % len(_COLOURS)], "marker": _MARKERS[at % len(_MARKERS)]}
            look["linestyle"] = _dashes(lap) if lap else "-"
        made.append(look)
    return made


def _dashes(at: int) -> tuple[int, tuple[float, ...]]:
    """Dots, short dashes and long ones; then each with more and more dots after it."""
    dots, kind = divmod(at, len(_DASHES))
    gap = 6 if dots and not kind else 2.5  # dots then come in bunches
    return 0, (*(1.2, 2) * dots, _DASHES[kind], gap)


def _tick_at(axes: Axes, names: Mapping[float, str]) -> None:
    if _wants_log(list(names)):
        axes.set_xscale("log")
    axes.set_xticks(list(names), [shown(name) for name in names.values()])
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _epsilon(row: Row) -> float | None:
    """As it was asked for, since what is spent can fall a little short."""
    typed = _numbers([row.swept.get("epsilon", "")])
    return typed[0] if typed else row.epsilon


def _unit(row: Row) -> str:
    return row.privacy.unit if row.privacy else ""


def _name(axis: str) -> str:
    return "ε" if axis == "epsilon" else flag(axis)[2:]


def _numbers(values: Sequence[str]) -> list[float] | None:
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def _wants_log(numbers: Sequence[float]) -> bool:
    return min(numbers) > 0 and max(numbers) >= _LOG_FROM_RATIO * min(numbers)


def _saved(stem: str, figure: Figure) -> dict[str, bytes]:
    files = {}
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        content = io.BytesIO()
        figure.savefig(content, format=kind, bbox_inches="tight", metadata=metadata)
        files[f"{stem}.{kind}"] = content.getvalue()
    return files
