"""Decentralised matrix factorisation on Paillier ciphertext."""

from veilmesh.protocols.builtin.cdmf.leaks import privacy
from veilmesh.protocols.builtin.cdmf.settings import PAPER, CdmfSettings
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.schemas import CHECKINS


def _questions(settings: CdmfSettings) -> int:
    """Enrolment, each epoch's training and sharing, and the recommendations."""
    sharing = {"tour": 1, "tree": settings.walk_steps, None: 0}[settings.route]
    return 2 + settings.epochs * (1 + sharing)


CDMF = Protocol(
    name="cdmf",
    summary="Recommend places by matrix factorisation among terminals, on encrypted factors",
    task="places",
    settings=CdmfSettings,
    schema=CHECKINS,
    owners=lambda _: ("user",),
    privacy=privacy,
    roster="neighbours",
    terminal="veilmesh.protocols.builtin.cdmf.terminal.role:terminal",
    collector="veilmesh.protocols.builtin.cdmf.collector:collector",
    keyserver="veilmesh.protocols.builtin.cdmf.keyserver:keyserver",
    catalogue=Places,
    presets={"paper": PAPER},
    uses_friends=True,
    questions=_questions,
    with_epsilon="dp-places",
    no_model=lambda _: (
        "each terminal keeps its own factors, and none is ever published; dp-places reads the same "
        "data and saves one"
    ),
)
