"""What each organisation of `mpa-frf` works out from the forest's honest messages."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.optimize import lsq_linear

from veilmesh.protocols.builtin.mpa_frf.forest.histograms import Packing
from veilmesh.protocols.builtin.mpa_frf.messages import A, B, HistogramQuery, Histograms, Width
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.curious import noisy_cells
from veilmesh.sim.attacks.curious.tally import NO_NOISE, Tally, at_chance, known_leak
from veilmesh.sim.attacks.curious.two_tables import Planted, labels_in, plant
from veilmesh.sim.attacks.curious.watching import chance_for, record, toss
from veilmesh.sim.experiment.transcripts import View

_NAME = "forest-view"


def attack(context: AttackContext) -> Iterator[Finding]:
    yield from on_the_forest(context)
    yield from noisy_cells.findings(context, _NAME)


def on_the_forest(context: AttackContext, users: int = 400, **options: object) -> Iterator[Finding]:
    planted = plant(context, users, **options)
    folder = record(context, planted.job)
    view = View(folder, A)
    labelled = labels_in(view, len(planted.shared))[1]
    truth = planted.said_yes[labelled]
    right = ((solve_answers(view, planted.clusters[labelled]) > 0.5) == truth).sum()
    tally = Tally(int(right), len(truth), 1 - float(truth.mean()))
    yield known_leak(_NAME, "mpa-frf", "A reads a yes-or-no column of B's", tally)
    guarded = plant(context, users, **options, own_features=False)
    what = "B tells which of two users is in a third's group"
    fellows = _pick_fellows(context, planted, View(folder, B), labelled)
    less = _pick_fellows(context, guarded, View(record(context, guarded.job), B), labelled)
    yield known_leak(_NAME, "mpa-frf", what, fellows, f"; {less.rate:.0%} with --no-own-features")
    noised = plant(context, users, **options, epsilon=NO_NOISE)  # B is told nothing at any epsilon
    blind = _pick_fellows(context, noised, View(record(context, noised.job), B), labelled)
    yield at_chance(_NAME, "mpa-frf --epsilon, B on A's groups", what, blind, "no epsilon", fellows)


def solve_answers(view: View, clusters: Indices) -> Floats:
    """Each node's count in each group is a linear equation in the labelled users' answers.

    Under any name, the column is the one with two buckets in use, and yes is the rarer.
    """
    yes: dict[int, tuple[int, int]] = {}
    members, counts = [], []
    for query, nodes, histograms in _opened(view, len(clusters)):
        for feature, sizes in enumerate(histograms[0].sum(axis=2) if not query.level else ()):
            if len(used := np.flatnonzero(sizes)) == 2:
                yes[query.tree] = feature, used[sizes[used].argmin()]
        for node, histogram in enumerate(histograms if query.tree in yes else ()):
            for group, count in enumerate(histogram[yes[query.tree]]):
                members.append((nodes == node) & (clusters == group))
                counts.append(count)
    if not counts:
        return np.zeros(len(clusters))
    answers: Floats = lsq_linear(np.array(members, float), counts, (0, 1), "bvls").x
    return answers


def _opened(view: View, labelled: int) -> Iterator[tuple[HistogramQuery, Indices, Indices]]:
    packing, features = Packing.of(view.settings, labelled), next(view.received(Width))[1].features
    asked = {entry.tag: query for entry, query in view.sent(HistogramQuery)}
    for entry, plaintexts in view.decrypted(Histograms):
        nodes = np.frombuffer(asked[entry.tag].nodes, np.int8).astype(np.intp)
        yield asked[entry.tag], nodes, packing.unpack(plaintexts, nodes.max() + 1, features)


def closeness(view: View, labelled: int) -> Floats:
    """For two labelled users: in how many more trees than usual they shared a node."""
    trees = defaultdict(list)
    for _, query in view.received(HistogramQuery):
        trees[query.tree].append(np.frombuffer(query.nodes, np.int8))
    total: Floats = np.zeros((labelled, labelled))
    for root, *levels in trees.values():
        sampled = np.outer(root == 0, root == 0)
        for nodes in levels:
            for node in range(nodes.max() + 1):
                inside = (nodes == node) - (nodes[root == 0] == node).mean()
                total = total + sampled * np.outer(inside, inside)
    return total


def _pick_fellows(context: AttackContext, planted: Planted, view: View, labelled: Indices) -> Tally:
    """Each user is shown with one of their own group and one of another, in an order by coin."""
    close = closeness(view, len(labelled))
    random, clusters = chance_for(context, _NAME), planted.clusters[labelled]
    leads = []
    for user, cluster in enumerate(clusters):
        fellows = np.setdiff1d(np.flatnonzero(clusters == cluster), [user])
        if len(fellows):
            other = random.choice(np.flatnonzero(clusters != cluster))
            leads.append(close[user, random.choice(fellows)] - close[user, other])
    coins = toss(random, len(leads))
    return Tally.of_coins(np.where(coins, leads, np.negative(leads)), coins)
