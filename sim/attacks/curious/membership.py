"""The collector knows every user's data, and guesses whose took part. Fair coins decide."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

from veilmesh.protocols.builtin.cooccurrence import sums as cooccurrence
from veilmesh.protocols.builtin.cooccurrence.sums import PairsQuery, PopularityQuery
from veilmesh.protocols.builtin.dpbias.sums import RatingsQuery, contribution
from veilmesh.protocols.builtin.dpmf import messages as dpmf
from veilmesh.protocols.builtin.places import sums as places
from veilmesh.protocols.builtin.transitions import sums as transitions
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.core.ratings import Positions, positions_of
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious.sums import opened_sums
from veilmesh.sim.attacks.curious.tally import NO_NOISE, Tally, known_leak, within_bound
from veilmesh.sim.attacks.curious.watching import (
    chance_for,
    has_fesog,
    pairs_in,
    terminals_of,
    toss,
    watch,
    with_columns,
)
from veilmesh.sim.experiment.transcripts import View

_NAME = "membership"
_USERS = 400
_EPSILONS = (1.0, 4.0, 8.0)  # under 1, Gaussian noise leaves too little to measure

# What one user would upload for each question in turn, given their rows.
Uploads = Callable[[Any], Floats]
Imitation = Callable[[View, Rows], Uploads]


def attack(context: AttackContext) -> Iterator[Finding]:
    wide, narrow = context.ratings(_USERS, 600), context.ratings(_USERS, 60, each=8)
    yield _curve(context, wide, "dp-bias")
    yield _curve(context, Dataset(narrow.path, {}), "dp-cooccurrence")
    yield _curve(context, Dataset(narrow.path, {}), "dp-transitions")
    yield from _places(context)
    if has_fesog():
        brief = Dataset(narrow.path, {**narrow.options, "epochs": 2})
        exact = guess_members(context, brief, "fesog", None)
        yield _curve(context, brief, "fesog", exact)
        yield known_leak(_NAME, "fesog, with no epsilon", "users placed in or out", exact)
    rated = guess_rated(context, context.ratings())
    yield known_leak(_NAME, "dp-mf", "ratings placed in or out", rated)


def _places(context: AttackContext) -> Iterator[Finding]:
    data, target = context.checkins(_USERS, 1000), "dp-places --unit place"
    yield _curve(context, data, "dp-places")
    of_places = Dataset(data.path, {**data.options, "unit": "place"})
    yield _bounded(target, partial(guess_visited, context, of_places))
    users = guess_members(context, of_places, "dp-places", None)
    yield known_leak(_NAME, target, "whole users placed in or out", users)


def _curve(
    context: AttackContext, data: Dataset, protocol: str, exact: Tally | None = None
) -> Finding:
    return _bounded(protocol, partial(guess_members, context, data, protocol), exact)


def _bounded(target: str, play: Callable[[float], Tally], exact: Tally | None = None) -> Finding:
    delta = SumSettings().delta
    points = {epsilon: (play(epsilon), gaussian_bound(epsilon, delta)) for epsilon in _EPSILONS}
    return within_bound(_NAME, target, points, exact or play(NO_NOISE), delta)


def gaussian_bound(epsilon: float, delta: float) -> float:
    """How often a fair coin can be guessed under the least Gaussian noise that gives the guarantee.

    It is far below the bound for any mechanism, and owes nothing to the protocols' own accounting.
    """

    def excess(shift: float) -> float:
        above, below = special.ndtr(np.array([1, -1]) * shift / 2 - epsilon / shift)
        return float(above - math.exp(epsilon) * below - delta)

    return float(special.ndtr(optimize.brentq(excess, 1e-6, 100) / 2))


def guess_members(
    context: AttackContext, data: Dataset, protocol: str, epsilon: float | None
) -> Tally:
    """The roster is public, so a user who is out is a terminal with no rows."""
    _, job = context.prepare(protocol, data, **({"epsilon": epsilon} if epsilon else {}))
    pairs, users = pairs_in(job), len(terminals_of(job))
    coins = toss(chance_for(context, protocol, str(epsilon)), users)
    kept = job.table.take(np.flatnonzero(coins[pairs.users]).tolist())
    view = watch(context, with_columns(job, kept.columns), COLLECTOR)
    candidates = [
        job.table.take(np.flatnonzero(pairs.users == user).tolist()).columns
        for user in range(users)
    ]
    return Tally.of_coins(weigh_members(view, protocol, candidates), coins)


def guess_visited(context: AttackContext, data: Dataset, epsilon: float) -> Tally:
    """For each place, a coin decides whether its first visitor went there. The rest is known."""
    _, job = context.prepare("dp-places", data, epsilon=epsilon)
    pairs, users = pairs_in(job), len(terminals_of(job))
    tried, first = np.unique(pairs.items, return_index=True)
    coins = toss(chance_for(context, "visited", str(epsilon)), len(tried))
    at = np.searchsorted(tried, pairs.items)
    is_tried = pairs.users == pairs.users[first][at]
    kept = job.table.take(np.flatnonzero(~is_tried | coins[at]).tolist())
    view = watch(context, with_columns(job, kept.columns), COLLECTOR)
    [(_, _, total)] = opened_sums(view, (places.VisitsQuery,))
    known = np.zeros(len(total))
    for user in range(users):
        own = np.unique(pairs.items[(pairs.users == user) & ~is_tried])
        known[own] += min(math.sqrt(places.MOST_MARKS / max(len(own), 1)), 1)
    return Tally.of_coins((total - known)[tried] - 0.5, coins)


def weigh_members(view: View, protocol: str, known: list[Rows]) -> Floats:
    """The linear estimate of every coin at once, from all the sums that were opened."""
    kinds, imitate = _fesog() if protocol == "fesog" else _IMITATIONS[protocol]
    uploaders = [imitate(view, rows) for rows in known]
    precision, pull = 4 * np.eye(len(known)), np.zeros(len(known))  # a coin's variance is 1/4
    for question, cohort, total in opened_sums(view, kinds):
        terms = question.terms
        vectors = np.array([uploaders[user](question) for user in cohort])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors /= np.maximum(lengths * terms.scale / terms.clip, 1)
        doubt = terms.sigma**2 or 1e-6
        precision[np.ix_(cohort, cohort)] += vectors @ vectors.T / doubt
        pull[cohort] += vectors @ (total - vectors.sum(axis=0) / 2) / doubt
    estimates: Floats = np.linalg.solve(precision, pull).astype(float)
    return estimates


def _rated(view: View, rows: Rows) -> tuple[Positions, Floats]:
    at = [bisect_left(view.catalogue.items, item) for item in rows["item"]]
    items, first = np.unique(np.array(at, np.intp), return_index=True)
    return items, np.array(rows.get("rating", at), float)[first]


def _dp_bias(view: View, rows: Rows) -> Uploads:
    items, ratings = _rated(view, rows)
    return lambda _: contribution(items, ratings, view.catalogue)


def _dp_places(view: View, rows: Rows) -> Uploads:
    return lambda _: places.marks(view.settings, rows["item"], positions_of(view.catalogue))


def _dp_transitions(view: View, rows: Rows) -> Uploads:
    position = positions_of(view.catalogue)
    liked, _ = transitions.History.of(rows, position, view.settings.rating_above)

    def upload(question: transitions.RecentQuery | transitions.TransitionsQuery) -> Floats:
        if isinstance(question, transitions.TransitionsQuery):
            return transitions.transitions(liked, np.array(question.chosen))
        return transitions.recent_items(liked, len(position))

    return upload


def _dp_cooccurrence(view: View, rows: Rows) -> Uploads:
    items, _ = _rated(view, rows)

    def upload(question: PopularityQuery | PairsQuery) -> Floats:
        if isinstance(question, PairsQuery):
            return cooccurrence.pairs_of(items, np.array(question.chosen))
        return cooccurrence.unit_vector(len(view.catalogue.items), items)

    return upload


_IMITATIONS: dict[str, tuple[tuple[type[SumQuestion], ...], Imitation]] = {
    "dp-bias": ((RatingsQuery,), _dp_bias),
    "dp-cooccurrence": ((PopularityQuery, PairsQuery), _dp_cooccurrence),
    "dp-places": ((places.VisitsQuery,), _dp_places),
    "dp-transitions": ((transitions.RecentQuery, transitions.TransitionsQuery), _dp_transitions),
}


def _fesog() -> tuple[tuple[type[SumQuestion], ...], Imitation]:
    from veilmesh.protocols.builtin.fesog.maths.learning import Fit, Graph
    from veilmesh.protocols.builtin.fesog.maths.model import Model, Scale, census_reply
    from veilmesh.protocols.builtin.fesog.messages import Census, Train

    def imitate(view: View, rows: Rows) -> Uploads:
        items, ratings = _rated(view, rows)
        settings, size = view.settings, len(view.catalogue.items)
        centred = Scale(view.catalogue).centred(ratings)
        own, friends = np.zeros(settings.factors, "f4"), np.zeros((0, settings.factors), "f4")

        def upload(question: Census | Train) -> Floats:
            if isinstance(question, Census):
                return census_reply(size, items, centred, noised=settings.epsilon is not None)
            model = Model.unpack(question.model, settings.factors, size)
            fit = Fit(model, Graph(items, centred, own, friends), settings.user_penalty, learn=True)
            gradient = fit.gradient()
            own[:] = fit.embedding
            return gradient

        return upload

    return (Census, Train), imitate


def guess_rated(context: AttackContext, data: Dataset) -> Tally:
    """dp-mf hides a rating's value, and not whether there is one."""
    _, job = context.prepare("dp-mf", data)
    pairs = pairs_in(job)
    coins = toss(chance_for(context, "dp-mf"), len(pairs))
    kept = job.table.take(np.flatnonzero(coins).tolist())
    view = watch(context, with_columns(job, kept.columns), COLLECTOR)
    named = {entry.others[0]: it.items for entry, it in view.received(dpmf.RatingsReport)}
    guesses = [item in named[user] for user, item in zip(pairs.users, pairs.items, strict=True)]
    return Tally.of_coins(guesses, coins)
