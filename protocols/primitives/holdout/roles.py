"""The scoring's one round. The key server's part is that of any secure sum."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import numpy as np

from veilmesh.protocols.core.party import Handler, Party, Request, Step, on
from veilmesh.protocols.primitives.holdout import tally
from veilmesh.protocols.primitives.holdout.scorers import Scorer, Split
from veilmesh.protocols.primitives.holdout.settings import ANY_CHANGE, STEP_NAME, Holdout
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import Summed, secure_sum
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion, Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader

STEP = Step(1, STEP_NAME)


class ScoresQuery(SumQuestion, frozen=True):
    public: bytes  # what the scorer needs of the collector's output


def terms_of(holdout: Holdout, scorer: Scorer, users: int) -> SumParameters:
    [rho] = split_budget(holdout.epsilon, holdout.delta, [1])
    length = tally.length(len(scorer.baselines))
    terms = SumParameters.plan(holdout, length, ANY_CHANGE.sensitivity, cohort=users, rho=rho)
    return terms.priced_for(ANY_CHANGE)


async def sum_scores(
    party: Party, holdout: Holdout, scorer: Scorer, published: object, to: Sequence[int]
) -> Summed:
    question = ScoresQuery(terms_of(holdout, scorer, len(party.run.users)), scorer.pack(published))
    return await secure_sum(party, STEP, question, to=to)


def on_scores(
    party: Party,
    holdout: Holdout,
    scorer: Scorer,
    rows: Split,
    finish: Callable[[], Awaitable[object]],
) -> Handler:
    """`finish` ends the terminal's role, and gives its output or None."""
    reaches = list(scorer.baselines.values())

    async def answer(request: Request[ScoresQuery]) -> Upload:
        uploader = await Uploader.join(party, holdout)
        uploader.admit(request, tally.length(len(reaches)))
        # Only now, so that a collector cannot fill the host with models that it never uses.
        public = party.public.memo(request.digest, lambda: scorer.unpack(request.message.public))
        output = await finish()

        def vector() -> list[float]:
            scores = None
            # A refusal, or a line in the log, would tell of the held-out rows.
            with suppress(Exception), np.errstate(all="ignore"):
                if output is not None:
                    scores = scorer.scores(output, public, rows, party.random("baselines"))
            return list(map(float, tally.vector_of(scores, reaches)))

        # Stored, since the peer's file may have changed by the time that it restarts.
        return uploader.upload(request, party.once("scores", list[float], vector))

    return on(ScoresQuery, "collector", answer)
