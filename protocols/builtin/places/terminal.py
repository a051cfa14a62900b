"""Upload once. The user's city is worked out only after the last answer has left."""

from veilmesh.protocols.builtin.places import PlacesSettings, sums
from veilmesh.protocols.core.outputs import Places, Recommendations
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import shared_positions
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning.geography import Cities
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader, serve_for_model


async def terminal(
    party: Party, settings: PlacesSettings, catalogue: Places, rows: Rows
) -> Recommendations | None:
    position, checkins = shared_positions(party, catalogue), rows["item"]
    uploader = await Uploader.join(party, settings)

    def upload(request: Request[sums.VisitsQuery]) -> Upload:
        uploader.admit(request, len(position))
        return uploader.upload(request, sums.marks(settings, checkins, position))

    prior = await serve_for_model(
        party,
        sums.Popularity,
        lambda model: sums.prior_of(model, len(position)),
        on(sums.VisitsQuery, "collector", upload),
    )
    if prior is None:
        return None
    cities = party.public.memo("cities", lambda: Cities(catalogue))
    return Recommendations(items=sums.recommend(prior, cities, checkins, settings.top))
