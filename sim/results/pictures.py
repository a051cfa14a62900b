"""What a task may ask the report to draw: numbers and words, which the report lays out."""

from collections.abc import Iterable

import msgspec


class Series(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    points: list[tuple[int, float]]  # the epoch or round, and the value after it


class Curve(msgspec.Struct, frozen=True, kw_only=True):
    """A learning curve. If it has the run's own metric on test data, baselines are drawn too."""

    measure: str  # a name from `Scores`, such as "ndcg@10", or words, such as "training loss"
    series: list[Series]
    source: str  # a sentence: on which data it was measured, and by whom
    step: str = "epoch"
    on_test_data: bool = False


class Density(msgspec.Struct, frozen=True, kw_only=True):
    """`arcs[i][j]` counts the true arcs from cluster `i` to cluster `j`."""

    names: list[str]
    sizes: list[int]
    arcs: list[list[int]]
    hidden_nodes: int = 0  # in clusters too small or too many to show
    undirected: bool = False  # each friendship then counts once in each direction


class Stage(msgspec.Struct, frozen=True, kw_only=True):
    """The clusters after one round."""

    name: str
    sure: list[int]  # members of whom the collector was sure, in each cluster that is drawn
    sure_elsewhere: int
    moved: int


class Clusters(msgspec.Struct, frozen=True, kw_only=True):
    """The largest clusters, from private output alone."""

    names: list[str]
    sizes: list[int]
    nodes: int  # in all clusters, drawn or not
    links: list[list[float]] = []  # the estimated share of cluster `i`'s arcs that go to `j`
    stages: list[Stage] = []


class Spot(msgspec.Struct, frozen=True, kw_only=True):
    """Shares of a map's side, from its south-west corner: a shared page holds no coordinates."""

    east: float
    north: float


class Map(msgspec.Struct, frozen=True, kw_only=True):
    """One unnamed user's recommendations, among the catalogue's places."""

    span_km: float
    places: list[Spot]
    recommended: list[Spot]
    squares: list[Spot]  # the south-west corners of those that the user has been to
    square_side: float


class Trait(msgspec.Struct, frozen=True, kw_only=True):
    attribute: str
    weight: float  # at least 0; bars are scaled to the largest of all groups
    liked: list[str] = []  # values in words, strongest first
    disliked: list[str] = []


class Group(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    size: int  # users
    traits: list[Trait]


class Groups(msgspec.Struct, frozen=True, kw_only=True):
    """What each group of users cares about. The report hides groups under `SMALLEST_SHOWN`."""

    groups: list[Group]
    source: str  # a sentence: who computed them, and from what
    from_raw_data: bool = True  # False only if the run's guarantee covers them


class Absent(msgspec.Struct, frozen=True, kw_only=True):
    """A line in place of a picture that a reader would look for."""

    title: str
    reason: str


Picture = Curve | Clusters | Density | Map | Groups | Absent

CURVE_TITLE = "Learning curve"
SMALLEST_SHOWN = 5  # a picture of fewer people says too much about each


def from_raw_data(picture: Picture) -> bool:
    """Whether it shows users' data that no guarantee covers, beyond a score."""
    return isinstance(picture, Density | Map) or (
        isinstance(picture, Groups) and picture.from_raw_data
    )


def shown(pictures: Iterable[Picture], raw_data: bool) -> list[Picture]:
    return [picture for picture in pictures if raw_data or not from_raw_data(picture)]
