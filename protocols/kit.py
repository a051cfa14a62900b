"""All that a protocol in another package may import. These names keep working in later releases."""

from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.core.description import Budget, Privacy, Protocol, Settings, check_ranges
from veilmesh.protocols.core.errors import InputError, Invalid, Refused
from veilmesh.protocols.core.outputs import Clustering, ItemModel, Items, Profile, Recommendations
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER, Party, Request, Step, on
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.core.schemas import EDGES, PAIRS, RATINGS
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.privacy.mechanisms import NoisyCounts, RandomisedEdges

__all__ = [
    "COLLECTOR",
    "EDGES",
    "KEYSERVER",
    "PAIRS",
    "RATINGS",
    "Budget",
    "Clustering",
    "ClusteringSettings",
    "Done",
    "InputError",
    "Invalid",
    "ItemModel",
    "Items",
    "Message",
    "NoisyCounts",
    "Party",
    "Privacy",
    "Profile",
    "Protocol",
    "RandomisedEdges",
    "Recommendations",
    "Refused",
    "Request",
    "Rows",
    "Settings",
    "Step",
    "check_ranges",
    "on",
]
