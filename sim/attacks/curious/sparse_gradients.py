"""The ratings behind the uploads of fesog's published method."""

from collections import defaultdict
from functools import reduce

import numpy as np
import torch

from veilmesh.protocols.builtin.fesog.maths.network import represent, tensor
from veilmesh.protocols.builtin.fesog.messages import PaperTrain, SparseGradient
from veilmesh.protocols.builtin.fesog.paper.model import Embeddings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.threads import use_one_thread
from veilmesh.sim.experiment.transcripts import View


def ratings_behind(view: View) -> Floats:
    """A row for each user, with NaN for items that they seem not to have rated."""
    use_one_thread()
    factors, items, users = view.settings.factors, len(view.catalogue.items), len(view.users)
    uploads = defaultdict(list)
    for user, train, upload in view.answers_to(PaperTrain, SparseGradient):
        if upload.items:
            model = Embeddings.unpack(train.model, factors, items, users)
            named = arrays.unpack_indices(upload.items, items, "an upload's items")
            values = np.frombuffer(upload.values, "<f4")[len(model.network) :]
            uploads[user].append((model, named, values[: len(named) * factors].astype(float)))
    ratings = np.full((users, items), np.nan)
    for user, rounds in uploads.items():
        rated = reduce(np.intersect1d, (named for _, named, _ in rounds))  # pseudo-items change
        solved = [_solve(view, user, rated, *upload) for upload in rounds]
        ratings[user, rated] = np.median(solved, axis=0)
    return ratings


def _solve(
    view: View, user: int, rated: Positions, model: Embeddings, named: Positions, gradient: Floats
) -> Floats:
    """The gradient is linear in the errors over their size. Pseudo-items' errors give that size."""
    is_rated, low, high = np.isin(named, rated), view.catalogue.low, view.catalogue.high
    friends = view.friends[user] if view.friends else []
    network, circle = tensor(model.network), tensor(model.users[[user, *friends]])
    items = tensor(model.items[named], learned=True)
    own = items[torch.from_numpy(is_rated)]
    predicted = items.mv(represent(network, circle[0], circle[1:], own)[0])
    slopes = np.array(
        [torch.autograd.grad(one, items, retain_graph=True)[0].ravel().numpy() for one in predicted]
    )
    unclipped = np.abs(gradient) < 0.9 * view.settings.bound
    shares = np.linalg.lstsq(slopes.T[unclipped], gradient[unclipped])[0]
    predictions: Floats = predicted.detach().numpy()
    known = (predictions - predictions.clip(low, high).round())[~is_rated]
    size = np.linalg.lstsq(shares[~is_rated, None], known)[0]
    ratings: Floats = (predictions - size * shares)[is_rated].clip(low, high)
    return ratings
