"""One tree, grown a level at a time by the organisation that has the labels.

Arrays have an entry for each shared user. Node n's children are 2n and 2n + 1 on the next level,
and -1 is no node. Users to be placed go down the tree as it grows, so no tree is ever stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Indices, Mask
from veilmesh.protocols.core.errors import Invalid

SMALLEST_NODE = 5  # labelled users; the partner gives no histogram of fewer
_ONE_VOTE = 1 << 20  # votes are integers, so that their order of addition is immaterial


class Cut(NamedTuple):
    feature: int
    last: int  # the last bucket that goes left


class Partner(Protocol):
    """The other organisation's features, as one tree sees them. Nodes are numbered from 0."""

    async def histograms(self, level: int, nodes: Indices) -> Indices:
        """Counts by node, feature, bucket and group."""

    async def go_left(self, level: int, nodes: Indices, cuts: Sequence[Cut]) -> Mask:
        """For each user who is in a node."""


def go_left(columns: Indices, nodes: Indices, cuts: Sequence[Cut]) -> Mask:
    rows = np.flatnonzero(nodes >= 0)
    features, lasts = np.array(cuts, np.intp).reshape(-1, 2)[nodes[rows]].T
    left: Mask = columns[features, rows] <= lasts
    return left


def best_cut(histogram: Indices) -> Cut | None:
    """By Gini impurity. Ties go to the first feature, and then to the first bucket."""
    if not len(histogram):
        return None
    total = histogram[0].sum(axis=0)
    left = histogram.cumsum(axis=1)
    right = total - left
    gain = _purity(left) + _purity(right) - _purity(total)
    gain[np.minimum(left.sum(axis=2), right.sum(axis=2)) < SMALLEST_NODE] = 0
    feature, last = np.unravel_index(gain.argmax(), gain.shape)
    return Cut(int(feature), int(last)) if gain[feature, last] > 1e-9 else None


def _purity(counts: Indices) -> NDArray[np.float64]:
    purity: NDArray[np.float64] = (counts**2).sum(axis=-1) / np.maximum(counts.sum(axis=-1), 1)
    return purity


@dataclass(frozen=True)
class Tree:
    labels: Indices  # the group of each user whom this tree learns from, and -1 for the rest
    to_place: Mask
    own: Indices  # the buckets of this organisation's features. They come before the partner's
    partner: Partner
    groups: int
    buckets: int
    depth: int

    async def votes(self) -> Indices:
        """For each user to place, the groups' shares in their leaf."""
        nodes = np.where(self.to_place | (self.labels >= 0), 0, -1)
        votes = np.zeros((len(nodes), self.groups), np.intp)
        totals, theirs = self._counts(nodes, 1), dict[int, Indices]()
        for level in range(self.depth + 1):
            sizes, here = totals.sum(axis=1), nodes >= 0
            votes[here] = (totals * _ONE_VOTE // np.maximum(sizes, 1)[:, None])[nodes[here]]
            mixed = np.flatnonzero((sizes >= 2 * SMALLEST_NODE) & (totals.max(axis=1) < sizes))
            if level == self.depth or not len(mixed):
                break
            theirs = await self._ask(level, nodes, mixed.tolist(), totals, theirs)
            own = self._own_histograms(nodes, len(totals))
            both = {node: np.concatenate([own[node], theirs[node]]) for node in mixed.tolist()}
            cuts = {node: cut for node in both if (cut := best_cut(both[node]))}
            nodes = await self._descend(level, nodes, cuts)
            totals = self._counts(nodes, 2 * len(totals))
            for node, (feature, last) in cuts.items():
                if (totals[2 * node] != both[node][feature, : last + 1].sum(axis=0)).any():
                    raise Invalid("the partner's split disagrees with its histogram")
        return votes[self.to_place]

    def _counts(self, cells: Indices, size: int) -> Indices:
        counted = (cells >= 0) & (self.labels >= 0)
        places = cells[counted] * self.groups + self.labels[counted]
        return np.bincount(places, minlength=size * self.groups).reshape(size, self.groups)

    def _own_histograms(self, nodes: Indices, width: int) -> Indices:
        counts = [self._counts(nodes * self.buckets + it, width * self.buckets) for it in self.own]
        shape = (len(self.own), width, self.buckets, self.groups)
        return np.array(counts, np.intp).reshape(shape).swapaxes(0, 1)

    async def _ask(
        self,
        level: int,
        nodes: Indices,
        wanted: list[int],
        totals: Indices,
        parents: dict[int, Indices],
    ) -> dict[int, Indices]:
        """Only the smaller of two siblings is asked for. The other is the rest of their parent."""
        sizes = totals.sum(axis=1)
        asked = [0]
        if level:
            asked = sorted({min(n, n ^ 1, key=lambda it: (sizes[it], it)) for n in wanted})
        members = np.where(self.labels >= 0, _renumbered(nodes, asked), -1)
        found = dict(zip(asked, await self.partner.histograms(level, members), strict=True))
        if level:
            found |= {node ^ 1: parents[node >> 1] - found[node] for node in asked}
        for node, histogram in found.items():
            if (histogram < 0).any() or (histogram.sum(axis=1) != totals[node]).any():
                raise Invalid("the partner's histogram does not add up to its node")
        return found

    async def _descend(self, level: int, nodes: Indices, cuts: dict[int, Cut]) -> Indices:
        mine = len(self.own)
        own = {node: cut for node, cut in cuts.items() if cut.feature < mine}
        theirs = {n: Cut(cut.feature - mine, cut.last) for n, cut in cuts.items() if n not in own}
        below = np.full(len(nodes), -1)
        members = _renumbered(nodes, [*own])
        below[members >= 0] = 2 * nodes[members >= 0] + ~go_left(self.own, members, [*own.values()])
        if theirs:
            members = _renumbered(nodes, [*theirs])
            left = await self.partner.go_left(level, members, [*theirs.values()])
            below[members >= 0] = 2 * nodes[members >= 0] + ~left
        return below


def _renumbered(nodes: Indices, chosen: Sequence[int]) -> Indices:
    """Each user's node as a place in `chosen`."""
    places = np.full(nodes.max() + 2, -1)  # the spare last entry is for no node
    places[list(chosen)] = range(len(chosen))
    return places[nodes]
