"""The collector: it holds the shared model, and sees only sums of gradients.

It keeps no checkpoint of its own. After a restart, finished sums return at once.
"""

import numpy as np
from msgspec.structs import asdict

from veilmesh.protocols.builtin.fesog import costs, messages
from veilmesh.protocols.builtin.fesog.maths.model import (
    CENSUS_SHARE,
    Layout,
    Model,
    census_bound,
    read_census,
)
from veilmesh.protocols.builtin.fesog.paper.collector import paper_collector
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.learning.adam import Adam
from veilmesh.protocols.primitives.learning.schedule import Schedule, scanning
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters

_NETWORK_PENALTY = 1.0
_ITEM_BIAS_PENALTY = 5.0
# Multiples of the rate. Items' biases have furthest to go; the mean and the network touch everyone.
_BIAS_PACE, _NETWORK_PACE = 2, 0.2
ONE_RATING = 1.0  # about the size of the gradient that one rating gives


async def collector(party: Party, settings: FesogSettings, catalogue: Items) -> ItemModel:
    if settings.method == "paper":
        return await paper_collector(party, settings, catalogue)
    if not settings.shares_embeddings and any(party.run.friends or ()):
        party.note("Friends play no part: with these settings no embedding leaves a terminal.")
    census_rho, epoch_rho = await party.offload(
        lambda: _costs(settings), costs.CALIBRATING if settings.epsilon else 0.0
    )
    model = await _start(party, settings, len(catalogue.items), census_rho)
    schedule, size = Schedule(settings, len(party.run.users)), len(model.parameters)
    rates, penalty = rates_and_penalties(model.layout, settings)
    adam = Adam(rates, schedule.rounds)

    for step, cohort in schedule.cohorts(party):
        parameters = SumParameters.plan(
            settings, size, settings.bound, cohort=len(cohort), rho=epoch_rho
        )
        # A cohort may fall short by chance. The whole roster must still keep its quorum.
        summed = await secure_sum(
            party,
            step,
            messages.Train(parameters, model.pack()),
            to=cohort,
            partial=True,
            allow=costs.allowance(len(cohort), settings.factors, size),
        )
        decay = len(summed.terminals) / schedule.users * penalty * model.parameters
        model.parameters[:] += adam.change(summed.total + decay, ONE_RATING + parameters.sigma)
        party.worked(scanning(10 * size))
        schedule.snapshot(party, step, lambda: model.exported(catalogue))

    party.progress("each terminal is fitting itself to the final model")
    packed = model.pack()
    ranking = scanning(schedule.users * len(catalogue.items) * settings.factors)
    allow = costs.allowance(schedule.users, settings.factors, size) + 20 * ranking
    await party.broadcast(schedule.finish, messages.Finish(packed), Done, allow=allow)
    # Rounded as terminals got it.
    exported = Model.unpack(packed, settings.factors, len(catalogue.items)).exported(catalogue)
    return messages.SocialModel(**asdict(exported), whole=packed)


def rates_and_penalties(layout: Layout, settings: FesogSettings) -> tuple[Floats, Floats]:
    rates, penalties = Model(layout, np.full(layout.size, settings.rate)), Model.zeros(layout)
    rates.biases[:] *= _BIAS_PACE
    rates.parameters[: layout.network.stop] *= _NETWORK_PACE
    penalties.network[:] = _NETWORK_PENALTY
    penalties.biases[:] = _ITEM_BIAS_PENALTY
    penalties.embeddings[:] = settings.item_penalty
    return rates.parameters, penalties.parameters


def _costs(settings: FesogSettings) -> tuple[float, float]:
    """The ρ of the census, and of each epoch, in which a terminal uploads once."""
    if settings.epsilon is None:
        return 0.0, 0.0
    epochs = [(1 - CENSUS_SHARE) / settings.epochs] * settings.epochs
    first, each, *_ = split_budget(settings.epsilon, settings.delta, [CENSUS_SHARE, *epochs])
    return first, each


async def _start(party: Party, settings: FesogSettings, catalogue: int, rho: float) -> Model:
    party.progress("counting which items are popular")
    bound, users = census_bound(catalogue, noised=bool(rho)), len(party.run.users)
    parameters = SumParameters.plan(settings, catalogue + 2, bound, cohort=users, rho=rho)
    allow = costs.allowance(users, settings.factors, parameters.length)
    summed = await secure_sum(party, messages.CENSUS, messages.Census(parameters), allow=allow)
    popular, mean = read_census(summed.total, parameters.sigma, settings.min_raters)
    biased = popular[: settings.max_items]
    embedded = biased[: settings.max_embeddings]
    if len(embedded) < catalogue:
        party.note(
            f"Of {catalogue:,} items, the {len(biased):,} most popular have a bias of their own, "
            f"and {len(embedded):,} of those have an embedding."
        )
    layout = Layout(settings.factors, catalogue, np.sort(biased), np.sort(embedded))
    return Model.start(layout, mean, party.random("start"))
