"""That a figure is credited to the right thing, and a checkpoint to the right run."""

import fcntl

import msgpack
import pandas
import pytest

from tests.protocols.builtin.mirec.test_commands import CHECKPOINT, QUICK, interrupt
from veilmesh.sim import run
from veilmesh.sim.comparison import comparison
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.generate import sequences


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return sequences(tmp_path_factory.mktemp("sequences"), users=10, items=24, each=5)


@pytest.mark.parametrize(
    ("options", "taken", "not_taken"),
    [({"no_global": True}, "start 1", "graph"), ({"start": "random"}, "graph", "start 1")],
)
def test_the_papers_graph_term_and_our_start_are_left_out_apart(files, options, taken, not_taken):
    summary = run("mirec", files.train, engine="virtual", **QUICK, **options).summary
    rounds = {each.name for each in summary.time.rounds}
    assert taken in rounds
    assert not_taken not in rounds
    assert any("any user may recover" in leak for leak in summary.privacy.leaks)


def test_baselines_do_not_count_disliked_items_as_popular():
    rows = [(user, "hated", 1) for user in range(6)]
    rows += [(user, item, 5) for user in range(4) for item in ("loved", f"own-{user}")]
    train = pandas.DataFrame([*rows, (9, "own-0", 5)], columns=["user", "item", "rating"])
    test = pandas.DataFrame({"user": [9], "item": ["loved"]})
    summary = run("mirec", train, test=test, top=1, central=True, **QUICK).summary
    assert summary.baselines["popularity"]["hr@1"] == 1


def test_the_datas_digest_is_keyed_afresh_for_each_training(files, tmp_path):
    digests = set()
    for out in (tmp_path / "a", tmp_path / "b"):
        interrupt(files, out, 1, central=True)
        digests.add(msgpack.unpackb((out / CHECKPOINT).read_bytes())["identity"]["data"])
    assert len(digests) == 2
    run("mirec", files.train, out=out, central=True, **QUICK)
    assert not list(out.glob("checkpoint*"))


def test_a_checkpoint_that_another_run_holds_is_left_alone(files, tmp_path):
    interrupt(files, tmp_path, 1, central=True)
    with (tmp_path / "checkpoint.key").open() as key:
        fcntl.flock(key, fcntl.LOCK_EX)
        result = run("mirec", files.train, out=tmp_path, central=True, **QUICK)
    assert "taken up" not in " ".join(result.summary.notes)
    assert (tmp_path / CHECKPOINT).exists()


@pytest.mark.wide
def test_a_comparison_does_not_call_a_central_run_private(files, tmp_path):
    given = {"test": files.test, "central": True, "out": tmp_path, **QUICK}
    comparison.compare(make_grid("mirec", files.train, (), 1, given), 1, lambda text: None)
    table = pandas.read_csv(tmp_path / "comparison.csv")
    assert set(table[table.method == "mirec"].guarantee) == {"none"}
