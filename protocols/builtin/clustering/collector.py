"""The collector: decodes a core of well-connected users, then places the rest in waves.

After the degrees, each arc is asked about once, with all the budget that it has left.
"""

from functools import partial

import numpy as np

from veilmesh.protocols.builtin.clustering import core, costs, degrees, plan, screening
from veilmesh.protocols.builtin.clustering.placement import Placement
from veilmesh.protocols.builtin.clustering.queries import Arcs, Queries
from veilmesh.protocols.builtin.clustering.settings import MAX_CLUSTERS, DgcSettings
from veilmesh.protocols.builtin.clustering.similarity import embed
from veilmesh.protocols.core.arrays import Floats, Integers, Mask
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.primitives.privacy.budget import remainder

DOUBTFUL_SHARE = 0.25  # of nodes left unplaced, from which the summary warns


async def collector(party: Party, settings: DgcSettings, catalogue: None) -> Clustering:
    return await DgcCollector(party, Queries(party), settings).run()


class DgcCollector:
    """One run of the collector. It draws only from the Party, so a restart repeats it exactly."""

    def __init__(self, party: Party, queries: Queries, settings: DgcSettings) -> None:
        self._party, self._queries, self._settings = party, queries, settings
        self._users = len(party.run.users)
        self._epsilon = settings.allowance  # what each column has left
        self._set_aside = np.zeros(self._users, np.bool_)

    async def run(self) -> Clustering:
        if await self._everyone_fits():
            placement = await self._decode_core(np.arange(self._users), None)
        else:
            degree, ranked = await self._rank()
            size = plan.core_size(degree[ranked], self._epsilon, self._settings.undirected)
            placement = await self._decode_core(np.sort(ranked[:size]), degree)
            if placement.clusters > 1 and size < self._users:
                asked = await self._place_in_waves(placement, ranked, size)
                await self._ask_who_names(placement, ~asked, ranked, degree)
        self._warn(placement)
        return placement.clustering()

    def _warn(self, placement: Placement) -> None:
        doubtful = int(np.count_nonzero(~placement.placed()))
        if aside := int(np.count_nonzero(self._set_aside)):
            self._party.note(
                f"The reports of {aside:,} of {self._users:,} terminals were set aside: they name "
                "many users who do not answer, across clusters, as liars and mass mailers do. "
                "Those nodes were placed by who names them; --no-screen believes every report."
            )
        if not placement.has_signal:
            self._party.note(
                "No community stands out from the noise: the clusters are a guess, and every "
                "confidence is 0. The graph may have none, be too small, or need more epsilon."
            )
        elif placement.clusters > 1 and doubtful > DOUBTFUL_SHARE * self._users:
            self._party.note(
                f"The answers say little about {doubtful:,} of {self._users:,} nodes, whose "
                "clusters are mostly a guess: see the confidence column."
            )

    async def _everyone_fits(self) -> bool:
        """Whether the graph is small or dense enough for the whole of it to be the core."""
        if self._users <= plan.MIN_CORE:
            return True
        if self._users > plan.largest_core(self._epsilon):
            return False
        self._party.progress("probing the mean degree")
        epsilon = self._spend(plan.probe_epsilon(self._epsilon, self._users))
        noisy = (await self._queries.degrees("probe", epsilon)).counts[:, 0]
        mean = float(noisy.sum()) / max(len(noisy), 1)
        if self._settings.screen:
            mean = screening.mean_degree(noisy)
        return plan.everyone_fits(mean, self._users, self._epsilon, self._settings.undirected)

    async def _rank(self) -> tuple[Floats, Integers]:
        """Every user's estimated degree, and the users from best connected to least."""
        self._party.progress("asking for noisy degrees")
        epsilon = self._spend(plan.degree_epsilon(self._epsilon))
        answers = await self._queries.degrees("degrees", epsilon)
        degree, noisy = np.ones(self._users), np.full(self._users, -np.inf)
        if len(answers.users):
            noisy[answers.users] = answers.counts[:, 0]
            estimates = degrees.from_counts(answers.counts[:, 0], epsilon, self._users)
            degree[:] = np.median(estimates)
            degree[answers.users] = estimates
        ties = self._party.random("ranking").permutation(self._users)
        return degree, np.lexsort((ties, -noisy))

    async def _decode_core(self, members: Integers, degree: Floats | None) -> Placement:
        party = self._party
        party.progress(f"collecting star reports from a core of {len(members)}")
        arcs = await self._queries.edges("stars", members, members, self._epsilon)
        party.progress(f"clustering the core from {len(arcs.tails)} reported arcs")
        if self._settings.screen:
            arcs, decoded = await self._cluster_credible(arcs, degree)
        else:
            decoded = await self._cluster(arcs, degree)
        placement = Placement(decoded, self._settings.screen)
        silent = np.ones(self._users, np.bool_)
        silent[arcs.users] = False
        await self._learn_in_arcs(placement, arcs, silent)
        return placement

    async def _cluster_credible(self, arcs: Arcs, degree: Floats | None) -> tuple[Arcs, core.Core]:
        """The reports that are believed, and their clusters."""
        offload, cost = self._party.offload, costs.screening(len(arcs.users), len(arcs.tails))
        if degree is not None and (boasts := screening.boasts(arcs, degree)).any():
            degree = _disbelieved(degree, arcs.users[boasts])
            self._party.set_aside(arcs.users[boasts], "their arcs did not bear out their degrees")
            self._party.note(
                f"The degrees that {np.count_nonzero(boasts):,} terminals claimed were set aside: "
                "their own reports of arcs do not bear them out."
            )
        find = partial(screening.suspects, arcs, self._settings.undirected)
        suspects = await offload(find, cost)
        decoded = await self._cluster_without(arcs, suspects, degree)
        if not suspects.any():
            return arcs, decoded
        cleared = await offload(partial(screening.loyal, arcs, decoded), cost)
        liars = await offload(partial(find, cleared), cost)
        if not np.array_equal(liars, suspects):
            decoded = await self._cluster_without(arcs, liars, degree)
        self._set_aside[arcs.users[liars]] = True
        self._party.set_aside(arcs.users[liars], "their reports of arcs looked made up")
        return arcs.without(liars), decoded

    async def _cluster_without(self, arcs: Arcs, rows: Mask, degree: Floats | None) -> core.Core:
        """The degrees that those rows claimed are not believed either."""
        if not rows.any():
            return await self._cluster(arcs, degree)
        if degree is not None:
            degree = _disbelieved(degree, arcs.users[rows])
        return await self._cluster(arcs.without(rows), degree)

    async def _cluster(self, arcs: Arcs, degree: Floats | None) -> core.Core:
        """Cluster those who answered. `degree` is None if nobody was asked for it."""
        offload, settings, members = self._party.offload, self._settings, arcs.users
        hint, size = np.ones(self._users) if degree is None else degree, len(members)
        if size < 2 or settings.clusters == 1:
            return core.undivided(members, hint)
        links = await offload(
            partial(core.link, arcs, hint, settings.undirected), costs.links(size, len(arcs.tails))
        )
        if degree is None:
            degree = np.full(self._users, np.median(links.degree))
            degree[members] = links.degree
        asked, random = min(settings.clusters or 0, MAX_CLUSTERS, size), self._party.random("core")
        embedding = await offload(
            partial(embed, links, random.child("embedding"), at_least=asked - 1),
            costs.embedding(size, len(links.real)),
        )
        counts = core.candidate_counts(embedding, asked)
        return await offload(
            partial(core.decode, members, links, embedding, degree, asked, random),
            costs.split(size, embedding.points.shape[1], counts)
            + costs.block_model(size, len(links.real), counts[0]),
        )

    async def _place_in_waves(self, placement: Placement, ranked: Integers, size: int) -> Mask:
        """Run the feedback rounds, and return the columns that anyone was asked about."""
        in_core = np.zeros(self._users, np.bool_)
        in_core[ranked[:size]] = True
        cohorts = [(ranked[:size], in_core)]
        waves = plan.waves(ranked, size)
        for number, wave in enumerate(waves, 1):
            self._party.progress(f"placing wave {number} of {len(waves)}: {len(wave)} nodes")
            cohorts.append((wave, placement.placed()))
            await self._ask_counts(placement, f"wave {number}", cohorts[-1:])
        self._party.progress("asking everyone about nodes placed since their turn")
        placed = placement.placed()
        leftovers = [(users, placed & ~asked) for users, asked in cohorts]
        await self._ask_counts(placement, "feedback", leftovers)
        asked: Mask = np.any([placed, *(columns for _, columns in cohorts)], axis=0)
        return asked

    async def _ask_counts(
        self, placement: Placement, name: str, cohorts: list[tuple[Integers, Mask]]
    ) -> None:
        groupings = [placement.grouping(*cohort) for cohort in cohorts if cohort[1].any()]
        if not groupings:
            return
        answers = await self._queries.counts(name, groupings, self._epsilon)
        rounds = list(zip(groupings, answers, strict=True))
        cost = costs.count_evidence(
            self._users, sum(len(each.users) for each in groupings), placement.clusters
        )
        learn = partial(placement.learn_counts, rounds, self._epsilon)
        wild = await self._party.offload(learn, cost)
        self._party.set_aside(wild, "their counts were far beyond their degrees")

    async def _ask_who_names(
        self, placement: Placement, unasked: Mask, ranked: Integers, degree: Floats
    ) -> None:
        """Place users whose own arcs said nothing, by the arcs that point at them."""
        columns = np.flatnonzero(unasked & ~placement.placed())
        witnesses = ranked[(placement.placed() & ~self._set_aside)[ranked]]
        if not len(columns):
            return
        count = plan.witness_count(degree[witnesses], len(columns), self._epsilon)
        if not count:
            return
        self._party.progress(f"asking {count} nodes about their arcs to {len(columns)} unplaced")
        arcs = await self._queries.edges(
            "in-arcs", np.sort(witnesses[:count]), columns, self._epsilon
        )
        await self._learn_in_arcs(placement, arcs, unasked)

    async def _learn_in_arcs(self, placement: Placement, arcs: Arcs, about: Mask) -> None:
        share = float(about[arcs.columns].mean())
        cost = share * costs.arc_evidence(len(arcs.columns), len(arcs.tails), placement.clusters)
        await self._party.offload(partial(placement.learn_in_arcs, arcs, about), cost)

    def _spend(self, epsilon: float) -> float:
        """Set aside `epsilon` from every column."""
        self._epsilon = remainder(self._epsilon, epsilon)
        return epsilon


def _disbelieved(degree: Floats, users: Integers) -> Floats:
    usual = degree.copy()
    usual[users] = np.median(degree)
    return usual
