"""Whom the forest learns from, whom it is tested on, and whom it places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.forest.features import Feature, features_of, for_tree
from veilmesh.protocols.builtin.mpa_frf.forest.histograms import MOST_LABELS
from veilmesh.protocols.builtin.mpa_frf.forest.tree import SMALLEST_NODE, Cut, Partner, Tree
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

    def tree_alone(self, cells: Indices, settings: MpaFrfSettings, random: Random) -> Tree:
        """With the partner's cells as one more feature of A's own, which every tree gets."""
        tree = self.tree(_Nobody(settings), settings, random)
        arranged = Feature(cells, is_numeric=False).arranged(settings.buckets, random)
        return replace(tree, own=np.vstack([tree.own, arranged]))


@dataclass(frozen=True)
class _Nobody:
    """A partner with no features."""

    settings: MpaFrfSettings

    async def histograms(self, level: int, nodes: Indices) -> Indices:
        return np.zeros((nodes.max() + 1, 0, self.settings.buckets, self.settings.groups), np.intp)

    async def go_left(self, level: int, nodes: Indices, cuts: Sequence[Cut]) -> Mask:
        raise AssertionError("it has no feature to split on")
