import networkx
import pytest

from tests.harness import Played
from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim import InputError, generate, run
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.conditions.topology import SHAPES, build_topology
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.options.fields import RunOptions

pytestmark = pytest.mark.plain_links


@pytest.fixture(scope="module")
def towns(tmp_path_factory):
    files = generate.checkins(tmp_path_factory.mktemp("towns"), users=120, places=90, cities=2)
    table = read_table(files.train, CDMF.schema)
    return in_roster_order(list(set(table.columns["user"]))), table


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return generate.checkins(tmp_path_factory.mktemp("town"), users=14, places=40, visits=6).train


def graph_of(wanted, users, table, seed=0):
    friends = build_topology(wanted, users, table, Random.from_seed(seed)).friends
    assert all(own == sorted(set(own) - {me}) for me, own in enumerate(friends))
    assert all(me in friends[other] for me, own in enumerate(friends) for other in own)
    return networkx.from_dict_of_lists(dict(enumerate(friends)))


@pytest.mark.parametrize(
    ("wanted", "degree"),
    [("ring", 2), ("ring:4", 4), ("small-world", 6), ("Scale-Free", 6), ("geographic:3", 4)],
)
def test_a_shape_joins_each_city_and_no_two(towns, wanted, degree):
    graph = graph_of(wanted, *towns)
    assert sorted(map(len, networkx.connected_components(graph))) == [60, 60]
    assert 2 * graph.number_of_edges() / 120 == pytest.approx(degree, rel=0.15)


def test_shapes_have_their_character(towns):
    users, table = towns
    small, free = (graph_of(shape, users, table) for shape in ("small-world", "scale-free"))
    assert max(dict(free.degree).values()) > 2 * max(dict(small.degree).values()) - 4
    assert networkx.average_clustering(small) > 0.3
    assert set(small.edges) != set(graph_of("small-world", users, table, seed=1).edges)

    def mean_gap(graph):
        lat = dict.fromkeys(users, 0.0)
        for user, value in zip(table.columns["user"], table.columns["lat"], strict=True):
            lat[user] += value / table.columns["user"].count(user)
        return sum(abs(lat[users[a]] - lat[users[b]]) for a, b in graph.edges) / len(graph.edges)

    assert mean_gap(graph_of("geographic", users, table)) < mean_gap(small) / 2


def test_a_file_of_friends_is_made_mutual_and_its_gaps_are_named(tmp_path):
    (tmp_path / "f.csv").write_text("user;friend\na;b\nb;a\nb;c\nc;c\nx;a\n")
    built = build_topology(str(tmp_path / "f.csv"), list("abcd"), None, Random.from_seed(0))
    assert built.friends == [[1], [0, 2], [1], []]
    assert built.notes[-2].endswith("not in the run: 1, the first on line 6.")
    assert built.notes[-1] == "Users whom no friend can reach: d."
    with pytest.raises(InputError, match="no row joins two of this run's users"):
        build_topology(str(tmp_path / "f.csv"), list("pq"), None, Random.from_seed(0))


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ("mesh", "is not complete, ring, "),
        ("ring:1", "2 to 200 friends"),
        ("ring:x", "write a shape"),
        ("ring:3", "an even number"),
    ],
)
def test_a_bad_shape_is_refused(towns, wanted, cause):
    with pytest.raises(InputError, match=cause):
        build_topology(wanted, *towns, Random.from_seed(0))


def walk(town, topology, **settings):
    """The run, its graph, and the pairs of terminals that spoke."""
    options = RunOptions(engine="virtual", seed=2, topology=topology)
    table = read_table(town, CDMF.schema)
    job = prepare(CDMF, table, options, CDMF.settings(plaintext=True, **settings))[2]
    spans = []
    played = Played(*launch(Job(**vars(job) | {"take_spans": spans.extend})))
    calls = (span.call for span in spans if span.what == "request")
    pairs = {(call.asker, call.recipient) for call in calls if min(call.asker, call.recipient) >= 0}
    return played, job.friends, pairs


@pytest.mark.parametrize("kind", ["tour", "tree"])
@pytest.mark.parametrize("shape", SHAPES[1:])
@pytest.mark.wide
def test_both_walks_keep_to_the_edges_of_every_shape(town, shape, kind):
    played, friends, pairs = walk(town, shape, walk=kind)
    assert all(other in friends[one] for one, other in pairs)
    assert {terminal for pair in pairs for terminal in pair} == set(range(14))
    assert (len(played.delivered), played.reports.outcome.notes) == (14, [])


@pytest.mark.wide
@pytest.mark.parametrize("kind", ["tour", "tree"])
def test_walks_cover_a_star_and_each_part_and_name_who_is_alone(town, tmp_path, kind):
    users = in_roster_order(list(set(read_table(town, CDMF.schema).columns["user"])))
    star, chain = [(0, n) for n in range(1, 7)], [(n, n + 1) for n in range(7, 12)]
    rows = "".join(f"{users[a]},{users[b]}\n" for a, b in star + chain)
    (tmp_path / "friends.csv").write_text("user,friend\n" + rows)
    _, _, pairs = walk(town, str(tmp_path / "friends.csv"), walk=kind)
    assert {tuple(sorted(pair)) for pair in pairs} == {*star, *chain}
    said = []
    options = {"engine": "virtual", "plaintext": True, "walk": kind, "progress": said.append}
    run("cdmf", town, topology=tmp_path / "friends.csv", **options)
    started = next(at for at, text in enumerate(said) if text.startswith("starting"))
    assert f"Users whom no friend can reach: {users[13]}." in said[:started]
