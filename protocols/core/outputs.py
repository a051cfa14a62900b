"""The catalogues that tasks give to protocols, and the outputs that they get back."""

from veilmesh.protocols.core.records import Record

LARGEST_RATING = 1e6


class ClusteringStage(Record, frozen=True, kw_only=True):
    """The clusters after one round, numbered as they are at the end."""

    name: str
    sure: list[int]  # for each cluster, the members of whom the collector was sure
    moved: int  # nodes whose likeliest cluster changed, among those it had heard of before


class Clustering(Record, frozen=True, kw_only=True):
    """The collector's output: a cluster and a confidence for each of `Run.users`."""

    clusters: list[int]
    confidence: list[float]
    stages: list[ClusteringStage] = []
    # From noisy answers: the share of each of the first clusters' arcs that go to each of them.
    links: list[list[float]] = []


class Places(Record, frozen=True, kw_only=True):
    """The public catalogue of places, sorted by id so that the file's row order is immaterial."""

    items: list[str]
    lat: list[float]
    lon: list[float]
    city: list[str]  # "" throughout when the data has no city column


class Recommendations(Record, frozen=True, kw_only=True):
    """A terminal's own output, best first."""

    items: list[str]


class Items(Record, frozen=True, kw_only=True):
    """The public catalogue of items, sorted by id, and the public scale of their ratings."""

    items: list[str]
    courses: list[str]  # "" for an item without one
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if not self.items or len(self.courses) != len(self.items):
            raise ValueError("a catalogue needs items, and a course for each")
        if not -LARGEST_RATING <= self.low < self.high <= LARGEST_RATING:
            raise ValueError("a catalogue's scale must rise from low to high")


class ItemModel(Record, frozen=True, kw_only=True):
    """The collector's output. Arrays are little-endian float32, in the catalogue's order."""

    usual: float  # what a user of whom nothing is known gives an item with no bias
    biases: bytes
    factors: bytes


class Profile(Recommendations, frozen=True, kw_only=True):
    """A terminal's own output, which with the `ItemModel` predicts its rating of any item."""

    bias: float  # includes the global mean
    factors: list[float]
    usual: float  # the prediction for an item outside the catalogue


class Validated(Record, frozen=True, kw_only=True):
    """Means over users, on the last item of each one's training rows."""

    epoch: int
    hr: float  # at 5
    ndcg: float  # at 10


class SequenceModel(Record, frozen=True, kw_only=True):
    """The collector's output. Arrays are little-endian float32, in the catalogue's order."""

    embeddings: bytes
    biases: bytes
    curve: list[Validated]
    chosen: int  # the epoch that was kept


class Interests(Recommendations, frozen=True, kw_only=True):
    """A terminal's own output, which with the `SequenceModel` scores any item."""

    interests: list[list[float]]
