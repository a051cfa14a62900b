"""Upload twice; then rank on the terminal."""

from veilmesh.protocols.builtin.cooccurrence import CooccurrenceSettings
from veilmesh.protocols.builtin.cooccurrence.sums import (
    Counts,
    PairsQuery,
    PopularityQuery,
    Scorer,
    pairs_of,
    unit_vector,
)
from veilmesh.protocols.core.outputs import Items, Recommendations
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import (
    best_unseen,
    checked_choice,
    items_in,
    own_items,
    positions_of,
)
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader, serve_for_model


async def terminal(
    party: Party, settings: CooccurrenceSettings, catalogue: Items, rows: Rows
) -> Recommendations | None:
    items, owned = len(catalogue.items), own_items(party, catalogue, rows)
    uploader = await Uploader.join(party, settings)

    def upload_items(request: Request[PopularityQuery]) -> Upload:
        return uploader.upload(request, unit_vector(items, owned))

    def upload_pairs(request: Request[PairsQuery]) -> Upload:
        chosen = party.public.memo(
            request.digest, lambda: checked_choice(request.message.chosen, items)
        )
        return uploader.upload(request, pairs_of(owned, chosen))

    recommender = await serve_for_model(
        party,
        Counts,
        lambda model: Recommender(settings, catalogue, model),
        on(PopularityQuery, "collector", upload_items),
        on(PairsQuery, "collector", upload_pairs),
    )
    return None if recommender is None else recommender(rows, settings.top)


class Recommender:
    def __init__(self, settings: CooccurrenceSettings, catalogue: Items, model: Counts) -> None:
        self._catalogue, self._index = catalogue, positions_of(catalogue)
        self._scorer = Scorer(model, len(catalogue.items))

    def __call__(self, rows: Rows, top: int) -> Recommendations:
        owned = items_in(self._index, rows)
        scores = self._scorer.scores(owned)
        return Recommendations(items=best_unseen(scores, owned, top, self._catalogue))
