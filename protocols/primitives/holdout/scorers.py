"""For each task: which rows a terminal holds out, and how it scores itself and its baselines."""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veilmesh.protocols.core import activity, metrics, splits
from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.description import WHOLE_USER, Protocol
from veilmesh.protocols.core.outputs import ItemModel, Profile, Recommendations
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Predictor, item_model, positions_of
from veilmesh.protocols.core.sequences import events
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.holdout.settings import check_scorable
from veilmesh.protocols.primitives.learning import alone
from veilmesh.protocols.primitives.learning.geography import Cities

WORST_ERROR = 2 / 3  # of the scale; a user whose RMSE is larger counts as this
_NEWCOMER = "newcomer-list"


class Split(NamedTuple):
    kept: Rows
    held: Rows


class Scorer(ABC):
    """It is made from public values alone, and a host's terminals share one. Scores run 0 to 1."""

    metric: str
    # Each baseline's reach: a user's score less the baseline's is clipped to this, either way.
    baselines: Mapping[str, float]
    squared: ClassVar[bool] = False  # whether the metric is the root of the mean score

    def __init__(self, protocol: Protocol[Any], settings: Any, catalogue: Any) -> None:
        self._protocol, self._settings, self._catalogue = protocol, settings, catalogue
        budget = protocol.privacy(settings).budget
        # Under a smaller unit, one more row must not change which others are trained on.
        self.by_coin = budget is not None and budget.unit != WHOLE_USER

    @property
    def method(self) -> str:
        return "coin" if self.by_coin else "lot"

    def split(self, rows: Rows, share: float, random: Random) -> Split:
        """All of an item's rows go the same way."""
        held = (splits.by_coin if self.by_coin else splits.by_lot)(rows["item"], share, random)
        sides: tuple[list[int], list[int]] = ([], [])
        for row, item in enumerate(rows["item"]):
            sides[item in held].append(row)
        return _split_at(rows, sides)

    def in_units(self, mean: float) -> float:
        """The metric, from the users' mean score."""
        return mean

    def pack(self, published: object) -> bytes:
        """What terminals need of the collector's output."""
        return b""

    def unpack(self, packed: bytes) -> Any:
        """Raises `Invalid`."""
        return None

    @abstractmethod
    def scores(self, output: Any, public: Any, rows: Split, random: Random) -> list[float] | None:
        """The output's score and then each baseline's, unless there is nothing to score."""


def _split_at(rows: Rows, sides: tuple[list[int], list[int]]) -> Split:
    return Split(*({name: [rows[name][row] for row in side] for name in rows} for side in sides))


class _Ratings(Scorer):
    """A score is a user's mean squared error, as a share of the worst that counts."""

    metric, squared = "rmse", True
    # Two guesses at a rating seldom differ by much, and a short reach takes less of the noise.
    baselines = {"own-mean": 0.25, "own-mean-shrunk": 0.25, "item-biases": 0.5}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return positions_of(self._catalogue)

    def in_units(self, mean: float) -> float:
        return WORST_ERROR * float(self._catalogue.high - self._catalogue.low) * math.sqrt(mean)

    def pack(self, published: object) -> bytes:
        assert isinstance(published, ItemModel)
        model = Predictor(published, self._catalogue)  # a protocol's own kind may hold more
        return encode(item_model(model.usual, model.biases, model.factors))

    def unpack(self, packed: bytes) -> Predictor:
        return Predictor(decode(packed, ItemModel), self._catalogue)

    def scores(
        self, output: Profile, public: Predictor, rows: Split, random: Random
    ) -> list[float] | None:
        scale, known, truth = self._catalogue, self._ratings(rows.kept), self._ratings(rows.held)
        if not truth:
            return None
        at = np.array([self._positions.get(item, -1) for item in truth], np.intp)
        total, count = math.fsum(known.values()), float(len(known))
        guesses = (
            public.predict(output, at),
            total / count if count else (scale.low + scale.high) / 2,
            alone.shrunk_mean(total, count, scale),
            public.predict(None, at),
        )
        errors = (np.clip(each, scale.low, scale.high) - [*truth.values()] for each in guesses)
        return [min(float(np.mean((each / self.in_units(1)) ** 2)), 1.0) for each in errors]

    def _ratings(self, rows: Rows) -> dict[str, float]:
        """Each item's last."""
        items, scale = rows["item"], self._catalogue
        if "rating" not in rows:
            rated = activity.rated(rows, self._settings, scale.low, scale.high)
            return {items[row]: rating for row, rating in rated.items()}
        pairs = zip(items, rows["rating"], strict=True)
        return {item: rating for item, rating in pairs if rating is not None}


