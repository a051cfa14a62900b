"""Multi-interest next-item recommendation (MIRec), trained by secure sum."""

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.protocols.mirec.leaks import privacy
from veilmesh.protocols.mirec.settings import PAPER, MirecSettings

MIREC = Protocol(
    name="mirec",
    summary="Recommend each user's next item, from several interests found in their sequence",
    task="sequences",
    settings=MirecSettings,
    schema=SEQUENCES,
    owners=lambda _: ("user",),
    privacy=privacy,
    terminal="veilmesh.protocols.mirec.terminal:terminal",
    collector="veilmesh.protocols.mirec.collector:collector",
    keyserver="veilmesh.protocols.sums.keyserver:keyserver",
    central="veilmesh.protocols.mirec.central:central",
    catalogue=Items,
    presets={"paper": PAPER},
    extra="torch",
    questions=lambda settings: settings.questions,
)
