"""The public catalogue of places, from check-ins or from a list."""

from collections import Counter, defaultdict

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.tables import Table


def places_in(table: Table) -> Places:
    """Each place gets its commonest coordinates and city, and the smallest among equals."""
    spots: dict[str, Counter[tuple[float, float]]] = defaultdict(Counter)
    cities: dict[str, Counter[str]] = defaultdict(Counter)
    columns = table.columns
    for item, lat, lon in zip(columns["item"], columns["lat"], columns["lon"], strict=True):
        spots[item][lat, lon] += 1
    for item, city in zip(columns["item"], columns.get("city", ()), strict=False):
        if city:
            cities[item][city] += 1
    items = sorted(spots)
    chosen = [max(sorted(spots[item]), key=spots[item].__getitem__) for item in items]
    return Places(
        items=items,
        lat=[lat for lat, _ in chosen],
        lon=[lon for _, lon in chosen],
        city=[max(sorted(cities[i]), key=cities[i].__getitem__, default="") for i in items],
    )


def listed_places(listed: Table) -> Places:
    """The catalogue from `--items`, which must not contradict itself."""
    first: dict[str, int] = {}
    for row, item in enumerate(listed.columns["item"]):
        earlier = first.setdefault(item, row)
        for name, values in listed.columns.items():
            if values[row] != values[earlier]:
                raise InputError(
                    f"{listed.where(row)}: place {item!r} is also on "
                    f"{listed.unit} {listed.lines[earlier]}, with another {name}"
                )
    return places_in(listed)


def check_listed(data: Table, catalogue: Places, source: str) -> None:
    listed = set(catalogue.items)
    for row, item in enumerate(data.columns["item"]):
        if item not in listed:
            raise InputError(
                f"{data.where(row)}: place {item!r} is not in {source}; add it there, or "
                "leave out --items"
            )
