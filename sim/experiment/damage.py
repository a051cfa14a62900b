"""A run under attack, set beside its clean twin."""

from collections import Counter
from collections.abc import Sequence

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.adversaries.injection import HOSTILE_HOST, Evidence, Injection
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.experiment.finish import ScoredRun
from veilmesh.sim.report import standing, wording
from veilmesh.sim.results.summary import Attack, Attacker, Figures, Summary


def assess(
    adversaries: Sequence[Injection], evidence: Evidence, clean: ScoredRun, attacked: ScoredRun
) -> Attack:
    users = attacked.reports.plan.users
    attackers = [
        Attacker(
            name=each.name,
            role=each.kind.role,
            share=each.share if each.kind.role in ("terminal", "network") else None,
            users=[users[party] for party in each.parties(len(users)) if party >= 0],
        )
        for each in adversaries
    ]
    hostile = {user for attacker in attackers for user in attacker.users}
    missing = attacked.summary.terminals.missing.keys()
    return Attack(
        adversaries=attackers,
        did=dict(sorted(evidence.did.items())),
        detected=detected(attacked.reports),
        hostile_left_out=len(missing & hostile),
        honest_left_out=len(missing - hostile),
        new_notes=[note for note in attacked.summary.notes if note not in clean.summary.notes],
        same_output=attacked.outputs == clean.outputs,
        clean=_figures(clean.summary),
        attacked=_figures(attacked.summary),
    )


def detected(reports: RunReports) -> dict[str, int]:
    """What the honest processes say that they rejected."""
    total: Counter[str] = Counter()
    for name, reported in reports.stats.items():
        if name != HOSTILE_HOST:
            total.update(reported.meter.rejected)
    return dict(sorted(total.items()))


def stopped(
    adversaries: Sequence[Injection], evidence: Evidence, clean: ScoredRun, error: RunFailed
) -> RunFailed:
    names = ", ".join(each.name for each in adversaries)
    return RunFailed(
        f"under {names}, {error}. The adversary's acts: {wording.counts(evidence.did)} "
        f"The clean run finished. {standing.against_each(clean.summary)}"
    )


def _figures(summary: Summary) -> Figures:
    honest = [each.peak_rss_bytes for each in summary.processes if each.name != HOSTILE_HOST]
    return Figures(
        quality=summary.quality,
        epsilon=summary.privacy.epsilon,
        finished=summary.terminals.finished,
        wire_bytes=summary.traffic.wire_bytes,
        network_s=summary.time.network_s,
        peak_rss_bytes=max(honest, default=None),
    )
