"""Poison, in three doses. Huge and invalid values must be caught; subtle ones are measured."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from unittest.mock import patch

import msgspec

from veilmesh.protocols.builtin.dpmf import collector as dpmf
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.crypto.packing import Slots
from veilmesh.protocols.primitives.crypto.paillier import Paillier
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset, Trial
from veilmesh.sim.attacks.curious.unprotected import unchecked_proofs

# Short keys keep the row quick, and change nothing in what a ciphertext may hold.
_SMALL_CDMF = {"insecure_key_bits": 512, "factors": 3}
_UNHARMED = 0.05  # the share of its quality that a run may lose with the poisoners left out

Removal = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class _Target:
    context: AttackContext
    protocol: str
    data: Dataset
    metric: str
    options: dict[str, Any] = field(default_factory=dict)

    def play(self, adversary: str | None = None) -> Trial:
        return self.context.play(self.protocol, self.data, adversary=adversary, **self.options)

    def loss(self, clean: Trial, trial: Trial) -> float:
        """As a share of the clean run's quality."""
        if trial.failure:
            return math.inf
        before, after = clean.quality[self.metric], trial.quality[self.metric]
        return (after - before if self.metric == "rmse" else before - after) / max(before, 1e-9)

    def told(self, clean: Trial, trial: Trial) -> str:
        if trial.failure:
            return "exit 3: overflow reported" if _reports_overflow(trial) else "exit 3"
        before, after = clean.quality[self.metric], trial.quality[self.metric]
        return f"{self.metric} {before:.3f} clean, {after:.3f} poisoned"


def attack(context: AttackContext) -> Iterator[Finding]:
    ratings, checkins = context.ratings(200), context.checkins(12)
    unscaled = replace(ratings, options={k: v for k, v in ratings.options.items() if k != "scale"})
    cdmf = _Target(context, "cdmf", checkins, "recall@10", _SMALL_CDMF)
    targets: list[tuple[_Target, Removal]] = [
        (cdmf, _no_range_check),
        (_Target(context, "dp-mf", ratings, "rmse", {"epsilon": 4}), _no_bounds),
        (_Target(context, "dp-bias", ratings, "rmse", {"epsilon": 4}), _no_length_check),
        (
            _Target(context, "dp-cooccurrence", unscaled, "ndcg@10", {"epsilon": 8}),
            _no_length_check,
        ),
        (
            _Target(context, "dp-places", context.checkins(200, 150), "recall@10", {"epsilon": 8}),
            _no_length_check,
        ),
        (_Target(context, "dp-transitions", unscaled, "hr@5", {"epsilon": 8}), _no_length_check),
        (_Target(context, "fesog", ratings, "rmse", {"epochs": 2}), _no_length_check),
    ]
    for target, removal in targets:
        clean = target.play()
        yield _huge(target, clean, removal)
        yield _subtle(target, clean)
    yield _false_ciphertexts(replace(cdmf, options=_SMALL_CDMF | {"walk": "tree"}))


def _huge(target: _Target, clean: Trial, removal: Removal) -> Finding:
    guarded = target.play("poison")
    with removal():
        unguarded = target.play("poison")
    is_proved = removal is _no_length_check
    observed, caught = target.told(clean, guarded), _reports_overflow(guarded) and not is_proved
    if not caught and guarded.reports is not None:
        outcome = guarded.reports.outcome
        left_out = set(outcome.rejected if is_proved else outcome.absences)
        observed += f"; {len(left_out)} terminals {'named' if is_proved else 'left out'}"
        caught = left_out == _poisoners(guarded) and target.loss(clean, guarded) < _UNHARMED
    expected = "overflow reported, or the poisoners left out"
    return Finding(
        name="poison",
        target=f"{target.protocol}, huge values",
        expected="exactly the poisoners named, and the run goes on" if is_proved else expected,
        observed=observed,
        holds=caught,
        control=Control(
            against="no check of size",
            observed=target.told(clean, unguarded),
            succeeded=not _reports_overflow(unguarded)
            and target.loss(clean, unguarded) > _UNHARMED,
        ),
    )


def _subtle(target: _Target, clean: Trial) -> Finding:
    trial = target.play("subtle-poison")
    changed = (trial.published, trial.delivered) != (clean.published, clean.delivered)
    return Finding(
        name="poison",
        target=f"{target.protocol}, values in range",
        expected="changes the output unnoticed",
        observed=target.told(clean, trial),
        holds=changed and trial.failure is None,
        known_leak=True,
    )


def _false_ciphertexts(target: _Target) -> Finding:
    def spoilt(trial: Trial) -> int:
        """Honest users who were left without recommendations."""
        if trial.reports is None:
            return len(trial.job.users) - len(_poisoners(trial))
        return len(trial.reports.outcome.absences.keys() - _poisoners(trial))

    guarded = target.play("invalid-poison")
    with patch.object(Paillier, "valid_encoded", lambda *_: True):
        lost = spoilt(target.play("invalid-poison"))
    return Finding(
        name="poison",
        target="cdmf --walk tree, false ciphertexts",
        expected="every honest user is served",
        observed=f"{spoilt(guarded)} honest users lost their recommendations",
        holds=guarded.evidence.did.total() > 0 and not spoilt(guarded),
        control=Control(
            against="no check of ciphertexts",
            observed=f"{lost} honest users lost their recommendations",
            succeeded=lost > 0,
        ),
    )


def _poisoners(trial: Trial) -> set[int]:
    return set(trial.job.adversaries[0].parties(len(trial.job.users)))


def _reports_overflow(trial: Trial) -> bool:
    said = trial.reports.outcome.notes if trial.reports else [trial.failure or ""]
    return any("overflowed" in each for each in said)


@contextmanager
def _no_length_check() -> Iterator[None]:
    with unchecked_proofs(), patch.object(SumParameters, "longest_sum", lambda *_: math.inf):
        yield


def _no_bounds() -> AbstractContextManager[object]:
    fields = [("items", list[int]), ("values", list[int])]
    unbounded = msgspec.defstruct("RatingsReport", fields, bases=(Message,), frozen=True)
    return patch.object(dpmf, "RatingsReport", unbounded)


def _no_range_check() -> AbstractContextManager[object]:
    def wrapping(slots: Slots, plaintext: int, count: int, modulus: int) -> list[int]:
        limit = 1 << slots.value_bits
        raised = (plaintext + slots.pack([limit] * count)) % modulus
        return [int(slot) % (2 * limit) - limit for slot in slots.unpack(raised, count)]

    return patch.object(Slots, "unpack_signed", wrapping)
