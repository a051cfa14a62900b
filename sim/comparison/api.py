"""`veilmesh.sim.compare`."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas

from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.comparison import comparison
from veilmesh.sim.comparison.grid import UNSET, Sweeps
from veilmesh.sim.comparison.selection import choose_grid
from veilmesh.sim.experiment.inputs import DATA, split_in_memory
from veilmesh.sim.experiment.result import framed
from veilmesh.sim.options.columns import spell_columns
from veilmesh.sim.options.fields import flag
from veilmesh.sim.results.output import Output
from veilmesh.sim.system.stopping import orderly, scratch_folder

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    choices: pandas.DataFrame  # choices.csv
    table: pandas.DataFrame  # comparison.csv
    runs: pandas.DataFrame  # runs.csv
    skipped: dict[str, str]
    report: str
    latex: str
    figures: dict[str, bytes]  # by file name
    folder: Path | None

    def __repr__(self) -> str:
        shown = self.choices[["choice", "metric", "mean", "standing"]]
        return f"<Comparison of {len(self.runs):,} runs\n{shown.to_string(index=False)}>"

    def _repr_html_(self) -> str:
        return framed(self.report)


def compare(
    protocols: str | Sequence[str],
    data: "str | os.PathLike[str] | pandas.DataFrame | networkx.Graph",
    *,
    sweep: Mapping[str, Any] | Sequence[str] | str = (),
    seeds: int | None = None,
    jobs: int | None = None,
    metric: str | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Comparison:
    """Run protocols, or "all", over settings and seeds. Options are those of `veilmesh compare`.

    `epsilon` takes a number or a list, and `sweep` a dict of lists. `data`, and each option that
    names a table, takes a path, a DataFrame or a networkx graph. Files are kept only if `out` is
    given. Raises `InputError`, or `RunFailed` if no run finishes; if some fail, it warns.
    """
    names = [protocols] if isinstance(protocols, str) else protocols
    if not (isinstance(names, Iterable) and all(isinstance(name, str) for name in names)):
        raise InputError('the protocols must be a name, a list of names or "all"')
    given, in_memory = split_in_memory(options)
    given = {name: _as_json(name, value) for name, value in given.items()}
    if given.get("epsilon") is not None:
        given["epsilon"] = ",".join(_spelt("epsilon", options["epsilon"]))
    if isinstance(data, str | os.PathLike):
        path = Path(os.fsdecode(data)).expanduser()
    else:
        path, in_memory[DATA] = Path(f"<{DATA}>"), data
    with orderly(), scratch_folder() as scratch:
        grid = choose_grid(",".join(names), path, _sweeps(sweep), seeds, given, in_memory)
        out = grid.points[0].options.out
        folder = out or scratch / "comparison"
        done = comparison.compare(grid, jobs, progress or (lambda _: None), metric, folder)
    if done.failure and not any(run.finished for run in done.runs):
        raise RunFailed(done.failure)
    for problem in filter(None, (done.failure, done.unknown_metric)):
        warnings.warn(problem, stacklevel=2)
    return Comparison(
        choices=_frame(done.tables["choices.csv"]),
        table=_frame(done.tables["comparison.csv"]),
        runs=_frame(done.tables["runs.csv"]),
        skipped=dict(grid.skipped),
        report=done.files["report.html"].decode(),
        latex=done.files["comparison.tex"].decode(),
        figures={name: done.files[name] for name in done.files if name.startswith("quality-")},
        folder=out,
    )


def _sweeps(sweep: Mapping[str, Any] | Sequence[str] | str) -> Sweeps:
    if isinstance(sweep, Mapping):
        return [(name, _spelt(name, values)) for name, values in sweep.items()]
    return [sweep] if isinstance(sweep, str) else sweep


def _spelt(name: str, values: object) -> list[str]:
    """As on a command line. None leaves the option out."""
    if isinstance(values, str):
        return values.split(",")
    spelt = []
    for given in values if isinstance(values, Iterable) else [values]:
        value = _as_json(name, given)
        if not isinstance(value, str | int | float | None):
            raise InputError(f"{flag(name)} is swept over numbers, words and paths only")
        text = UNSET if value is None else str(value)
        spelt.append(text.lower() if isinstance(value, bool) else text)
    return spelt


def _as_json(name: str, value: Any) -> object:
    """What the runs' processes can be sent."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if name in ("columns", "layout") and isinstance(value, Mapping):
        return spell_columns(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _frame(output: Output) -> pandas.DataFrame:
    """A column whose every value is a number, such as a swept epsilon, is of numbers."""
    frame = pandas.DataFrame(output.rows, columns=list(output.header), dtype=object)
    frame = frame.mask(frame == "")
    for name in frame:
        try:
            frame[name] = pandas.to_numeric(frame[name])
        except ValueError:
            frame[name] = frame[name].fillna("").infer_objects()
    return frame
