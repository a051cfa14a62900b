"""Item biases from one round of secure aggregation with noise, private for a user's whole data."""

from veilmesh.protocols.core.description import Privacy, Protocol, PublicModel
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import RATINGS
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings, sum_privacy


def _privacy(settings: RecommendingSettings) -> Privacy:
    return sum_privacy(
        settings,
        "The catalogue and the scale are public. Where they are read from the data file, being "
        "listed shows that someone rated an item.",
    )


DP_BIAS = Protocol(
    name="dp-bias",
    summary="Predict ratings from item biases, learned by secure aggregation with noise",
    task="ratings",
    settings=RecommendingSettings,
    schema=RATINGS,
    owners=lambda _: ("user",),
    privacy=_privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.dpbias.terminal:terminal",
    collector="veilmesh.protocols.builtin.dpbias.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    catalogue=Items,
    questions=lambda _: 2,
    model=PublicModel(
        kind="veilmesh.protocols.builtin.dpbias.sums:BiasModel",
        recommender="veilmesh.protocols.builtin.dpbias.terminal:Recommender",
        ranks_by="popularity, since its highest predictions are for rare items that few would pick",
    ),
)
