"""Clusters of the core, the users whose reports are decoded together."""

from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.builtin.clustering.blocks import BlockModel
from veilmesh.protocols.builtin.clustering.links import Links, find_links
from veilmesh.protocols.builtin.clustering.noise import Reporters
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.builtin.clustering.silhouette import best_split
from veilmesh.protocols.builtin.clustering.similarity import Embedding
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random

CANDIDATES = 5  # numbers of clusters that the silhouette compares
MERGING_PASSES = 4
GUESS_WEIGHT = 0.5  # the belief put in a split that may be only noise
# The fewer arcs a user has, the less it can tell related clusters apart. They are merged from
# an affinity in proportion to the mean degree, and never at one that chance could give.
RELATED_PER_DEGREE = 0.22
RELATED_PER_FRIEND = 0.09
LEAST_RELATED = 1.2
# Noise now and then passes its own edge, but not by far, and the split it gives keeps no arcs in.
SURE_PEAK = 1.15
LEAST_COHESION = 0.15


@dataclass(frozen=True)
class Core:
    users: Integers
    beliefs: Floats  # each member's probability of each cluster
    cohesion: float  # the share of arcs that stay in their cluster, beyond chance
    has_signal: bool


def undivided(members: Integers) -> Core:
    """One cluster: all that was asked for, or all that fewer than two answers allow."""
    return Core(members, np.ones((len(members), 1)), 0.0, has_signal=len(members) >= 2)


def link(arcs: Arcs, hint: Floats, reporters: Reporters) -> Links:
    """The links among those who answered. `hint` guesses every user's degree, up to a factor."""
    return find_links(*arcs.among_answerers(), hint[arcs.users], arcs.epsilon, reporters)


def candidate_counts(embedding: Embedding, asked: int) -> list[int]:
    """k communities give k − 1 signals, but noise hides some, and merging undoes an excess."""
    if asked:
        return [asked]
    most = embedding.points.shape[1] + 1
    fewest = min(max(embedding.signals * 8 // 5 + 1, 2), most)
    return sorted({round(count) for count in np.linspace(fewest, most, CANDIDATES).tolist()})


def related_affinity(mean_degree: float, undirected: bool) -> float:
    slope = RELATED_PER_FRIEND if undirected else RELATED_PER_DEGREE
    return max(slope * mean_degree, LEAST_RELATED)


def decode(
    members: Integers,
    links: Links,
    embedding: Embedding,
    mean_degree: float,
    asked: int,
    random: Random,
) -> Core:
    """Cluster the members. `asked` is the number of clusters wanted, or 0 to choose it."""
    counts = candidate_counts(embedding, asked)
    labels = best_split(embedding.points, embedding.weights, counts, random.child("split"))
    model = BlockModel(links, labels, random.child("blocks"))
    if embedding.signals:
        related = related_affinity(mean_degree, links.undirected)
        beliefs = _refine(model, None if asked else related)
        if beliefs.shape[1] > 1 and (embedding.peak > SURE_PEAK or model.cohesion > LEAST_COHESION):
            return Core(members, beliefs, model.cohesion, has_signal=True)
    # Sampling melts a split that may be only noise, yet it is the best guess there is.
    guess = np.eye(labels.max() + 1)[labels]
    beliefs = GUESS_WEIGHT * guess + (1 - GUESS_WEIGHT) * guess.mean(axis=0)
    return Core(members, beliefs, model.cohesion, has_signal=False)


def resume(start: Core, members: Integers, links: Links, random: Random) -> Core:
    """Carry the clusters of `start` over to slightly different members."""
    labels = np.zeros(len(members), np.int64)  # newcomers find their own in the first sweeps
    _, here, there = np.intersect1d(members, start.users, return_indices=True)
    labels[here] = start.beliefs.argmax(axis=1)[there]
    model = BlockModel(links, labels, random)
    beliefs = _refine(model, None)
    return Core(members, beliefs, model.cohesion, start.has_signal and beliefs.shape[1] > 1)


def _refine(model: BlockModel, related: float | None) -> Floats:
    """Beliefs over the clusters that keep a member. Without `related`, none are merged."""
    for _ in range(MERGING_PASSES):
        model.settle()
        if related is None or not model.merge(related):
            break
    beliefs = model.beliefs()
    beliefs = beliefs[:, np.unique(beliefs.argmax(axis=1))] + 1e-4  # later answers may overrule
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    return beliefs
