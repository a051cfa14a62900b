"""The key server's side of secure aggregation: it sees who uploaded, and never an upload."""

import numpy as np

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Handler, Party, Request, on
from veilmesh.protocols.primitives.privacy.gaussian import discrete_gaussian
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSecret,
    PadSecretQuery,
    PadSum,
    PadSumQuery,
)
from veilmesh.protocols.primitives.secure_sum.parameters import SECONDS_A_BYTE, pad
from veilmesh.protocols.primitives.secure_sum.settings import AnySumSettings

_SECONDS_A_DRAW = 1e-6


def release_seconds(query: PadSumQuery) -> float:
    """The modelled cost of an answer."""
    parameters = query.terms
    draws = parameters.length if parameters.rho else 0
    return SECONDS_A_BYTE * parameters.size * len(query.cohort) + _SECONDS_A_DRAW * draws


async def keyserver(party: Party, settings: AnySumSettings, catalogue: object) -> None:
    await party.serve(*pad_handlers(party, settings))


def pad_handlers(party: Party, settings: AnySumSettings) -> tuple[Handler, ...]:
    secrets = party.random("sum secrets")

    def secret_of(terminal: int) -> bytes:
        return secrets.child(terminal).token(32)

    async def release(request: Request[PadSumQuery]) -> PadSum:
        step, query, parameters = request.step, request.message, request.message.terms
        _check(query, settings, len(party.run.users))
        key = f"sum/{step.round}/{step.name}"
        # Claimed before the work begins, so that two queries at once cannot both pass.
        if party.once(key, bytes, lambda: request.digest) != request.digest:
            raise Refused("it has opened another sum in this round")
        random, run = party.random(key), party.run.id

        def add_up() -> PadSum:
            total = np.zeros(parameters.length, parameters.word)
            for terminal in query.cohort:
                total += pad(secret_of(terminal), run, step, parameters, query.question)
            if parameters.rho:
                total -= discrete_gaussian(random, parameters.noise, parameters.length).astype(
                    parameters.word
                )
            return PadSum(total.tobytes())

        answer = party.restore(f"opened {key}", PadSum)
        if answer is None:
            answer = await party.offload(add_up, release_seconds(query))
            party.checkpoint(f"opened {key}", answer)
        return answer

    return (
        on(PadSecretQuery, "terminal", lambda request: PadSecret(secret_of(request.sender))),
        on(PadSumQuery, "collector", release),
    )


def _check(query: PadSumQuery, settings: AnySumSettings, enrolled: int) -> None:
    parameters, cohort = query.terms, query.cohort
    parameters.check(settings)
    if len(set(cohort)) != len(cohort) or not all(0 <= each < enrolled for each in cohort):
        raise Refused("a cohort must name enrolled terminals, each once")
    if len(cohort) < parameters.min_cohort:
        raise Refused(
            f"{len(cohort)} terminals uploaded, and a sum needs {parameters.min_cohort} "
            "(--min-cohort)"
        )
    if not parameters.holds(len(cohort)):
        raise Refused(f"the sum could wrap at {parameters.bits} bits")
