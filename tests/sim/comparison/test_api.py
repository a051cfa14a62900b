"""`veilmesh.sim.compare`, as a notebook meets it."""

import importlib
import os
from concurrent.futures import ThreadPoolExecutor

import networkx
import numpy as np
import pandas
import pytest

import veilmesh.sim
from veilmesh.peers.tables import Source, read_table
from veilmesh.protocols.core.schemas import EDGES, LABELS, PAIRS, SEQUENCES
from veilmesh.sim import InputError, compare, generate, run
from veilmesh.sim.comparison import handover
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.options.fields import RunOptions

QUICK = {"engine": "virtual", "seeds": 1, "seed": 2}


def test_the_name_is_the_function_whatever_was_imported():
    importlib.import_module("veilmesh.sim.comparison.comparison")
    importlib.import_module("veilmesh.sim.cli.compare")
    assert veilmesh.sim.compare is compare
    assert callable(compare)


@pytest.mark.wide
def test_a_graph_and_a_frame_give_frames_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = networkx.karate_club_graph()
    labels = pandas.DataFrame(list(graph.nodes(data="club")), columns=["node", "label"])
    options = {"labels": labels, "epsilon": np.array([2, 8]), "metric": "Modularity", **QUICK}
    with ThreadPoolExecutor() as pool:  # a server calls it from a thread
        done = pool.submit(compare, ["ldpgen"], graph, **options).result()
    single = run("ldpgen", graph, labels=labels, epsilon=8, engine="virtual", seed=2)
    assert done.runs.set_index("epsilon").ami[8] == pytest.approx(single.quality["ami"], abs=1e-6)
    own = done.choices[done.choices.method == "ldpgen"]
    assert set(own.metric) == {"modularity"}
    assert set(own.unit) == {"one friendship"}
    assert done.table["mean"].dtype == float
    assert done.figures["quality-epsilon.pdf"].startswith(b"%PDF")
    assert "ldpgen epsilon=8" in done.latex
    assert "<iframe" in done._repr_html_()
    assert done.folder is None
    assert not os.listdir()


@pytest.mark.wide
def test_a_failed_protocol_warns_and_the_rest_are_kept_and_resumed(tmp_path):
    visits = pandas.read_csv(generate.checkins(tmp_path, users=6, places=20, visits=5).train)
    options = {"sweep": {"min_cohort": [None, 50]}, "out": tmp_path / "out", **QUICK}
    for finished in (0, 1):
        said = []
        with pytest.warns(UserWarning, match="1 of 2 runs failed"):
            done = compare("dp-cooccurrence", visits.copy(), progress=said.append, **options)
        assert f"{finished} already finished" in " ".join(said)
        assert list(done.runs.status) == ["finished", "failed"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2], {}, "give a path, a pandas DataFrame or a networkx graph"),
        (networkx.path_graph(9), {"metric": "speed"}, "is no metric"),
        (networkx.path_graph(9), {"sweep": {"labels": [object()]}}, "numbers, words and paths"),
        (networkx.path_graph(9), {"epsilon": []}, "empty value"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        compare("ldpgen", data, **options)


def odd_frame():
    return pandas.DataFrame(
        {
            "user": pandas.Categorical([7, 7, 9]),
            "item": [1, "b", (2, 3)],
            "rating": np.float32([4.1, np.nan, 2]),
            "time": pandas.to_datetime(["2020-01-02", None, "2021-03-04"], utc=True),
            "unused": [[1], {}, object()],
        }
    )


def odd_graph():
    graph = networkx.MultiDiGraph([((0, 1), 2), ((0, 1), 2), (2, "c")])
    graph.add_node(5.0, club="alone", unused=object())
    for node in ((0, 1), 2, "c"):
        graph.nodes[node]["club"] = 1
    return graph


@pytest.mark.parametrize(
    ("table", "schema"),
    [
        (odd_frame(), SEQUENCES),
        (odd_frame().set_index(["user", "time"]), SEQUENCES),
        (pandas.DataFrame([[1, 2], [3, 4]], index=[5, 6]), EDGES),
        (pandas.DataFrame({"label": [1, 2]}, index=["a", "b"]), LABELS),
        (odd_graph(), EDGES),
        (odd_graph(), LABELS),
        (networkx.path_graph(3), EDGES),
    ],
)
def test_a_runs_process_reads_what_the_caller_gave(tmp_path, table, schema):
    handover.save(table, tmp_path / "table")
    handed = handover.load(tmp_path / "table")
    assert read_table(Source(handed, "it"), schema) == read_table(Source(table, "it"), schema)


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        (pandas.DataFrame([[1, 0, 2], [0, 3, 0]], index=[7, 9], columns=[10, 20, 30]), "matrix"),
        (pandas.DataFrame({"user": [7, 9], "item": [[10, 30], [20]]}), "lists"),
    ],
)
def test_so_it_does_in_other_layouts(tmp_path, table, layout):
    handover.save(table, tmp_path / "table")
    inputs = Inputs(RunOptions(layout=layout))
    given, handed = (
        inputs.read_data(it, PAIRS) for it in (table, handover.load(tmp_path / "table"))
    )
    assert given == handed
    assert list(given.columns["user"]) == ["7", "7", "9"]
