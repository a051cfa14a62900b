"""The scoring of `submit --holdout` as a protocol by itself, so that the audit can play it."""

from dataclasses import replace
from typing import Any

from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.ratings import item_model
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.holdout.roles import on_scores, sum_scores
from veilmesh.protocols.primitives.holdout.scorers import Scorer, scorer_for
from veilmesh.protocols.primitives.holdout.settings import Holdout


def _scorer(catalogue: Items) -> Scorer:
    return scorer_for(DP_BIAS, DP_BIAS.settings(), catalogue)


async def terminal(party: Party, holdout: Holdout, catalogue: Items, rows: Rows) -> None:
    async def lowest() -> Profile:
        return Profile(items=[], bias=catalogue.low, factors=[], usual=catalogue.low)

    scorer = _scorer(catalogue)
    split = scorer.split(rows, holdout.share, party.random("split"))
    await party.serve(on_scores(party, holdout, scorer, split, lowest))


async def collector(party: Party, holdout: Holdout, catalogue: Items) -> None:
    highest = item_model(catalogue.high, [0.0] * len(catalogue.items))
    await sum_scores(party, holdout, _scorer(catalogue), highest, range(len(party.run.users)))


_ANY: Protocol[Any] = DP_BIAS
SCORING = replace(
    _ANY,
    settings=Holdout,
    privacy=lambda holdout: holdout.privacy,
    terminal=f"{__name__}:terminal",
    collector=f"{__name__}:collector",
)
