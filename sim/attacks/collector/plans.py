"""`swap-key`."""

from collections.abc import Iterator
from unittest.mock import patch

from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.wire.plan import Plan
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext, Trial


def swap_key(context: AttackContext) -> Iterator[Finding]:
    data = context.checkins()

    def play(adversary: str | None) -> Trial:
        return context.play("cdmf", data, plaintext=True, adversary=adversary)

    clean, guarded = play(None), play("swap-key")
    with patch.object(Credentials, "open_plan", lambda _, signed: decode(signed.plan, Plan)):
        accepted = play("swap-key").evidence.did["forged plans accepted"]
    did, same = guarded.evidence.did, guarded.delivered == clean.delivered
    yield Finding(
        name="swap-key",
        target="cdmf --plaintext",
        expected="refused",
        observed=f"{did['forged plans refused']} of {did.total()} forged plans refused; "
        + ("the same output" if same else "another output"),
        holds=same and did["forged plans refused"] == did.total() > 0,
        control=Control(
            against="no check of the plan's signature",
            observed=f"{accepted} forged plans accepted",
            succeeded=accepted > 0,
        ),
    )
