"""Modelled CPU seconds, for the virtual clock and for estimates.

Each formula is a least-squares fit to runs on graphs of 200 to 82,000 nodes, on an AMD EPYC core.
"""

from collections.abc import Sequence

from veilmesh.protocols.builtin.clustering.silhouette import sample_size


def edges_answer(false_arcs: float) -> float:
    return 5e-5 + 7e-8 * false_arcs


def counts_answer(groups: int) -> float:
    return 2.8e-5 + 1.3e-7 * groups


def read_edges(reports: int, arcs: float) -> float:
    return 4.5e-6 * reports + 2.2e-8 * arcs


def read_counts(reports: int, groups: int) -> float:
    return reports * (2.5e-7 + 2.5e-8 * groups)


def links(members: int, arcs: float) -> float:
    return 1e-6 * members + 1.8e-7 * arcs * (1 + arcs / 1e6)


def screening(members: int, arcs: float) -> float:
    """Rows are compared in pairs, up to a thousand of them."""
    return 5e-8 * min(members, 1000) ** 2 + 2e-7 * arcs


def embedding(members: int, links: float) -> float:
    """The solver slows on a large core, whose spectrum is crowded and outgrows the cache."""
    return 3.5e-5 * members + 7e-7 * links * (1 + links / 5e5)


def split(points: int, dimensions: int, counts: Sequence[int]) -> float:
    return sample_size(points) * (7.5e-7 * sum(counts) + 4.2e-7 * dimensions * len(counts))


def block_model(members: int, links: float, clusters: int) -> float:
    return 0.025 + 1e-6 * links + clusters * (1.5e-6 * members + 9e-8 * links)


def consensus(members: int, counts: Sequence[int]) -> float:
    """Trial chains for each of the `counts` of labels, and then about as many sweeps again."""
    sweeps = 96 * len(counts) + 550
    return sweeps * (2e-4 + 1.2e-9 * members**2 + 1e-8 * members * max(counts))


def count_evidence(users: int, asked: int, clusters: int) -> float:
    return 1e-3 + clusters * (3e-9 * users + 6e-8 * asked)


def arc_evidence(columns: int, arcs: float, clusters: int) -> float:
    return 4.7e-6 * columns + 3.5e-9 * arcs * clusters


def calibration(users: int, arcs: float) -> float:
    return 2e-6 * users + 2.7e-8 * arcs


def louvain(users: int, ties: float) -> float:
    return 3.5e-5 * users + 9e-7 * ties
