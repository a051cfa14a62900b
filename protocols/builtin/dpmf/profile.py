"""A user's own part of the model, from their exact ratings. Nothing sent depends on it."""

from collections.abc import Sequence

import numpy as np

from veilmesh.protocols.builtin.dpmf.collector import draw_negatives
from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.builtin.dpmf.training import largest_parameter
from veilmesh.protocols.core import activity
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.outputs import ItemModel, Items, Profile
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions, Predictor, positions_of, ratings_in
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning.mf import Model, Pairs, Side
from veilmesh.protocols.primitives.learning.ridge import Ridge


def as_ratings(rows: Rows, settings: DpmfSettings, catalogue: Items) -> Rows:
    """The rows themselves, or the ratings that a log of activity amounts to."""
    if "rating" in rows:
        return rows
    if rows["item"] and not any(name in rows for name in activity.MEASURES):
        raise Refused("its table has a column neither of ratings nor of activity")
    ratings = activity.rated(rows, settings, catalogue.low, catalogue.high)
    return {"item": [rows["item"][row] for row in ratings], "rating": [*ratings.values()]}


class Recommender:
    """The item model, checked and unpacked."""

    def __init__(self, settings: DpmfSettings, catalogue: Items, model: ItemModel) -> None:
        self._settings, self._catalogue, self._index = settings, catalogue, positions_of(catalogue)
        self._predictor = predictor = Predictor(model, catalogue)
        self.usual = predictor.usual
        if predictor.factors.shape[1] != settings.factors:
            raise Invalid("the model has another rank than the run")
        parts = (predictor.usual, predictor.biases, predictor.factors)
        if max(np.abs(part).max() for part in parts) > largest_parameter(catalogue):
            raise Invalid("the model is out of all proportion to the scale")

    def __call__(self, rows: Rows, top: int) -> Profile:
        """For a newcomer. No collector has fitted them or drawn their negatives, so they do."""
        catalogue, negatives = self._catalogue, []
        items, values = ratings_in(
            self._index, catalogue, as_ratings(rows, self._settings, catalogue)
        )
        if self._settings.negatives != "none":
            random = Random.from_seed(0, "negatives")  # they hide nothing, and lists should repeat
            negatives = draw_negatives({0: items}, catalogue.courses, False, random)[0].tolist()
        return self.profile(*self.refit(items, values, negatives), items, top)

    def refit(
        self, rated: Positions, values: Floats, negatives: Sequence[int]
    ) -> tuple[float, Floats]:
        """The user's bias and factors."""
        items = np.append(rated, np.array(negatives, np.intp))
        targets = np.append(values, np.full(len(negatives), self._catalogue.low))
        model = Model(
            self.usual,
            self._settings.bias,
            Side(np.zeros(1), np.zeros((1, self._settings.factors))),
            Side(self._predictor.biases, self._predictor.factors),
        )
        own = Ridge(self._catalogue).fit_users(model, Pairs(np.zeros_like(items), items), targets)
        return model.offset + float(own.biases[0]), own.factors[0]

    def profile(self, bias: float, factors: Floats, seen: Positions, top: int) -> Profile:
        usual = bias if self._settings.bias else self.usual
        return self._predictor.profile(bias=bias, factors=factors, usual=usual, seen=seen, top=top)
