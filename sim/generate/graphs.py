"""Made-up graphs with planted communities."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.generate.files import pair_lines, write_lines


@dataclass(frozen=True)
class GeneratedGraph:
    edges: Path
    labels: Path


def graph(
    folder: Path,
    *,
    nodes: int = 600,
    communities: int = 6,
    seed: int = 0,
    degree: float = 24.0,
    mixing: float = 0.15,
    tail: float = 2.5,
) -> GeneratedGraph:
    """A directed planted partition with heavy-tailed degrees, in which every node sends an arc.

    A node draws `degree` arcs on average, and a share `mixing` of them without regard to
    community. Repeats are dropped, so small graphs come out a little sparser. Expected degrees
    follow Pareto's law with index `tail`, up to √nodes times the least.
    """
    if communities < 1 or nodes < 2 * communities:
        raise InputError("a generated graph needs a community, and two nodes for each community")
    if not (degree >= 1 and 0 <= mixing <= 1):
        raise InputError("the degree must be at least 1, and the mixing between 0 and 1")
    if not tail > 1:
        raise InputError("the degrees' tail must be above 1, or they have no mean")
    random = np.random.default_rng(seed)
    # Nodes are numbered community by community here, and renamed at random on the way out.
    community = np.arange(nodes) * communities // nodes
    starts = np.searchsorted(community, np.arange(communities + 1))
    weight = np.minimum(1 + random.pareto(tail, nodes), np.sqrt(nodes))
    sources = np.repeat(np.arange(nodes), 1 + random.poisson((degree - 1) * weight / weight.mean()))

    # A node holds tickets in proportion to its weight, so drawing a target takes constant time.
    tickets = np.repeat(np.arange(nodes), np.rint(4 * weight).astype(np.intp))
    first_ticket = np.searchsorted(tickets, starts)
    anywhere = random.random(len(sources)) < mixing
    low = np.where(anywhere, 0, first_ticket[community[sources]])
    high = np.where(anywhere, len(tickets), first_ticket[community[sources] + 1])
    targets = tickets[random.integers(low, high)]
    loops = np.flatnonzero(sources == targets)
    is_first = sources[loops] == starts[community[sources[loops]]]
    targets[loops] += np.where(is_first, 1, -1)

    name = random.permutation(nodes)
    arcs = np.sort(name[sources] * nodes + name[targets])
    arcs = arcs[np.diff(arcs, prepend=-1) > 0]
    labels = community[np.argsort(name)]
    return GeneratedGraph(
        edges=write_lines(
            folder, "edges.csv", "source,target", pair_lines(*np.divmod(arcs, nodes))
        ),
        labels=write_lines(
            folder, "labels.csv", "node,label", pair_lines(np.arange(nodes), labels)
        ),
    )
