"""One comparison from end to end: check, run what is missing, tabulate, plot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.comparison import choices, common, handover, latex, page, sheets, table
from veilmesh.sim.comparison.fingerprint import Fingerprinter, digest
from veilmesh.sim.comparison.grid import Grid, Point
from veilmesh.sim.comparison.reading import Tables
from veilmesh.sim.comparison.store import Store
from veilmesh.sim.comparison.worker import Request
from veilmesh.sim.report import glossary
from veilmesh.sim.report.files import csv_bytes
from veilmesh.sim.report.units import counted
from veilmesh.sim.results.folder import RUNS
from veilmesh.sim.results.output import Output
from veilmesh.sim.system.cpu import cores
from veilmesh.sim.system.pool import Failure, run_all
from veilmesh.sim.system.stopping import scratch_folder

Say = Callable[[str], None]
Planned = Sequence[tuple[Point, Request]]


@dataclass(frozen=True, kw_only=True)
class Done:
    folder: Path
    runs: Sequence[table.Run]
    rows: Sequence[table.Row]
    boards: Sequence[choices.Board]
    unscored: Sequence[table.Row]  # the protocols' rows that are on no board
    tables: Mapping[str, Output]
    files: Mapping[str, bytes]
    unknown_metric: str | None  # why the metric that was asked for was not used

    @property
    def failure(self) -> str | None:
        if not (failed := [run for run in self.runs if run.finished is None]):
            return None
        return (
            f"{len(failed):,} of {len(self.runs):,} runs failed, and the same command tries them "
            f"again. The first was {failed[0].point.label} seed={failed[0].seed}: {failed[0].cause}"
        )


def compare(
    grid: Grid, jobs: int | None, say: Say, metric: str | None = None, folder: Path | None = None
) -> Done:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    own = list(getattr(grid.points[0].protocol.task, "metrics", ()))
    if metric is not None:
        metric = metric.strip().lower()
        if not (metric in own if own else glossary.metric(metric)):
            known = ", ".join(own) or "ndcg, recall, rmse, mae or ami"
            raise InputError(f"--metric {metric!r} is no metric; try {known}")
    understood = _check_inputs(grid)
    with scratch_folder() as scratch:
        handed = {option: scratch / option for option in grid.in_memory}
        for option, path in handed.items():
            handover.save(grid.in_memory[option], path)
        store, planned = _plan(grid, handed, folder)
        return _carry_out(grid, store, planned, jobs, say, metric, understood)


def _carry_out(
    grid: Grid,
    store: Store,
    planned: Planned,
    jobs: int | None,
    say: Say,
    metric: str | None,
    understood: Sequence[str],
) -> Done:
    try:
        with store.locked():
            keys = {request.key for _, request in planned}
            if aside := store.begin(keys, grid.points[0].options.overwrite):
                say(f"the earlier tables are of other runs, data or versions: moved to {aside}")
            for line in (*understood, *grid.notes):
                say(line)
            if grid.skipped:
                names = dict.fromkeys(point.protocol.name for point in grid.points)
                say(f"running {', '.join(names)}; skipping {', '.join(grid.skipped)}")
            failures = _run_missing(planned, store, jobs or _default_jobs(grid), say)
            runs = [
                table.Run(point, each.seed, store.load(each.key), _cause(failures, each.key))
                for point, each in planned
            ]
            done = conclude(grid, runs, metric, store.folder)
            store.publish(done.files)
    except OSError as error:
        raise InputError(f"{error.filename or store.folder}: {error.strerror}") from None
    return done


def conclude(grid: Grid, runs: Sequence[table.Run], metric: str | None, folder: Path) -> Done:
    """A metric that no run has is known only now, and must not cost the user the runs."""
    rows = table.summarise(grid, runs)
    own = [row for row in rows if not row.is_baseline]
    wanted, unknown = choices.headlines(rows), None
    if metric and any(choices.metric_of(row, metric) for row in own):
        wanted = [metric]
    elif metric:
        offered = ", ".join(dict.fromkeys(name for row in own for name in row.quality)) or "none"
        unknown = f"--metric {metric} was not used, as no run has it; they have {offered}"
    boards = [choices.board(rows, name) for name in wanted]
    unscored = [row for row in own if not any(choices.metric_of(row, name) for name in wanted)]
    tables = {
        sheet.filename: sheet
        for sheet in (
            sheets.choices_csv(grid, boards),
            sheets.comparison_csv(grid, rows),
            sheets.runs_csv(grid, runs),
        )
    }
    files = {"report.html": page.render(grid, runs, rows, boards, unscored).encode()}
    files |= {name: csv_bytes(sheet) for name, sheet in tables.items()}
    files["comparison.tex"] = latex.tables(grid, boards, unscored).encode()
    if boards:
        from veilmesh.sim.comparison import plots  # slow to import

        files |= plots.draw(grid, rows, wanted)
    return Done(
        folder=folder,
        runs=runs,
        rows=rows,
        boards=boards,
        unscored=unscored,
        tables=tables,
        files=files,
        unknown_metric=unknown,
    )


def _plan(grid: Grid, handed: Mapping[str, Path], folder: Path | None) -> tuple[Store, Planned]:
    """Seed by seed, so that an interrupted comparison has whole repeats to show for it."""
    fingerprinter = Fingerprinter(handed, grid.common_top)
    fingerprints = [
        fingerprinter.of(point.protocol.name, grid.data, point.options, point.settings)
        for point in grid.points
    ]
    # Named by content and not by the time, so that the same command finds its runs again.
    folder = folder or grid.points[0].options.out or RUNS / f"compare-{digest(fingerprints)[:8]}"
    return Store(folder), [
        (
            point,
            Request(
                protocol=point.protocol.name,
                location=registry.location(point.protocol.name),
                data=str(grid.data),
                handed={option: str(path) for option, path in handed.items()},
                given=dict(point.given),
                common_top=grid.common_top,
                fingerprint=fingerprint,
                seed=seed,
                folder=str(folder),
            ),
        )
        for seed in grid.seeds
        for point, fingerprint in zip(grid.points, fingerprints, strict=True)
    ]


def _check_inputs(grid: Grid) -> list[str]:
    """A bad table is one message now, and not a failure of every run. Returns what was read."""
    tables = Tables(grid.data, grid.in_memory)
    uses = {(p.protocol.task, p.protocol.schema, p.options): p for p in grid.points}
    said: list[str] = []
    trained_on: dict[tuple[object, ...], tuple[str, str]] = {}
    for point in uses.values():
        options = msgspec.structs.replace(point.options, seed=grid.seeds[0])
        point = replace(point, options=options)
        inputs, data = tables.read(point)
        task = tables.prepare(point, inputs, data)
        lines = inputs.understood(task.table, task.notes)
        if not said:
            said += lines
        elif new := [line for line in lines if line not in said]:
            said += [f"for {point.label}, instead:", *new]
        if grid.common_top:
            common.judge(inputs, data, options, grid.common_top)
            name, found = point.protocol.name, common.training_digest(task)
            split = (options.holdout, options.items, point.swept.get("columns"))
            first, expected = trained_on.setdefault(split, (name, found))
            if found != expected:
                raise InputError(
                    f"{first} and {name} read different users or items from {data.source}, so "
                    "their scores cannot be compared; correct the rows that only one of them "
                    "reads, or name the columns with --columns"
                )
    return said


def _default_jobs(grid: Grid) -> int:
    """A virtual run uses one core, and any other uses them all."""
    return cores() if all(point.options.engine == "virtual" for point in grid.points) else 1


def _run_missing(planned: Planned, store: Store, jobs: int, say: Say) -> dict[str, Failure]:
    requests = {request.key: request for _, request in planned}
    labels = {request.key: f"{point.label} seed={request.seed}" for point, request in planned}
    missing = [request for key, request in requests.items() if store.load(key) is None]
    jobs, done = min(jobs, len(missing)), len(requests) - len(missing)
    pace = f", {len(missing):,} to do, {jobs} at a time" if missing else ""
    say(f"{counted(len(requests), 'run')} in {store.folder}: {done:,} already finished{pace}")
    failures: dict[str, Failure] = {}

    def ended(request: Request, failure: Failure | None) -> None:
        nonlocal done
        done += 1
        if failure:
            failures[request.key] = failure
        outcome = f"failed: {failure.cause}" if failure else "finished"
        say(f"[{done}/{len(requests)}] {labels[request.key]}: {outcome}")

    try:
        run_all(Request.__module__, missing, jobs, ended)
    except KeyboardInterrupt:
        less = ", without --overwrite," if planned[0][0].options.overwrite else ""
        say(f"interrupted; the same command{less} goes on from the runs that finished")
        raise
    if len(failures) == len(requests) and all(each.bad_input for each in failures.values()):
        raise InputError(next(iter(failures.values())).cause)
    return failures


def _cause(failures: Mapping[str, Failure], key: str) -> str:
    return failures[key].cause if key in failures else "its stored result went missing"
