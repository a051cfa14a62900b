"""Learning curves for ratings: a protocol's `curve` hook predicts, and this scores it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.learning.mf import Side
from veilmesh.sim.results.pictures import Curve, Series
from veilmesh.sim.tasks.base import History
from veilmesh.sim.tasks.rating_baselines import Ratings

# An epoch, a series' name, and its prediction for each test row.
Predictions = Iterator[tuple[int, str, Floats]]

_SOURCE = (
    "Roles saved their models to their own folders, and the experimenter scored them on the test "
    "data afterwards. Nothing more was sent, and no role saw a test row."
)


def rating_curve(predicted: Predictions, test: Ratings) -> Curve:
    points = defaultdict(list)
    for epoch, name, predictions in predicted:
        errors = predictions.clip(test.catalogue.low, test.catalogue.high) - test.values
        points[name].append((epoch, float(np.sqrt(np.mean(errors**2)))))
    series = [Series(name=name, points=values) for name, values in points.items()]
    return Curve(measure="rmse", series=series, source=_SOURCE, on_test_data=True)


def collector_states(history: History) -> Iterator[tuple[int, bytes]]:
    return ((each.epoch, each.state) for each in history.snapshots if each.party == COLLECTOR)


def predict_all(shared: Predictor, users: Side, usual: Floats, test: Ratings) -> Floats:
    """`Predictor.predict` for all users at once. `usual` is theirs for an unlisted item."""
    stranger, at = test.users < 0, test.items
    dots = np.einsum("ij,ij->i", users.factors[test.users], shared.factors[at])
    own = np.where(stranger, shared.usual, users.biases[test.users] + dots)
    return np.where(
        at < 0, np.where(stranger, shared.usual, usual[test.users]), own + shared.biases[at]
    )
