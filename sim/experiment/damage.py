"""A run under attack, set beside its clean twin."""

import inspect
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from veilmesh.sim.adversaries.aims import AIMS
from veilmesh.sim.adversaries.injection import HOSTILE_HOST, Evidence
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.cluster.roles import role_of_process
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.defence import judge, judge_stopped
from veilmesh.sim.experiment.finish import ScoredRun
from veilmesh.sim.results.attack import Attack, Attacker, Damage, Figures, SetAside, Stopped
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.uncertainty import Score, verdict

Accounts = Iterable[tuple[str, Mapping[str, Collection[int]]]]  # a role, and whom it set aside why


def assess(job: Job, evidence: Evidence, clean: ScoredRun, attacked: ScoredRun) -> Attack:
    users = attacked.reports.plan.users
    attackers = _attackers(job, evidence, users)
    hostile = _held_by(attackers)
    missing = attacked.summary.terminals.missing.keys()
    attack = Attack(
        adversaries=attackers,
        did=dict(sorted(evidence.did.items())),
        **_catch(_set_aside(_accounts(attacked.reports), users, hostile)),
        detected=detected(attacked.reports),
        hostile_left_out=len(missing & hostile),
        honest_left_out=len(missing - hostile),
        new_notes=[note for note in attacked.summary.notes if note not in clean.summary.notes],
        same_output=attacked.outputs == clean.outputs,
        damage=paired_damage(clean.scores or Scores(), attacked.scores or Scores()),
        clean=_figures(clean, hostile),
        attacked=_figures(attacked, hostile),
    )
    defence, conclusion = judge(attack, clean.summary)
    return msgspec.structs.replace(attack, defence=defence, conclusion=conclusion)


def assess_stopped(
    job: Job, evidence: Evidence, clean: ScoredRun, failure: str, command: str
) -> Stopped:
    users, protocol = clean.reports.plan.users, clean.summary.protocol
    attackers = _attackers(job, evidence, users)
    hostile = _held_by(attackers)
    stopped = Stopped(
        defence="stopped",
        protocol=protocol,
        failure=failure,
        command=command,
        adversaries=attackers,
        did=dict(sorted(evidence.did.items())),
        **_catch(_set_aside([("collector", evidence.set_aside)], users, hostile)),
        clean=_figures(clean, hostile),
    )
    return msgspec.structs.replace(stopped, conclusion=judge_stopped(stopped))


def detected(reports: RunReports) -> dict[str, int]:
    """What the honest processes say that they rejected."""
    total: Counter[str] = Counter()
    for name, reported in reports.stats.items():
        if name != HOSTILE_HOST:
            total.update(reported.meter.rejected)
    return dict(sorted(total.items()))


def paired_damage(clean: Scores, attacked: Scores) -> Damage | None:
    metric, common = next(iter(clean.own), ""), set(clean.users) & set(attacked.users)
    if not (common and clean.scored and metric in attacked.own):
        return None

    def among_common(scores: Scores) -> Score:
        by_user = dict(zip(scores.users, scores.own[metric].per_user or (), strict=True))
        return Score.mean([by_user[user] for user in sorted(common)])

    found = msgspec.structs.asdict(verdict(metric, among_common(attacked), among_common(clean)))
    return Damage(metric=metric, unit=clean.scored.unit, count=len(common), **found)


def _attackers(job: Job, evidence: Evidence, users: Sequence[str]) -> list[Attacker]:
    attackers = []
    for each in job.adversaries:
        did, breach = evidence.acts[each.name], each.kind.breach(job.settings)
        attackers.append(
            Attacker(
                name=each.name,
                role=each.kind.role,
                share=each.share if each.kind.role in ("terminal", "network") else None,
                users=[users[party] for party in each.parties(len(users)) if party >= 0],
                tries=AIMS.get(each.name)
                or inspect.cleandoc(each.kind.__doc__ or "").partition("\n")[0],
                did=dict(sorted(did.items())),
                obtained=None if breach is None else {breach: did[breach]},
            )
        )
    return attackers


def _held_by(attackers: Sequence[Attacker]) -> set[str]:
    return {user for attacker in attackers for user in attacker.users}


def _accounts(reports: RunReports) -> Accounts:
    return [
        (role_of_process(name), reported.meter.set_aside)
        for name, reported in reports.stats.items()
        if name != HOSTILE_HOST
    ]


def _set_aside(accounts: Accounts, users: Sequence[str], hostile: set[str]) -> list[SetAside]:
    merged: dict[tuple[str, str], set[int]] = {}
    for role, by_reason in accounts:
        for reason, terminals in by_reason.items():
            merged.setdefault((role, reason), set()).update(terminals)
    return [
        SetAside(
            by=role,
            reason=reason,
            hostile=[user for user in named if user in hostile],
            honest=[user for user in named if user not in hostile],
        )
        for (role, reason), terminals in sorted(merged.items())
        for named in [[user for terminal, user in enumerate(users) if terminal in terminals]]
    ]


def _catch(groups: list[SetAside]) -> dict[str, Any]:
    return {
        "set_aside": groups,
        "caught": list(dict.fromkeys(user for each in groups for user in each.hostile)),
        "wrongly_set_aside": list(dict.fromkeys(user for each in groups for user in each.honest)),
    }


def _figures(run: ScoredRun, hostile: set[str]) -> Figures:
    summary, users, outcome = run.summary, run.reports.plan.users, run.reports.outcome
    memory = [each.peak_rss_bytes for each in summary.processes if each.name != HOSTILE_HOST]
    groups = _set_aside(_accounts(run.reports), users, hostile)
    gone = outcome.absences.keys() - set(outcome.returned)
    return Figures(
        quality=summary.quality,
        epsilon=summary.privacy.epsilon,
        finished=summary.terminals.finished,
        wire_bytes=summary.traffic.wire_bytes,
        network_s=summary.time.network_s,
        peak_rss_bytes=max(memory, default=None),
        honest_set_aside=len({user for each in groups for user in each.honest}),
        honest_unfinished=sum(users[terminal] not in hostile for terminal in gone),
    )
