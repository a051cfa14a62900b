"""Solving one user's upload for their ratings or visits."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from veilmesh.protocols.builtin.fesog.maths.model import Model
from veilmesh.protocols.builtin.fesog.messages import Train
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.primitives.learning.mf import Pairs
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious import hub
from veilmesh.sim.attacks.curious.tally import Tally, at_chance, known_leak
from veilmesh.sim.attacks.curious.unprotected import without_pads
from veilmesh.sim.attacks.curious.watching import (
    chance_for,
    has_fesog,
    pairs_in,
    ratings_in,
    toss,
    watch,
    with_extremes,
)
from veilmesh.sim.experiment.transcripts import View

_NAME = "invert-gradient"
_PAPER_EPOCHS = 3


def attack(context: AttackContext) -> Iterator[Finding]:
    checkins, in_clear = context.checkins(8, 200, visits=12), "--plaintext --walk tree"
    read = guess_visits(context, checkins, plaintext=True, walk="tree")
    yield known_leak(_NAME, f"cdmf {in_clear}", "visits found", read)
    yield at_chance(_NAME, "cdmf", "visits found", guess_visits(context, checkins), in_clear, read)
    if not has_fesog():
        return
    ratings = context.ratings(60, 120)
    what = f"ratings found to an eighth of the scale, after {_PAPER_EPOCHS} epochs"
    yield known_leak(_NAME, "fesog --preset paper", what, solve_ratings(context, ratings))
    with without_pads():
        unpadded = guess_extremes(context, ratings)
    padded = guess_extremes(context, ratings)
    yield at_chance(_NAME, "fesog", "ratings told high from low", padded, "no pads", unpadded)


def guess_visits(context: AttackContext, data: Dataset, **options: object) -> Tally:
    job = hub.around_hub(context, data, epochs=1, **options)
    view, truth = watch(context, job, hub.HUB), hub.entries_visited(job)
    rankings = ((sizes, truth[friend]) for friend, sizes in gradient_sizes(view).items())
    return Tally.of_rankings(rankings, chance_for(context, _NAME))


def gradient_sizes(view: View) -> dict[int, Floats]:
    """The bits of each entry as it came. Training starts from zero, so only a visit moves one."""
    cipher, _ = hub.terms_in(view)
    sizes: dict[int, Floats] = defaultdict(lambda: np.zeros(len(view.catalogue.items)))
    for _, friend, parcel in hub.own_parcels(view):
        sizes[friend][parcel.places] = [it.bit_length() for it in cipher.load(parcel.gradients)]
    for _, friend, added in hub.contributions(view):
        sizes[friend] = np.array([entry.bit_length() for entry in added])
    return sizes


def solve_ratings(context: AttackContext, data: Dataset) -> Tally:
    """Chance here is a guess that is told each item's mean rating."""
    from veilmesh.sim.attacks.curious.sparse_gradients import ratings_behind

    _, job = context.prepare("fesog", data, preset="paper", epochs=_PAPER_EPOCHS)
    view, pairs, truth = watch(context, job, COLLECTOR), pairs_in(job), ratings_in(job)
    means = np.bincount(pairs.items, truth)[pairs.items] / np.bincount(pairs.items)[pairs.items]
    guesses = np.array([ratings_behind(view)[pairs.users, pairs.items], means])
    solved, prior = np.abs(guesses - truth) < (view.catalogue.high - view.catalogue.low) / 8
    return Tally(int(solved.sum()), len(truth), float(prior.mean()))


def guess_extremes(context: AttackContext, data: Dataset) -> Tally:
    _, job = context.prepare("fesog", data, epochs=1)
    random, pairs = chance_for(context, _NAME, "fesog"), pairs_in(job)
    hidden = random.permutation(len(pairs))[: len(pairs) // 2]
    coins = toss(random, len(hidden))
    view = watch(context, with_extremes(job, hidden, coins), COLLECTOR)
    return Tally.of_coins(-bias_gradients(view, pairs.take(hidden)), coins)


def bias_gradients(view: View, asked: Pairs) -> Floats:
    """An upload read as if it had no pad. An item's entry is then prediction less rating."""
    settings, size = view.settings, len(view.catalogue.items)
    errors = np.zeros((len(view.users), size))
    for user, train, upload in view.answers_to(Train, Upload):
        layout = Model.unpack(train.model, settings.factors, size).layout
        values = train.terms.from_words(np.frombuffer(upload.padded, train.terms.word))
        errors[user] = values[layout.biases][layout.bias_of]
    return errors[asked.users, asked.items]
