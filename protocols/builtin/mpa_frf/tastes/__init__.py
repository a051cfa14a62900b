"""What organisation A works out alone. Every function is pure, and is given its randomness.

    history = History.of(catalogue, rows, settings.like)
    labels = cluster_active(history, settings.groups, random)   # UNPLACED for sparse users
    features = placing_features(history, random)                # A's side of the vertical forest
    groups = place_alone(history, groups)                       # whoever is still UNPLACED
    recommender = Recommender(history, groups, settings, random)
    advice = recommender.advice([recommender.recommend(c) for c in recommender.chunks()])

Arrays have an entry, or a row, for each of `history.users`.
"""

from veilmesh.protocols.builtin.mpa_frf.tastes.grouping import (
    UNPLACED,
    cluster_active,
    place_alone,
    placing_features,
)
from veilmesh.protocols.builtin.mpa_frf.tastes.history import History
from veilmesh.protocols.builtin.mpa_frf.tastes.recommender import Recommender

__all__ = [
    "UNPLACED",
    "History",
    "Recommender",
    "cluster_active",
    "place_alone",
    "placing_features",
]
