"""LDPGen (Qin et al.): noisy counts into random groups, k-means, and the same into its clusters."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from veilmesh.protocols.builtin.clustering import costs
from veilmesh.protocols.builtin.clustering.baselines.common import (
    RANDOM_GROUPS,
    ldpgen_budget,
    ldpgen_counts,
    publish,
)
from veilmesh.protocols.builtin.clustering.queries import Counts, Grouping, Queries
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.builtin.clustering.silhouette import best_split
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.randomness import Random


async def collector(party: Party, settings: ClusteringSettings, catalogue: None) -> Clustering:
    return await inquire(party, Queries(party), settings)


async def inquire(party: Party, queries: Queries, settings: ClusteringSettings) -> Clustering:
    users = len(party.run.users)
    everyone = np.arange(users)
    labels: Integers = party.random("groups").permutation(users) % RANDOM_GROUPS
    for name, epsilon, counts in zip(
        ("random groups", "clusters"), ldpgen_budget(settings), ldpgen_counts(settings), strict=True
    ):
        groups = int(labels.max()) + 1
        party.progress(f"asking for noisy counts into {groups} {name}")
        grouping = Grouping(everyone, everyone, labels, groups)
        (answers,) = await queries.counts(name, [grouping], epsilon)
        labels = await party.offload(
            partial(_k_means, answers, users, counts, party.random(name)),
            costs.split(len(answers.users), groups, counts),
        )
    return publish(party, labels)


def _k_means(answers: Counts, users: int, counts: Sequence[int], random: Random) -> Integers:
    """Cluster the directions of the counts: their lengths would sort users by degree alone."""
    points = answers.counts.clip(0)
    lengths = np.linalg.norm(points, axis=1)
    points /= lengths[:, None] + 1e-12
    labels = np.zeros(users, np.int64)  # whoever did not answer joins the largest cluster
    labels[answers.users] = best_split(points, lengths + 1e-6, counts, random)
    return labels
