"""The next-item task: what is held out, the metrics, the baselines and the notes."""

import math

import numpy as np
import pytest

from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Interests
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.sim import run
from veilmesh.sim.tasks import SideInputs, item_cf, sampled
from veilmesh.sim.tasks.central import Interactions
from veilmesh.sim.tasks.sequences import SequencesTask

TIMED = "user,item,time,rating\n"


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def task(folder, train, test=None, **side):
    data = read_table(write(folder, "train.csv", train), SEQUENCES)
    side = SideInputs(test=test and write(folder, "test.csv", test), **side)
    return SequencesTask(data, side, MirecSettings(), 0)


def notes(made):
    return " ".join(made.score(made.users, None, {}).notes)


def rows(*events):
    return TIMED + "".join(f"{u},{i},2024-01-{day:02},{stars}\n" for u, i, day, stars in events)


def test_the_holdout_is_each_users_last_items_and_nothing_later_is_trained_on(tmp_path):
    ann = [("d", 3, 5), ("a", 1, 5), ("c", 2, 5), ("b", 2, 5), ("a", 4, 5), ("e", 5, 1)]
    text = rows(*(("ann", *event) for event in ann), ("bo", "a", 1, 5))
    for share, kept, held in ((0.1, "acba", {"d"}), (0.5, "aca", {"b", "d"})):
        made = task(tmp_path, text, holdout=share)
        assert "".join(made.table.columns["item"]) == kept
        assert made._truth == {"ann": held}
    assert made.catalogue.items == ["a", "c"]
    assert "several test items" in notes(made)


def test_the_metrics_by_hand(tmp_path):
    train = "user,item\n" + "".join(f"{user},z\n" for user in "uvwx")
    made = task(tmp_path, train, "user,item\nu,a\nv,c\nw,g\nx,a\n")
    delivered = {user: Interests(items=list("abcdefghij"), interests=[]) for user in "uvw"}
    delivered["x"] = Interests(items=[], interests=[])
    scores = made.score(made.users, None, delivered)
    expected = {
        "hr@5": 2 / 4, "ndcg@5": 1.5 / 4, "mrr@5": (1 + 1 / 3) / 4,
        "hr@10": 3 / 4, "ndcg@10": (1.5 + 1 / 3) / 4, "mrr@10": (1 + 1 / 3 + 1 / 7) / 4,
    }  # fmt: skip
    assert list(scores.quality) == list(expected)
    assert scores.quality == pytest.approx(expected)
    assert set(scores.baselines) == {"random", "popularity", "central-ease", "central-item-cf"}


def test_item_cf_follows_its_formula():
    sequences = {"u": "abc", "v": "cbde", "w": "ea", "x": ""}
    seen = Interactions.of({user: set(own) for user, own in sequences.items()}, "abcde")

    def similar(one, other):
        users = [[own for own in sequences.values() if item in own] for item in (one, other)]
        shared = sum(1 / math.log(1 + len(own)) for own in users[0] if own in users[1])
        return shared / math.sqrt(len(users[0]) * len(users[1]))

    expected = [
        [sum(0.5**age * similar(i, j) for age, i in enumerate(own[::-1])) for j in "abcde"]
        for own in sequences.values()
    ]
    np.testing.assert_allclose(item_cf.scorer(seen, sequences, 0.5)(np.arange(4)), expected)


def test_sampled_candidates_are_the_test_item_and_unseen_others():
    items = list("abcdefghijkl")
    seen = Interactions.of({"u": set("abcde"), "v": set("a")}, items)
    candidates = sampled.Candidates(seen, {"u": {"f"}, "v": {"l"}}, 3, Random.from_seed(0))
    ranked = candidates.rankings(sampled.by_popularity(seen), 12)
    assert [len(ranked[user]) for user in "uv"] == [4, 4]
    assert "f" in ranked["u"]
    assert "l" in ranked["v"]
    assert not set(ranked["u"]) & set("abcde")


def test_what_was_assumed_is_noted(tmp_path):
    assert "has no times: each user's rows are taken in the file's order" in notes(
        task(tmp_path, "user,item\nu,a\nu,b\n")
    )
    events = [
        ("u", "a", 2, 5),
        ("u", "a", 3, 4),
        ("u", "b", 4, 3),
        ("v", "a", 1, 5),
        ("w", "a", 1, 2),
    ]
    test = rows(("u", "c", 1, 5), ("v", "b", 9, 2))
    noted = notes(task(tmp_path, rows(*events) + "u,d,,5\n", test))
    assert "has no times" not in noted
    for words in (
        "count as their user's oldest: 1.",
        "nor recommended to that user: 1.",
        "only the first counts: 1.",
        "are served from it: 1.",
        "served popular ones: 1.",
        "2 or less, which are not scored: 1.",
        "has seen what came after them: 1.",
    ):
        assert words in noted


@pytest.mark.parametrize(
    ("train", "side", "cause"),
    [
        (rows(("u", "a", 1, 1), ("u", "b", 2, 0)), {}, "no rating is above 2.*--rating-above"),
        ("user,item\nu,a\nv,a\nv,a\n", {"holdout": 0.1}, "no user has two items"),
        ("user,item\nu,a\nu,b\n", {"holdout": 1.0}, "above 0 and below 1"),
        ("user,item\nu,a\nu,b\n", {"holdout": 0.1, "test": "user,item\nu,c\n"}, "not both"),
        ("user,item\nu,a\nu,b\n", {"sampled_negatives": 9}, "give --test or --holdout"),
        ("user,item\nu,a\nu,b\n", {"sampled_negatives": 0, "holdout": 0.1}, "at least 1"),
    ],
)
def test_what_cannot_be_run_is_refused(tmp_path, train, side, cause):
    with pytest.raises(InputError, match=cause):
        task(tmp_path, train, **side)


def lists(folder, text):
    path = write(folder, "train.csv", text)
    return run("mirec", path, central=True, seed=1, epochs=2, refit=0, factors=8)


def test_every_usual_spelling_of_dates_gives_the_same_lists(tmp_path):
    days = [(u, (3 * u + at * at) % 17, 13 + (5 * at + u) % 9) for u in range(6) for at in range(5)]
    spellings = [
        lambda day: 1704067200 + 86_400 * (day - 1),
        lambda day: 1000 * (1704067200 + 86_400 * (day - 1)),
        "2024-01-{}".format,
        "2024-01-{}T09:30:00+02:00".format,
        "{}/01/2024".format,
        "1/{}/2024 9:30".format,
        "{} Jan 2024".format,
    ]
    first, *others = (
        lists(tmp_path, "user,item,date\n" + "".join(f"u{u},i{i},{spell(d)}\n" for u, i, d in days))
        for spell in spellings
    )
    assert all(other.output.equals(first.output) for other in others)
    in_row_order = lists(tmp_path, "user,item\n" + "".join(f"u{u},i{i}\n" for u, i, _ in days))
    assert not in_row_order.output.equals(first.output)


@pytest.mark.parametrize(("text", "served"), [("u,a\n", []), ("u,a\nv,b\n", ["b", "a"])])
def test_users_with_one_event_each_are_served_and_told_that_nothing_was_validated(
    tmp_path, text, served
):
    result = lists(tmp_path, "user,item\n" + text)
    assert list(result.output["item"]) == served
    assert "No user has three items" in result.summary.notes[0]
