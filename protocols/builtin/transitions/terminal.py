"""Upload twice; then rank on the terminal."""

from veilmesh.protocols.builtin.transitions import TransitionsSettings, sums
from veilmesh.protocols.core.outputs import Items, Recommendations
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import (
    best_unseen,
    checked_choice,
    positions_of,
    shared_positions,
)
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader, serve_for_model


async def terminal(
    party: Party, settings: TransitionsSettings, catalogue: Items, rows: Rows
) -> Recommendations | None:
    items = len(catalogue.items)
    liked, _ = sums.History.of(rows, shared_positions(party, catalogue), settings.rating_above)
    uploader = await Uploader.join(party, settings)

    def upload_recent(request: Request[sums.RecentQuery]) -> Upload:
        uploader.admit(request, items)
        return uploader.upload(request, sums.recent_items(liked, items))

    def upload_transitions(request: Request[sums.TransitionsQuery]) -> Upload:
        chosen = party.public.memo(
            request.digest, lambda: checked_choice(request.message.chosen, items)
        )
        uploader.admit(request, len(chosen) ** 2)
        return uploader.upload(request, sums.transitions(liked, chosen))

    recommender = await serve_for_model(
        party,
        sums.Transitions,
        lambda model: Recommender(settings, catalogue, model),
        on(sums.RecentQuery, "collector", upload_recent),
        on(sums.TransitionsQuery, "collector", upload_transitions),
    )
    return None if recommender is None else recommender(rows, settings.top)


class Recommender:
    def __init__(
        self, settings: TransitionsSettings, catalogue: Items, model: sums.Transitions
    ) -> None:
        self._settings, self._catalogue, self._index = settings, catalogue, positions_of(catalogue)
        self._scorer = sums.Scorer(model, len(catalogue.items))

    def __call__(self, rows: Rows, top: int) -> Recommendations:
        liked, seen = sums.History.of(rows, self._index, self._settings.rating_above)
        scores = self._scorer.scores(liked)
        return Recommendations(items=best_unseen(scores, seen, top, self._catalogue))
