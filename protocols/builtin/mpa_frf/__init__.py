"""Explained recommendations, with groups found together by two organisations."""

from veilmesh.protocols.builtin.mpa_frf.leaks import privacy
from veilmesh.protocols.builtin.mpa_frf.records import Catalogue
from veilmesh.protocols.builtin.mpa_frf.settings import PAPER, MpaFrfSettings
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.schemas import PARTNER, RATINGS

MPA_FRF = Protocol(
    name="mpa-frf",
    summary="Recommend and say why, with groups learnt from another organisation's table",
    task="explained",
    settings=MpaFrfSettings,
    schema=RATINGS,
    partner=PARTNER,
    owners=lambda _: (),
    privacy=privacy,
    terminal="veilmesh.protocols.builtin.mpa_frf.roles:organisation",
    collector="veilmesh.protocols.builtin.mpa_frf.roles:collector",
    catalogue=Catalogue,
    presets={"paper": PAPER},
    no_model=lambda _: (
        "the model stays with the two organisations, and placing a user takes both; add the user "
        "to their tables and run it again, or use dp-bias or dp-mf"
    ),
)
