"""Federated social recommendation with a graph attention network (FeSoG)."""

from veilmesh.protocols.builtin.fesog.leaks import privacy
from veilmesh.protocols.builtin.fesog.settings import PAPER, FesogSettings
from veilmesh.protocols.core.description import Protocol, PublicModel
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import RATINGS

_PAPER_HAS_NO_MODEL = (
    "in the paper's method the collector trains an embedding for each user, and a newcomer has "
    "none; use --method secure"
)

FESOG = Protocol(
    name="fesog",
    summary="Predict ratings with an attention network over each user's items and friends",
    task="ratings",
    settings=FesogSettings,
    schema=RATINGS,
    owners=lambda _: ("user",),
    privacy=privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.fesog.terminal:terminal",
    collector="veilmesh.protocols.builtin.fesog.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    catalogue=Items,
    presets={"paper": PAPER},
    uses_friends=True,
    extra="torch",
    # The census, which the paper's method lacks, one round an epoch, and the final model.
    questions=lambda settings: (settings.method == "secure") + settings.epochs + 1,
    model=PublicModel(
        kind="veilmesh.protocols.builtin.fesog.messages:SocialModel",
        recommender="veilmesh.protocols.builtin.fesog.profile:Recommender",
    ),
    no_model=lambda settings: _PAPER_HAS_NO_MODEL if settings.method == "paper" else None,
)
