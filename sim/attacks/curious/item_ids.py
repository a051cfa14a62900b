"""A terminal counts the epochs in which a friend's messages touch each place."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious import hub
from veilmesh.sim.attacks.curious.tally import Tally, at_chance, known_leak
from veilmesh.sim.attacks.curious.watching import chance_for, watch
from veilmesh.sim.experiment.transcripts import View

_NAME = "item-ids"
_EPOCHS = 4
_QUICK = {"insecure_key_bits": 1024, "factors": 5}  # the attack makes no attempt on the key


def attack(context: AttackContext) -> Iterator[Finding]:
    data = context.checkins(8, 200, visits=12)
    *early, tree = guess_visits(context, data, walk="tree", epochs=_EPOCHS, **_QUICK)
    tour = guess_visits(context, data, epochs=_EPOCHS, **_QUICK)[-1]
    what = f"visits named after {_EPOCHS} epochs"
    sooner = f"; {early[0].rate:.0%} after 1, and {early[1].rate:.0%} after 2"
    yield known_leak(_NAME, "cdmf --walk tree", what, tree, sooner)
    yield at_chance(_NAME, "cdmf", what, tour, "--walk tree", tree)


def guess_visits(context: AttackContext, data: Dataset, **options: object) -> list[Tally]:
    """A tally after each epoch."""
    job = hub.around_hub(context, data, **options)
    view, truth = watch(context, job, hub.HUB), hub.entries_visited(job)
    touched, random = places_touched(view), chance_for(context, _NAME)
    return [
        Tally.of_rankings(
            ((table[:epochs].sum(axis=0), truth[friend]) for friend, table in touched.items()),
            random,
        )
        for epochs in range(1, view.settings.epochs + 1)
    ]


def places_touched(view: View) -> dict[int, Floats]:
    """For each friend, epoch and place: whether a parcel names it, or a tour's entry changes."""
    (cipher, layout), size = hub.terms_in(view), len(view.catalogue.items)
    shape = (view.settings.epochs, size if view.settings.walk == "tree" else layout.tour_size(size))
    touched: dict[int, Floats] = defaultdict(lambda: np.zeros(shape))
    for epoch, friend, parcel in hub.own_parcels(view):
        touched[friend][epoch - 1, parcel.places] = 1
    for epoch, friend, added in hub.contributions(view):
        touched[friend][epoch - 1] = [entry != cipher.embed(0) for entry in added]
    return touched
