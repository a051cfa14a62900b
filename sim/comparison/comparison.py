"""One comparison from end to end: check, run what is missing, tabulate, plot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.comparison import table
from veilmesh.sim.comparison.fingerprint import Fingerprinter, digest
from veilmesh.sim.comparison.grid import Grid, Point
from veilmesh.sim.comparison.store import Store
from veilmesh.sim.comparison.worker import Request
from veilmesh.sim.experiment.inputs import Inputs, follow_undirected
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.report.units import counted
from veilmesh.sim.results.folder import RUNS
from veilmesh.sim.system.cpu import cores
from veilmesh.sim.system.pool import Failure, run_all

Say = Callable[[str], None]
Planned = Sequence[tuple[Point, Request]]


@dataclass(frozen=True)
class Comparison:
    folder: Path
    files: Sequence[str]
    runs: Sequence[table.Run]
    rows: Sequence[table.Row]


def compare(grid: Grid, jobs: int | None, say: Say) -> Comparison:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    store, planned = _plan(grid)
    understood = _check_inputs(grid)
    try:
        with store.locked():
            keys = {request.key for _, request in planned}
            if aside := store.begin(keys, grid.points[0].options.overwrite):
                say(f"the earlier tables are of other runs, data or versions: moved to {aside}")
            for line in understood:
                say(line)
            failures = _run_missing(planned, store, jobs or _default_jobs(grid), say)
            runs = [
                table.Run(point, each.seed, store.load(each.key), _cause(failures, each.key))
                for point, each in planned
            ]
            rows = table.summarise(grid, runs)
            files = {
                "comparison.csv": table.comparison_csv(grid, rows),
                "runs.csv": table.runs_csv(grid, runs),
            }
            if scored := [row for row in rows if row.quality]:
                from veilmesh.sim.comparison import plots  # slow to import

                files |= plots.draw(grid, scored)
            store.publish(files)
    except OSError as error:
        raise InputError(f"{error.filename or store.folder}: {error.strerror}") from None
    return Comparison(store.folder, list(files), runs, rows)


def _plan(grid: Grid) -> tuple[Store, Planned]:
    """Seed by seed, so that an interrupted comparison has whole repeats to show for it."""
    fingerprinter = Fingerprinter()
    fingerprints = [
        fingerprinter.of(point.protocol.name, grid.data, point.options, point.settings)
        for point in grid.points
    ]
    # Named by content and not by the time, so that the same command finds its runs again.
    folder = grid.points[0].options.out or RUNS / f"compare-{digest(fingerprints)[:8]}"
    return Store(folder), [
        (
            point,
            Request(
                protocol=point.protocol.name,
                location=registry.location(point.protocol.name),
                data=str(grid.data),
                given=dict(point.given),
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
    uses = {(point.protocol.schema, point.options): point for point in grid.points}
    said: list[list[str]] = []
    for (schema, options), point in uses.items():
        inputs = Inputs(options)
        data, settings = follow_undirected(inputs.read_data(grid.data, schema), point.settings)
        task, _, _ = prepare(point.protocol, data, options, settings, inputs)
        if (lines := inputs.understood(task.table, task.notes)) not in said:
            said.append(lines)
    return [line for lines in said for line in lines]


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
