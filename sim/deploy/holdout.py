"""The operator's side of `--holdout`: its settings, and what its noised sum says of a run."""

import math
from typing import Any

from msgspec.structs import replace

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.primitives.holdout import tally
from veilmesh.protocols.primitives.holdout.roles import terms_of
from veilmesh.protocols.primitives.holdout.scorers import Scorer, scorer_for
from veilmesh.protocols.primitives.holdout.settings import Holdout, check_scorable
from veilmesh.protocols.primitives.holdout.tally import Estimate
from veilmesh.protocols.primitives.secure_sum.settings import EPSILONS, SumSettings
from veilmesh.protocols.runtime.wire.reports import Tally
from veilmesh.sim.cluster.operator import RunReports, RunRequest
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.report.guarantee import is_hollow
from veilmesh.sim.results import summary as result
from veilmesh.sim.results.summary import Interval, Summary, Verdict, lower_is_better

_LARGEST_TOTAL = 1e100  # so that its square is still a float


def holdout_of(
    protocol: Protocol[Any], options: SubmitOptions, settings: Any, register: Register
) -> Holdout | None:
    """Its sum is made as the protocol's are, and otherwise as is usual on the cluster."""
    if options.holdout is None:
        return None
    check_scorable(protocol)
    privacy = protocol.privacy(settings)
    chosen: dict[str, Any] = {"keyservers": register.keyservers, "noise": register.noise}
    if privacy.noise is not None:
        chosen |= {"keyservers": privacy.keyservers, "no_proofs": settings.no_proofs}
    if isinstance(settings, SumSettings) and privacy.budget:
        chosen |= {"noise": settings.noise, "delta": settings.delta}
    for name, value in (
        ("min_cohort", options.holdout_cohort or privacy.cohort),
        ("epsilon", options.holdout_epsilon),
    ):
        if value is not None:
            chosen[name] = value
    return Holdout(share=options.holdout, **chosen)


def _sigma(holdout: Holdout, scorer: Scorer, users: int) -> float:
    return terms_of(holdout, scorer, max(users, holdout.min_cohort)).sigma


def _fewest(holdout: Holdout, scorer: Scorer, users: int) -> int:
    return tally.fewest_users(_sigma(holdout, scorer, users), len(scorer.baselines))


def _remedy(holdout: Holdout, scorer: Scorer, users: int) -> str:
    """The least epsilon, of those that double the run's, at which that many users would do."""
    epsilon = holdout.epsilon
    while (epsilon := 2 * epsilon) <= EPSILONS[1]:
        sigma = _sigma(replace(holdout, epsilon=epsilon), scorer, users)
        if tally.enough_users(sigma, len(scorer.baselines)) <= users:
            but = ", which promises next to nothing" * is_hollow(epsilon)
            return f"For {users:,}, it would take a --holdout-epsilon of about {epsilon:g}{but}."
    return "No epsilon would do for so few."


def too_few(protocol: Protocol[Any], order: RunRequest, users: int) -> str | None:
    """A warning that can come before anything is spent. `users` is the most who can take part."""
    if (holdout := order.holdout) is None:
        return None
    scorer = scorer_for(protocol, order.settings, order.catalogue)
    if users >= (fewest := _fewest(holdout, scorer, users)):
        return None
    return (
        f"Warning: --holdout will tell nothing of this run's quality, and still costs each user "
        f"epsilon {holdout.epsilon:g}. At that epsilon it needs {fewest:,} users with held-out "
        f"rows, and at most {users:,} can take part. {_remedy(holdout, scorer, users)}"
    )


