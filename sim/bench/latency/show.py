"""The latency benchmark as tables and plots."""

from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from veilmesh.sim.bench.latency.analysis import Row
from veilmesh.sim.bench.latency.measure import Case, Measurement
from veilmesh.sim.report import units

_ROWS_SHOWN = 40
_DEVICE = "Device is all that the median user's device would send and receive, set-up included."
_PARTS = {"computing": "#3b6fb6", "queueing": "#e0a030", "wire": "#4a9d6e"}


def _parts(row: Row) -> list[float]:
    return [getattr(row.split, f"{part}_ms") for part in _PARTS]


def _largest(measurement: Measurement) -> list[Case]:
    most = max(case.terminals for case in measurement.cases)
    return [case for case in measurement.cases if case.terminals == most]


def _table(title: str, *headings: str, text_columns: int) -> Table:
    table = Table(title=Text(title, "bold"), title_justify="left", box=None, pad_edge=False)
    for at, heading in enumerate(headings):
        justify = "left" if at < text_columns else "right"
        table.add_column(heading, justify=justify, overflow="fold", header_style="dim")  # type: ignore[arg-type]
    return table


def render(measurement: Measurement) -> RenderableType:
    parts: list[RenderableType] = []
    for case in _largest(measurement):
        parts += [_rounds(case), ""]
    overview = _table(
        f"{measurement.protocol}, on the {measurement.engine} engine",
        *("links", "terminals", "missing", "device", "set-up"),
        *("protocol time", "virtual clock", "off by"),
        text_columns=1,
    )
    notes = list(dict.fromkeys(note for case in measurement.cases for note in case.notes))
    for case in measurement.cases:
        twin = case.virtual_network_s
        beside = (units.duration(twin), f"{twin / case.network_s - 1:+.0%}") if twin else ()
        counts = f"{case.terminals:,}", f"{case.missing:,}"
        marks = ",".join(str(number) for number, note in enumerate(notes, 1) if note in case.notes)
        sizes = (case.device.bytes, case.device.setup_bytes)
        overview.add_row(
            Text(f"{case.links} [{marks}]" if marks else case.links),
            *counts,
            *(units.size(each.p50) if each else "" for each in sizes),
            units.duration(case.network_s),
            *beside,
        )
    added = measurement.added_delay
    check = (
        f"Adding {added.each_way_ms:g} ms each way added {added.round_trip_ms:.1f} ms a round trip."
    )
    if measurement.slowdown and measurement.engine != "virtual":
        check += (
            f"\nThe virtual clock has --slowdown {measurement.slowdown:g}, "
            "fitted to other runs, without links."
        )
    listed = [Text(f"[{number}] {note}") for number, note in enumerate(notes, 1)]
    return Group(*parts, overview, "", *_relaying(measurement), *listed, _DEVICE, check)


def _relaying(measurement: Measurement) -> list[RenderableType]:
    table = _table(
        "Through the relay, and as a multiple of direct links",
        *("links", "terminals", "missing", "protocol time", "device", "on the wire"),
        text_columns=1,
    )
    for case in measurement.cases:
        if relayed := case.relayed:
            costs, ratios = relayed.costs, relayed.over_direct
            table.add_row(
                Text(case.links),
                f"{case.terminals:,}",
                f"{relayed.missing:,}",
                f"{units.duration(costs.network_s)}, {ratios.network_s:.2f}x",
                f"{units.size(costs.device_bytes)}, {ratios.device_bytes:.2f}x",
                f"{units.size(costs.wire_bytes)}, {ratios.wire_bytes:.2f}x",
            )
    return [table, ""] if table.row_count else []


def _rounds(case: Case) -> Table:
    table = _table(
        f"{case.links} links, {case.terminals:,} terminals: ms; split is computing/queueing/wire",
        *("round", "message", "trips", "p50", "p95", "p99", "bytes", "split %"),
        text_columns=2,
    )
    previous = None
    for row in case.rows[:_ROWS_SHOWN]:
        round, total = f"{row.round} {row.name}", sum(_parts(row)) or 1.0
        table.add_row(
            Text("" if round == previous else round),
            Text(row.message),
            f"{row.round_trips:,}",
            *(
                f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}"
                for ms in (row.p50_ms, row.p95_ms, row.p99_ms)
            ),
            units.size(row.bytes_per_terminal),
            "/".join(f"{100 * part / total:.0f}" for part in _parts(row)),
        )
        previous = round
    if len(case.rows) > _ROWS_SHOWN:
        table.caption = f"{len(case.rows) - _ROWS_SHOWN:,} more rows are in latency.json."
    return table


def plot(measurement: Measurement, folder: Path) -> None:
    import matplotlib

    with matplotlib.rc_context({"text.parse_math": False}):  # a file's name is not a formula
        _plot_totals(measurement, folder / "latency.png")
        _plot_rounds(measurement, folder / "rounds.png")


def _plot_totals(measurement: Measurement, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for links in dict.fromkeys(case.links for case in measurement.cases):
        cases = [case for case in measurement.cases if case.links == links]
        sizes = [case.terminals for case in cases]
        [line] = axes.plot(sizes, [case.network_s for case in cases], "o-", label=links)
        if twins := [case.virtual_network_s for case in cases if case.virtual_network_s]:
            axes.plot(sizes, twins, "x:", color=line.get_color(), label=f"{links}, virtual clock")
    axes.set(xlabel="terminals", ylabel="protocol time, s", title=measurement.protocol)
    axes.set_xticks(sorted({case.terminals for case in measurement.cases}))
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    figure.savefig(path, dpi=130)


def _plot_rounds(measurement: Measurement, path: Path) -> None:
    from matplotlib.figure import Figure

    cases = _largest(measurement)
    labels = list(dict.fromkeys(_label(row) for case in cases for row in case.rows))[:_ROWS_SHOWN]
    figure = Figure(figsize=(3 + 3.2 * len(cases), 1.8 + 0.28 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(cases), sharey=True, squeeze=False)[0]
    for axes, case in zip(panels, cases, strict=True):
        rows = [row for row in case.rows if _label(row) in labels]
        places, left = [labels.index(_label(row)) for row in rows], [0.0] * len(rows)
        for at, (part, colour) in enumerate(_PARTS.items()):
            widths = [_parts(row)[at] for row in rows]
            axes.barh(places, widths, left=left, color=colour, label=f"{part} (mean)")
            left = [start + width for start, width in zip(left, widths, strict=True)]
        for name, marker in (("p50", "|"), ("p95", "."), ("p99", "x")):
            values = [getattr(row, f"{name}_ms") for row in rows]
            axes.plot(values, places, marker, color="black", markersize=5, label=name)
        axes.set(title=case.links, xlabel="ms a request", xlim=(0, None))
    panels[0].set_yticks(range(len(labels)), labels, fontsize="small")
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    figure.suptitle(f"{measurement.protocol}, {cases[0].terminals:,} terminals")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(path, dpi=130)


def _label(row: Row) -> str:
    return f"{row.round} {row.name}: {row.message}"
