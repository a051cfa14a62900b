"""From what the roles reported to the figures in `result.json`."""

import statistics
from typing import Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.errors import RunFailed, listed
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.secure_sum.settings import NON_FINITE, UNPROVED
from veilmesh.protocols.runtime.wire.meter import Meter
from veilmesh.protocols.runtime.wire.plan import RELAYED
from veilmesh.sim.adversaries.injection import HOSTILE_HOST
from veilmesh.sim.cluster.devices import device_bytes
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.cluster.roles import role_of_process, server_names
from veilmesh.sim.experiment.arithmetic import back_ends, slow_arithmetic
from veilmesh.sim.experiment.central import CentralRun
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.inputs import Inputs, figures_of
from veilmesh.sim.experiment.recipe import versions
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.results import summary as result
from veilmesh.sim.tasks import has_own_task
from veilmesh.sim.tasks.base import Scores

CENTRAL_LEAK = (
    "Nothing was private and nothing was sent: with --central, one process read every user's rows "
    "in the clear."
)


def summarise(
    protocol: Protocol[Any],
    settings: object,
    reports: RunReports,
    scores: Scores,
    *,
    engine: str,
    has_processes: bool,
    seed: int | None,
    wall_s: float,
    table: Table | None,
    conditions: RunConditions,
    inputs: Inputs | None = None,
) -> result.Summary:
    total = Meter()
    for account in reports.stats.values():
        total.add(account.meter)
    outcome, alarming = reports.outcome, hooks_of(protocol).warning_words
    warnings = [
        *(inputs.warnings(table) if inputs else table.warnings if table else ()),
        *(note for note in outcome.notes if any(words in note for words in alarming)),
        *scores.warnings,
        *_gaps(reports),
        *_zeroed(total),
        *_proofs(reports, total, settings),
    ]
    of_tables = inputs.notes(table) if inputs else table.notes if table else ()
    notes = [*conditions.topology.notes, *outcome.notes, *scores.notes]
    notes += slow_arithmetic(protocol, settings, reports)
    return result.Summary(
        protocol=protocol.name,
        engine=engine,
        seed=seed,
        settings=msgspec.to_builtins(settings),
        processes=_processes(reports) if has_processes else [],
        terminals=_terminals(reports, protocol.partner is not None),
        quality=scores.quality,
        baselines=scores.baselines,
        verdicts=scores.verdicts,
        scored=scores.scored,
        privacy=_privacy(protocol.name, protocol.privacy(settings), reports),
        traffic=_traffic(total, len(reports.plan.users)),
        time=result.Time(
            wall_s=wall_s,
            network_s=outcome.network_s,
            rounds=[result.Round(**msgspec.structs.asdict(timing)) for timing in outcome.rounds],
        ),
        work={"examples": 0} | dict(sorted(total.work.items())),
        data=None if table is None else inputs.figures(table) if inputs else figures_of(table),
        conditions=conditions.describe(reports.plan),
        notes=list(dict.fromkeys([*of_tables, *notes, *warnings])),
        warnings=list(dict.fromkeys(warnings)),
        versions=_versions(protocol) | {"arithmetic": back_ends(reports)},
        about=protocol.summary,
        own_task=str(protocol.task) if has_own_task(protocol) else None,
        device=device_costs(protocol, reports, has_processes),
    )


def summarise_central(
    run: CentralRun, scores: Scores, inputs: Inputs, wall_s: float
) -> result.Summary:
    """Its terminals are the users whom it served, and it has no rounds or bytes."""
    job, users = run.job, len(run.run.users)
    warnings = [*inputs.warnings(job.table), *scores.warnings]
    return result.Summary(
        protocol=job.protocol.name,
        engine=result.CENTRAL,
        seed=job.seed,
        settings=msgspec.to_builtins(job.settings),
        processes=[run.process()],
        terminals=result.Terminals(enrolled=users, finished=users, dropped=0, refused=0),
        quality=scores.quality,
        baselines=scores.baselines,
        verdicts=scores.verdicts,
        scored=scores.scored,
        privacy=result.PrivacySpent(
            guarantee="none",
            unit="nothing",
            epsilon=None,
            delta=None,
            leaks=[CENTRAL_LEAK],
            claimed_by=registry.author(job.protocol.name),
        ),
        traffic=_traffic(Meter(), users),
        time=result.Time(wall_s=wall_s, network_s=0.0, rounds=[]),
        work=run.work,
        data=inputs.figures(job.table),
        notes=list(dict.fromkeys([*inputs.notes(job.table), *run.notes, *scores.notes, *warnings])),
        warnings=warnings,
        versions=_versions(job.protocol),
        about=job.protocol.summary,
    )


def _versions(protocol: Protocol[Any]) -> dict[str, str]:
    return versions(protocol.extra, registry.foreign_package(protocol.name))


def _processes(reports: RunReports) -> list[result.Process]:
    servers = server_names(len(reports.plan.keyservers))  # a peer may have another one's name
    return [
        result.Process(
            role=role_of_process(name, servers),
            name=name,
            pid=account.pid,
            cpu_s=account.meter.cpu_s,
            peak_rss_bytes=account.peak_rss_bytes,
            restarts=account.meter.restarts,
        )
        for name, account in reports.stats.items()
    ]


