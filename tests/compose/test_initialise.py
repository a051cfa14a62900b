"""The `init` service on a cluster that already exists."""

import pytest

from tests.compose.project import variables
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import EDGES
from veilmesh.sim.compose.choices import flags_as_variables, read_choices
from veilmesh.sim.compose.initialise import initialise


def test_an_interrupted_run_is_kept_until_the_data_changes(tmp_path):
    root, data = tmp_path / "cluster", tmp_path / "edges.csv"
    (experiment,) = read_choices(variables(protocol="dgc-ldp", data=data.name)).experiments

    def init(rows):
        data.write_text(f"source,target\n{rows}")
        places = {"keyserver": "127.0.0.1:7401", "collector": "127.0.0.1:7402"}
        peers = {"peer-1": "127.0.0.1:7411"}
        initialise(root, [(experiment, {"data": data})], **places, peers=peers, budget=8)

    init("a,b\nb,c\nc,a\n")
    pending = root / "operator" / "pending-0.msgpack"
    pending.touch()
    init("a,b\nb,c\nc,a\n")
    assert pending.exists()
    init("a,c\nb,c\nc,a\n")
    assert not pending.exists()


def test_the_variables_say_how_the_data_is_read(tmp_path):
    data = tmp_path / "edges.txt"
    data.write_text("7 a b\n8 b c\n9 c\n")

    def init(**reading):
        choices = read_choices(variables(protocol="dgc-ldp", data=data.name, **reading))
        places = {"keyserver": "127.0.0.1:7401", "collector": "127.0.0.1:7402"}
        work = [(choices.experiments[0], {"data": data})]
        with flags_as_variables():
            initialise(tmp_path / "c", work, **places, peers={"p": "127.0.0.1:7411"}, budget=8)

    with pytest.raises(InputError, match=r"line 3: .*With VEILMESH_SKIP_BAD_ROWS=true, 1 row"):
        init(columns="source=2,target=3")
    init(columns="source=2,target=3", skip_bad_rows="true")
    shard = read_table(tmp_path / "c/p/data/edges.shard", EDGES)
    assert shard.columns == {"source": ["a", "b"], "target": ["b", "c"]}
