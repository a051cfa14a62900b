"""What the two baselines share: how they split their budgets, and what they publish.

The shares and counts were tuned on generated graphs.
"""

from veilmesh.protocols.builtin.clustering.settings import (
    DEGREE_SHARE,
    MAX_CLUSTERS,
    ClusteringSettings,
)
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.primitives.privacy.budget import remainder

RANDOM_GROUPS = 256
FIRST_SHARE = 0.65
FIRST_CLUSTERS = 16
FINAL_CLUSTERS = (2, 3, 4, 6, 8, 12, 16)


def lf_gdpr_budget(settings: ClusteringSettings) -> tuple[float, float]:
    """The epsilons of the degree and of the row."""
    return _split(settings.allowance, DEGREE_SHARE)


def ldpgen_budget(settings: ClusteringSettings) -> tuple[float, float]:
    """The epsilons of the two rounds."""
    return _split(settings.allowance, FIRST_SHARE)


def ldpgen_counts(settings: ClusteringSettings) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The numbers of clusters that k-means tries after each round."""
    if settings.clusters is None:
        return (FIRST_CLUSTERS,), FINAL_CLUSTERS
    asked = min(settings.clusters, MAX_CLUSTERS)
    return (max(asked, FIRST_CLUSTERS),), (asked,)


def _split(allowance: float, share: float) -> tuple[float, float]:
    return share * allowance, remainder(allowance, share * allowance)


def publish(party: Party, clusters: Integers) -> Clustering:
    """Neither method says how sure it is, so no confidence is claimed."""
    party.note(
        "This baseline cannot tell communities from noise, and gives clusters either way: every "
        "confidence is 0."
    )
    return Clustering(clusters=clusters.tolist(), confidence=[0.0] * len(clusters))