class _Lists(Scorer):
    _measure: ClassVar[Callable[[Sequence[str], Set[str], int], float]]

    def __init__(self, protocol: Protocol[Any], settings: Any, catalogue: Any) -> None:
        super().__init__(protocol, settings, catalogue)
        self._top: int = self._cut(settings.top)
        self.metric = f"{type(self)._measure.__name__}@{self._top}"
        self.baselines = dict.fromkeys(self._names(), 1.0)

    def _cut(self, top: int) -> int:
        return top

    @abstractmethod
    def _names(self) -> list[str]: ...

    @abstractmethod
    def _rankings(self, public: Any, kept: Rows, random: Random) -> Mapping[str, Sequence[str]]:
        """By the baseline's name."""

    def _liked(self, rows: Rows) -> set[str]:
        return set(rows["item"])

    def scores(
        self, output: Recommendations, public: Any, rows: Split, random: Random
    ) -> list[float] | None:
        if not (wanted := self._liked(rows.held) - set(rows.kept["item"])):
            return None
        rivals = self._rankings(public, rows.kept, random)
        rankings = [output.items, *(rivals[name] for name in self.baselines)]
        return [type(self)._measure(ranking, wanted, self._top) for ranking in rankings]


class _Places(_Lists):
    _measure = metrics.recall

    @cached_property
    def _cities(self) -> Cities:
        return Cities(self._catalogue)

    def _names(self) -> list[str]:
        return ["nearest", "own-area"]

    def _rankings(self, public: None, kept: Rows, random: Random) -> dict[str, list[str]]:
        return alone.by_geography(self._cities, kept["item"], self._top)


class _TopN(_Lists):
    _measure = metrics.ndcg

    @cached_property
    def _courses(self) -> alone.Courses:
        items = self._catalogue.items
        order = Random.from_seed(0, "courses").permutation(len(items))
        return alone.Courses(self._catalogue, [items[at] for at in order])

    def _names(self) -> list[str]:
        """Only the stronger of those that share nothing, to keep the vector short."""
        unshared = "own-courses" if len(set(self._catalogue.courses)) > 1 else "random"
        return [unshared] if self._protocol.why_no_model(self._settings) else [unshared, _NEWCOMER]

    def pack(self, published: object) -> bytes:
        return encode(published) if _NEWCOMER in self.baselines else b""

    def unpack(self, packed: bytes) -> list[str]:
        """What the model offers a user with no rows, which is mostly what it found popular."""
        if _NEWCOMER not in self.baselines or (offered := self._protocol.model) is None:
            return []
        model: object = decode(packed, offered.output_type)
        nothing: Rows = {column.name: [] for column in self._protocol.schema.columns}
        recommend = pkgutil.resolve_name(offered.recommender)(
            self._settings, self._catalogue, model
        )
        return list(recommend(nothing, len(self._catalogue.items)).items)

    def _rankings(self, public: list[str], kept: Rows, random: Random) -> dict[str, list[str]]:
        seen, top = set(kept["item"]), self._top
        rankings = {_NEWCOMER: alone.first_unseen(public, seen, top)}
        if "own-courses" in self.baselines:
            return rankings | {"own-courses": self._courses.rank(self._liked(kept), seen, top)}
        shuffled = _shuffled(self._catalogue.items, random)
        return rankings | {"random": alone.first_unseen(shuffled, seen, top)}


def _shuffled(items: Sequence[str], random: Random) -> Iterator[str]:
    """Fisher and Yates's shuffle, made only as far as it is read."""
    moved: dict[int, int] = {}
    for first in range(len(items)):
        other = first + random.below(len(items) - first)
        yield items[moved.get(other, other)]
        moved[other] = moved.get(first, first)


class _Sequences(_TopN):
    _measure = metrics.hr

    @property
    def method(self) -> str:
        return "coin" if self.by_coin else "time"

    def _cut(self, top: int) -> int:
        return min(top, metrics.HIT_CUT)

    def _liked(self, rows: Rows) -> set[str]:
        return {rows["item"][row] for row in events(rows, self._settings.rating_above)}

    def split(self, rows: Rows, share: float, random: Random) -> Split:
        if self.by_coin:
            return super().split(rows, share, random)
        return _split_at(rows, splits.by_time(rows, share, self._settings.rating_above))


_BY_TASK: dict[str, type[Scorer]] = {
    "places": _Places,
    "ratings": _Ratings,
    "sequences": _Sequences,
    "top-n": _TopN,
}


def scorer_for(protocol: Protocol[Any], settings: object, catalogue: object) -> Scorer:
    check_scorable(protocol)
    return _BY_TASK[str(protocol.task)](protocol, settings, catalogue)
