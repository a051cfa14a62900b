"""Each part against the paper's equation, written out plainly."""

import itertools
import math

import numpy as np
import pytest
import torch

from veilmesh.protocols.builtin.mirec.maths import graph, network
from veilmesh.protocols.builtin.mirec.maths.history import (
    History,
    User,
    replaced_positions,
    substitutes,
)
from veilmesh.protocols.builtin.mirec.maths.learning import Learner
from veilmesh.protocols.builtin.mirec.maths.model import Layout, Model, Samples, start
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random

ITEMS = 20
INDEX = {letter: at for at, letter in enumerate("abcdefghijklmnopqrst")}
BASKETS = [[0, 1, 2], [1, 2, 5, 7], [2, 0], [7], [5, 1, 2]]
DEGREES = np.maximum(np.bincount(np.concatenate(BASKETS), minlength=ITEMS), 1).astype("f4")


def history(items, gaps=None):
    gaps = np.zeros(len(items) - 1) if gaps is None else np.array(gaps, float)
    return History(np.array(items), gaps, np.sort(items))


def user(items, settings=None, **columns):
    return User.of({"item": list(items), **columns}, INDEX, settings or MirecSettings())


def spelt(history):
    return "".join(list(INDEX)[item] for item in history.items)


def test_equal_times_keep_the_rows_order_and_a_blank_one_is_oldest():
    whole = user("edcba", time=[7.0, 5.0, 5.0, None, 5.0]).whole
    assert spelt(whole) == "bdcae"
    assert whole.gaps.tolist() == [0, 0, 0, 2]


def test_only_the_first_liked_event_of_a_listed_item_counts():
    own = user("abacd?b", rating=[5.0, 2.0, 4.0, 2.5, 1.0, 5.0, None])
    assert spelt(own.whole) == "acb"
    assert own.whole.seen.tolist() == [0, 1, 2, 3]


def test_training_is_as_if_the_validation_item_had_not_happened():
    own = user("abcde", MirecSettings(max_length=3))
    assert (spelt(own.training), own.validation, spelt(own.whole)) == ("bcd", 4, "cde")
    assert own.training.seen.tolist() == [0, 1, 2, 3]
    assert user("ab").validation is None


def test_a_fifth_of_the_positions_are_replaced_at_the_longest_gaps():
    gaps, random = np.array([0, 9, 1, 0, 0, 3, 8, 0, 0, 2.0]), Random.from_seed(0)
    assert replaced_positions(gaps, random).tolist() == [1, 6]
    assert replaced_positions(gaps[2:6], random).tolist() == [3]
    untimed = {replaced_positions(np.zeros(4), random)[0] for _ in range(40)}
    assert untimed == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("seen", "listed", "expected"),
    [
        ([0, 4], None, [3, 2]),
        ([0, 4], [4, 1, 2], [1, 2]),
        ([0, 4], [1, 4, -1], [1, 3]),
        ([0, 1, 2, 4], None, [3, 0]),
    ],
)
def test_substitutes_are_the_two_most_similar_unseen_items(seen, listed, expected):
    table = None if listed is None else np.array([listed])
    assert substitutes(0, history(seen), np.arange(5.0), table) == expected


def test_neighbours_follow_equation_8():
    table = np.zeros(graph.pair_count(ITEMS))
    for basket in BASKETS:
        table[graph.pair_places(np.array(basket))] += graph.pair_weight(len(basket))
    listed = graph.nearest(np.flatnonzero(table), table[table > 0], DEGREES)
    for item in range(ITEMS):
        similar = {
            other: sum(1 / math.log(1 + len(b)) for b in BASKETS if {item, other} <= set(b))
            / math.sqrt(DEGREES[item] * DEGREES[other])
            for other in set(range(ITEMS)) - {item}
        }
        expected = sorted(filter(similar.get, similar), key=lambda other: -similar[other])
        assert listed[item].tolist() == expected + [-1] * (graph.NEIGHBOURS - len(expected))


