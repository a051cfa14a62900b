"""For each privacy unit: data for a rehearsal, and two inputs that differ by one unit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.messages import CountsQuery, EdgesQuery
from veilmesh.protocols.builtin.mpa_frf.messages import B
from veilmesh.protocols.core.outputs import Items, Places
from veilmesh.protocols.core.tables import Rows
from veilmesh.sim.audit.faults import KEPT_ARCS
from veilmesh.sim.audit.stage import Asked

Inputs = Mapping[int, Rows]  # by terminal

SHARED_USER = "u"

_ITEMS = [f"i{number}" for number in range(8)]
_CATALOGUE = Items(items=_ITEMS, courses=[""] * len(_ITEMS), low=1, high=5)
_PLACES = Places(items=_ITEMS, lat=[0.0] * 8, lon=[0.0] * 8, city=["a", "b"] * 4)


@dataclass(frozen=True)
class Neighbours(ABC):
    users: int
    catalogue: Items | Places | None = _CATALOGUE

    @property
    def seated(self) -> Sequence[int]:
        """The terminals of the rehearsal."""
        return range(self.users)

    @abstractmethod
    def usual(self, terminal: int) -> Rows:
        """Its rows in the rehearsal. A user's id is the number of their terminal."""

    @abstractmethod
    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        """The rows of those who hold the fact, with it and without, given what they are asked."""


@dataclass(frozen=True)
class OneArc(Neighbours):
    catalogue: None = None
    both_ends: bool = False

    def usual(self, terminal: int) -> Rows:
        return _arcs([(terminal, (terminal + 2 * hop) % self.users) for hop in (1, 2, 3)])

    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        """The arc on which the collector spends most, beside a few that stay."""
        spent = np.zeros((self.users, self.users))
        for terminal, questions in asked.items():
            for _, query in questions:
                assert isinstance(query, EdgesQuery | CountsQuery)
                spent[terminal, unpack_columns(query.columns, self.users)] += query.epsilon
        np.fill_diagonal(spent, 0)
        tail = int(spent.max(axis=1).argmax())
        head, *others = np.flatnonzero(spent[tail] == spent[tail].max()).tolist()
        rest = [(tail, other) for other in others[-KEPT_ARCS:]]
        holders = (tail, head) if self.both_ends else (tail,)
        present, absent = _arcs([(tail, head), *rest]), _arcs(rest)
        return dict.fromkeys(holders, present), dict.fromkeys(holders, absent)


class OneRating(Neighbours):
    """The first rating goes from the top of the scale to the bottom."""

    def usual(self, terminal: int) -> Rows:
        return _ratings(terminal, [1 + (terminal + item) % 5 for item in range(2)])

    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        return {0: _ratings(0, [5, 3])}, {0: _ratings(0, [1, 3])}


class OneUser(Neighbours):
    """Ratings so contrary that every upload is as long as the clip allows, against none."""

    def usual(self, terminal: int) -> Rows:
        return _ratings(terminal, [1 + (terminal + item) % 5 for item in range(len(_ITEMS))])

    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        return {0: _ratings(0, [5, 1] * (len(_ITEMS) // 2))}, {0: _ratings(0, [])}


class OneAdmirer(OneUser):
    """Top ratings, which every baseline foresees and the lowest guess misses, against none."""

    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        return {0: _ratings(0, [5] * len(_ITEMS))}, {0: _ratings(0, [])}


class OneRow(Neighbours):
    """The partner's only row goes from the first cell to the last. The observer plays A."""

    seated = (B,)

    def usual(self, terminal: int) -> Rows:
        return {"user": [SHARED_USER], "amount": [0.0]}

    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        return {B: self.usual(B)}, {B: {**self.usual(B), "amount": [-1.0]}}


@dataclass(frozen=True)
class Visits(Neighbours):
    """Many check-ins at one place and a few at others, in two cities, against those that `stay`."""

    catalogue: Places = field(default_factory=lambda: _PLACES)
    stay: int = 0

    def usual(self, terminal: int) -> Rows:
        return {"item": _ITEMS[: 1 + terminal % len(_ITEMS)]}

    def pair(self, asked: Mapping[int, Sequence[Asked]]) -> tuple[Inputs, Inputs]:
        return {0: {"item": _ITEMS + _ITEMS[-1:] * 8}}, {0: {"item": _ITEMS[: self.stay]}}


def _arcs(pairs: Sequence[tuple[int, int]]) -> Rows:
    return {"source": [str(tail) for tail, _ in pairs], "target": [str(head) for _, head in pairs]}


def _ratings(terminal: int, values: Sequence[float]) -> Rows:
    return {"user": [str(terminal)] * len(values), "item": _ITEMS[: len(values)], "rating": values}
