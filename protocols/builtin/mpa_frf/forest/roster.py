"""Whom the forest learns from, whom it is tested on, and whom it places."""

from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.forest.features import Feature, features_of, for_tree
from veilmesh.protocols.builtin.mpa_frf.forest.histograms import MOST_LABELS
from veilmesh.protocols.builtin.mpa_frf.forest.tree import SMALLEST_NODE, Partner, Tree
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Floats, Indices, Mask
from veilmesh.protocols.core.randomness import Random

_HELD_OUT = 0.25  # of the shared active users
_SAMPLED = 0.7  # of the labelled users, for each tree


@dataclass(frozen=True)
class Roster:
    """Arrays have an entry for each shared user."""

    clusters: Indices  # -1 for a sparse user
    labelled: Mask  # the other active users are held out, and pass for sparse ones
    features: list[Feature]  # A's own

    @classmethod
    def of(
        cls, clusters: Indices, own: Floats, settings: MpaFrfSettings, random: Random
    ) -> "Roster":
        active = np.flatnonzero(clusters >= 0)
        kept = min(len(active) - int(_HELD_OUT * len(active)), MOST_LABELS)
        labelled = np.zeros(len(clusters), bool)
        labelled[active[random.permutation(len(active))[:kept]]] = True
        columns = own.T.tolist() if settings.own_features else []
        return cls(clusters, labelled, features_of(columns, settings.buckets))

    @property
    def can_learn(self) -> bool:
        return int(_SAMPLED * self.labelled.sum()) >= 2 * SMALLEST_NODE

    def tree(self, partner: Partner, settings: MpaFrfSettings, random: Random) -> Tree:
        rows = np.flatnonzero(self.labelled)
        rows = rows[random.permutation(len(rows))[: int(_SAMPLED * len(rows))]]
        labels = np.full(len(self.clusters), -1)
        labels[rows] = self.clusters[rows]
        own = for_tree(self.features, len(labels), settings.buckets, random)
        return Tree(
            labels, ~self.labelled, own, partner,
            settings.groups, settings.buckets, settings.vertical_depth,
        )  # fmt: skip
