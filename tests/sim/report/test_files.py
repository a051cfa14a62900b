import csv
import os
from pathlib import Path

import msgspec

from tests.sim.report.summaries import summary
from veilmesh.sim.report import write_results
from veilmesh.sim.results import summary as result
from veilmesh.sim.results.output import Output


def output(*ids: str) -> Output:
    return Output(filename="out.csv", header=("node", "n"), rows=[(name, -0.5) for name in ids])


def written(folder: Path, *ids: str) -> list[str]:
    write_results(folder, summary(), output(*ids))
    with (folder / "out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["node", "n"]
    assert {number for _, number in rows} == {"-0.5"}
    return [name for name, _ in rows]


def test_ordinary_ids_come_back_as_typed(tmp_path: Path) -> None:
    ids = ["007", "-5", "+4.5", "a=b", "Zoë", "<script>", 'a,"b"', "a\rb", " a", "'tis", "#x"]
    assert written(tmp_path, *ids) == ids


def test_formulas_are_guarded_and_stay_distinct(tmp_path: Path) -> None:
    ids = ["=1+1", "'=1+1", "-5+1", "+A1", "@SUM(A1)", "\t=1", "'-5"]
    assert written(tmp_path, *ids) == [f"'{name}" for name in ids]


def test_result_json_reads_back(tmp_path: Path) -> None:
    write_results(tmp_path / "new", summary())
    assert sorted(os.listdir(tmp_path / "new")) == ["report.html", "result.json"]
    stored = (tmp_path / "new" / "result.json").read_bytes()
    assert msgspec.json.decode(stored, type=result.Summary) == summary()
