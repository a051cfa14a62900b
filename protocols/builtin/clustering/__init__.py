"""Clustering of a directed graph under Edge-LDP."""

from dataclasses import replace

from veilmesh.protocols.builtin.clustering.settings import (
    ClusteringSettings,
    DgcSettings,
    WholeRowSettings,
)
from veilmesh.protocols.core.description import Budget, Privacy, Protocol
from veilmesh.protocols.core.schemas import EDGES


def _owners(settings: ClusteringSettings) -> tuple[str, ...]:
    return ("source", "target") if settings.undirected else ("source",)


def _one_end(settings: ClusteringSettings) -> bool:
    return settings.reporters == "one end"


def _privacy(settings: ClusteringSettings) -> Privacy:
    local = Privacy(
        guarantee="edge-ldp",
        unit="one friendship" if settings.undirected else "one arc",
        leaks=(
            "Node ids, and who took part in each round, are public. Where the ids are read from "
            "the edge file, being listed shows that a node has an arc.",
            "The guarantee covers one arc at a time: a user's rough degree and cluster are "
            "revealed by design.",
            "The guarantee covers what answers say, not when they arrive: the time that a "
            "terminal takes grows slightly with its true degree.",
        ),
        budget=Budget(unit="arc", allowance=settings.allowance, reports=settings.reports),
        trusts=(),
    )
    if not _one_end(settings):
        return local
    trust = (
        "The key server is trusted to let only one end report each friendship. If it sides with "
        f"the collector, both ends can be asked, and epsilon is {2 * settings.epsilon:g}.",
        "The key server learns who is asked about whom in each round, and no answer.",
    )
    return replace(
        local, leaks=(*trust, *local.leaks), weaknesses=("one-end",), trusts=("keyserver",)
    )


DGC_LDP: Protocol[ClusteringSettings] = Protocol(
    name="dgc-ldp",
    summary="Cluster a directed graph whose users each keep their own arcs, under Edge-LDP",
    task="clustering",
    settings=DgcSettings,
    schema=EDGES,
    owners=_owners,
    privacy=_privacy,
    roster="index",
    terminal="veilmesh.protocols.builtin.clustering.terminal:terminal",
    collector="veilmesh.protocols.builtin.clustering.collector:collector",
    keyserver="veilmesh.protocols.builtin.clustering.keyserver:keyserver",
    needs_keyserver=_one_end,
)

LF_GDPR = replace(
    DGC_LDP,
    name="lf-gdpr",
    summary="A baseline for dgc-ldp: randomised whole rows, then Louvain on calibrated modularity",
    settings=WholeRowSettings,
    collector="veilmesh.protocols.builtin.clustering.baselines.lf_gdpr:collector",
    keyserver=None,
)

LDPGEN = replace(
    DGC_LDP,
    name="ldpgen",
    summary="A baseline for dgc-ldp: two rounds of noisy counts into groups, each with k-means",
    settings=ClusteringSettings,
    collector="veilmesh.protocols.builtin.clustering.baselines.ldpgen:collector",
    keyserver=None,
)
