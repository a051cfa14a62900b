"""The collector guesses arcs that were set by fair coins, knowing the rest of the graph."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.messages import (
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
    unpack_labels,
    unpack_set,
)
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious.tally import (
    EPSILONS,
    NO_NOISE,
    Tally,
    coin_bound,
    within_bound,
)
from veilmesh.sim.attacks.curious.watching import (
    chance_for,
    terminals_of,
    toss,
    watch,
    with_columns,
)
from veilmesh.sim.experiment.transcripts import View

_NODES = 240  # too many for dgc-ldp to ask everyone everything, at a low epsilon
_PLANTED_EACH = 10


def attack(context: AttackContext) -> Iterator[Finding]:
    graph = context.graph(_NODES, communities=3, degree=30)
    for protocol in ("dgc-ldp", "lf-gdpr", "ldpgen"):
        play = partial(guess_arcs, context, graph, protocol)
        points = {epsilon: (play(epsilon), coin_bound(epsilon)) for epsilon in EPSILONS}
        yield within_bound("link-inference", protocol, points, play(NO_NOISE))


def guess_arcs(context: AttackContext, graph: Dataset, protocol: str, epsilon: float) -> Tally:
    _, job = context.prepare(protocol, graph, epsilon=epsilon)
    random, terminals = chance_for(context, protocol, str(epsilon)), terminals_of(job)
    size, names = len(terminals), np.array(list(terminals), object)
    belief = np.zeros((size, size))
    rows = job.table.columns
    for source, target in zip(rows["source"], rows["target"], strict=True):
        belief[terminals[source], terminals[target]] = 1
    planted = (random.random((size, size)) < _PLANTED_EACH / size) & ~np.eye(size, dtype=bool)
    belief[planted] = 0.5
    arcs = belief == 1
    arcs[planted] = toss(random, int(planted.sum()))
    sources, targets = (names[ends].tolist() for ends in arcs.nonzero())

    view = watch(context, with_columns(job, {"source": sources, "target": targets}), COLLECTOR)
    evidence, spent = weigh_arcs(view, belief)
    guessed = planted & (spent > epsilon / 2)  # pairs that were hardly asked about would dilute it
    return Tally.of_coins(evidence[guessed], arcs[guessed])


def weigh_arcs(view: View, belief: Floats) -> tuple[Floats, Floats]:
    """For each pair in doubt, the log-likelihood ratio of an arc; and the epsilon spent on it."""
    size = len(view.users)
    evidence, spent = np.zeros((size, size)), np.zeros((size, size))
    for user, edges, report in view.answers_to(EdgesQuery, EdgesReport):
        columns = unpack_columns(edges.columns, size)
        evidence[user, columns] -= edges.epsilon
        evidence[user, columns[unpack_set(report.arcs, len(columns))]] += 2 * edges.epsilon
        spent[user, columns] += edges.epsilon
    for user, query, noisy in view.answers_to(CountsQuery, CountsReport):
        columns = unpack_columns(query.columns, size)
        groups = unpack_labels(query.group_of, len(columns), query.groups)
        surplus = noisy.counts - np.bincount(groups, belief[user, columns], query.groups)
        evidence[user, columns] += query.epsilon * (2 * surplus[groups]).clip(-1, 1)
        spent[user, columns] += query.epsilon
    return evidence, spent
