"""What a plan says of its scoring, and the privacy that this gives."""

from dataclasses import replace
from typing import Any

from veilmesh.protocols.core.description import WHOLE_USER, Privacy, Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.secure_sum.settings import Part, SumSettings, sum_privacy

DEFAULT_EPSILON = 1.0
STEP_NAME = "held-out scores"  # of every request that belongs to the scoring
TASKS = ("places", "ratings", "sequences", "top-n")
ANY_CHANGE = Part(WHOLE_USER, "one user's whole data", 1.0)


class Holdout(SumSettings, frozen=True, kw_only=True):
    share: float
    epsilon: float = DEFAULT_EPSILON

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.share < 1:
            raise InputError(f"--holdout must be above 0 and below 1, not {self.share}")

    @property
    def protected_part(self) -> Part:
        return ANY_CHANGE

    @property
    def privacy(self) -> Privacy:
        servers = "all the key servers" if self.keyservers > 1 else "the key server"
        leak = (
            f"If the collector and {servers} collude, they can read each user's scores on their "
            "held-out rows, with no noise. A terminal can lie about its own, within the clip. "
            "Epsilon does not cover the time that it takes to score them."
        )
        return replace(sum_privacy(self), leaks=(leak,))


def why_unscorable(protocol: Protocol[Any]) -> str | None:
    if protocol.partner:
        return "one organisation holds all the ratings, and can score them with `veilmesh run`"
    if not isinstance(protocol.task, str):
        return "its task is its own, and only the experimenter has the scorer"
    if protocol.task not in TASKS:
        return f"in {protocol.task}, no terminal has an output of its own to score"
    return None


def check_scorable(protocol: Protocol[Any]) -> None:
    if why := why_unscorable(protocol):
        raise InputError(f"--holdout cannot score {protocol.name}: {why}")
