"""The collector: decodes a core of well-connected users, then places the rest in waves.

After the degrees, each arc is asked about once, with all the budget that it has left. Under
`--one-end` that holds for each friendship: only users who will not answer again are counted.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from veilmesh.protocols.builtin.clustering import costs, degrees, plan, screening
from veilmesh.protocols.builtin.clustering.decoding import Decoder
from veilmesh.protocols.builtin.clustering.degrees import Degrees
from veilmesh.protocols.builtin.clustering.outline import Outline
from veilmesh.protocols.builtin.clustering.placement import Placement
from veilmesh.protocols.builtin.clustering.queries import Arcs, Queries
from veilmesh.protocols.builtin.clustering.settings import DgcSettings
from veilmesh.protocols.core.arrays import Integers, Mask
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.primitives.privacy.budget import remainder

DOUBTFUL_SHARE = 0.25  # of nodes left unsure, from which the summary warns


async def collector(party: Party, settings: DgcSettings, catalogue: None) -> Clustering:
    return await DgcCollector(party, Queries(party, settings.one_end), settings).run()


@dataclass(frozen=True)
class _Cohort:
    users: Integers
    columns: Mask


class DgcCollector:
    """One run of the collector. It draws only from the Party, so a restart repeats it exactly."""

    _placement: Placement
    _outline: Outline

    def __init__(self, party: Party, queries: Queries, settings: DgcSettings) -> None:
        self._party, self._queries, self._settings = party, queries, settings
        self._users = len(party.run.users)
        self._epsilon = settings.allowance  # what each column has left
        self._set_aside = np.zeros(self._users, np.bool_)
        self._listed = np.zeros(self._users, np.bool_)  # the columns of counts; it only grows

    async def run(self) -> Clustering:
        if await self._everyone_fits():
            await self._decode_core(np.arange(self._users), None)
        else:
            claimed, ranked = await self._rank()
            size = plan.core_size(claimed.mean[ranked], self._epsilon, self._settings.reporters)
            await self._decode_core(np.sort(ranked[:size]), claimed)
            if self._placement.clusters > 1 and size < self._users:
                await self._place_the_rest(ranked, size)
        self._warn()
        return self._outline.clustering()

    def _warn(self) -> None:
        placement = self._placement
        doubtful = int(np.count_nonzero(placement.sureness <= plan.SURE))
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
        return plan.everyone_fits(mean, self._users, self._epsilon, self._settings.reporters)

    async def _rank(self) -> tuple[Degrees, Integers]:
        """Every user's estimated degree, and the users from best connected to least."""
        self._party.progress("asking for noisy degrees")
        epsilon = self._spend(plan.degree_epsilon(self._epsilon))
        answers = await self._queries.degrees("degrees", epsilon)
        claimed, noisy = Degrees.roughly(np.ones(self._users)), np.full(self._users, -np.inf)
        if len(answers.users):
            noisy[answers.users] = answers.counts[:, 0]
            found = degrees.from_counts(answers.counts[:, 0], epsilon, self._users)
            claimed.mean[:] = np.median(found.mean)
            claimed.mean[answers.users], claimed.shape[answers.users] = found.mean, found.shape
        ties = self._party.random("ranking").permutation(self._users)
        return claimed, np.lexsort((ties, -noisy))

    async def _decode_core(self, members: Integers, claimed: Degrees | None) -> None:
        party, settings = self._party, self._settings
        party.progress(f"collecting star reports from a core of {len(members)}")
        arcs = await self._queries.edges("stars", members, members, self._epsilon)
        if settings.one_end:
            arcs = arcs.from_one_end()
        party.progress(f"clustering the core from {len(arcs.tails)} reported arcs")
        decoded = await Decoder(party, settings).decode(arcs, claimed)
        self._placement = Placement(decoded.core, decoded.degrees, settings.screen)
        self._set_aside[np.setdiff1d(arcs.users, decoded.arcs.users)] = True
        await self._learn_in_arcs(decoded.arcs, ~self._placement.heard)
        self._outline = Outline(self._placement, decoded.arcs)
        self._outline.mark("core")

    async def _place_the_rest(self, ranked: Integers, size: int) -> None:
        """The feedback rounds: each question uses the clusters that earlier answers gave."""
        placement, in_core = self._placement, np.zeros(self._users, np.bool_)
        in_core[ranked[:size]] = True
        cohorts = [_Cohort(ranked[:size], in_core)]
        waves = plan.waves(ranked, size)
        for number, wave in enumerate(waves, 1):
            self._party.progress(f"placing wave {number} of {len(waves)}: {len(wave)} nodes")
            cohorts.append(_Cohort(wave, self._list_columns()))
            await self._ask_counts(f"wave {number}", cohorts[-1:])
        if not self._settings.one_end:
            cohorts[:1] = await self._ask_who_names(cohorts[0])

        for number in range(1, plan.feedback_rounds(self._settings.reporters) + 1):
            self._party.progress("asking again about nodes placed since each turn")
            cohorts = await self._ask_again("feedback" + f" {number}" * (number > 1), cohorts)

        self._party.progress("reading every answer again")
        cost = costs.count_evidence(self._users, 2 * self._users, placement.clusters)
        await self._party.offload(placement.read_again, cost)
        self._outline.mark("second reading")

    async def _ask_again(self, name: str, cohorts: list[_Cohort]) -> list[_Cohort]:
        """Ask each cohort about the users listed since its last turn. Returns those asked."""
        listed = self._list_columns()
        done = listed if self._settings.one_end else self._placement.sureness > plan.SETTLED
        left = [_Cohort(each.users[~done[each.users]], each.columns) for each in cohorts]
        await self._ask_counts(name, [_Cohort(e.users, listed & ~e.columns) for e in left])
        return [_Cohort(each.users, each.columns | listed) for each in left]

    def _list_columns(self) -> Mask:
        """Users about whom enough is known for an arc to them to say something."""
        least = plan.FINISHED if self._settings.one_end else plan.PLACED
        self._listed = self._listed | (self._placement.sureness > least)
        return self._listed

    async def _ask_counts(self, name: str, cohorts: list[_Cohort]) -> None:
        placement = self._placement
        groupings = [
            placement.grouping(cohort.users, cohort.columns)
            for cohort in cohorts
            if len(cohort.users) and cohort.columns.any()
        ]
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
        self._outline.mark(name)

    async def _ask_who_names(self, core: _Cohort) -> list[_Cohort]:
        """Place users whose own arcs said little, by the core's arcs to them.

        Returns the core, split by what its members have now been asked about.
        """
        unsure = ~core.columns & (self._placement.sureness <= plan.SURE)
        columns, believed = np.flatnonzero(unsure), core.users[~self._set_aside[core.users]]
        witnesses = np.sort(
            believed[: plan.witness_count(len(believed), len(columns), self._epsilon)]
        )
        if not len(witnesses):
            return [core]
        self._party.progress(f"asking {len(witnesses)} nodes about arcs to {len(columns)} others")
        arcs = await self._queries.edges("in-arcs", witnesses, columns, self._epsilon)
        await self._learn_in_arcs(arcs, unsure)
        self._outline.mark("in-arcs")
        others = np.setdiff1d(core.users, witnesses)
        return [_Cohort(witnesses, core.columns | unsure), _Cohort(others, core.columns)]

    async def _learn_in_arcs(self, arcs: Arcs, about: Mask) -> None:
        placement, share = self._placement, float(about[arcs.columns].mean())
        cost = share * costs.arc_evidence(len(arcs.columns), len(arcs.tails), placement.clusters)
        await self._party.offload(partial(placement.learn_in_arcs, arcs, about), cost)

    def _spend(self, epsilon: float) -> float:
        """Set aside `epsilon` from every column. Both friends count a friendship in a degree."""
        self._epsilon = remainder(self._epsilon, *[epsilon] * (2 if self._settings.one_end else 1))
        return epsilon