def device_costs(
    protocol: Protocol[Any], reports: RunReports, has_processes: bool
) -> result.Device:
    stats = reports.stats
    hosts = [h for h in reports.plan.hosts if h.name in stats and h.name != HOSTILE_HOST]
    if not hosts:
        return result.Device()
    by_terminal = device_bytes(protocol, reports)
    costs = [by_terminal[terminal] for host in hosts for terminal in host.terminals]
    device = result.Device(
        bytes=_spread([each.total for each in costs]),
        setup_bytes=_spread([each.setup for each in costs]),
    )
    if not has_processes:
        return device
    cpu_s = sum(stats[host.name].meter.cpu_s for host in hosts) / len(costs)
    return msgspec.structs.replace(device, cpu_s=cpu_s, hosts=len(hosts), terminals=len(costs))


def _spread(sizes: list[int]) -> result.PerTerminal:
    return result.PerTerminal(p50=statistics.median_high(sizes), max=max(sizes))


def _terminals(reports: RunReports, organisations: bool) -> result.Terminals:
    users, absences = reports.plan.users, reports.outcome.absences
    gone = [absences[terminal] for terminal in absences.keys() - set(reports.outcome.returned)]
    refused = sum(absence.refused for absence in gone)
    return result.Terminals(
        enrolled=len(users),
        finished=len(users) - len(gone),
        dropped=len(gone) - refused,
        refused=refused,
        returned=len(absences) - len(gone),
        missing={users[terminal]: absences[terminal].reason for terminal in sorted(absences)},
        rejected=[users[terminal] for terminal in reports.outcome.rejected],
        organisations=organisations,
    )


def _privacy(name: str, privacy: Privacy, reports: RunReports) -> result.PrivacySpent:
    stats = reports.stats.values()
    epsilon = delta = None
    if privacy.budget is not None:
        # A ledger that could not be read may hold all that its terminals were allowed.
        spent = max(
            account.most_spent
            if (account := reports.stats.get(host.name))
            else privacy.budget.allowance
            for host in reports.plan.hosts
        )
        if not spent:
            raise RunFailed(
                f"{name} declares a privacy budget, and no terminal charged its ledger, so nothing "
                "limited what they gave away; a terminal must call party.charge before it answers"
            )
        epsilon = float(f"{spent * privacy.budget.reports:.12g}")
        # An entry holds the run's whole delta from its first charge.
        delta = privacy.budget.delta
    leaks = [*[result.SEED_LEAK] * any(account.seeded for account in stats), *privacy.leaks]
    if any(host.address == RELAYED for host in reports.plan.hosts):
        leaks += [*privacy.relay_leaks, result.RELAY_LEAK]
    return result.PrivacySpent(
        guarantee=privacy.guarantee,
        unit=privacy.unit,
        epsilon=epsilon,
        delta=delta,
        leaks=leaks,
        weaknesses=list(privacy.weaknesses),
        claimed_by=registry.author(name),
        trusts=None if privacy.trusts is None else list(privacy.trusts),
    )


def _traffic(total: Meter, terminals: int) -> result.Traffic:
    per_terminal = [total.by_terminal.get(terminal, 0) for terminal in range(terminals)]
    return result.Traffic(
        wire_bytes=total.wire_bytes,
        messages=total.messages,
        by_link=dict(sorted(total.by_link.items())),
        by_type=dict(sorted(total.by_type.items())),
        per_terminal_bytes=_spread(per_terminal),
    )


def _gaps(reports: RunReports) -> list[str]:
    """Where the figures are incomplete."""
    everyone = (*reports.plan.keyservers, "collector", *(host.name for host in reports.plan.hosts))
    notes = []
    if silent := listed([name for name in everyone if name not in reports.stats]):
        notes.append(
            f"No account came from {silent}. Bytes and CPU leave that out, and a ledger that "
            "could not be read counts as fully spent."
        )
    if restarted := listed([n for n, account in reports.stats.items() if account.meter.restarts]):
        notes.append(
            f"Restarted during the run: {restarted}. Bytes and CPU include repeated work, and "
            "may miss the last heartbeats before a crash."
        )
    return notes


def _proofs(reports: RunReports, total: Meter, settings: object) -> list[str]:
    notes = []
    if users := [reports.plan.users[terminal] for terminal in reports.outcome.rejected]:
        notes.append(
            f"Uploads from {len(users):,} of {len(reports.plan.users):,} users failed the proof of "
            f"length, and were left out: {listed(users)}. If every server is honest, those users "
            "broke the protocol."
        )
    if total.work.get(UNPROVED) and not getattr(settings, "no_proofs", False):
        notes.append(
            "Some sums had no proofs of length, so one terminal could have spoilt them unnamed. "
            "Proofs cost a little of --delta, and this one is too small to pay for them."
        )
    return notes


def _zeroed(total: Meter) -> list[str]:
    if zeroed := total.work.get(NON_FINITE):
        return [
            f"Uploads sent as zeros, because they held NaN or were infinitely long: {zeroed:,}."
        ]
    return []
