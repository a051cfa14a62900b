"""Explained recommendations, with groups found together by two organisations."""

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.schemas import PARTNER, RATINGS
from veilmesh.protocols.mpa_frf.leaks import privacy
from veilmesh.protocols.mpa_frf.records import Catalogue
from veilmesh.protocols.mpa_frf.settings import PAPER, MpaFrfSettings

MPA_FRF = Protocol(
    name="mpa-frf",
    summary="Recommend and say why, with groups learnt from another organisation's table",
    task="explained",
    settings=MpaFrfSettings,
    schema=RATINGS,
    partner=PARTNER,
    owners=lambda _: (),
    privacy=privacy,
    terminal="veilmesh.protocols.mpa_frf.roles:organisation",
    collector="veilmesh.protocols.mpa_frf.roles:collector",
    catalogue=Catalogue,
    presets={"paper": PAPER},
)
