"""The collector's output: the clusters, how they are linked, and what each round did to them."""

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.placement import Placement
from veilmesh.protocols.builtin.clustering.plan import SURE
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.outputs import Clustering, ClusteringStage
from veilmesh.protocols.primitives.learning.labels import renumber

MOST_LINKED = 16  # clusters
LINK_DEVIATIONS = 3  # of its noise, below which a link is given as 0


class Outline:
    def __init__(self, placement: Placement, stars: Arcs) -> None:
        self._placement, self._stars = placement, stars
        self._stages: list[tuple[str, Integers, int]] = []
        self._likeliest, self._heard = placement.likeliest.copy(), np.zeros_like(placement.heard)

    def mark(self, name: str) -> None:
        """Record what has changed since the last mark."""
        now = self._placement
        moved = int(np.count_nonzero(self._heard & (self._likeliest != now.likeliest)))
        sure = np.bincount(now.likeliest[now.sureness > SURE], minlength=now.clusters)
        self._stages.append((name, sure, moved))
        self._likeliest, self._heard = now.likeliest.copy(), now.heard.copy()

    def clustering(self) -> Clustering:
        """Without a signal the clusters are a guess, and nothing is claimed for them."""
        placement = self._placement
        clusters = renumber(placement.likeliest)
        order = placement.likeliest[np.unique(clusters, return_index=True)[1]]
        confidence = placement.beliefs.max(axis=1) * placement.has_signal
        stages = [
            ClusteringStage(name=name, sure=(sure[order] * placement.has_signal).tolist(), moved=n)
            for name, sure, n in self._stages
        ]
        shares = _links(self._stars, clusters)[:MOST_LINKED, :MOST_LINKED]
        return Clustering(
            clusters=clusters.tolist(),
            confidence=confidence.round(3).tolist(),
            stages=stages,
            links=shares.round(3).tolist() if placement.has_signal else [],
        )


def _links(stars: Arcs, clusters: Integers) -> Floats:
    """The share of each cluster's arcs that go to each cluster, among the core."""
    count = int(clusters.max()) + 1
    senders, named = clusters[stars.users], clusters[stars.columns]
    ends = senders[stars.tails], named[stars.heads]
    reported = sparse.coo_array((np.ones(len(stars.tails)), ends), (count, count)).toarray()
    pairs = np.outer(np.bincount(senders, minlength=count), np.bincount(named, minlength=count))
    false = stars.false_chance * pairs
    true = (reported - false).clip(0)
    clear = true > LINK_DEVIATIONS * np.sqrt(false)
    shares: Floats = clear * true / true.sum(axis=1, keepdims=True).clip(1)
    return shares
