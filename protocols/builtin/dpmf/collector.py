"""The collector: gathers noised reports, trains, and hands the item model back."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, pairwise

import numpy as np

from veilmesh.protocols.builtin.dpmf.messages import (
    ErrorsQuery,
    ErrorsReport,
    Portion,
    RatingsQuery,
    RatingsReport,
    Trained,
)
from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.builtin.dpmf.training import Training
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.learning.mf import Model, Pairs

ItemsByUser = Mapping[int, Positions]

# Modelled CPU seconds: for a pair in an epoch, and for a user and an item in drawing negatives.
_STEP_S = {"ridge": 5e-7, "sgd": 2e-6}
_DRAW_S = 1e-7


async def collector(party: Party, settings: DpmfSettings, catalogue: Items) -> ItemModel:
    party.progress("gathering ratings")
    check = partial(_check_ratings, settings, catalogue)
    reports = (
        await party.broadcast(Step(0, "ratings"), RatingsQuery(), RatingsReport, check=check)
    ).answers
    owned = {user: np.array(report.items, np.intp) for user, report in reports.items()}
    rated = pairs_of(owned)
    if not len(rated):
        raise RunFailed("no terminal has a rating of an item in the catalogue")
    negatives = await _negatives(party, settings, catalogue, owned)
    users, random = len(party.run.users), party.random("training")
    training = await party.offload(
        lambda: Training(settings, catalogue, users, rated, pairs_of(negatives), random), 0.0
    )

    async def learn(work: Callable[[], None], epochs: int) -> None:
        examples = epochs * len(training.pairs)
        await party.offload(work, examples * _STEP_S[settings.solver])
        party.count("examples", examples)

    def snapshot(epoch: int) -> None:
        party.snapshot(epoch, settings.epochs, training.model.stored)

    if settings.perturb == "input":
        party.progress("training")
        values = _joined([report.values for report in reports.values()])
        await learn(partial(training.learn_ratings, values, snapshot), settings.epochs)
    else:
        for epoch in range(settings.epochs):
            party.progress(f"epoch {epoch + 1} of {settings.epochs}")
            errors = await _errors(party, epoch, owned, training)
            rows = np.flatnonzero(np.isin(rated.users, list(errors)))
            await learn(partial(training.learn_errors, rows, _joined(list(errors.values()))), 1)
            snapshot(epoch + 1)
    return await _hand_back(party, settings, training.model, negatives)


def _check_ratings(
    settings: DpmfSettings, catalogue: Items, terminal: int, report: RatingsReport
) -> None:
    if any(one >= later for one, later in pairwise([*report.items, len(catalogue.items)])):
        raise Invalid("its items are not distinct, in order and in the catalogue")
    if len(report.values) != (len(report.items) if settings.perturb == "input" else 0):
        raise Invalid("its values do not match its items")


def _joined(lists: Sequence[list[int]]) -> Integers:
    return np.fromiter(chain.from_iterable(lists), np.int64)


def pairs_of(items: ItemsByUser) -> Pairs:
    users = np.repeat(np.array(list(items), np.intp), [len(own) for own in items.values()])
    return Pairs(users, np.concatenate([np.empty(0, np.intp), *items.values()]))


async def _negatives(
    party: Party, settings: DpmfSettings, catalogue: Items, owned: ItemsByUser
) -> ItemsByUser:
    if settings.negatives == "none":
        return {}
    party.progress("drawing negatives")
    thompson, random = settings.negatives == "thompson", party.random("negatives")
    return await party.offload(
        lambda: draw_negatives(owned, catalogue.courses, thompson, random),
        _DRAW_S * len(owned) * len(catalogue.items) / len(set(catalogue.courses)),
    )


async def _errors(
    party: Party, epoch: int, owned: ItemsByUser, training: Training
) -> dict[int, list[int]]:
    def check(terminal: int, report: ErrorsReport) -> None:
        if len(report.errors) != len(owned[terminal]):
            raise Invalid("its errors do not match its items")

    ends = np.cumsum([len(items) for items in owned.values()])
    questions = [
        ([user], ErrorsQuery(epoch, own.tolist()))
        for user, own in zip(owned, np.split(training.predictions(), ends[:-1]), strict=True)
    ]
    gathered = await party.gather(Step(1 + epoch, "errors"), questions, ErrorsReport, check=check)
    return {user: report.errors for user, report in gathered.answers.items()}


async def _hand_back(
    party: Party, settings: DpmfSettings, model: Model, negatives: ItemsByUser
) -> ItemModel:
    party.progress("handing the model back")
    last = 1 + settings.epochs * (settings.perturb == "gradient")
    if settings.sends_portions:
        portions = [
            (
                [user],
                Portion(
                    model.offset + float(model.users.biases[user]),
                    model.users.factors[user].tolist(),
                    negatives[user].tolist() if user in negatives else [],
                ),
            )
            for user in range(len(party.run.users))
        ]
        await party.gather(Step(last, "portions"), portions, Done)
    published = model.exported()
    await party.broadcast(Step(last + settings.sends_portions, "model"), Trained(published), Done)
    return published


def draw_negatives(
    owned: Mapping[int, Positions], courses: Sequence[str], thompson: bool, random: Random
) -> dict[int, Positions]:
    """In each course, as many unseen items as a user has there, or all that are left.

    Thompson sampling takes the highest draws from Beta(1 + holders, 1 + the course's other users).
    """
    course_of = np.unique(courses, return_inverse=True)[1]
    members = np.split(np.argsort(course_of, kind="stable"), np.cumsum(np.bincount(course_of))[:-1])
    holders, learners = np.zeros(len(courses)), np.zeros(len(members))
    for items in owned.values():
        holders[items] += 1
        learners[np.unique(course_of[items])] += 1
    generator = np.random.default_rng(random.bits(128))  # no guarantee rests on these draws
    negatives = {}
    for user, items in owned.items():
        drawn = [np.empty(0, np.intp)]
        for course, count in zip(*np.unique(course_of[items], return_counts=True), strict=True):
            unseen = np.setdiff1d(members[course], items, assume_unique=True)
            if count >= len(unseen):
                drawn.append(unseen)
            elif thompson:
                draws = generator.beta(1 + holders[unseen], 1 + learners[course] - holders[unseen])
                drawn.append(unseen[np.argpartition(-draws, count)[:count]])
            else:
                drawn.append(generator.choice(unseen, count, replace=False))
        negatives[user] = np.sort(np.concatenate(drawn))
    return negatives
