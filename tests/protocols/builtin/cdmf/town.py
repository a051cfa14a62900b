"""Small made-up towns, and runs on them below the public API."""

from dataclasses import dataclass

import numpy as np

from tests.harness import play, table_of
from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.outputs import Places, Recommendations

SMALL = {"insecure_key_bits": 512, "factors": 3}


@dataclass
class Town:
    """User i lives in city i modulo `cities`, and so does place i."""

    visits: dict[str, list[int]]
    catalogue: Places

    @classmethod
    def of(cls, users=7, places=30, visits=4, cities=1):
        random = np.random.default_rng(users)
        catalogue = Places(
            items=[f"p{place:03}" for place in range(places)],
            lat=(40 + random.random(places) / 10).tolist(),
            lon=(np.arange(places) % cities + random.random(places) / 10).tolist(),
            city=[f"city {place % cities}" for place in range(places)],
        )
        chosen = {
            f"u{user:02}": random.permutation(range(user % cities, places, cities))[
                :visits
            ].tolist()
            for user in range(users)
        }
        return cls(chosen, catalogue)

    def table(self):
        rows = [(user, place) for user, places in self.visits.items() for place in places]
        return table_of(
            user=[user for user, _ in rows],
            item=[self.catalogue.items[place] for _, place in rows],
            lat=[self.catalogue.lat[place] for _, place in rows],
            lon=[self.catalogue.lon[place] for _, place in rows],
        )

    def play(self, protocol=CDMF, *, job=None, **settings):
        return play(
            protocol, CdmfSettings(**SMALL | settings), self.table(), list(self.visits),
            catalogue=self.catalogue, delivered=Recommendations, **job or {},
        )  # fmt: skip


def friends_of(count, edges):
    return [sorted({a + b - me for a, b in edges if me in (a, b)}) for me in range(count)]


def notes(played):
    return " ".join(played.reports.outcome.notes)
