"""Matrix factorisation at the collector, on ratings or errors that each terminal has noised."""

from veilmesh.protocols.builtin.dpmf.settings import PAPER, DpmfSettings
from veilmesh.protocols.core.description import Budget, Privacy, Protocol, PublicModel
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.schemas import FEEDBACK


def _privacy(settings: DpmfSettings) -> Privacy:
    leaks = [
        "The collector sees which items each user has. Only the values of ratings are hidden.",
        f"A user's n ratings together cost n × {settings.epsilon:g}, so the collector can "
        "estimate the general level and taste of a user with many.",
        "Who took part is public. The operator and every terminal get the item model, which is "
        "made from the noised reports and the item sets.",
    ]
    if not settings.refit:
        leaks.append("Without the refit, the collector can work out each user's recommendations.")
    return Privacy(
        guarantee="rating-ldp",
        unit="one rating's value",
        leaks=tuple(leaks),
        budget=Budget(
            unit="rating", allowance=settings.epsilon, uncovered="which items a user has"
        ),
        trusts=(),
    )


def _questions(settings: DpmfSettings) -> int:
    """The items, each epoch's errors, a portion, and the model."""
    return 2 + settings.epochs * (settings.perturb == "gradient") + settings.sends_portions


DP_MF = Protocol(
    name="dp-mf",
    summary="Predict ratings by matrix factorisation, on ratings or errors noised by their owners",
    task="ratings",
    settings=DpmfSettings,
    schema=FEEDBACK,
    owners=lambda _: ("user",),
    privacy=_privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.dpmf.terminal:terminal",
    collector="veilmesh.protocols.builtin.dpmf.collector:collector",
    catalogue=Items,
    presets={"paper": PAPER},
    questions=_questions,
    model=PublicModel(
        kind=ItemModel, recommender="veilmesh.protocols.builtin.dpmf.profile:Recommender"
    ),
)
