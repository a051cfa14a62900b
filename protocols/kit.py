"""All that a protocol in another package may import. These names keep working in later releases."""

from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.core.description import (
    SUM_KEYSERVER,
    Budget,
    Privacy,
    Protocol,
    PublicModel,
    Settings,
    check_ranges,
)
from veilmesh.protocols.core.errors import InputError, Invalid, Refused, RunFailed
from veilmesh.protocols.core.outputs import Clustering, ItemModel, Items, Profile, Recommendations
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER, Party, Request, Step, on
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.core.schemas import EDGES, PAIRS, RATINGS
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.core.task import Task, Truth, schema
from veilmesh.protocols.primitives.crypto.encrypted import Paillier, paillier_key
from veilmesh.protocols.primitives.neighbours import ask_neighbours, neighbours, on_neighbour
from veilmesh.protocols.primitives.privacy.clipped import GaussianNoise
from veilmesh.protocols.primitives.privacy.mechanisms import NoisyCounts, RandomisedEdges
from veilmesh.protocols.primitives.privacy.spending import rho_of, spend
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of
from veilmesh.protocols.primitives.secure_sum.plain import Sum, on_sum, secure_sum, sum_rho
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings, sum_privacy

__all__ = [
    "COLLECTOR",
    "EDGES",
    "KEYSERVER",
    "PAIRS",
    "RATINGS",
    "SUM_KEYSERVER",
    "Budget",
    "Clustering",
    "ClusteringSettings",
    "Done",
    "GaussianNoise",
    "InputError",
    "Invalid",
    "ItemModel",
    "Items",
    "Message",
    "NoisyCounts",
    "Paillier",
    "Party",
    "Privacy",
    "Profile",
    "Protocol",
    "PublicModel",
    "RandomisedEdges",
    "Recommendations",
    "Refused",
    "Request",
    "Rows",
    "RunFailed",
    "Settings",
    "Step",
    "Sum",
    "SumSettings",
    "Task",
    "Truth",
    "ask_neighbours",
    "check_ranges",
    "epsilon_of",
    "neighbours",
    "on",
    "on_neighbour",
    "on_sum",
    "paillier_key",
    "rho_of",
    "schema",
    "secure_sum",
    "spend",
    "sum_privacy",
    "sum_rho",
]
