"""The key server's side of a secure sum: it sees who uploaded, and never an upload."""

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
    terms = query.terms
    draws = terms.length if terms.rho else 0
    return SECONDS_A_BYTE * terms.size * len(query.cohort) + _SECONDS_A_DRAW * draws


async def keyserver(party: Party, settings: AnySumSettings, catalogue: object) -> None:
    await party.serve(*pad_handlers(party, settings))


def pad_handlers(party: Party, settings: AnySumSettings) -> tuple[Handler, ...]:
    secrets = party.random("sum secrets")

    def secret_of(terminal: int) -> bytes:
        return secrets.child(terminal).token(32)

    async def release(request: Request[PadSumQuery]) -> PadSum:
        step, query, terms = request.step, request.message, request.message.terms
        _check(query, settings, len(party.run.users))
        key = f"sum/{step.round}/{step.name}"
        # Claimed before the work begins, so that two queries at once cannot both pass.
        if party.once(key, bytes, lambda: request.digest) != request.digest:
            raise Refused("it has opened another sum in this round")
        random, run = party.random(key), party.run.id

        def add_up() -> PadSum:
            total = np.zeros(terms.length, terms.word)
            for terminal in query.cohort:
                total += pad(secret_of(terminal), run, step, terms, query.question)
            if terms.rho:
                total -= discrete_gaussian(random, terms.noise, terms.length).astype(terms.word)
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
    terms, cohort = query.terms, query.cohort
    terms.check(settings)
    if len(set(cohort)) != len(cohort) or not all(0 <= each < enrolled for each in cohort):
        raise Refused("a cohort must name enrolled terminals, each once")
    if len(cohort) < terms.min_cohort:
        raise Refused(
            f"{len(cohort)} terminals uploaded, and a sum needs {terms.min_cohort} (--min-cohort)"
        )
    if not terms.holds(len(cohort)):
        raise Refused(f"the sum could wrap at {terms.bits} bits")
