"""Planted graphs, and runs of the protocol on them."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from tests.harness import play, table_of
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.protocols.core.outputs import Clustering


@dataclass(frozen=True)
class Graph:
    """Node ids are zero-padded numbers, so a node's number is its place in the roster."""

    tails: np.ndarray
    heads: np.ndarray
    labels: np.ndarray

    def play(self, protocol=DGC_LDP, *, epsilon=4.0, undirected=False, clusters=None, **options):
        users = [f"{node:05}" for node in range(len(self.labels))]
        table = table_of(
            source=[users[node] for node in self.tails], target=[users[node] for node in self.heads]
        )
        own = {"one_end": True} if options.pop("one_end", False) else {}
        settings = protocol.settings(
            epsilon=epsilon, undirected=undirected, clusters=clusters, **own
        )
        return play(protocol, settings, table, users, **options)

    def ami(self, played, among=slice(None)):
        return adjusted_mutual_info_score(self.labels[among], clusters_of(played)[among])


def clusters_of(played):
    return np.array(played.published(Clustering).clusters)


def confidence_of(played):
    return np.array(played.published(Clustering).confidence)


def planted(nodes, communities, degree, *, mixing=0.2, skew=0.5, senders=1.0):
    """Pareto degrees and uneven communities. Only the first share `senders` of nodes send."""
    random = np.random.default_rng(0)

    def draw(weights, count):
        return random.choice(len(weights), count, p=weights / weights.sum())

    labels = draw(np.arange(1.0, communities + 1) ** -skew, nodes)
    weight = np.minimum(1 + random.pareto(1.5, nodes), np.sqrt(nodes))
    tails = draw(weight * (np.arange(nodes) < senders * nodes), nodes * degree)
    heads = draw(weight, len(tails))
    stays = random.random(len(tails)) > mixing
    for community in np.unique(labels):
        inside = stays & (labels[tails] == community)
        heads[inside] = draw(weight * (labels == community), inside.sum())
    return Graph(tails, heads, labels)
