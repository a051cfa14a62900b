"""The output of a baseline."""

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party


def publish(party: Party, clusters: Integers) -> Clustering:
    """Neither method says how sure it is, so no confidence is claimed."""
    party.note(
        "This baseline cannot tell communities from noise, and gives clusters either way: every "
        "confidence is 0."
    )
    return Clustering(clusters=clusters.tolist(), confidence=[0.0] * len(clusters))