def with_estimates(
    summary: Summary, protocol: Protocol[Any], order: RunRequest, reports: RunReports
) -> Summary:
    if (holdout := order.holdout) is None:
        return summary
    summary = replace(summary, privacy=_whole_cost(summary.privacy, holdout, reports))
    scorer = scorer_for(protocol, order.settings, order.catalogue)
    users, found = len(reports.plan.users), reports.outcome.tally or Tally()
    terms = terms_of(holdout, scorer, users)
    asked = result.Holdout(
        share=holdout.share, split=scorer.method, needed=_fewest(holdout, scorer, users)
    )
    is_sound = len(found.total) == terms.length and 0 < found.uploads <= users
    if not (is_sound and all(abs(entry) < _LARGEST_TOTAL for entry in found.total)):
        why = found.failure or "the collector's total is malformed"
        warning = f"The run finished, but its scoring did not: {why}."
        return _warned(replace(summary, holdout=asked), warning)
    means = tally.means_of(found.total, terms.sigma, found.uploads, [*scorer.baselines.values()])
    own, *rivals = (Estimate(*map(scorer.in_units, each)) for each in (means.own, *means.baselines))
    baselines = dict(zip(scorer.baselines, rivals, strict=True))
    summary = replace(
        summary,
        quality={scorer.metric: own.value},
        baselines={name: {scorer.metric: rival.value} for name, rival in baselines.items()},
        verdicts={
            name: verdict_of(scorer, gap, own, rival)
            for (name, rival), gap in zip(baselines.items(), means.gaps, strict=True)
        },
        holdout=replace(
            asked,
            conclusive=means.conclusive,
            uploads=found.uploads,
            users=round(means.users.value),
            users_interval=_interval(means.users),
            quality=_interval(own),
            baselines={name: _interval(rival) for name, rival in baselines.items()},
        ),
    )
    if means.conclusive:
        return summary
    return _warned(
        summary,
        f"At epsilon {holdout.epsilon:g}, --holdout needs {asked.needed:,} users with held-out "
        f"rows, and at most {math.ceil(means.users.high):,} had any. The scores in result.json "
        "are noise: do not use them.",
    )


def _interval(estimate: Estimate) -> Interval:
    return Interval(ci_low=estimate.low, ci_high=estimate.high)


def _warned(summary: Summary, warning: str) -> Summary:
    return replace(summary, notes=[*summary.notes, warning], warnings=[*summary.warnings, warning])


def verdict_of(scorer: Scorer, gap: Estimate, own: Estimate, rival: Estimate) -> Verdict:
    """`gap` is between mean scores, and the other two are in the metric's own units."""
    low, high = gap.low, gap.high
    if scorer.squared:
        sums = own.low + rival.low, own.high + rival.high
        ends = [
            [_between_roots(end * scorer.in_units(1) ** 2, both) for both in sums]
            for end in (low, high)
        ]
        low, high = min(ends[0]), max(ends[1])
    is_better = (high < 0) == lower_is_better(scorer.metric)
    return Verdict(
        difference=min(max(own.value - rival.value, low), high),
        ci_low=low,
        ci_high=high,
        verdict="level" if low <= 0 <= high else "better" if is_better else "worse",
    )


def _between_roots(gap: float, both: float) -> float:
    """a − b, from a² − b² and a + b. That sum is never less than the root of the gap."""
    return gap and gap / max(both, math.sqrt(abs(gap)))


def _whole_cost(
    spent: result.PrivacySpent, holdout: Holdout, reports: RunReports
) -> result.PrivacySpent:
    """The scoring's epsilon covers any change to a user's data, so it adds under any unit."""
    accounts = (reports.stats.get(host.name) for host in reports.plan.hosts)
    # A ledger that could not be read may hold all that its terminals were allowed.
    epsilon = max(each.scoring_spent if each else holdout.epsilon for each in accounts)
    if not epsilon:
        return spent
    privacy = holdout.privacy
    trusts: list[str] = list(privacy.trusts or ())
    first = int(result.SEED_LEAK in spent.leaks)  # the protocol's worst leak keeps its place
    if spent.epsilon is not None:
        spent = replace(
            spent,
            epsilon=float(f"{spent.epsilon + epsilon:.12g}"),
            delta=float(f"{(spent.delta or 0) + holdout.delta:.12g}"),
        )
    return replace(
        spent,
        holdout=result.ScoringSpent(
            unit=privacy.unit, epsilon=epsilon, delta=holdout.delta, trusts=trusts
        ),
        leaks=[*spent.leaks[: first + 1], *privacy.leaks, *spent.leaks[first + 1 :]],
        weaknesses=list(dict.fromkeys([*spent.weaknesses, *privacy.weaknesses])),
        trusts=None if spent.trusts is None else list(dict.fromkeys([*spent.trusts, *trusts])),
    )
