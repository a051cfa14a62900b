"""Made-up data with a known structure, for the demo, tests and benchmarks."""

from veilmesh.sim.generate.courses import GeneratedRatings, choices, ratings
from veilmesh.sim.generate.files import GeneratedSplit
from veilmesh.sim.generate.graphs import GeneratedGraph, graph
from veilmesh.sim.generate.orders import sequences
from veilmesh.sim.generate.visits import checkins

__all__ = [
    "GeneratedGraph",
    "GeneratedRatings",
    "GeneratedSplit",
    "checkins",
    "choices",
    "graph",
    "ratings",
    "sequences",
]
