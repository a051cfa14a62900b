"""What the rating protocols share: a terminal's own rows, and the model that all of them export."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import ItemModel, Items, Profile
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.tables import Rows

Positions = NDArray[np.intp]

_STORED = np.dtype("<f4")


class Listed(Protocol):
    """Any catalogue, or a part of one."""

    @property
    def items(self) -> Sequence[str]: ...


def positions_of(catalogue: Listed) -> dict[str, int]:
    return {item: at for at, item in enumerate(catalogue.items)}


def shared_positions(party: Party, catalogue: Listed) -> dict[str, int]:
    return party.public.memo("item positions", lambda: positions_of(catalogue))


def own_items(party: Party, catalogue: Items, rows: Rows) -> Positions:
    return items_in(shared_positions(party, catalogue), rows)


def own_ratings(party: Party, catalogue: Items, rows: Rows) -> tuple[Positions, Floats]:
    return ratings_in(shared_positions(party, catalogue), catalogue, rows)


def items_in(index: Mapping[str, int], rows: Rows) -> Positions:
    """The user's distinct items, as sorted positions in the catalogue. Others are left out."""
    return np.array(sorted({index[item] for item in rows["item"] if item in index}), np.intp)


def ratings_in(index: Mapping[str, int], catalogue: Items, rows: Rows) -> tuple[Positions, Floats]:
    """`items_in`, each with its last rating.

    One outside the scale is clamped, since a refusal would tell the collector of its value.
    """
    pairs = zip(rows["item"], rows["rating"], strict=True)
    last = {index[item]: rating for item, rating in pairs if item in index and rating is not None}
    at = sorted(last)
    values = np.array([last[position] for position in at], np.float64)
    return np.array(at, np.intp), values.clip(catalogue.low, catalogue.high)


def checked_choice(chosen: list[int], items: int) -> Positions:
    if chosen != sorted(set(chosen)) or not all(0 <= at < items for at in chosen):
        raise Invalid("the chosen items must be in the catalogue, in its order")
    return np.array(chosen, np.intp)


def item_model(usual: float, biases: ArrayLike, factors: ArrayLike | None = None) -> ItemModel:
    """`factors` has a row for each item."""
    return ItemModel(
        usual=float(usual),
        biases=np.asarray(biases, _STORED).tobytes(),
        factors=b"" if factors is None else np.asarray(factors, _STORED).tobytes(),
    )


def best_unseen(scores: Floats, seen: Positions, top: int, catalogue: Listed) -> list[str]:
    """The best items that the user lacks, and the earliest among equals."""
    scores = np.array(scores, np.float64)
    scores[seen] = -np.inf
    last = min(top, len(scores))
    leaders = np.flatnonzero((scores >= np.partition(scores, -last)[-last]) & (scores > -np.inf))
    best = leaders[np.argsort(-scores[leaders], kind="stable")[:top]]
    return [catalogue.items[at] for at in best]


class Predictor:
    """An `ItemModel`, checked and unpacked."""

    def __init__(self, model: ItemModel, catalogue: Items) -> None:
        count = len(catalogue.items)
        column = count * _STORED.itemsize
        if len(model.biases) != column or len(model.factors) % column:
            raise Invalid("the model does not fit the catalogue")
        biases, factors = (np.frombuffer(raw, _STORED) for raw in (model.biases, model.factors))
        if not all(np.isfinite(part).all() for part in (model.usual, biases, factors)):
            raise Invalid("the model holds a number that is not finite")
        self.usual = model.usual
        self.biases: Floats = biases.astype(np.float64)
        self.factors: Floats = factors.astype(np.float64).reshape(count, -1)
        self.scale = (catalogue.low, catalogue.high)
        self._catalogue = catalogue

    def profile(
        self,
        *,
        bias: float,
        factors: Sequence[float] | Floats = (),
        usual: float,
        seen: Positions,
        top: int,
    ) -> Profile:
        own = np.asarray(factors, np.float64)
        best = best_unseen(self.biases + self.factors @ own, seen, top, self._catalogue)
        return Profile(items=best, bias=float(bias), factors=own.tolist(), usual=float(usual))

    def predict(self, profile: Profile | None, at: Positions) -> Floats:
        """One user's ratings. A position of −1 is an item outside the catalogue."""
        if profile is None:
            known, unknown = self.usual + self.biases[at], self.usual
        elif len(profile.factors) != self.factors.shape[1]:
            raise Invalid("the collector's model is not the one that the terminals were given")
        else:
            known = profile.bias + self.biases[at] + self.factors[at] @ np.array(profile.factors)
            unknown = profile.usual
        return np.where(at < 0, unknown, known).clip(*self.scale)
