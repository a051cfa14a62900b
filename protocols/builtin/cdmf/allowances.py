"""Extra seconds for waits behind slow work. A process that falls silent is noticed much sooner."""

from typing import NamedTuple

from veilmesh.protocols.builtin.cdmf.costs import Costs
from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout, chunk_count
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings

ENROLMENT_ALLOWANCE = 60.0  # the search for a key's primes has a long tail

_LOAD = 2  # how much slower than modelled a busy machine may be
# The slowest link that a run should survive.
_ONE_WAY_S = 0.25
_BYTES_PER_S = 125_000


class Allowances(NamedTuple):
    training: float  # behind everyone's training or scoring, all on one core
    walking: float  # behind a whole walk, with every step backtracked


def allowances(settings: CdmfSettings, users: int, places: int) -> Allowances:
    """Nobody is told how many places others have, so each is taken to have them all."""
    costs, layout = Costs(settings), Layout(settings, users)
    width = settings.modulus_bits // (8 if settings.plaintext else 4)

    def link(messages: int, ciphertexts: int) -> float:
        return messages * _ONE_WAY_S + ciphertexts * width / _BYTES_PER_S

    batches, trips = chunk_count(places, layout.batch), products.trip_sizes(layout)
    work = costs.steps(users * batches, layout.batch)
    work += sum(costs.trip(*trip, users * batches) for trip in trips)
    training = _LOAD * work + batches * link(6, sum(map(sum, trips)))

    each = costs.encrypting(users * places) / users + 2 * costs.adding(places)
    each = _LOAD * (each + 2 * costs.checking(places)) + 2 * link(1, layout.tour_size(places))
    closing = _LOAD * costs.serving(2 * places, 2 * places) + link(8, 4 * places)
    return Allowances(training, users * each + closing)
