"""Upload once; then fit the user's own bias on exact ratings, which never leave."""

from veilmesh.protocols.builtin.dpbias.sums import (
    Biases,
    BiasModel,
    RatingsQuery,
    contribution,
    shrunk_mean,
    unpack_popularity,
)
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import (
    Predictor,
    best_unseen,
    own_ratings,
    positions_of,
    ratings_in,
)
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

    recommender = await serve_for_model(
        party,
        Biases,
        lambda message: Recommender(settings, catalogue, BiasModel.of(message)),
        on(RatingsQuery, "collector", upload),
    )
    return None if recommender is None else recommender(rows, settings.top)


class Recommender:
    def __init__(self, settings: RecommendingSettings, catalogue: Items, model: BiasModel) -> None:
        self._catalogue, self._index = catalogue, positions_of(catalogue)
        self._predictor = Predictor(model, catalogue)
        self._popularity = unpack_popularity(model.popularity, catalogue)

    def __call__(self, rows: Rows, top: int) -> Profile:
        rated, ratings = ratings_in(self._index, self._catalogue, rows)
        bias = shrunk_mean(ratings - self._predictor.biases[rated], self._predictor.usual)
        # The highest biases belong to rare items, which few would pick, so popularity ranks.
        best = best_unseen(self._popularity, rated, top, self._catalogue)
        return Profile(items=best, bias=bias, factors=[], usual=bias)
