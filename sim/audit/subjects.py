"""Every mechanism that claims an epsilon, and how it is put to the test."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from veilmesh.protocols.builtin.clustering.messages import CountsReport
from veilmesh.protocols.builtin.clustering.queries import Grouping, Queries
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.builtin.mpa_frf import remote
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.description import Protocol, RoleCode
from veilmesh.protocols.core.errors import InputError, Refused
from veilmesh.protocols.core.party import KEYSERVER, Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.sim.adversaries.collector.both_ends import one_pair
from veilmesh.sim.audit.faults import COUNTED, FLOATING, HALVED, TRUNCATED, UNBOOKED, UNCLIPPED
from veilmesh.sim.audit.neighbours import (
    SHARED_USER,
    Neighbours,
    OneAdmirer,
    OneArc,
    OneRating,
    OneRow,
    OneUser,
    Visits,
)
from veilmesh.sim.audit.scoring import SCORING

EPSILON = 1.0


@dataclass(frozen=True)
class Subject:
    name: str
    protocol: str
    neighbours: Neighbours
    trials: int  # on each of the two inputs
    settings: Mapping[str, object] = field(default_factory=dict)
    collector: RoleCode | None = None  # in place of the protocol's own
    controls: Mapping[str, int] = field(default_factory=dict)  # faults, each with its trials
    stand_in: Protocol[Any] | None = None  # plays in place of the whole protocol


async def _ask_edges(party: Party, settings: ClusteringSettings, catalogue: None) -> None:
    everyone = np.arange(len(party.run.users))
    await Queries(party).edges("edges", everyone, everyone, settings.allowance)


async def _ask_counts(party: Party, settings: ClusteringSettings, catalogue: None) -> None:
    everyone = np.arange(len(party.run.users))
    halves = Grouping(everyone, everyone, 2 * everyone // len(everyone), 2)
    await Queries(party).counts("counts", [halves], settings.allowance)


async def _ask_cells(party: Party, settings: MpaFrfSettings, catalogue: object) -> None:
    await remote.ask_cells(party, settings, len(await remote.intersect(party, [SHARED_USER])))


async def _ask_both_ends(party: Party, settings: ClusteringSettings, catalogue: None) -> None:
    """Each of two users, about the other, for the whole budget."""
    for asked, about in ((0, 1), (1, 0)):
        step, (booking, query) = Step(asked + 1, "end"), one_pair(party, asked, about, EPSILON)
        with suppress(Refused):
            await party.request(KEYSERVER, step, booking, Done)
        with suppress(Refused):
            await party.request(asked, step, query, CountsReport)


# The noise of a sum does not depend on its cohort, and a collector may know all the other users.
_ALONE = {"min_cohort": 1}
_FEW, _FRIENDS = OneArc(8), OneArc(8, both_ends=True)
_ONE_END = {"undirected": True, "one_end": True}

SUBJECTS = (
    Subject(
        "edges query",
        "dgc-ldp",
        _FEW,
        15_000,
        collector=_ask_edges,
        controls={HALVED: 2000, TRUNCATED: 2000},
    ),
    Subject(
        "counts query",
        "dgc-ldp",
        _FEW,
        15_000,
        collector=_ask_counts,
        controls={HALVED: 2000, TRUNCATED: 2000, FLOATING: 2000},
    ),
    Subject("dgc-ldp", "dgc-ldp", OneArc(150), 10_000),  # enough nodes for a probe and degrees
    Subject("dgc-ldp --undirected", "dgc-ldp", _FRIENDS, 10_000, {"undirected": True}),
    Subject("dgc-ldp --one-end", "dgc-ldp", _FRIENDS, 10_000, _ONE_END),
    Subject(
        "dgc-ldp --one-end, asking both",
        "dgc-ldp",
        _FRIENDS,
        10_000,
        _ONE_END,
        collector=_ask_both_ends,
        controls={UNBOOKED: 2000},
    ),
    Subject("lf-gdpr", "lf-gdpr", _FEW, 10_000),
    Subject("ldpgen", "ldpgen", _FEW, 25_000),
    Subject("dp-mf --perturb input", "dp-mf", OneRating(8), 15_000, controls={HALVED: 2000}),
    Subject(
        "dp-mf --perturb gradient --epochs 1",
        "dp-mf",
        OneRating(8),
        15_000,
        {"perturb": "gradient", "epochs": 1},
        controls={HALVED: 2000},
    ),
    Subject("dp-mf --perturb gradient", "dp-mf", OneRating(8), 10_000, {"perturb": "gradient"}),
    Subject("dp-bias", "dp-bias", OneUser(8), 2000, _ALONE, controls={HALVED: 100}),
    Subject(
        "submit --holdout",
        "dp-bias",
        OneAdmirer(8),
        2000,
        {**_ALONE, "share": 0.5},
        controls={HALVED: 100},
        stand_in=SCORING,
    ),
    Subject(
        "dp-cooccurrence", "dp-cooccurrence", OneUser(200), 500, _ALONE, controls={HALVED: 100}
    ),
    Subject("dp-places", "dp-places", Visits(8), 2000, _ALONE, controls={HALVED: 100}),
    Subject(
        "dp-places --unit place",
        "dp-places",
        Visits(8, stay=7),
        2000,
        {**_ALONE, "unit": "place"},
        controls={HALVED: 100, COUNTED: 100},
    ),
    Subject(
        "dp-transitions",
        "dp-transitions",
        OneUser(400),  # enough for four items to stand out, so that transitions are asked for
        500,
        {**_ALONE, "popular": 4},
        controls={HALVED: 100},
    ),
    Subject("fesog --epsilon", "fesog", OneUser(200), 100, _ALONE, controls={UNCLIPPED: 20}),
    Subject(
        "mpa-frf --epsilon",
        "mpa-frf",
        OneRow(2),
        20_000,
        collector=_ask_cells,
        controls={HALVED: 1000},
    ),
)


def subjects_of(protocols: Sequence[str]) -> list[Subject]:
    """All of them, if no protocol is named."""
    audited = dict.fromkeys(subject.protocol for subject in SUBJECTS)
    for name in protocols:
        if name not in audited:
            raise InputError(
                f"{name!r} is not a protocol that claims an epsilon; "
                f"choose from {', '.join(audited)}"
            )
    return [subject for subject in SUBJECTS if subject.protocol in (protocols or audited)]
