"""From a user's fit to the final model to their predictions and their list."""

import numpy as np

from veilmesh.protocols.builtin.fesog.maths.learning import Fit, Graph
from veilmesh.protocols.builtin.fesog.maths.model import Model, Scale
from veilmesh.protocols.builtin.fesog.messages import SocialModel
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.ratings import Positions, Predictor, positions_of, ratings_in
from veilmesh.protocols.core.tables import Rows

_FITS = 3  # a participant's last fit starts from the embedding of its earlier ones


def profile_of(
    fit: Fit, model: Model, predictor: Predictor, scale: Scale, seen: Positions, top: int
) -> Profile:
    bias, representation = fit.bias, fit.representation
    if not np.isfinite([bias, *representation]).all():  # predict as for a user with no ratings
        bias, representation = 0.0, np.zeros_like(representation)
    return predictor.profile(
        bias=scale.rating(model.mean + bias),
        factors=representation,
        usual=scale.rating(model.mean + bias + float(model.biases[-1])),
        seen=seen,
        top=top,
    )


class Recommender:
    """For a newcomer, who has no friends' embeddings, and none of their own to start from."""

    def __init__(self, settings: FesogSettings, catalogue: Items, model: SocialModel) -> None:
        self._settings, self._catalogue, self._index = settings, catalogue, positions_of(catalogue)
        self._model = Model.unpack(model.whole, settings.factors, len(catalogue.items))
        self._predictor = Predictor(model, catalogue)
        if self._predictor.factors.shape[1] != settings.factors:
            raise Invalid("the model has another rank than the run")

    def __call__(self, rows: Rows, top: int) -> Profile:
        settings, scale = self._settings, Scale(self._catalogue)
        rated, ratings = ratings_in(self._index, self._catalogue, rows)
        own, friends = np.zeros(settings.factors, "f4"), np.zeros((0, settings.factors), "f4")
        for _ in range(_FITS):
            graph = Graph(rated, scale.centred(ratings), own, friends)
            fit = Fit(self._model, graph, settings.user_penalty, learn=False)
            with np.errstate(over="ignore"):
                after = fit.embedding.astype("f4")
            own = after if len(rated) and np.isfinite(after).all() else own
        return profile_of(fit, self._model, self._predictor, scale, rated, top)
