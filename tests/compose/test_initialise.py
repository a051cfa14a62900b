"""The `init` service on a cluster that already exists."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.compose.project import variables
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import EDGES, PARTNER
from veilmesh.sim.compose.choices import flags_as_variables, read_choices
from veilmesh.sim.compose.initialise import initialise
from veilmesh.sim.deploy.pending import PendingFile
from veilmesh.sim.deploy.records import open_authority
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.generate import cars

PLAN = PendingFile(Path(__file__).parents[1] / "formats/v1/open-run/pending.msgpack").load()
RATINGS = "user,item,rating\na,x,1\nb,x,5\nc,y,3\n"
FRIENDS = "source,target\na,b\nb,c\n"


def init_fesog(folder, **texts):
    """The name of the data set."""
    tables = {purpose: folder / f"{purpose}.csv" for purpose in ("data", "friends")}
    for purpose, text in ({"data": RATINGS, "friends": FRIENDS} | texts).items():
        tables[purpose].write_text(text)
    names = {purpose: path.name for purpose, path in tables.items()}
    (experiment,) = read_choices(variables(protocol="fesog", **names)).experiments
    places = {"keyserver": "127.0.0.1:7401", "collector": "127.0.0.1:7402"}
    peers = {"p": "127.0.0.1:7411"}
    initialise(folder / "cluster", [(experiment, tables)], **places, peers=peers, budget=8)
    return experiment.dataset


@pytest.mark.parametrize("edit", [{"data": f"{RATINGS}c,x,2\n"}, {"friends": f"{FRIENDS}c,a\n"}])
def test_an_interrupted_run_is_kept_until_its_own_data_changes(tmp_path, edit):
    dataset = init_fesog(tmp_path)
    own, other, damaged = (
        PendingFile(tmp_path / f"cluster/operator/pending-{number}.msgpack") for number in range(3)
    )
    own.save(replace(PLAN, dataset=dataset))
    other.save(replace(PLAN, dataset="other"))
    damaged.path.touch()
    init_fesog(tmp_path)
    assert own.load()
    init_fesog(tmp_path, **edit)
    assert own.load() is None
    assert other.load()
    assert damaged.path.exists()


def test_friends_who_are_not_the_datas_users_are_refused_before_anyone_is_enrolled(tmp_path):
    with pytest.raises(InputError, match="no row joins two of this run's users"):
        init_fesog(tmp_path, friends="source,target\n0,1\n2,3\n")
    init_fesog(tmp_path)
    assert Register.read(tmp_path / "cluster/operator").peers["p"].users == ["a", "b", "c"]


def test_a_revoked_peer_is_passed_over_and_its_users_go_to_nobody(tmp_path, capsys):
    root, data = tmp_path / "cluster", tmp_path / "edges.csv"
    data.write_text("source,target\na,b\nb,c\nc,a\n")
    (experiment,) = read_choices(variables(protocol="dgc-ldp", data=data.name)).experiments
    places = {"keyserver": "127.0.0.1:7401", "collector": "127.0.0.1:7402"}
    peers = {"p": "127.0.0.1:7411", "q": "127.0.0.1:7412"}
    initialise(root, [(experiment, {"data": data})], **places, peers=peers, budget=8)
    authority = open_authority(root)
    authority.refuse(["p"])
    authority.revocations.write(root / "authority")
    initialise(root, [(experiment, {"data": data})], **places, peers=peers, budget=8)
    assert Register.read(root / "operator").peers["q"].users == ["b"]
    assert "Left out 2 users" in capsys.readouterr().out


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


@pytest.mark.parametrize(
    ("arcs", "homes"),
    [("x,y", {"p": ["A"], "q": ["B"]}), ("B,C", {"p": ["B"], "q": ["A"]}), ("A,B\nAa,Ab", None)],
)
def test_each_organisation_gets_its_own_table_on_a_peer_of_its_own(tmp_path, arcs, homes):
    root, edges = tmp_path / "cluster", tmp_path / "edges.csv"
    edges.write_text(f"source,target\n{arcs}\n")
    made = cars.tastes(tmp_path, users=50, rows=700, items=60)

    def init(protocol, tables, peers):
        names = {purpose: path.name for purpose, path in tables.items()}
        (experiment,) = read_choices(variables(protocol=protocol, **names)).experiments
        places = {"keyserver": "127.0.0.1:7401", "collector": "127.0.0.1:7402"}
        addresses = {name: f"127.0.0.1:{7411 + at}" for at, name in enumerate(peers)}
        initialise(root, [(experiment, tables)], **places, peers=addresses, budget=8)

    init("dgc-ldp", {"data": edges}, "p")
    both = {"data": made.train, "items": made.items, "partner": made.partner}
    if homes is None:
        with pytest.raises(InputError, match="needs the users A and B on separate peers"):
            init("mpa-frf", both, "pqr")
        return
    init("mpa-frf", both, "pqr")
    dataset, peers = "ratings-and-partner", Register.read(root / "operator").peers
    assert {name: peers[name].datasets.get(dataset) for name in peers} == homes | {"r": None}
    assert len(list(root.glob(f"*/data/{dataset}.*"))) == 2
    (b,) = (name for name in homes if homes[name] == ["B"])
    assert "age" in read_table(root / b / f"data/{dataset}.shard", PARTNER).columns
