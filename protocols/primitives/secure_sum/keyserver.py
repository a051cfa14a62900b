"""A key server's side of secure aggregation: it sees who uploaded, and never an upload."""

import numpy as np

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Handler, Party, Request, Step, on
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.gaussian import discrete_gaussian
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSecret,
    PadSecretQuery,
    PadSum,
    PadSumQuery,
    TicketQuery,
    Tickets,
)
from veilmesh.protocols.primitives.secure_sum.parameters import (
    SECONDS_A_BYTE,
    SumParameters,
    Words,
    pad,
    pad_key,
)
from veilmesh.protocols.primitives.secure_sum.proof import Challenge
from veilmesh.protocols.primitives.secure_sum.settings import AnySumSettings

TICKET_BYTES = 8 << 20  # in one answer
_SECONDS_A_DRAW = 1e-6


def noise_words(random: Random, parameters: SumParameters) -> Words:
    """One server's noise, which is enough by itself."""
    return discrete_gaussian(random, parameters.noise, parameters.length).astype(parameters.word)


def noise_seconds(parameters: SumParameters) -> float:
    return _SECONDS_A_DRAW * parameters.length if parameters.rho else 0.0


def answer_seconds(query: PadSumQuery | TicketQuery) -> float:
    """The modelled cost of an answer."""
    parameters, count = query.terms, len(query.cohort)
    pads = SECONDS_A_BYTE * parameters.size * count
    if isinstance(query, TicketQuery):
        return pads + parameters.shape.seconds * count
    return pads + noise_seconds(parameters)


async def keyserver(party: Party, settings: AnySumSettings, catalogue: object) -> None:
    await party.serve(*pad_handlers(party, settings))


def pad_handlers(party: Party, settings: AnySumSettings) -> tuple[Handler, ...]:
    secrets, run, enrolled = party.random("sum secrets"), party.run.id, len(party.run.users)

    def secret_of(terminal: int) -> bytes:
        return secrets.child(terminal).token(32)

    def key_of(terminal: int, step: Step, query: PadSumQuery | TicketQuery) -> bytes:
        return pad_key(secret_of(terminal), run, step, query.terms, query.question)

    def claim(key: str, request: bytes, refusal: str) -> None:
        """Before the work begins, so that two queries at once cannot both pass."""
        if party.once(key, bytes, lambda: request) != request:
            raise Refused(refusal)

    async def issue(request: Request[TicketQuery]) -> Tickets:
        step, query, parameters = request.step, request.message, request.message.terms
        _check_tickets(query, settings, enrolled)
        claim(
            f"challenge/{step.round}/{step.name}",
            encode((parameters, query.question, query.challenge)),
            "it has answered another challenge in this round",
        )

        def compute() -> Tickets:
            challenge = Challenge(parameters.shape, query.challenge)
            keys = (key_of(terminal, step, query) for terminal in query.cohort)
            return Tickets([challenge.ticket(key, pad(key, parameters)) for key in keys])

        return await party.offload(compute, answer_seconds(query))

    async def release(request: Request[PadSumQuery]) -> PadSum:
        step, query, parameters = request.step, request.message, request.message.terms
        _check_release(query, settings, enrolled)
        key = f"sum/{step.round}/{step.name}"
        claim(key, request.digest, "it has opened another sum in this round")
        random = party.random(key)

        def add_up() -> PadSum:
            total = np.zeros(parameters.length, parameters.word)
            for terminal in query.cohort:
                # The entries past the vector's end tell its length, so their pads never leave.
                total += pad(key_of(terminal, step, query), parameters)[: parameters.length]
            if parameters.rho:
                total -= noise_words(random, parameters)
            return PadSum(total.tobytes())

        answer = party.restore(f"opened {key}", PadSum)
        if answer is None:
            answer = await party.offload(add_up, answer_seconds(query))
            party.checkpoint(f"opened {key}", answer)
        return answer

    return (
        on(PadSecretQuery, "terminal", lambda request: PadSecret(secret_of(request.sender))),
        on(TicketQuery, "collector", issue),
        on(PadSumQuery, "collector", release),
    )


def _check(query: PadSumQuery | TicketQuery, settings: AnySumSettings, enrolled: int) -> None:
    query.terms.check(settings)
    cohort = query.cohort
    if len(set(cohort)) != len(cohort) or not all(0 <= each < enrolled for each in cohort):
        raise Refused("a cohort must name enrolled terminals, each once")


def _check_tickets(query: TicketQuery, settings: AnySumSettings, enrolled: int) -> None:
    _check(query, settings, enrolled)
    if not query.terms.proved:
        raise Refused("a sum without proofs has no tickets")
    if len(query.cohort) * query.terms.shape.ticket_size > TICKET_BYTES:
        raise Refused(f"it gives at most {TICKET_BYTES >> 20} MiB of tickets at a time")


def _check_release(query: PadSumQuery, settings: AnySumSettings, enrolled: int) -> None:
    _check(query, settings, enrolled)
    parameters, cohort = query.terms, query.cohort
    if len(cohort) < parameters.min_cohort:
        raise Refused(
            f"{len(cohort)} terminals uploaded, and a sum needs {parameters.min_cohort} "
            "(--min-cohort)"
        )
    if not parameters.holds(len(cohort)):
        raise Refused(f"the sum could wrap at {parameters.bits} bits")
