from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Recommendations
from veilmesh.protocols.core.schemas import CHECKINS, EDGES, LABELS, PLACES
from veilmesh.protocols.primitives.learning.alone import first_unseen
from veilmesh.sim import generate
from veilmesh.sim.tasks import SideInputs
from veilmesh.sim.tasks.places import PlacesTask
from veilmesh.sim.tasks.ranking import items_by_user


@pytest.mark.parametrize(("nodes", "communities"), [(600, 6), (7, 3), (2, 1)])
def test_every_node_is_labelled_and_sends_an_arc(
    tmp_path: Path, nodes: int, communities: int
) -> None:
    made = generate.graph(tmp_path, nodes=nodes, communities=communities)
    arcs = list(zip(*read_table(made.edges, EDGES).columns.values(), strict=True))
    labels = dict(zip(*read_table(made.labels, LABELS).columns.values(), strict=True))
    assert (len(labels), len(set(labels.values()))) == (nodes, communities)
    assert {source for source, _ in arcs} == set(labels)
    assert len(set(arcs)) == len(arcs)
    assert all(source != target for source, target in arcs)


def test_graph_has_communities_and_hubs(tmp_path: Path) -> None:
    made = generate.graph(tmp_path)
    arcs = list(zip(*read_table(made.edges, EDGES).columns.values(), strict=True))
    labels = dict(zip(*read_table(made.labels, LABELS).columns.values(), strict=True))
    assert 0.8 < sum(labels[a] == labels[b] for a, b in arcs) / len(arcs) < 0.9
    degrees = sorted(Counter(target for _, target in arcs).values())
    assert degrees[-1] > 4 * degrees[len(degrees) // 2]


def test_the_seed_alone_decides_the_files(tmp_path: Path) -> None:
    def files(folder: str, seed: int) -> tuple[bytes, bytes]:
        return (
            generate.graph(tmp_path / folder, seed=seed).edges.read_bytes(),
            generate.checkins(tmp_path / folder, seed=seed).train.read_bytes(),
        )

    first, again, other = files("a", 1), files("b", 1), files("c", 2)
    assert first == again
    assert first[0] != other[0]
    assert first[1] != other[1]


@pytest.mark.parametrize(("places", "kept", "held"), [(91, 12, 3), (9, 1, 1)])
def test_residents_stay_in_their_city_and_test_places_are_new(
    tmp_path: Path, places: int, kept: int, held: int
) -> None:
    made = generate.checkins(tmp_path, users=10, places=places, cities=3)
    listed = read_table(made.items, PLACES).columns
    city = dict(zip(listed["item"], listed["city"], strict=True))
    train, test = (items_by_user(read_table(path, CHECKINS)) for path in (made.train, made.test))
    assert (len(train), len(city), len(set(city.values()))) == (10, places, 3)
    for user, items in train.items():
        assert (len(items), len(test[user] - items)) == (kept, held)
        assert len({city[item] for item in items | test[user]}) == 1


def test_learning_from_similar_users_beats_both_baselines(tmp_path: Path) -> None:
    made = generate.checkins(tmp_path)
    train = read_table(made.train, CHECKINS)
    task = PlacesTask(
        train, SideInputs(items=made.items, test=made.test), SimpleNamespace(top=10, factors=2), 0
    )
    visited = items_by_user(train)
    delivered = {}
    for user, own in visited.items():
        votes = Counter(dict.fromkeys(task.catalogue.items, 0))
        for others in visited.values():
            votes.update(dict.fromkeys(others, len(own & others)))
        ranked = (item for item, _ in votes.most_common())
        delivered[user] = Recommendations(items=first_unseen(ranked, own, 10))
    scores = task.score(task.users, None, delivered)
    for baseline in map(scores.baselines.get, ("nearest", "popularity")):
        assert scores.quality["recall@10"] > baseline["recall@10"] + 0.1


def test_impossible_sizes_are_refused(tmp_path: Path) -> None:
    with pytest.raises(InputError):
        generate.graph(tmp_path, nodes=5, communities=3)
    with pytest.raises(InputError):
        generate.checkins(tmp_path, places=5, cities=2)
