"""Popularity, then pairs among the most popular items, and both sent back."""

from functools import partial

from veilmesh.protocols.builtin.cooccurrence import CooccurrenceSettings
from veilmesh.protocols.builtin.cooccurrence.sums import (
    Counts,
    PairsQuery,
    PopularityQuery,
    most_popular,
    pair_count,
    significant,
)
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters

SHARES = (0.2, 0.8)  # of ρ, for popularity and for pairs


def check_catalogue(settings: CooccurrenceSettings, catalogue: Items) -> None:
    if len(catalogue.items) < 2:
        raise InputError("dp-cooccurrence counts pairs of items, and the catalogue has one item")


async def collector(party: Party, settings: CooccurrenceSettings, catalogue: Items) -> Counts:
    items = len(catalogue.items)
    item_rho, pair_rho = split_budget(settings.epsilon, settings.delta, SHARES)
    plan = partial(SumParameters.plan, settings, bound=1.0, cohort=len(party.run.users))
    for_items = plan(items, rho=item_rho)
    for_pairs = plan(pair_count(min(items, settings.popular)), rho=pair_rho)

    party.progress("summing popularity")
    popularity = await secure_sum(party, Step(1, "popularity"), PopularityQuery(for_items))
    chosen = most_popular(popularity.total, settings.popular)
    party.progress(f"summing pairs of the {len(chosen):,} most popular items")
    pairs = await secure_sum(party, Step(2, "pairs"), PairsQuery(for_pairs, chosen))
    party.progress("sending the counts")
    model = significant(popularity.total, chosen, pairs.total, for_pairs.sigma)
    await party.broadcast(Step(3, "counts"), model, Done)
    return model
