"""The terminal: holds one user's ratings, and reports each within a budget that it enforces."""

import numpy as np

from veilmesh.protocols.builtin.dpmf.messages import (
    ErrorsQuery,
    ErrorsReport,
    Portion,
    RatingsQuery,
    RatingsReport,
    Trained,
)
from veilmesh.protocols.builtin.dpmf.profile import Recommender, as_ratings
from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import own_ratings
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.privacy.bounded import BoundedLaplace


async def terminal(
    party: Party, settings: DpmfSettings, catalogue: Items, rows: Rows
) -> Profile | None:
    rater = Rater(party, settings, catalogue, rows)
    await party.serve(
        on(RatingsQuery, "collector", rater.ratings),
        on(ErrorsQuery, "collector", rater.errors),
        on(Portion, "collector", rater.portion),
        on(Trained, "collector", rater.trained),
    )
    return party.restore("profile", Profile)


class Rater:
    """No refusal depends on a rating's value, and no question sets the noise or the clip."""

    def __init__(self, party: Party, settings: DpmfSettings, catalogue: Items, rows: Rows) -> None:
        self._party, self._settings, self._catalogue = party, settings, catalogue
        rows = as_ratings(rows, settings, catalogue)
        self._items, self._values = own_ratings(party, catalogue, rows)
        self._span = catalogue.high - catalogue.low

    def ratings(self, request: Request[RatingsQuery]) -> RatingsReport:
        shares = (self._values - self._catalogue.low) / self._span
        values = (
            self._release(0, request.digest, shares) if self._settings.perturb == "input" else []
        )
        return RatingsReport(self._items.tolist(), values)

    def errors(self, request: Request[ErrorsQuery]) -> ErrorsReport:
        query, settings = request.message, self._settings
        if settings.perturb != "gradient" or not 0 <= query.epoch < settings.epochs:
            raise Refused("the run has no budget for errors in that epoch")
        if len(query.predictions) != len(self._items):
            raise Invalid("the predictions do not match its items")
        errors = self._values - np.array(query.predictions)
        shares = 0.5 + errors / (2 * settings.clip * self._span)  # the mechanism clips to 0..1
        return ErrorsReport(self._release(query.epoch, request.digest, shares))

    def _release(self, turn: int, question: bytes, shares: Floats) -> list[int]:
        """Each turn is paid for and answered once. Asked again, it gives the stored answer."""
        party, settings = self._party, self._settings
        if stored := party.restore(f"release {turn}", tuple[bytes, list[int]]):
            if stored[0] != question:
                raise Refused("it has answered another question for that epoch")
            return stored[1]
        released = (party.restore("released", int) or 0) + 1
        party.charge(settings.epsilon * (released / settings.releases))
        party.checkpoint("released", released)
        mechanism = party.public.memo(
            "mechanism", lambda: BoundedLaplace(settings.epsilon, settings.releases)
        )
        answer: list[int] = mechanism.release(party.random("noise", turn), shares).tolist()
        party.checkpoint(f"release {turn}", (question, answer))
        return answer

    def portion(self, request: Request[Portion]) -> Done:
        portion = request.message
        if len(portion.factors) != self._settings.factors:
            raise Invalid("the portion has another rank than the run")
        beyond = max(portion.negatives, default=0) >= len(self._catalogue.items)
        if beyond or len(portion.negatives) > len(self._items):
            raise Invalid("the negatives are too many, or not in the catalogue")
        self._party.checkpoint("portion", portion)
        return Done()

    def trained(self, request: Request[Trained]) -> Done:
        def profile() -> Profile:
            model, settings = request.message.model, self._settings
            shared = self._party.public.memo(
                ("model", request.digest), lambda: Recommender(settings, self._catalogue, model)
            )
            return shared.profile(*self._own_part(shared), self._items, settings.top)

        self._party.once("profile", Profile, profile)
        return Done()

    def _own_part(self, shared: Recommender) -> tuple[float, Floats]:
        portion = self._party.restore("portion", Portion)
        if self._settings.refit:
            return shared.refit(self._items, self._values, portion.negatives if portion else [])
        if portion:
            return portion.bias, np.array(portion.factors)
        return shared.usual, np.zeros(self._settings.factors)
