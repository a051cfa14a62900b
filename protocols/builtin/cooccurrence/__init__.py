"""Item-to-item recommendation from two noised secure sums, private for a user's whole data."""

from veilmesh.protocols.builtin.cooccurrence.settings import CooccurrenceSettings
from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.protocols.primitives.secure_sum.leaks import sum_privacy


def _privacy(settings: CooccurrenceSettings) -> Privacy:
    return sum_privacy(
        settings,
        "The catalogue is public. Where it is read from the data file, being listed shows that "
        "someone has an item.",
    )


DP_COOCCURRENCE = Protocol(
    name="dp-cooccurrence",
    summary="Recommend items that go together, counted in two noised secure sums",
    task="top-n",
    settings=CooccurrenceSettings,
    schema=SEQUENCES,
    owners=lambda _: ("user",),
    privacy=_privacy,
    terminal="veilmesh.protocols.builtin.cooccurrence.terminal:terminal",
    collector="veilmesh.protocols.builtin.cooccurrence.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    catalogue=Items,
    questions=lambda _: 3,
)
