"""What a terminal trains on in one epoch, and where training starts."""

from typing import NamedTuple

from veilmesh.protocols.builtin.cdmf.maths.geography import Home
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random

_START_SIZE = 0.1


class Batch(NamedTuple):
    places: list[int]
    targets: list[int]


def draw_batches(home: Home, negatives: int, size: int, random: Random) -> list[Batch]:
    """Every visited candidate and a sample of the others, shuffled.

    No place comes twice, so within an epoch only the user vector carries from batch to batch.
    """
    positives, unvisited = home.positives(), home.unvisited()
    sampled = random.permutation(len(unvisited))[: negatives * len(positives)]
    places = positives + [unvisited[index] for index in sampled]
    order = random.permutation(len(places)).tolist()
    return [
        Batch([places[index] for index in part], [int(index < len(positives)) for index in part])
        for part in (order[start : start + size] for start in range(0, len(order), size))
    ]


def random_start(count: int, factors: int, random: Random) -> Floats:
    """Small and positive: vectors of mean zero never start to learn."""
    return _START_SIZE * random.uniform(count * factors).reshape(count, factors)
