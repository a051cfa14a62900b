"""One sum over the whole catalogue, sent back to everyone."""

from veilmesh.protocols.builtin.places import PlacesSettings
from veilmesh.protocols.builtin.places.sums import Popularity, VisitsQuery, bound
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters


async def collector(party: Party, settings: PlacesSettings, catalogue: Places) -> Popularity:
    places = len(catalogue.items)
    [rho] = split_budget(settings.epsilon, settings.delta, [1])
    terms = SumParameters.plan(
        settings, places, bound(settings, places), cohort=len(party.run.users), rho=rho
    ).priced_for(settings.protected_part)
    party.progress("summing visits")
    visits = await secure_sum(party, Step(1, "visits"), VisitsQuery(terms))
    party.progress("sending popularity")
    model = Popularity.of(visits.total, terms.sigma)
    await party.broadcast(Step(2, "popularity"), model, Done)
    return model
