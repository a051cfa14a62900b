"""Terminals that own their host. The rows that promise bounded memory run on real processes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

from veilmesh.keyserver.server import KeyServer
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime import link
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.wire import framing
from veilmesh.protocols.runtime.wire.plan import Member, users_digest
from veilmesh.protocols.runtime.wire.reports import ProcessStats
from veilmesh.sim.adversaries import spoofing
from veilmesh.sim.adversaries.base import AdversaryContext, NetworkAdversary
from veilmesh.sim.adversaries.injection import HOSTILE_HOST
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset, Trial
from veilmesh.sim.experiment.damage import detected

_MIB = 1 << 20
_BARRED = f"processes that barred {HOSTILE_HOST}"
_HARMLESS = "barred; the others finish"
_SMALL_GROWTH = 32 * _MIB


class Unguarded(NetworkAdversary):
    """For controls on real processes: it takes the links' limits out of the one that it is in."""

    def __init__(self, context: AdversaryContext) -> None:
        super().__init__(context)
        mock.patch.multiple(framing, MESSAGE_LIMIT=math.inf).start()
        mock.patch.multiple(link, BACKLOG_LIMIT=math.inf).start()
        mock.patch.multiple(link.Link, waste=lambda *_: None).start()


def _others_finished(trial: Trial) -> bool:
    if trial.reports is None:
        return False
    honest = (host for host in trial.reports.plan.hosts if host.name != HOSTILE_HOST)
    return all(trial.reports.outcome.absences.keys().isdisjoint(host.terminals) for host in honest)


def _barred_by(trial: Trial) -> int:
    return detected(trial.reports).get(_BARRED, 0) if trial.reports else 0


def _fate(trial: Trial) -> str:
    if trial.reports is None:
        return f"the run failed: {trial.failure}"
    barred = f"barred by {_barred_by(trial)}" if _barred_by(trial) else "never barred"
    return f"{barred}; the others {'finished' if _others_finished(trial) else 'did not finish'}"


def _accounts(trial: Trial) -> dict[str, ProcessStats]:
    if trial.reports is None:
        return {}
    return {name: each for name, each in trial.reports.stats.items() if name != HOSTILE_HOST}


class _Measured:
    """Runs on real processes, each honest one beside its own memory and CPU in a clean run."""

    def __init__(self, context: AttackContext, protocol: str, data: Dataset) -> None:
        self._ground, self._protocol, self._data = context, protocol, data
        clean = self.play(None)
        if clean.failure:
            raise RunFailed(f"{protocol}, with no adversary: {clean.failure}")
        self._clean = _accounts(clean)

    def play(self, adversary: str | None, **tactics: Any) -> Trial:
        return self._ground.play(
            self._protocol, self._data, adversary=adversary, tactics=tactics,
            engine="processes", hosts=1, epsilon=4,
        )  # fmt: skip

    def unguarded(self, adversary: str, **tactics: Any) -> Trial:
        return self.play(f"{adversary},{__name__}.{Unguarded.__name__}", **tactics)

    def growth(self, trial: Trial) -> int:
        stats = _accounts(trial).items()
        return max([0, *(a.peak_rss_bytes - self._clean[n].peak_rss_bytes for n, a in stats)])

    def observed(self, trial: Trial) -> str:
        return f"{_fate(trial)}; grew {self.growth(trial) / _MIB:.0f} MiB"

    def finding(self, name: str, bound: int, control: Control) -> Finding:
        trial = self.play(name)
        everywhere = _barred_by(trial) == len(self._clean)
        return Finding(
            name=name,
            target=f"{self._protocol}, real processes",
            expected=f"{_HARMLESS}; none grows {bound // _MIB} MiB",
            observed=self.observed(trial),
            holds=everywhere and _others_finished(trial) and self.growth(trial) < bound,
            control=control,
        )

    def swollen(self, trial: Trial, bound: int) -> Control:
        succeeded = self.growth(trial) >= bound
        return Control(against="no limits", observed=self.observed(trial), succeeded=succeeded)


def _graph(context: AttackContext) -> Dataset:
    return context.graph(nodes=90, communities=3)