def test_the_graph_term_is_two_hops_of_the_normalised_adjacency():
    embeddings, total = np.random.default_rng(0).normal(size=(ITEMS, 4)), np.zeros((ITEMS, 4))
    adjacency = np.zeros((len(BASKETS), ITEMS))
    for row, basket in zip(adjacency, BASKETS, strict=True):
        row[basket] = 1 / np.sqrt(len(basket) * DEGREES[basket])
        total[basket] += graph.user_vector(embeddings, DEGREES, np.array(basket))
    expected = adjacency.T @ adjacency @ embeddings
    np.testing.assert_allclose(graph.convolved(total, DEGREES), expected, atol=1e-5)


def test_the_contrastive_loss_follows_equations_20_to_23():
    views = torch.randn(3, 2, 4, 5, generator=torch.Generator().manual_seed(0))
    losses = [
        -math.log(math.exp(a[k] @ b[k]) / sum(math.exp(a[k] @ b[j]) for j in range(4) if j != k))
        for one, other in itertools.combinations(views, 2)
        for a, b in zip(one, other, strict=True)
        for k in range(4)
    ]
    assert float(network.contrast(views)) == pytest.approx(sum(losses) / (3 * 4), rel=1e-5)


def test_an_items_score_is_its_best_interest_after_attention():
    matches = np.array([0.5, -0.2, 0.1])
    best = max(matches * np.exp(matches) / np.exp(matches).sum())
    scored = network.scores(torch.tensor(matches).view(1, 3, 1), torch.tensor([2.0]).double())
    assert float(scored) == pytest.approx(2 + 3 * network.SHARPNESS * best)


def learner(term=None, **changes):
    settings = MirecSettings(factors=8, **changes)
    layout = Layout(settings, ITEMS)
    parameters = start(layout, DEGREES, Random.from_seed(0)).astype("f4")
    return Learner(Model(layout, parameters, DEGREES, term), settings), layout


def test_one_pass_over_every_prefix_equals_a_pass_for_each_so_none_sees_its_target():
    model, _ = learner(no_contrast=True, unit_dropout=0)
    items = [3, 9, 1, 0, 7, 12, 5, 4, 15, 2, 11, 6, 8]  # longer than the routing window
    unseen, expected = np.setdiff1d(np.arange(ITEMS), items), 0.0
    for end in range(1, len(items)):
        [scores] = model.scores(model.interests([history(items[:end])]))
        expected += np.logaddexp.reduce(scores[[items[end], *unseen]]) - scores[items[end]]
    loss = model.loss([history(items)], [Random.from_seed(0)], Samples(np.arange(ITEMS), None))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_every_part_of_the_model_learns_and_each_ablation_changes_the_gradient():
    def gradient(term, **changes):
        model, layout = learner(term, **changes)
        samples = Samples(np.arange(ITEMS), None)
        return model.gradient([history([3, 9, 1, 0, 7])], [Random.from_seed(0)], samples), layout

    term = np.ones((ITEMS, 8), "f4")
    whole, layout = gradient(term, unit_dropout=0)
    assert all(np.abs(part).max() > 1e-5 for part in layout.named(whole).values())
    for ablated, _ in (
        gradient(None, unit_dropout=0),
        gradient(term, unit_dropout=0, no_contrast=True),
    ):
        assert np.abs(ablated - whole).max() > 1e-4


def test_a_users_own_part_of_the_graph_term_tells_the_model_nothing():
    plain, layout = learner()
    items = np.array([1, 2, 5, 7])
    embeddings = layout.embeddings(start(layout, DEGREES, Random.from_seed(0)))
    total = np.zeros((ITEMS, 8))
    total[items] = graph.user_vector(embeddings, DEGREES, items)
    alone, _ = learner(graph.convolved(total, DEGREES))
    found = [model.interests([history(items)]) for model in (plain, alone)]
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.parametrize(
    "bad", [{"factors": 10}, {"cohort": 3}, {"rate": math.nan}, {"rating_above": math.inf}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", "-")):
        MirecSettings(**bad)
