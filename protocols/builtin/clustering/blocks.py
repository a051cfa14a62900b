"""A degree-corrected block model of the core's noisy links, fitted by Gibbs sampling.

Users in clusters k and l have `affinity[k, l]` times the true links that their degrees explain.
Sampling, unlike climbing, lets a split that only fits noise dissolve, and the share of samples
in which a user joins a cluster is a probability.
"""

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.links import Links
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.labels import renumber, softmax, sums, totals

# Links are binned by their chance of being real, so that a sweep counts them and does no more.
LEVEL_BOUNDS = np.array([0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
LEVELS = len(LEVEL_BOUNDS) + 1
PRIOR_LINKS = 1.5  # pulls an affinity towards what is usual for its kind, inside or between
POOLING = 0.25  # of the affinities between clusters; with none, clusters drift into roles
FRIENDS_POOLING = 1.0  # among friendships they drift more readily, into hubs and their followers
MOVING_SHARE = 0.6  # were everyone to move at once, two neighbours could swap for ever
SETTLING_SWEEPS = 20
AVERAGED_SWEEPS = 30
ALIKE = 0.45  # affinity between two clusters, over that inside them, from which they are one


class BlockModel:
    def __init__(self, links: Links, labels: Integers, random: Random) -> None:
        self._links, self._random = links, random
        self._pooling = FRIENDS_POOLING if links.undirected else POOLING
        own = np.concatenate([links.first, links.second])
        order = np.argsort(own.astype(np.min_scalar_type(links.size)), kind="stable")  # by radix
        self._other = np.concatenate([links.second, links.first])[order]
        self._bounds = np.searchsorted(own[order], np.arange(links.size + 1)).astype(np.int32)
        self._ones = np.ones(len(own))
        of_link = np.searchsorted(LEVEL_BOUNDS, links.real)
        level, real = np.tile(of_link, 2)[order], np.tile(links.real, 2)[order]
        self._link_level, self._level = of_link.astype(np.int32), level.astype(np.int32)
        mean_real = sums(level, real, LEVELS) / sums(level, None, LEVELS).clip(1)
        self._real = mean_real[:, None, None]
        self._relabel(labels)

    @property
    def clusters(self) -> int:
        return len(self.affinity)

    @property
    def cohesion(self) -> float:
        """The share of true links that stay in their cluster, beyond those that chance keeps."""
        explained = self._explained()
        chance = np.trace(explained) / explained.sum()
        inside = np.trace(explained * self.affinity) / (explained * self.affinity).sum()
        return float((inside - chance) / max(1 - chance, 1e-9))

    def settle(self) -> None:
        for _ in range(SETTLING_SWEEPS):
            self._sweep()
        self._relabel(self.labels)

    def merge(self, related: float) -> bool:
        """Join clusters that are alike, or whose affinity passes `related`. True if any were."""
        before = self.clusters
        while self.clusters > 2:
            inside = np.diag(self.affinity)
            likeness = np.triu(self.affinity / np.sqrt(np.outer(inside, inside)), 1)
            likeness[(likeness < ALIKE) & (self.affinity < related)] = 0
            if not likeness.any():
                break
            kept, joined = np.unravel_index(likeness.argmax(), likeness.shape)
            self._relabel(np.where(self.labels == joined, kept, self.labels))
        return self.clusters < before

    def beliefs(self) -> Floats:
        """Each user's probability of each cluster."""
        total = np.zeros((self._links.size, self.clusters))
        for _ in range(AVERAGED_SWEEPS):
            total += self._sweep()
        return total / AVERAGED_SWEEPS

    def _relabel(self, labels: Integers) -> None:
        self.labels = renumber(labels)
        self.affinity = np.ones((self.labels.max() + 1,) * 2)
        self._fit_affinity(steps=40)

    def _sweep(self) -> Floats:
        """Draw new labels for some users, and return everyone's odds given the others."""
        links, size = self._links, self._links.size
        cells = LEVELS * self.clusters
        cell = self.labels.astype(np.int32).take(self._other)  # a sweep is bound by memory
        cell += self._level * self.clusters
        seen = sparse.csr_array((self._ones, cell, self._bounds), (size, cells))
        pooled = self.affinity + self._pooling * (self._between - self.affinity)
        affinity = np.where(np.eye(self.clusters), self.affinity, pooled)
        gain = np.log(1 + self._real * (affinity - 1)).reshape(cells, self.clusters)
        others = links.left @ self._totals(links.right).T @ affinity
        others -= (links.left * links.right).sum(axis=1)[:, None] * affinity[self.labels]
        # Links are coin flips, whose variance is below that of the Poisson counts modelled here.
        evidence = (seen @ gain - others) / (1 - links.noise)
        odds = softmax(evidence + np.log(sums(self.labels, None, self.clusters) + 0.5))
        drawn = (odds.cumsum(axis=1)[:, :-1] < self._random.uniform(size)[:, None]).sum(axis=1)
        self.labels = np.where(self._random.uniform(size) < MOVING_SHARE, drawn, self.labels)
        self._fit_affinity(steps=10)
        return odds

    def _fit_affinity(self, steps: int) -> None:
        """EM, in which the hidden fact is whether each link is real."""
        links, clusters, labels = self._links, self.clusters, self.labels.astype(np.int32)
        cell = self._link_level * clusters**2
        cell += (labels * clusters).take(links.first)
        cell += labels.take(links.second)
        seen = sums(cell.astype(np.int64), None, LEVELS * clusters**2)
        seen = seen.reshape(-1, clusters, clusters)
        seen = seen + seen.transpose(0, 2, 1)
        explained = self._explained()
        inside = np.eye(clusters, dtype=np.bool_)
        volume = explained.sum(axis=1) / explained.sum()
        for _ in range(steps):
            boosted = self._real * self.affinity
            true = (seen * boosted / (1 - self._real + boosted)).sum(axis=0)
            between = (true[~inside].sum() + 0.5) / (explained[~inside].sum() + 0.5)
            # A small cluster that keeps the same share of its links has a higher affinity.
            usual = np.where(inside, between + max(1 - between, 0) / volume.clip(0.01), between)
            self.affinity = (true + PRIOR_LINKS) / (explained + PRIOR_LINKS / usual)
        self._between = between

    def _explained(self) -> Floats:
        """The true links between each two clusters that degrees explain."""
        links = self._links
        loops = sums(self.labels, (links.left * links.right).sum(axis=1), self.clusters)
        explained: Floats = self._totals(links.left) @ self._totals(links.right).T - np.diag(loops)
        return explained.clip(1e-12)

    def _totals(self, values: Floats) -> Floats:
        return totals(self.labels, values, self.clusters)
