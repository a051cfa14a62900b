"""Each mechanism's bound beside its claim, and its controls."""

from collections.abc import Callable, Sequence
from math import floor

import msgspec
from rich.console import Group
from rich.table import Table

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.audit.bounds import RISK, event_bound, gaussian_bound
from veilmesh.sim.audit.faults import FAULTS
from veilmesh.sim.audit.subjects import EPSILON, Subject
from veilmesh.sim.audit.trials import observe
from veilmesh.sim.report.printing import literal
from veilmesh.sim.system.progress import Notice


class Control(msgspec.Struct, frozen=True):
    fault: str
    lower_bound: float
    trials: int
    caught: bool


class Finding(msgspec.Struct, frozen=True):
    mechanism: str
    claimed_epsilon: float
    lower_bound: float
    trials: int  # on each input
    holds: bool
    delta: float
    estimator: str  # "event", or "gaussian" where that bound is the higher
    event_bound: float
    controls: list[Control] = []
    notes: list[str] = []  # for a plug-in: what was tried, and what that can show

    @property
    def passed(self) -> bool:
        return self.holds and all(control.caught for control in self.controls)


def measure(subject: Subject, trials: int, seed: int) -> Finding:
    views = observe(subject, trials, Random.from_seed(seed, "audit", subject.name))
    # A terminal that charges its ledger less than the run's epsilon claims that much less.
    claimed, seen = min(EPSILON, views.charged), (views.present, views.absent)
    return judge(subject.name, claimed, *seen, views.delta, (*seen, views.widths))


def judge(
    name: str,
    claimed: float,
    present: Floats,
    absent: Floats,
    delta: float,
    noised: tuple[Floats, Floats, Sequence[int]] | None,
) -> Finding:
    """`noised` is the part of both views whose noise is Gaussian, and its rounds' widths."""
    risk = RISK / 2 if delta else RISK  # with a delta there are two bounds, and either may err
    event = event_bound(present, absent, delta, risk)
    gaussian = gaussian_bound(*noised, delta, risk) if delta and noised else 0.0
    claimed, bound = round(claimed, 6), max(event, gaussian)
    return Finding(
        mechanism=name,
        claimed_epsilon=claimed,
        lower_bound=_down(bound),
        trials=len(present),
        holds=bound <= claimed,
        delta=delta,
        estimator="gaussian" if gaussian > event else "event",
        event_bound=_down(event),
    )


def _down(bound: float) -> float:
    return floor(bound * 1000) / 1000


def audit(
    subjects: Sequence[Subject], trials: int | None, seed: int, progress: Callable[[str], None]
) -> list[Finding]:
    """`trials` replaces each subject's own number, and not its controls'."""
    findings = []
    for subject in _installed(subjects, progress):
        progress(f"auditing {subject.name}")
        finding = measure(subject, trials or subject.trials, seed)
        for fault, few in subject.controls.items():
            progress(f"auditing {subject.name} with {fault}")
            with FAULTS[fault]():
                faulty = measure(subject, few, seed)
            finding.controls.append(Control(fault, faulty.lower_bound, few, not faulty.holds))
        findings.append(finding)
    return findings


def _installed(subjects: Sequence[Subject], progress: Callable[[str], None]) -> list[Subject]:
    installed = []
    for subject in subjects:
        if not (missing := registry.find(subject.protocol).missing_extra()):
            installed.append(subject)
        elif len(subjects) > 1:
            progress(Notice(f"Not audited: {missing}"))
        else:  # an audit of nothing must not pass
            raise InputError(missing)
    return installed


def render(findings: Sequence[Finding]) -> Group:
    mechanisms = _table("mechanism", "claimed", "lower bound", "by event", "trials")
    controls = _table("control", "lower bound", "trials")
    for each in findings:
        mechanisms.add_row(
            literal(each.mechanism),
            f"{each.claimed_epsilon:g}",
            f"{each.lower_bound:.3f}{'*' if each.estimator == 'gaussian' else ' '}",
            f"{each.event_bound:.3f}",
            f"{each.trials:,}",
            ("not refuted" if each.notes else "holds") if each.holds else "[red]BROKEN",
        )
        for control in each.controls:
            controls.add_row(
                f"{each.mechanism}, {control.fault}",
                f"{control.lower_bound:.3f}",
                f"{control.trials:,}",
                "caught" if control.caught else "[red]MISSED",
            )
    return Group(
        mechanisms,
        f"\nEach bound on epsilon has {1 - RISK:.1%} confidence. Trials are on each of two inputs.",
        "* Assumes that the noise is Gaussian. The bound by event assumes nothing.\n",
        *(literal(note) for each in findings for note in each.notes),
        controls if controls.rows else "",
    )


def _table(name: str, *figures: str) -> Table:
    table = Table(name, box=None, pad_edge=False)
    for figure in figures:
        table.add_column(figure, justify="right")
    table.add_column("verdict")
    return table
