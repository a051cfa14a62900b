"""Popularity, and then transitions, or popularity again if noise would drown them.

The choice rests on the first noised sum alone, and the second costs the same either way.
"""

import math
from functools import partial

import numpy as np

from veilmesh.protocols.builtin.transitions import TransitionsSettings, sums
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters

SHARES = (0.3, 0.7)  # of ρ


async def collector(
    party: Party, settings: TransitionsSettings, catalogue: Items
) -> sums.Transitions:
    plan = partial(SumParameters.plan, settings, bound=1.0, cohort=len(party.run.users))
    first_rho, second_rho = split_budget(settings.epsilon, settings.delta, SHARES)
    first = plan(len(catalogue.items), rho=first_rho)
    party.progress("summing recent items")
    popularity = (await secure_sum(party, Step(1, "recent"), sums.RecentQuery(first))).total
    if chosen := sums.choose(popularity, first.sigma, settings.popular):
        second = plan(len(chosen) ** 2, rho=second_rho)
        party.progress(f"summing transitions among {len(chosen):,} popular items")
        pairs = await secure_sum(
            party, Step(2, "transitions"), sums.TransitionsQuery(second, chosen)
        )
        model = sums.model_of(popularity, first.sigma, chosen, pairs.total, second.sigma)
    else:
        second = plan(len(popularity), rho=second_rho)
        party.progress("summing recent items again")
        again = await secure_sum(party, Step(2, "recent"), sums.RecentQuery(second))
        precisions = (first.sigma**-2, second.sigma**-2)
        popularity = np.average([popularity, again.total], axis=0, weights=precisions)
        model = sums.model_of(popularity, 1 / math.sqrt(sum(precisions)), [], np.zeros(0), 0.0)
        party.note(
            "Too few items stood out from the noise, so no transitions were counted, and everyone "
            "is recommended what is popular. It takes more users, or a larger epsilon."
        )
    party.progress("sending the counts")
    await party.broadcast(Step(3, "counts"), model, Done)
    return model
