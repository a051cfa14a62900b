"""The catalogue that organisation A is given, and what it works out for its users."""

from typing import Literal

from veilmesh.protocols.core.outputs import Recommendations
from veilmesh.protocols.core.records import Record

MOST_VALUES_IN_ALL = 600  # a forest's time grows with them
MOST_VALUES = 47  # with one more for a blank, a set of values fits 48 bits


class Attribute(Record, frozen=True, kw_only=True):
    """A flag's values are no and yes. A number's are its bins in rising order, in words."""

    name: str
    kind: Literal["flag", "category", "number"]
    values: list[str]
    codes: bytes  # for each item, its value's position, or len(values) if it is blank

    def __post_init__(self) -> None:
        most = 2 if self.kind == "flag" else MOST_VALUES
        if not 2 <= len(self.values) <= most or max(self.codes, default=0) > len(self.values):
            raise ValueError(f"attribute {self.name!r} does not fit its values")


class Catalogue(Record, frozen=True, kw_only=True):
    """Items are sorted by id, so that the file's row order is immaterial."""

    items: list[str]
    attributes: list[Attribute]

    def __post_init__(self) -> None:
        values = sum(len(attribute.values) for attribute in self.attributes)
        if not self.items or not 0 < values <= MOST_VALUES_IN_ALL:
            raise ValueError(f"a catalogue needs items, and 1 to {MOST_VALUES_IN_ALL} values")
        if any(len(attribute.codes) != len(self.items) for attribute in self.attributes):
            raise ValueError("a catalogue needs each attribute of each item")


class Explained(Recommendations, frozen=True, kw_only=True):
    why: list[str]  # a sentence for each item


class Leaning(Record, frozen=True, kw_only=True):
    attribute: str
    weight: float  # a group's weights sum to 1
    liked: list[str]  # values in words, strongest first; a number's ranges in rising order
    disliked: list[str]


class GroupProfile(Record, frozen=True, kw_only=True):
    size: int
    leanings: list[Leaning]  # heaviest first


class Mix(Record, frozen=True, kw_only=True):
    """The group's shares in a score; see the settings of the same names."""

    eta: float
    gamma: float
    popularity: float


class Placing(Record, frozen=True, kw_only=True):
    """Counts of users, which say what the partner added."""

    shared: int
    together: int = 0  # placed with the partner's help
    held_out: int = 0  # active users whom the vertical forest did not learn from
    right: int = 0  # those of them whom it put in their own cluster
    majority: int = 0  # those of them in the cluster that was commonest in training


class Advice(Record, frozen=True, kw_only=True):
    """Organisation A's own output."""

    users: dict[str, Explained]
    profiles: list[GroupProfile]  # none if the method uses no groups
    mix: Mix  # as given, or as tuned
    placing: Placing | None = None