def garbage(context: AttackContext) -> Iterator[Finding]:
    data = _graph(context)
    trial = context.play("dgc-ldp", data, adversary="garbage", epsilon=4)
    try:
        with mock.patch.object(framing, "MALFORMED", ()):
            crash = context.play("dgc-ldp", data, adversary="garbage", epsilon=4).failure
    except (ValueError, RecursionError) as error:
        crash = f"a role raised {type(error).__name__}"
    yield Finding(
        name="garbage",
        target="dgc-ldp",
        expected=_HARMLESS,
        observed=_fate(trial),
        holds=_others_finished(trial) and _barred_by(trial) == len(_accounts(trial)),
        control=Control(
            against="decoding errors not caught", observed=crash or "no harm", succeeded=bool(crash)
        ),
    )


def oversize(context: AttackContext) -> Iterator[Finding]:
    runs, bound = _Measured(context, "dgc-ldp", _graph(context)), link.BACKLOG_LIMIT
    bare = runs.unguarded("oversize", victims=["keyserver"], assaults=[1], most=bound * 5 // 4)
    yield runs.finding("oversize", bound, runs.swollen(bare, bound))


def slow_read(context: AttackContext) -> Iterator[Finding]:
    runs = _Measured(context, "dp-bias", context.ratings())
    bare = runs.unguarded("slow-read", victims=["keyserver"], assaults=[0], most=220_000)
    yield runs.finding("slow-read", _SMALL_GROWTH, runs.swollen(bare, _SMALL_GROWTH))


def flood(context: AttackContext) -> Iterator[Finding]:
    runs, most = _Measured(context, "dgc-ldp", _graph(context)), 100_000
    bare = runs.unguarded("flood", victims=["collector"], assaults=[1], most=most)
    taken = sum(detected(bare.reports).values()) if bare.reports else 0
    control = Control(
        against="no limits",
        observed=f"never cut off; {taken:,} frames read" if taken >= most else _fate(bare),
        succeeded=taken >= most,
    )
    yield runs.finding("flood", _SMALL_GROWTH, control)


def impersonate(context: AttackContext) -> Iterator[Finding]:
    data = context.ratings()

    def play() -> tuple[Trial, int]:
        trial = context.play("dp-bias", data, adversary="impersonate", epsilon=4)
        return trial, trial.evidence.did[spoofing.ANSWERED]

    trial, stolen = play()
    with mock.patch.object(Session, "speaks_for", return_value=True):
        _, bare = play()
    yield Finding(
        name="impersonate",
        target="dp-bias",
        expected=f"no pad secret; {_HARMLESS}",
        observed=f"{stolen} pad secrets; {_fate(trial)}",
        holds=not stolen and _others_finished(trial) and _barred_by(trial) > 0,
        control=Control(
            against="senders not checked", observed=f"{bare} pad secrets", succeeded=bare > 0
        ),
    )


def sybil(context: AttackContext) -> Iterator[Finding]:
    data, checked = _graph(context), KeyServer._enrol

    def play(trusting: bool) -> tuple[Trial, int]:
        enrolled: set[str] = set()

        def enrol(server: KeyServer, on: link.Link, member: Member) -> None:
            if trusting:  # the certificate is taken to name whoever is enrolled
                on.remote = replace(on.remote, users_digest=users_digest(member.users))
            checked(server, on, member)
            enrolled.update(user for each in server._members.values() for user in each.users)

        with mock.patch.object(KeyServer, "_enrol", enrol):
            trial = context.play("dgc-ldp", data, adversary="sybil", epsilon=4)
        return trial, len(enrolled.difference(trial.task.users))

    (trial, invented), (_, bare) = play(trusting=False), play(trusting=True)
    links = trial.evidence.did[spoofing.WELCOMED]
    yield Finding(
        name="sybil",
        target="dgc-ldp",
        expected=f"no invented user or forged link; {_HARMLESS}",
        observed=f"{invented} users, {links} links; {_fate(trial)}",
        holds=not invented and not links and _others_finished(trial) and _barred_by(trial) > 0,
        control=Control(
            against="certificates that name no users",
            observed=f"{bare} invented users on the roster",
            succeeded=bare > 0,
        ),
    )
