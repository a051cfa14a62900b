"""LF-GDPR (Ye et al.): a noisy degree and a randomised whole row, then Louvain.

Louvain runs on calibrated modularity: the arcs inside a cluster are those reported, less those
that flips explain, and the degrees are estimates.
"""

from functools import partial

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering import costs, degrees
from veilmesh.protocols.builtin.clustering.baselines.common import lf_gdpr_budget, publish
from veilmesh.protocols.builtin.clustering.noise import count_variance, flip_chance
from veilmesh.protocols.builtin.clustering.queries import Counts, Queries
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.louvain import ModularityMatrix, at_most, communities


async def collector(party: Party, settings: ClusteringSettings, catalogue: None) -> Clustering:
    return await inquire(party, Queries(party), settings)


async def inquire(party: Party, queries: Queries, settings: ClusteringSettings) -> Clustering:
    users = len(party.run.users)
    try:
        settings.check_size(users)  # a standing cluster has no launcher to do this first
    except InputError as error:
        raise RunFailed(str(error)) from None
    epsilon_degree, epsilon_rows = lf_gdpr_budget(settings)
    party.progress("asking for noisy degrees")
    counted = await queries.degrees("degrees", epsilon_degree)
    party.progress(f"collecting whole rows from {users} nodes")
    answered, reports = await queries.rows("rows", epsilon_rows)
    party.progress(f"running Louvain on {reports.nnz} reported arcs")
    surplus = await party.offload(
        partial(calibrate, reports, answered, counted, settings),
        costs.calibration(users, reports.nnz),
    )
    clusters = await party.offload(
        partial(_cluster, surplus, settings.clusters, party.random("louvain")),
        costs.louvain(users, surplus.ties.nnz),
    )
    return publish(party, clusters)


def calibrate(
    reports: sparse.csr_array, answered: Integers, counted: Counts, settings: ClusteringSettings
) -> ModularityMatrix:
    """The reported arcs, beside those that flips and estimated degrees explain."""
    epsilon_degree, epsilon_rows = lf_gdpr_budget(settings)
    users, flip = reports.shape[0], flip_chance(epsilon_rows)
    speaks, false = np.zeros(users), flip
    speaks[answered] = 1
    named = np.ones(users)
    reports = reports - sparse.diags_array(reports.diagonal(), dtype=reports.dtype)
    if settings.undirected:
        # A friendship that both ends report tells far more than the two reports added up.
        reports, false, named = reports.multiply(reports.T), flip**2, speaks
    lift = 1 - 2 * flip  # what a true arc adds to the chance of a report, in either case
    variance = users * false * (1 - false) / lift**2

    # A row and a noisy degree both tell of an out-degree; each counts by its precision.
    from_rows = (reports.sum(axis=1) - false * speaks * (named.sum() - 1)) / lift
    weighted, precision = speaks * from_rows / variance, speaks / variance
    weighted[counted.users] += counted.counts[:, 0] / count_variance(epsilon_degree)
    precision[counted.users] += 1 / count_variance(epsilon_degree)
    sent = np.zeros(users)
    sent[answered] = degrees.from_totals(
        weighted[answered] / precision[answered], 1 / precision.max(), np.ones(len(answered))
    )
    received = sent
    if not settings.undirected:
        from_columns = (reports.sum(axis=0) - false * (len(answered) - speaks)) / lift
        received = degrees.from_totals(from_columns, variance, np.where(speaks, sent, sent.mean()))
    return ModularityMatrix.of(
        reports,
        np.column_stack([lift * sent / received.sum(), false * speaks]),
        np.column_stack([received, named]),
    )


def _cluster(surplus: ModularityMatrix, most: int | None, random: Random) -> Integers:
    clusters = communities(surplus, random)
    return clusters if most is None else at_most(most, surplus, clusters)
