"""A shard reads back exactly."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import networkx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.peers.holdings import data_files
from veilmesh.peers.tables import read_table, write_shard
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import CHECKINS, EDGES, PARTNER, SCHEMAS
from veilmesh.protocols.core.tables import Column, Schema, Table
from veilmesh.sim import run
from veilmesh.sim.cluster.folders import write_data

AWKWARD = ["#x", "% y", '"', '","', "a,b", "a\tb", " a ", "a\r\nb", "\n", "user", "item", "-", "\0"]
TEXT = st.one_of(
    st.sampled_from([*AWKWARD, "#N/A", "1.2E+15", "\ufeffa", "007", "NA", "a::b", "\nuser,item\n"]),
    st.text(' ,;"\n\r\t#a1', min_size=1, max_size=6),
    st.text(st.characters(codec="utf-8"), min_size=1, max_size=6),
)


def values_of(column: Column) -> st.SearchStrategy[Any]:
    low, high = column.bounds or (-1e15, 1e15)
    numbers = st.floats(low, high, allow_infinity=False)  # no table that was read holds one
    numbers |= st.sampled_from([1.234, 41698.0] if high > 1e6 else [1.234])
    values = TEXT if column.kind in ("id", "text") else numbers
    return values if column.required else values | st.none()


def round_trip(folder: Path, columns: dict[str, list[Any]], schema: Schema) -> None:
    count = len(next(iter(columns.values())))
    write_shard(folder / "data.shard", Table("", columns, range(count)), schema)
    table = read_table(folder / "data.shard", schema, allow_empty=True)
    assert table.columns == columns
    assert not table.dropped


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(schema=st.sampled_from(SCHEMAS), data=st.data())
def test_any_table(
    tmp_path_factory: pytest.TempPathFactory, schema: Schema, data: st.DataObject
) -> None:
    kept = [c for c in schema.columns if c.required or (not c.ignored and data.draw(st.booleans()))]
    row = st.tuples(*map(values_of, kept))
    rows = data.draw(st.lists(row, max_size=4, unique_by=lambda cells: cells[0]))
    columns = {column.name: [cells[at] for cells in rows] for at, column in enumerate(kept)}
    round_trip(tmp_path_factory.getbasetemp(), columns, schema)


def test_a_row_that_repeats_the_header(tmp_path: Path) -> None:
    round_trip(tmp_path, {"source": ["source"], "target": ["target"]}, EDGES)
    round_trip(tmp_path, {"user": ["user"], "age": [None]}, PARTNER)


def test_header_only(tmp_path: Path) -> None:
    round_trip(tmp_path, {"user": [], "item": [], "lat": [], "lon": [], "city": []}, CHECKINS)


def test_attributes_with_awkward_names(tmp_path: Path) -> None:
    attributes = {name: [name, None] for name in [*AWKWARD, "User", "id"] if name != "user"}
    round_trip(tmp_path, {"user": ["user", "#1"], **attributes}, PARTNER)


def test_hosts_can_read_tables_without_numpy() -> None:
    check = "import sys, veilmesh.peers.tables; assert not {'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_any_damage_is_reported(tmp_path: Path) -> None:
    round_trip(tmp_path, {"source": ["a", "b"], "target": ["b", "c"]}, EDGES)
    path = tmp_path / "data.shard"
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"cut off or damaged|format 3, .* newer veilmesh"):
                read_table(path, EDGES, allow_empty=True)


def test_a_deal_replaces_a_csv_file_and_a_later_one_replaces_the_deal(tmp_path: Path) -> None:
    (data := tmp_path / "data").mkdir()
    (data / "edges.csv").write_text('source,target\n"a","b"\n')
    write_data(tmp_path, "edges", Table("", {"source": ["c"], "target": ["d"]}, [1]), EDGES)
    assert list(data.iterdir()) == [data / "edges.shard"] == [data_files(data)["edges"]]
    (data / "edges.csv").write_text("e,f\n")
    assert data_files(data) == {"edges": data / "edges.csv"}


def test_ids_that_look_like_a_spreadsheets_slips_survive_a_run(tmp_path: Path) -> None:
    nodes = ["#N/A", "1.2E+15", "#x", "a", "b"]
    graph = networkx.cycle_graph(nodes)
    result = run("dgc-ldp", graph, engine="virtual", seed=1, out=tmp_path / "out")
    assert sorted(result.output["node"]) == sorted(nodes)
