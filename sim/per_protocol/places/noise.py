"""What `dp-places`'s noise costs: the method without it, and the users that it takes."""

from collections.abc import Mapping, Sequence

import numpy as np

from veilmesh.protocols.builtin.places import PlacesSettings, sums
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.ratings import positions_of
from veilmesh.protocols.primitives.learning.geography import Cities
from veilmesh.sim.tasks.crowd import Crowd, whole
from veilmesh.sim.tasks.ranking import Rankings

Checkins = Mapping[str, Sequence[str]]


def exact_sum(settings: PlacesSettings, catalogue: Places, checkins: Checkins) -> Floats:
    position, total = positions_of(catalogue), np.zeros(len(catalogue.items))
    bound = sums.bound(settings, len(total))
    for user in sorted(checkins):
        marks = sums.marks(settings, checkins[user], position)
        total += marks / max(float(np.linalg.norm(marks)) / bound, 1)
    return total


def without(settings: PlacesSettings, catalogue: Places, checkins: Checkins) -> Rankings:
    total, cities = exact_sum(settings, catalogue, checkins), Cities(catalogue)
    prior = sums.prior_of(sums.Popularity.of(total, 0.0), len(total))
    return {
        user: sums.recommend(prior, cities, own, settings.top) for user, own in checkins.items()
    }


def crowd(settings: PlacesSettings, catalogue: int) -> Crowd:
    crowd = Crowd.of_sum(settings, catalogue, 1.0)
    return crowd._replace(mark=whole) if settings.unit == "place" else crowd
