"""The secure sum for protocols in other packages: one call on each side.

Their question is an ordinary message, which travels inside one that carries the sum's parameters.
So those, the pads and the proofs can all change without breaking anybody's protocol.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import isawaitable
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import Handler, Party, Request, Step, on
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.privacy.spending import rho_of
from veilmesh.protocols.primitives.secure_sum import collector
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion, Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader

M = TypeVar("M", bound=Message)

_CLIPS = (1e-50, 1e50)


@dataclass(frozen=True, kw_only=True)
class Sum:
    total: Floats
    sigma: float  # the standard deviation of the noise in each entry
    terminals: Sequence[int]  # whose vectors are in it
    missing: Mapping[int, str]  # and why each other that was asked is not, such as a false proof


def sum_rho(settings: SumSettings) -> float:
    """The ρ of a whole run with these settings. Proofs take a little of delta, and so of this."""
    if settings.epsilon is None:
        raise Refused("this run has no privacy budget")
    return rho_of(settings.epsilon, settings.delta - settings.pads_delta)


@cache
def _carrier(kind: type[Message]) -> Any:
    return msgspec.defstruct(
        f"SumOf{kind.__name__}", [("question", kind)], bases=(SumQuestion,), frozen=True
    )


async def secure_sum(
    party: Party,
    settings: SumSettings,
    step: Step,
    question: Message,
    *,
    length: int,
    clip: float,
    share: float = 1.0,
    to: Sequence[int] | None = None,
    allow: float = 0.0,
) -> Sum:
    """One of the collector's rounds: the sum of the vectors that terminals give for `question`.

    Each has `length` entries, and is scaled down to the L2 length `clip` if it is longer. If the
    run has an epsilon, the sum is noised, and costs each terminal that `share` of its budget.
    """
    if not _CLIPS[0] <= clip <= _CLIPS[1]:
        raise RunFailed(f"a sum's clip must be from {_CLIPS[0]:g} to {_CLIPS[1]:g}, not {clip}")
    if not 0 < share <= 1:
        raise RunFailed(f"a sum's share of the budget must be above 0 and at most 1, not {share}")
    rho = 0.0 if settings.epsilon is None else share * rho_of(settings.epsilon, settings.delta)
    cohort = len(party.run.users if to is None else to)
    terms = SumParameters.plan(settings, int(length), float(clip), cohort=cohort, rho=float(rho))
    carried = _carrier(type(question))(terms, question)
    summed = await collector.secure_sum(party, step, carried, to=to, allow=allow)
    return Sum(
        total=summed.total, sigma=terms.sigma, terminals=summed.terminals, missing=summed.missing
    )


async def on_sum(
    party: Party,
    settings: SumSettings,
    accepts: type[M],
    vector: Callable[[Request[M]], ArrayLike | Awaitable[ArrayLike]],
) -> Handler:
    """A handler for `serve`, which charges the ledger and uploads what `vector` returns.

    If a request comes again, `vector` must return the same, or the request is refused.
    """
    uploader = await Uploader.join(party, settings)

    def upload(request: Request[Any], given: ArrayLike) -> Upload:
        values, length = np.asarray(given, np.float64), request.message.terms.length
        if values.size != length:  # its own size may come from the data, and must not be told
            raise Refused(f"its vector does not have the sum's {length:,} entries")
        return uploader.upload(request, values)

    async def upload_later(request: Request[Any], pending: Awaitable[ArrayLike]) -> Upload:
        return upload(request, await pending)

    def answer(request: Request[Any]) -> Upload | Awaitable[Upload]:
        uploader.admit(request, request.message.terms.length)
        given = vector(msgspec.structs.replace(request, message=request.message.question))
        return upload_later(request, given) if isawaitable(given) else upload(request, given)

    return on(_carrier(accepts), "collector", answer)
