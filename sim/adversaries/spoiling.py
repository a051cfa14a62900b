"""Poison for a plug-in, whose messages and rows are known only by their types."""

import copy
import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, TypeVar, cast

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Rows

T = TypeVar("T")

HUGE = 1e9


def spoilt(message: T, random: Random, *, invalid: bool) -> T:
    """The same shape and types, so that only the protocol's own checks can tell.

    Numbers become huge and bytes random. If `invalid`, floats become NaN, whole numbers -1, text
    an unknown word, and bytes one too few.
    """

    def spoil(value: Any) -> Any:
        match value:
            case bool():
                return value
            case int() | float():
                kind = type(value)
                if invalid:
                    return math.nan if kind is float else -1
                return kind(HUGE if random.below(2) else -HUGE)
            case str():
                return f"not {value}" if invalid else value
            case bytes():
                return value[:-1] if invalid else random.token(len(value))
            case list() | tuple():
                return [spoil(each) for each in value]
            case dict():
                return {key: spoil(each) for key, each in value.items()}
            case msgspec.Struct():
                changed = copy.copy(value)  # a liar does not run the message's own checks
                for name in value.__struct_fields__:
                    msgspec.structs.force_setattr(changed, name, spoil(getattr(value, name)))
                return changed
        return value

    return cast("T", spoil(message))


def slanted(
    rows: Rows,
    protocol: Protocol[Any],
    settings: object,
    catalogue: object,
    users: Sequence[str],
    random: Random,
) -> Rows:
    """False rows that an honest user could have had. The same `random` pushes the same way.

    Items and links go to a few favourites, ratings to one end of the scale, and any other number
    to the largest in its column.
    """
    false, owners = dict(rows), protocol.owners(settings)
    items = catalogue.items if isinstance(catalogue, Items) else []
    for column, choices in (("item", items), ("target", users)):
        if choices and column in rows and column not in owners:
            favourites = (choices[at] for at in random.child(column).permutation(len(choices)))
            swaps = dict(zip(dict.fromkeys(rows[column]), cycle(favourites)))
            false[column] = [swaps[each] for each in rows[column]]
    for name in (each.name for each in protocol.schema.columns if each.kind == "number"):
        if name == "rating" and name in rows and isinstance(catalogue, Items):
            ends = catalogue.low, catalogue.high
            false[name] = [ends[random.child("end", item).below(2)] for item in false["item"]]
        elif known := [value for value in rows.get(name, ()) if value is not None]:
            false[name] = [max(known)] * len(rows[name])
    return false
