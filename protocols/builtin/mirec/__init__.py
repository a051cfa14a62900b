"""Multi-interest next-item recommendation (MIRec), trained by secure aggregation."""

from veilmesh.protocols.builtin.mirec.leaks import privacy
from veilmesh.protocols.builtin.mirec.settings import PAPER, MirecSettings
from veilmesh.protocols.core.description import Protocol, PublicModel
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import SEQUENCES

MIREC = Protocol(
    name="mirec",
    summary="Recommend each user's next item, from several interests found in their sequence",
    task="sequences",
    settings=MirecSettings,
    schema=SEQUENCES,
    owners=lambda _: ("user",),
    privacy=privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.mirec.terminal:terminal",
    collector="veilmesh.protocols.builtin.mirec.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    central="veilmesh.protocols.builtin.mirec.central:central",
    catalogue=Items,
    limits="veilmesh.protocols.builtin.mirec.collector:check_catalogue",
    presets={"paper": PAPER},
    extra="torch",
    questions=lambda settings: settings.questions,
    with_epsilon="dp-transitions",
    model=PublicModel(
        kind="veilmesh.protocols.builtin.mirec.messages:WholeModel",
        recommender="veilmesh.protocols.builtin.mirec.terminal:Recommender",
    ),
)
