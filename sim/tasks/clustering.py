"""Clustering the nodes of a graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import LABELS
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.learning.louvain import ModularityMatrix, communities
from veilmesh.sim import generate
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import CURVE_TITLE, Absent, Picture
from veilmesh.sim.results.summary import Scored
from veilmesh.sim.tasks import SideInputs, cluster_picture, sketches
from veilmesh.sim.tasks.base import Scores, Task
from veilmesh.sim.tasks.cluster_metrics import agreement, modularity, modularity_score
from veilmesh.sim.tasks.uncertainty import Metrics

UNLABELLED = -1
_LOUVAIN_STARTS = 5
_LOUVAIN_NODES = 10_000  # over all its starts: a large graph depends less on luck, and gets one


class ClusteringTask(Task):
    """Nodes are numbered in the order of their ids, so no score depends on the order of rows."""

    small_sizes, large_sizes = (300, 1200), (8000, 80_000)
    published = Clustering

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        self._undirected: bool = self._settings.undirected
        self.users = sorted({*data.columns["source"], *data.columns["target"], *data.nodes})
        self._settings.check_size(len(self.users))
        self._index = {node: at for at, node in enumerate(self.users)}
        if data.undirected and not self._settings.undirected:
            data = data.both_ways()
        self.table, self._arcs = self._simple_graph(data, self._settings.undirected)
        self._truth = np.full(len(self.users), UNLABELLED)
        if side.labels is not None:
            self._match_labels(read_table(side.labels, LABELS))

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        users = users or 600
        graph = generate.graph(folder, nodes=users, communities=min(6, users // 4))
        return {"data": graph.edges, "labels": graph.labels}

    @classmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        rows = list(zip(users, published.clusters, published.confidence, strict=True))
        return Output(filename="clusters.csv", header=("node", "cluster", "confidence"), rows=rows)

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        """Scores cover the roster alone, which a standing cluster may have cut."""
        nodes = np.array([self._index[user] for user in users])
        order = np.argsort(nodes)
        nodes, found = nodes[order], np.array(published.clusters)[order]
        arcs, truth = self._arcs[nodes][:, nodes], self._truth[nodes]
        labelled = truth != UNLABELLED
        reference = best_louvain(arcs, Random.from_seed(self._seed, "louvain"))

        def metrics(clusters: Integers) -> Metrics:
            structure = {"modularity": modularity_score(arcs, clusters)}
            if labelled.any():
                return agreement(truth[labelled], clusters[labelled]) | structure
            agreed = agreement(reference, clusters)
            return structure | {f"louvain_{name}": score for name, score in agreed.items()}

        notes = list(self._notes)
        if absent := len(self.users) - len(nodes):
            notes.append(f"Nodes left out of every score for not being in the run: {absent:,}.")
        scored = nodes[labelled] if labelled.any() else nodes
        baselines = {"one-cluster": np.zeros_like(found), "louvain": reference}
        baselines |= self._without_noise(notes, arcs, Random.from_seed(self._seed, "no noise"))
        return Scores(
            own=metrics(found),
            rivals={name: metrics(clusters) for name, clusters in baselines.items()},
            users=[self.users[node] for node in scored],
            scored=Scored(unit="node", count=len(scored)),
            notes=notes,
        )

    @classmethod
    def output_pictures(cls, published: Any) -> list[Picture]:
        return [cluster_picture.draw(published)]

    def pictures(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> list[Picture]:
        nodes = np.array([self._index[user] for user in users])
        arcs, clusters = self._arcs[nodes][:, nodes], np.array(published.clusters)
        return [
            Absent(title=CURVE_TITLE, reason="Only the final clusters are scored."),
            sketches.density(arcs, clusters, self._undirected),
        ]

    def _simple_graph(self, data: Table, undirected: bool) -> tuple[Table, sparse.csr_array]:
        """The rows without loops and repeats, and their matrix of arcs."""
        size = len(self.users)
        tails, heads = (
            np.fromiter(map(self._index.__getitem__, data.columns[end]), np.int64, len(data))
            for end in ("source", "target")
        )
        if undirected:
            tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
        proper = np.flatnonzero(tails != heads)
        kept = proper[np.unique((tails * size + heads)[proper], return_index=True)[1]]
        repeat = "repeated friendship" if undirected else "repeated arc"
        dropped = Counter(data.dropped) + Counter(
            {"self-loop": len(data) - len(proper), repeat: len(proper) - len(kept)}
        )
        arcs = sparse.csr_array((np.ones(len(kept)), (tails[kept], heads[kept])), (size, size))
        table = replace(
            data if len(kept) == len(data) else data.take(np.sort(kept).tolist()),
            dropped=dict(dropped),
            nodes=self.users,
            undirected=undirected,
        )
        return table, arcs + arcs.T if undirected else arcs

    def _match_labels(self, listed: Table) -> None:
        """Record each node's label as a number."""
        self._notes += listed.notes
        label_of = dict(zip(listed.columns["node"], listed.columns["label"], strict=True))
        nodes = [node for node in self.users if node in label_of]
        if not nodes:
            raise InputError(
                f"{listed.where(0)}: {listed.columns['node'][0]!r} is not a "
                f"node of {self.table.source}, and nor is any other id in the file"
            )
        if strangers := len(label_of) - len(nodes):
            self._notes.append(
                f"Ids in {listed.source} that are not in the graph were ignored: {strangers:,}."
            )
        if unlabelled := len(self.users) - len(nodes):
            self._notes.append(
                f"Nodes left out of AMI and ARI for want of a label: {unlabelled:,}."
            )
        labels = np.unique([label_of[node] for node in nodes], return_inverse=True)[1]
        self._truth[[self._index[node] for node in nodes]] = labels


def best_louvain(arcs: sparse.csr_array, random: Random) -> Integers:
    """The start that reaches the highest modularity, so that one unlucky start sets no low bar."""
    starts = min(max(_LOUVAIN_NODES // arcs.shape[0], 1), _LOUVAIN_STARTS)
    return max((louvain(arcs, random) for _ in range(starts)), key=partial(modularity, arcs))


def louvain(arcs: sparse.csr_array, random: Random) -> Integers:
    """Louvain on the directed modularity of the true graph."""
    sent, received = arcs.sum(axis=1), arcs.sum(axis=0)
    expected = sent[:, None] / max(sent.sum(), 1), received[:, None]
    return communities(ModularityMatrix.of(arcs, *expected), random)
