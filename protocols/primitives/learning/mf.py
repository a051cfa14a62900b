"""The factorisation's parameters, and the pairs that it is trained on."""

from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions, item_model
from veilmesh.protocols.core.records import Record

_START_SIZE = 0.1


@dataclass(frozen=True)
class Pairs:
    users: Positions
    items: Positions

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Positions) -> "Pairs":
        return Pairs(self.users[rows], self.items[rows])


@dataclass
class Side:
    """The parameters of all users, or of all items."""

    biases: Floats
    factors: Floats

    @classmethod
    def start(cls, count: int, rank: int, random: Random) -> "Side":
        return cls(np.zeros(count), _START_SIZE * random.uniform(count * rank).reshape(count, rank))


class StoredModel(Record, frozen=True, kw_only=True):
    usual: float
    biased: bool
    rank: int
    sides: list[bytes]  # users and then items: a row of float64 for each, the bias first


@dataclass
class Model:
    usual: float  # the mean rating
    biased: bool  # if not, neither the mean nor a bias enters a prediction
    users: Side
    items: Side

    @classmethod
    def start(
        cls, users: int, items: int, rank: int, usual: float, biased: bool, random: Random
    ) -> "Model":
        return cls(usual, biased, Side.start(users, rank, random), Side.start(items, rank, random))

    @classmethod
    def load(cls, stored: StoredModel) -> "Model":
        tables = (np.frombuffer(side).reshape(-1, 1 + stored.rank) for side in stored.sides)
        return cls(stored.usual, stored.biased, *(Side(rows[:, 0], rows[:, 1:]) for rows in tables))

    def stored(self) -> StoredModel:
        sides = [np.column_stack([s.biases, s.factors]).tobytes() for s in (self.users, self.items)]
        rank = self.items.factors.shape[1]
        return StoredModel(usual=self.usual, biased=self.biased, rank=rank, sides=sides)

    def exported(self) -> ItemModel:
        return item_model(self.usual, self.items.biases, self.items.factors)

    @property
    def offset(self) -> float:
        return self.usual if self.biased else 0.0

    def predict(self, pairs: Pairs) -> Floats:
        users, items = self.users, self.items
        dots: Floats = np.einsum("ij,ij->i", users.factors[pairs.users], items.factors[pairs.items])
        return self.offset + users.biases[pairs.users] + items.biases[pairs.items] + dots
