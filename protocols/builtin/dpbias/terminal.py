"""Upload once; then fit the user's own bias on exact ratings, which never leave."""

from veilmesh.protocols.builtin.dpbias.sums import (
    Biases,
    RatingsQuery,
    contribution,
    shrunk_mean,
    unpack_popularity,
)
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import Predictor, best_unseen, own_ratings
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader, serve_for_model


async def terminal(
    party: Party, settings: RecommendingSettings, catalogue: Items, rows: Rows
) -> Profile | None:
    rated, ratings = own_ratings(party, catalogue, rows)
    uploader = await Uploader.join(party, settings)

    def upload(request: Request[RatingsQuery]) -> Upload:
        return uploader.upload(request, contribution(rated, ratings, catalogue))

    shared = await serve_for_model(
        party,
        Biases,
        lambda message: (
            Predictor(message.model, catalogue),
            unpack_popularity(message.popularity, catalogue),
        ),
        on(RatingsQuery, "collector", upload),
    )
    if shared is None:
        return None
    predictor, popularity = shared
    bias = shrunk_mean(ratings - predictor.biases[rated], predictor.usual)
    # The highest biases belong to rare items, which few would pick, so popularity ranks the list.
    best = best_unseen(popularity, rated, settings.top, catalogue)
    return Profile(items=best, bias=bias, factors=[], usual=bias)
