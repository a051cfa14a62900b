"""The paper's model, and how the collector averages uploads into it (equation 14)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmesh.protocols.builtin.fesog.maths.model import network_size
from veilmesh.protocols.builtin.fesog.messages import PaperModel
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import item_model
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.arrays import Parameters

WEIGHT_DECAY = 0.001
_RELATION_ROWS = 5  # c and v, which start twice as large as the attention layers


class Update(NamedTuple):
    """One terminal's gradient."""

    items: Indices
    users: Indices
    to_network: Floats
    to_items: Floats
    to_users: Floats


@dataclass(frozen=True)
class Embeddings:
    network: Parameters
    items: Parameters
    users: Parameters

    @classmethod
    def start(cls, factors: int, items: int, users: int, random: Random) -> "Embeddings":
        network = arrays.normal(random, network_size(factors))
        network[: -_RELATION_ROWS * factors] /= 2
        rows = arrays.normal(random, (items + users) * factors).reshape(-1, factors)
        return cls(network, rows[:items], rows[items:])

    @classmethod
    def unpack(cls, packed: PaperModel, factors: int, items: int, users: int) -> "Embeddings":
        return cls(
            arrays.unpack(packed.network, network_size(factors), "the network"),
            arrays.unpack(packed.items, items * factors, "the items").reshape(-1, factors),
            arrays.unpack(packed.users, users * factors, "the users").reshape(-1, factors),
        )

    def pack(self) -> PaperModel:
        return PaperModel(*map(arrays.pack, (self.network, self.items, self.users)))

    def exported(self, catalogue: Items) -> ItemModel:
        """The method has no mean and no biases, so a stranger gets the middle of the scale."""
        middle = (catalogue.low + catalogue.high) / 2
        return item_model(middle, np.zeros(len(self.items)), self.items)

    def descend(self, updates: Iterable[Update], rate: float) -> None:
        """Each upload weighs as many as it has items.

        As in the authors' code, an item's total is divided by its number of uploads and not by
        their weight, and only rows that were uploaded decay.
        """
        tables = (self.network[None], self.items, self.users)
        totals = [np.zeros(table.shape) for table in tables]
        divisors = [np.zeros(len(table)) for table in tables]
        for update in updates:
            weight = len(update.items)
            parts = (
                (np.arange(1), update.to_network, weight),
                (update.items, update.to_items, 1),
                (update.users, update.to_users, weight),
            )
            for total, divisor, (rows, gradient, count) in zip(
                totals, divisors, parts, strict=True
            ):
                total[rows] += weight * gradient
                divisor[rows] += count
        for table, total, divisor in zip(tables, totals, divisors, strict=True):
            moved = np.flatnonzero(divisor)
            table[moved] -= rate * total[moved] / divisor[moved, None] + WEIGHT_DECAY * table[moved]
