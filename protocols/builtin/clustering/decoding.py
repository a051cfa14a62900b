"""From the core's reports to its clusters, without the reports that are not believed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from veilmesh.protocols.builtin.clustering import consensus, core, costs, screening
from veilmesh.protocols.builtin.clustering.degrees import Degrees
from veilmesh.protocols.builtin.clustering.pairs import Pairs
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.builtin.clustering.settings import MAX_CLUSTERS, DgcSettings
from veilmesh.protocols.builtin.clustering.similarity import embed
from veilmesh.protocols.core.arrays import Mask
from veilmesh.protocols.core.party import Party

MOST_SPLIT_TWICE = 500_000  # reported arcs; a larger core goes on from its first split


@dataclass(frozen=True)
class Decoded:
    arcs: Arcs  # those that are believed
    core: core.Core
    degrees: Degrees  # of every user, member or not


class Decoder:
    """Throughout, `degrees` is None if everyone is in the core, so that nobody was asked for it."""

    def __init__(self, party: Party, settings: DgcSettings) -> None:
        self._party, self._settings = party, settings

    async def decode(self, arcs: Arcs, degrees: Degrees | None) -> Decoded:
        party = self._party
        if not self._settings.screen:
            return await self._sharpen(await self._split(arcs, degrees), degrees)
        if degrees is not None and (boasts := screening.boasts(arcs, degrees.mean)).any():
            degrees = degrees.without(arcs.users[boasts])
            party.set_aside(arcs.users[boasts], "their arcs did not bear out their degrees")
            party.note(
                f"The degrees that {np.count_nonzero(boasts):,} terminals claimed were set aside: "
                "their own reports of arcs do not bear them out."
            )
        cost = costs.screening(len(arcs.users), len(arcs.tails))
        find = partial(screening.suspects, arcs, self._settings.undirected)
        suspects = await party.offload(find, cost)
        decoded = await self._split_without(arcs, suspects, degrees)
        if suspects.any():
            cleared = await party.offload(partial(screening.loyal, arcs, decoded.core), cost)
            liars = await party.offload(partial(find, cleared), cost)
            if not np.array_equal(liars, suspects):
                start = decoded.core if len(arcs.tails) > MOST_SPLIT_TWICE else None
                decoded = await self._split_without(arcs, liars, degrees, start)
            party.set_aside(arcs.users[liars], "their reports of arcs looked made up")
        return await self._sharpen(decoded, degrees)

    async def _split_without(
        self, arcs: Arcs, rows: Mask, degrees: Degrees | None, start: core.Core | None = None
    ) -> Decoded:
        """The degrees that those rows claimed are not believed either."""
        if rows.any():
            arcs, degrees = arcs.without(rows), degrees and degrees.without(arcs.users[rows])
        return await self._split(arcs, degrees, start)

    async def _split(
        self, arcs: Arcs, degrees: Degrees | None, start: core.Core | None = None
    ) -> Decoded:
        """The spectral split, which also tests for a signal; or where `start` leads."""
        offload, settings, members = self._party.offload, self._settings, arcs.users
        size, known = len(members), degrees or Degrees.roughly(np.ones(len(self._party.run.users)))
        if size < 2 or settings.clusters == 1:
            return Decoded(arcs, core.undivided(members), known)
        links = await offload(
            partial(core.link, arcs, known.mean, settings.reporters),
            costs.links(size, len(arcs.tails)),
        )
        if degrees is None:
            known = Degrees.roughly(np.full(len(known.mean), np.median(links.degree)))
            known.mean[members] = links.degree
        asked, random = self._asked(size), self._party.random("core")
        if start is not None:
            cost = costs.block_model(size, len(links.real), start.beliefs.shape[1])
            found = await offload(partial(core.resume, start, members, links, random), cost)
            return Decoded(arcs, found, known)
        embedding = await offload(
            partial(embed, links, random.child("embedding"), at_least=asked - 1),
            costs.embedding(size, len(links.real)),
        )
        counts = core.candidate_counts(embedding, asked)
        found = await offload(
            partial(core.decode, members, links, embedding, known.mean.mean(), asked, random),
            costs.split(size, embedding.points.shape[1], counts)
            + costs.block_model(size, len(links.real), counts[0]),
        )
        return Decoded(arcs, found, known)

    async def _sharpen(self, split: Decoded, degrees: Degrees | None) -> Decoded:
        """Where a core is faint, the consensus of chains finds more than the split does."""
        members, asked = split.core.users, self._asked(len(split.core.users))
        if degrees is None or not consensus.may_improve(
            split.core, asked, self._settings.reporters
        ):
            return split
        random, mean = self._party.random("consensus"), split.degrees.mean
        related = core.related_affinity(float(mean.mean()), self._settings.undirected)

        def sample() -> Decoded:
            pairs = Pairs(split.arcs, mean[members], self._settings.reporters)
            return replace(split, core=consensus.improve(split.core, pairs, asked, related, random))

        counts = consensus.label_counts(len(members), asked)
        return await self._party.offload(sample, costs.consensus(len(members), counts))

    def _asked(self, members: int) -> int:
        """The number of clusters wanted, or 0 to choose it."""
        return min(self._settings.clusters or 0, MAX_CLUSTERS, members)
