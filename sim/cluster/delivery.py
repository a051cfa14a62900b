"""Terminals' own outputs at the end of a run, and the users who never got theirs."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.collector.rounds import name_absent
from veilmesh.peers.outputs import read_outputs
from veilmesh.protocols.core.description import ORGANISATIONS, Protocol
from veilmesh.protocols.core.errors import RunFailed, Unanswered
from veilmesh.protocols.core.party import Run
from veilmesh.protocols.runtime.wire.reports import Absence
from veilmesh.sim.cluster.operator import RunReports


def collect_outputs(
    reports: RunReports, protocol: Protocol[Any], kind: type | None, folders: Iterable[Path]
) -> tuple[RunReports, dict[str, Any]]:
    """The outputs of type `kind` in hosts' `folders`, and the reports with the losses counted."""
    delivered: dict[str, Any] = {}
    if kind is None:
        return reports, delivered
    for folder in folders:
        delivered |= read_outputs(folder, reports.plan.id, kind)
    spared = ORGANISATIONS[1:] if protocol.partner else ()  # B has no output to lose
    return _without_undelivered(reports, {*delivered, *spared}), delivered


def _without_undelivered(reports: RunReports, delivered: Collection[str]) -> RunReports:
    """Outputs are written after the last round, so the collector's count can be too high."""
    plan, outcome = reports.plan, reports.outcome
    gone = outcome.absences.keys() - set(outcome.returned)
    lost, may_come_back = {}, False
    for host in plan.hosts:
        missing = {t for t in host.terminals if t not in gone and plan.users[t] not in delivered}
        if stats := reports.stats.get(host.name):
            missing.intersection_update(stats.undelivered)
            reason = f"{host.name} ended the run with no output for it"
        else:
            may_come_back |= bool(missing)
            reason = f"{host.name} was lost before it wrote its outputs"
        lost.update(dict.fromkeys(sorted(missing), Absence(reason=reason)))
    run = Run(plan.id, plan.users, {}, plan.limits.quorum, None)
    left, needed = len(plan.users) - len(gone) - len(lost), run.needed(len(plan.users))
    if lost and left < needed:
        raise (Unanswered if may_come_back else RunFailed)(
            f"{left} of {len(plan.users)} terminals finished, and the quorum is {needed}; "
            + name_absent(run, lost)
        )
    outcome = msgspec.structs.replace(
        outcome,
        absences=lost | outcome.absences,
        returned=[terminal for terminal in outcome.returned if terminal not in lost],
    )
    return replace(reports, outcome=outcome)
