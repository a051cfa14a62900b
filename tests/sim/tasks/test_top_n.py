"""The top-N task."""

import math
from types import SimpleNamespace

import pytest

from tests.harness import table_of
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Recommendations
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.sim import generate
from veilmesh.sim.tasks import SideInputs
from veilmesh.sim.tasks.top_n import TopNTask

SETTINGS = SimpleNamespace(top=2)
DATA = table_of(user=["ann", "bob", "bob", "cy", "cy"], item=["a", "a", "c", "b", "c"])


def task(folder, test):
    (folder / "test.csv").write_text(f"user,item\n{test}")
    return TopNTask(DATA, SideInputs(test=folder / "test.csv"), SETTINGS, 1)


def test_ndcg_leads_and_what_cannot_be_scored_is_counted(tmp_path):
    made = task(tmp_path, "ann,c\nann,a\nbob,new\ndee,a\n")
    lists = {"ann": Recommendations(items=["b", "c"]), "bob": Recommendations(items=["b"])}
    scores = made.score(made.users, None, lists)
    assert next(iter(scores.quality.items())) == ("ndcg@2", pytest.approx(0.5 / math.log2(3)))
    assert scores.baselines["popularity"]["ndcg@2"] == 0.5
    assert made.catalogue.items == ["a", "b", "c"]
    assert sum(note.endswith(": 1.") for note in scores.notes) == 3


def test_alone_a_device_can_offer_the_rest_of_its_courses(tmp_path):
    listed = "item,course\na,x\nb,y\nc,y\nd,x\n" + "".join(f"n{n},z\n" for n in range(30))
    (tmp_path / "items.csv").write_text(listed)
    (tmp_path / "test.csv").write_text("user,item\nann,d\n")
    side = SideInputs(test=tmp_path / "test.csv", items=tmp_path / "items.csv")
    made = TopNTask(DATA, side, SETTINGS, 1)
    assert made.score(made.users, None, {}).baselines["own-courses"]["ndcg@2"] == 1


def test_a_test_file_with_nothing_new_is_refused(tmp_path):
    with pytest.raises(InputError, match="no row is of an item new to its user"):
        task(tmp_path, "ann,a\n")


def test_generated_choices_reward_knowing_the_user(tmp_path):
    data = read_table(generate.choices(tmp_path).train, SEQUENCES)
    made = TopNTask(data, SideInputs(holdout=0.25), SETTINGS, 1)
    scores = {name: s["ndcg@2"] for name, s in made.score(made.users, None, {}).baselines.items()}
    assert len(made.table) == 200 * 6
    assert scores["random"] < scores["popularity"] < scores["central-ease"] / 2
