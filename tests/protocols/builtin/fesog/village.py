"""Twelve users with two tastes. The last but one has no friends, and the last no ratings."""

from dataclasses import dataclass

import numpy as np

from tests.harness import play, table_of, variant
from veilmesh.protocols.builtin.fesog import FESOG
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.outputs import ItemModel, Items, Profile
from veilmesh.protocols.core.ratings import Predictor

USERS, ITEMS = 12, 24
FRIENDLESS, SILENT = 10, 11

# Weak penalties, so that the embeddings and the network matter even on so few ratings.
SECURE = {
    "epochs": 3, "cohort": 6, "factors": 3, "rate": 0.3, "clip": 3.0, "min_raters": 3,
    "max_items": 16, "max_embeddings": 12, "user_penalty": 1.0, "item_penalty": 0.1,
}  # fmt: skip
PAPER = {"method": "paper", "epochs": 2, "cohort": 6, "factors": 3}


@dataclass
class Village:
    users: list[str]
    catalogue: Items
    ratings: list[dict[int, float]]
    friends: list[list[int]]

    def play(self, settings, protocol=FESOG, **job):
        rows = [
            (user, self.catalogue.items[item], rating)
            for user, own in zip(self.users, self.ratings, strict=True)
            for item, rating in own.items()
        ]
        user, item, rating = map(list, zip(*rows, strict=True))
        return play(
            protocol,
            FesogSettings(**settings),
            table_of(user=user, item=item, rating=rating),
            self.users,
            catalogue=self.catalogue,
            delivered=Profile,
            friends=self.friends,
            **job,
        )

    def predictions(self, played):
        """Unclamped, for every user and item."""
        model = Predictor(played.published(ItemModel), self.catalogue)
        profiles = [played.delivered[user] for user in self.users]
        return np.array([own.bias + model.biases + model.factors @ own.factors for own in profiles])


def village():
    random = np.random.default_rng(0)
    ratings = []
    for user in range(USERS):
        items = random.choice(ITEMS, 0 if user == SILENT else 9, replace=False).tolist()
        ratings.append({i: 1.0 + 3 * ((i + user) % 2) + int(random.integers(2)) for i in items})
    ring = [user for user in range(USERS) if user != FRIENDLESS]
    friends = [[] for _ in range(USERS)]
    for at, user in enumerate(ring):
        friends[user] = sorted([ring[at - 1], ring[(at + 1) % len(ring)]])
    names = [f"i{item:02}" for item in range(ITEMS)]
    catalogue = Items(items=names, courses=[""] * ITEMS, low=1.0, high=5.0)
    return Village([f"u{user:02}" for user in range(USERS)], catalogue, ratings, friends)


def outputs(played):
    return bytes(played.reports.outcome.output), played.delivered


def with_roles(module, name, **roles):
    """`fesog` with some roles replaced by functions of `module`, where it is stored as `name`."""
    located = {role: f"{module}:{function}" for role, function in roles.items()}
    return variant(FESOG, name.lower().replace("_", "-"), f"{module}:{name}", **located)
