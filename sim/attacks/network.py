"""A hostile network, against a local protocol, a secure sum and one whose terminals talk."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest import mock

import msgspec

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime.asking import Asker
from veilmesh.protocols.runtime.wire.frames import Answer, Frame
from veilmesh.sim.adversaries.base import NetworkAdversary
from veilmesh.sim.adversaries.taps import TappedLink
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset, Trial
from veilmesh.sim.experiment.damage import detected
from veilmesh.sim.options.fields import LONGEST_WAIT_S

SAME = "the same output"
SAME_OR_SAID = "the same output, or says who was lost"
_HUNG = "passed its timeout"
_LIMITS = {"deadline": 20.0, "timeout": 3600.0}
_NO_LIMITS = {"deadline": LONGEST_WAIT_S, "patience": LONGEST_WAIT_S, "timeout": 200.0}


@dataclass(frozen=True)
class Target:
    context: AttackContext
    protocol: str
    data: Dataset
    settings: dict[str, Any]

    def play(self, adversary: str | None, **options: Any) -> Trial:
        given: dict[str, Any] = _LIMITS | self.settings | options
        return self.context.play(self.protocol, self.data, adversary=adversary, **given)

    @cached_property
    def clean(self) -> Trial:
        clean = self.play(None)
        if clean.failure:
            raise RunFailed(f"{self.protocol}, with no adversary: {clean.failure}")
        return clean

    def outcome(self, trial: Trial) -> tuple[str, bool]:
        """What came of a run, and whether that is an honest end to it."""
        if trial.reports is None:
            hung = _HUNG in (trial.failure or "")
            return ("hung until its timeout", False) if hung else ("exit 3, naming the lost", True)
        if _spent(trial) > _spent(self.clean):
            return "more privacy budget spent", False
        if _output(trial) == _output(self.clean):
            return SAME, True
        if absent := len(trial.reports.outcome.absences):
            return f"{absent} of {len(trial.reports.plan.users)} named as missing", True
        return "another output, without a word", False


def _output(trial: Trial) -> bytes:
    return encode([trial.published, sorted(trial.delivered.items())])


def _spent(trial: Trial) -> float:
    return max(each.most_spent for each in trial.reports.stats.values()) if trial.reports else 0


def _summing(context: AttackContext) -> Target:
    return Target(context, "dp-bias", context.ratings(), {"epsilon": 4})


def _targets(context: AttackContext) -> Iterator[Target]:
    yield Target(context, "dgc-ldp", context.graph(nodes=90, communities=3), {"epsilon": 4})
    yield _summing(context)
    yield Target(context, "cdmf", context.checkins(), {"plaintext": True, "epochs": 1})


def _row(
    context: AttackContext,
    adversary: str,
    expected: str,
    control: Callable[[Target], Control],
    **options: Any,
) -> Iterator[Finding]:
    """The control is run once, on the first target: what it takes away is common to them all."""
    shown = None
    for target in _targets(context):
        shown = shown or control(target)
        trial = target.play(adversary, **options)
        name, _, share = adversary.partition(":")
        if share and not trial.evidence.did:  # there were too few messages for that share
            trial = target.play(f"{name}:{min(5 * float(share), 1)}", **options)
        outcome, is_honest = target.outcome(trial)
        acts = ", ".join(f"{count:,} {what}" for what, count in trial.evidence.did.items())
        counted = detected(trial.reports) if trial.reports else {}
        cuts = sum(count for what, count in counted.items() if "TLS failed" in what)
        if name in ("tamper", "replay") and acts:
            acts += f", {cuts:,} links cut"
        yield Finding(
            name=name,
            target=target.protocol + " --plaintext" * ("plaintext" in target.settings),
            expected=expected,
            observed=f"{outcome} ({acts or 'it never struck'})",
            holds=outcome == SAME or (is_honest and expected != SAME),
            control=msgspec.structs.replace(shown, succeeded=shown.succeeded and bool(acts)),
        )


def _without(guard: str, target: Target, trial: Trial, *, any_change: bool = False) -> Control:
    outcome, is_honest = target.outcome(trial)
    succeeded = outcome != SAME if any_change else not is_honest
    return Control(against=f"{target.protocol} {guard}", observed=outcome, succeeded=succeeded)


def _by_arrival() -> AbstractContextManager[object]:
    """An answer goes to whoever has waited longest, as on a plain stream, whatever it is named."""
    by_name = Asker.on_answer

    def on_answer(asker: Asker, process: str, answer: Answer) -> bool:
        for request in asker._queues[process].all_requests()[:1]:
            _, round, step, tag = request.name
            sender = next(iter(request.waiting))
            answer = msgspec.structs.replace(answer, round=round, step=step, tag=tag, sender=sender)
        return by_name(asker, process, answer)

    return mock.patch.object(Asker, "on_answer", on_answer)


def _unnamed(adversary: str, guard: str) -> Callable[[Target], Control]:
    def control(target: Target) -> Control:
        clean = target.clean  # played before the guard is taken away
        with _by_arrival():
            harmless = _output(target.play(None)) == _output(clean)
            shown = _without(guard, target, target.play(adversary), any_change=True)
        return msgspec.structs.replace(shown, succeeded=shown.succeeded and harmless)

    return control


def _patient(adversary: str, **options: Any) -> Callable[[Target], Control]:
    return lambda target: _without(
        "without deadlines", target, target.play(adversary, **_NO_LIMITS, **options)
    )


class BareTamper(NetworkAdversary):
    """What `tamper` could do without TLS: flip a bit in some answers, and have it arrive."""

    def on_frame(self, link: TappedLink, frame: Frame, forward: Callable[[Frame], None]) -> None:
        if isinstance(frame, Answer) and frame.sender % 5 == 0:
            body = bytearray(frame.body)
            body[len(body) // 2] ^= 1
            frame = msgspec.structs.replace(frame, body=msgspec.Raw(body))
        forward(frame)


def drop(context: AttackContext) -> Iterator[Finding]:
    return _row(context, "drop:0.1", SAME_OR_SAID, _patient("drop:0.1"))


def delay(context: AttackContext) -> Iterator[Finding]:
    return _row(context, "delay:0.3", SAME, _unnamed("delay:0.3", "taking answers by arrival"))


def duplicate(context: AttackContext) -> Iterator[Finding]:
    control = _unnamed("duplicate:0.5", "taking answers by arrival")
    return _row(context, "duplicate:0.5", SAME, control)


def reorder(context: AttackContext) -> Iterator[Finding]:
    return _row(context, "reorder:0.3", SAME, _unnamed("reorder:0.3", "taking answers by arrival"))


def partition(context: AttackContext) -> Iterator[Finding]:
    for_good = {"hosts": 3, "tactics": {"seconds": LONGEST_WAIT_S}}
    return _row(context, "partition", SAME_OR_SAID, _patient("partition", **for_good), **for_good)


def tamper(context: AttackContext) -> Iterator[Finding]:
    def control(first: Target) -> Control:
        target = _summing(context)  # a few flipped bits need not move any node's cluster
        trial = target.play(f"{__name__}.{BareTamper.__name__}")
        return _without("without TLS", target, trial, any_change=True)

    return _row(context, "tamper:0.02", SAME_OR_SAID, control, deadline=120)


def replay(context: AttackContext) -> Iterator[Finding]:
    control = _unnamed("duplicate:0.1", "without TLS or names")
    return _row(context, "replay:0.02", SAME_OR_SAID, control, deadline=120)
