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

    recommender = await serve_for_model(
        party,
        sums.Popularity,
        lambda model: Recommender(settings, catalogue, model),
        on(sums.VisitsQuery, "collector", upload),
    )
    return None if recommender is None else recommender(rows, settings.top)


class Recommender:
    def __init__(self, settings: PlacesSettings, catalogue: Places, model: sums.Popularity) -> None:
        self._prior, self._cities = sums.prior_of(model, len(catalogue.items)), Cities(catalogue)

    def __call__(self, rows: Rows, top: int) -> Recommendations:
        return Recommendations(items=sums.recommend(self._prior, self._cities, rows["item"], top))
