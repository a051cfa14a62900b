"""Recovering ratings of dp-mf that fair coins set to either end of the scale."""

from collections.abc import Iterator

import numpy as np

from veilmesh.protocols.builtin.dpmf.messages import ErrorsReport, RatingsReport, Trained
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.core.ratings import Positions, Predictor
from veilmesh.protocols.primitives.learning.mf import Model, Pairs, Side
from veilmesh.protocols.primitives.learning.ridge import Ridge
from veilmesh.protocols.primitives.privacy.bounded import STEPS, BoundedLaplace
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious.tally import (
    EPSILONS,
    NO_NOISE,
    Tally,
    coin_bound,
    within_bound,
)
from veilmesh.sim.attacks.curious.watching import (
    chance_for,
    pairs_in,
    ratings_in,
    record,
    toss,
    with_extremes,
)
from veilmesh.sim.experiment.transcripts import View

_PEER = 0
_SOURCES = ("reports", "item factors")


def attack(context: AttackContext) -> Iterator[Finding]:
    data = context.ratings(200, 2000, each=50)
    for perturb in ("input", "gradient"):
        tallies = {e: guess_ratings(context, data, perturb, e) for e in (*EPSILONS, NO_NOISE)}
        for source in _SOURCES:
            yield within_bound(
                "reconstruct",
                f"dp-mf --perturb {perturb}, from {source}",
                {epsilon: (tallies[epsilon][source], coin_bound(epsilon)) for epsilon in EPSILONS},
                tallies[NO_NOISE][source],
            )


def guess_ratings(
    context: AttackContext, data: Dataset, perturb: str, epsilon: float
) -> dict[str, Tally]:
    """One rating of each item is hidden."""
    _, job = context.prepare("dp-mf", data, perturb=perturb, epsilon=epsilon)
    random = chance_for(context, perturb, str(epsilon))
    pairs, others = pairs_in(job), ratings_in(job)
    order = random.permutation(len(pairs))
    hidden = order[np.unique(pairs.items[order], return_index=True)[1]]
    coins, others[hidden] = toss(random, len(hidden)), np.nan
    folder = record(context, with_extremes(job, hidden, coins))

    from_reports = weigh_reports(View(folder, COLLECTOR), pairs.take(hidden))
    from_factors = weigh_factors(View(folder, _PEER), pairs, others, hidden)
    # Only the noise's tails reach the bound, so the less certain half is left unguessed.
    sure = np.abs(from_reports) >= np.median(np.abs(from_reports))
    return {
        "reports": Tally.of_coins(from_reports[sure], coins[sure]),
        "item factors": Tally.of_coins(from_factors, coins),
    }


def weigh_reports(view: View, asked: Pairs) -> Floats:
    """How far above the middle each rating's reports are, in all: its log-likelihood ratio."""
    reports = {entry.others[0]: report for entry, report in view.received(RatingsReport)}
    evidence = np.zeros((len(view.users), len(view.catalogue.items)))
    answers = [(user, report.values) for user, report in reports.items() if report.values]
    answers += [(entry.others[0], it.errors) for entry, it in view.received(ErrorsReport)]
    for user, values in answers:
        evidence[user, reports[user].items] += np.array(values) - STEPS / 2
    return evidence[asked.users, asked.items]


def weigh_factors(view: View, pairs: Pairs, others: Floats, hidden: Positions) -> Floats:
    """How much more the published items predict than they would if those ratings were middling."""
    ((_, trained),) = view.received(Trained)
    catalogue, settings, users = view.catalogue, view.settings, len(view.users)
    published = Predictor(trained.model, catalogue)
    items = Side(published.biases, published.factors)
    nobody = Side(np.zeros(users), np.zeros((users, settings.factors)))
    refitted = Model(published.usual, settings.bias, nobody, items)
    noise = BoundedLaplace(settings.epsilon).variance
    middling = np.nan_to_num(others, nan=(catalogue.low + catalogue.high) / 2)
    Ridge(catalogue, noise).sweep(refitted, pairs, middling)
    seen = Model(refitted.usual, settings.bias, refitted.users, items)
    return seen.predict(pairs.take(hidden)) - refitted.predict(pairs.take(hidden))
